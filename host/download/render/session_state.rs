//! Keeps a tab's cookies and web storage in step with the crawl's jar, which is the only lasting copy.
//!
//! The tab is given what it lacks before a page, and what the page has changed is taken from it afterwards. In between,
//! the browser's own rules decide which cookies each of the page's requests carries.

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use url::{Origin, Url};

use super::browser::{ProtocolError, Session};
use crate::download::cookies::Cookies;
use crate::download::cookies::browser::{self, BrowserCookie, WebStorage};
use crate::model::Response;

/// A cookie jar, by its name among the crawl's.
pub type NamedJar<'a> = (&'a Cookies, &'a str);

/// What a tab is known to hold.
#[derive(Default)]
pub struct SessionState {
    cookies: Vec<BrowserCookie>,
    storage: HashMap<Origin, WebStorage>,
}

async fn cookies_of(session: &Session) -> Result<Vec<BrowserCookie>, ProtocolError> {
    #[derive(Deserialize)]
    struct AllCookies {
        cookies: Vec<BrowserCookie>,
    }
    Ok(session.call::<AllCookies>("Network.getAllCookies", json!({})).await?.cookies)
}

impl SessionState {
    /// Gives the tab the cookies of a page's site.
    pub async fn give_cookies(
        &mut self,
        session: &Session,
        jar: Option<NamedJar<'_>>,
        page: &Response,
    ) -> Result<(), ProtocolError> {
        let wanted = browser::for_page(jar.map(|(jars, _)| jars), page);
        let is_stale = |old: &&BrowserCookie| {
            (jar.is_none() || old.is_of_site(page.url())) && !wanted.iter().any(|new| new.is_same_as(old))
        };
        let deletions = self.cookies.iter().filter(is_stale).map(|BrowserCookie { name, domain, path, .. }| {
            ("Network.deleteCookies", json!({ "name": name, "domain": domain, "path": path }))
        });
        let additions = wanted.iter().filter(|new| !self.cookies.iter().any(|old| old.equals(new)));
        let commands: Vec<_> = deletions.chain(additions.map(|new| ("Network.setCookie", json!(new)))).collect();
        for (method, parameters) in &commands {
            // The browser refuses some cookies that a jar keeps. They stay in the jar, as it is asked what it has.
            _ = session.call::<IgnoredAny>(method, parameters).await;
        }
        if !commands.is_empty() {
            self.cookies = cookies_of(session).await?;
        }
        Ok(())
    }

    /// Returns a script that gives a page's origin its web storage, unless the tab has that already.
    pub fn storage_script(&mut self, jar: Option<NamedJar<'_>>, page: &Url) -> Option<String> {
        let wanted = jar.map(|(jars, name)| jars.web_storage(name, page)).unwrap_or_default();
        let held = self.storage.entry(page.origin()).or_default();
        let changes = browser::differences(held, &wanted);
        let script = (!changes.is_empty()).then(|| format!("window.__wasmcrawl?.store({})", json!(changes)));
        *held = wanted;
        script
    }

    /// Puts in the jar what a page has changed. `storage` is that of the origin at which the page ended.
    pub async fn take_changes(
        &mut self,
        session: &Session,
        jar: Option<NamedJar<'_>>,
        (page, storage): (&Url, WebStorage),
    ) -> Result<(), ProtocolError> {
        let (cookies, held) = (cookies_of(session).await?, self.storage.entry(page.origin()).or_default());
        if let Some((jars, name)) = jar {
            jars.take_changes(name, &self.cookies, &cookies);
            jars.take_storage_changes(name, page, held, &storage);
        }
        (self.cookies, *held) = (cookies, storage);
        Ok(())
    }
}

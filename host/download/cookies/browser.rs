//! What the jars share with the browser: a site's cookies, and an origin's web storage.
//!
//! Each entry of web storage is kept as a cookie of a site that no request has. So it is never sent, and it shares the
//! jars' bounds and their way into jobs and to other workers.

use std::collections::BTreeMap;

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use url::Url;

use super::cookie::{Cookie, CookieDomain, Expiry};
use super::{Cookies, Site, pairs_in, site, site_of};
use crate::model::Response;

/// The name of a site of web storage begins so, and it has up to this many entries.
pub(super) const STORAGE: &str = "storage of ";
pub(super) const MAX_ENTRIES: usize = 1024;

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b';').add(b'=').add(b' ');

/// An origin's `localStorage` and `sessionStorage`. A key's first letter says which of them it is in.
pub type WebStorage = BTreeMap<String, String>;

/// A cookie as the browser's protocol has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BrowserCookie {
    pub name: String,
    pub value: String,
    /// The domain begins with a dot if the cookie is for its subdomains too.
    pub domain: String,
    pub path: String,
    /// The seconds since the Unix epoch, or -1 for a session's cookie.
    pub expires: f64,
    pub secure: bool,
    pub http_only: bool,
}

impl BrowserCookie {
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.name, &self.domain, &self.path) == (&other.name, &other.domain, &other.path)
    }

    /// Returns whether two cookies are equal, as far as a jar keeps them.
    pub fn equals(&self, other: &Self) -> bool {
        self.is_same_as(other) && Cookie::from(self) == Cookie::from(other)
    }

    /// Returns a URL that could have set the cookie.
    pub fn url(&self) -> Option<Url> {
        let scheme = if self.secure { "https" } else { "http" };
        format!("{scheme}://{}/", self.domain.trim_start_matches('.')).parse().ok()
    }

    pub fn is_of_site(&self, page: &Url) -> bool {
        self.url().is_some_and(|url| site_of(&url) == site_of(page))
    }
}

impl From<&Cookie> for BrowserCookie {
    fn from(cookie: &Cookie) -> Self {
        let text = |latin1: &str| String::from_utf8_lossy(&encode_latin1_lossy(latin1)).into_owned();
        let [name, domain, path] = super::identity(cookie).map(|part| text(&part));
        let expires = match cookie.expires {
            Expiry::AtUtc(time) => time.as_second() as f64,
            Expiry::SessionEnd => -1.0,
        };
        let (value, secure, http_only) = (text(&cookie.value), cookie.is_secure, cookie.is_http_only);
        Self { name, value, domain, path, expires, secure, http_only }
    }
}

impl From<&BrowserCookie> for Cookie {
    fn from(cookie: &BrowserCookie) -> Self {
        let [name, value, path] =
            [&cookie.name, &cookie.value, &cookie.path].map(|text| decode_latin1(text.as_bytes()).into());
        let domain = match cookie.domain.strip_prefix('.') {
            Some(name) => CookieDomain::Suffix(name.into()),
            None => CookieDomain::HostOnly(cookie.domain.clone()),
        };
        let time = Timestamp::from_second(cookie.expires as i64).ok().filter(|_| cookie.expires >= 0.0);
        let expires = time.map_or(Expiry::SessionEnd, Expiry::AtUtc);
        Self { name, value, domain, path, expires, is_secure: cookie.secure, is_http_only: cookie.http_only }
    }
}

fn storage_site(jar: &str, page: &Url) -> Site {
    (jar.into(), format!("{STORAGE}{}", page.origin().ascii_serialization()))
}

/// Returns the cookies that a browser should have as it is given a response: those of its jar, or else those that it
/// sets, and any others that its request was sent with.
pub fn for_page(jars: Option<&Cookies>, response: &Response) -> Vec<BrowserCookie> {
    let mut cookies = jars.map_or_else(|| super::set_by(response).collect(), |jars| jars.of(&site(&response.request)));
    let sent = response.exchange.cookie.iter().map(|value| (http::header::COOKIE, value.clone())).collect();
    let replaced: Vec<_> = super::set_by(response).collect();
    for pair in pairs_in(&sent) {
        let (name, value) = super::name_and_value(&pair);
        if cookies.iter().chain(&replaced).all(|known| known.name != name) {
            cookies.push(Cookie { name: name.into(), value: value.into(), ..Cookie::for_host("", "", response.url()) });
        }
    }
    cookies.iter().filter(|cookie| !cookie.has_expired(Timestamp::now())).map(BrowserCookie::from).collect()
}

impl Cookies {
    fn of(&self, site: &Site) -> Vec<Cookie> {
        let mut jars = self.jars();
        let mut entries: Vec<_> = jars.sites.get(site).into_iter().flatten().collect();
        entries.sort_by_key(|entry| entry.position);
        entries.into_iter().map(|entry| entry.cookie.clone()).collect()
    }

    fn put(&self, site: &Site, cookie: Cookie) {
        let mut jars = self.jars();
        let entry = jars.entry(cookie);
        jars.set(site, entry);
    }

    /// Takes what a page has done to the browser's cookies.
    pub fn take_changes(&self, jar: &str, before: &[BrowserCookie], after: &[BrowserCookie]) {
        let gone = before.iter().filter(|old| !after.iter().any(|new| new.is_same_as(old)));
        let gone = gone.map(|old| BrowserCookie { expires: 0.0, ..old.clone() });
        for cookie in gone.chain(after.iter().filter(|new| !before.iter().any(|old| old.equals(new))).cloned()) {
            if let Some(url) = cookie.url() {
                self.put(&(jar.into(), site_of(&url).into()), Cookie::from(&cookie));
            }
        }
    }

    pub fn web_storage(&self, jar: &str, page: &Url) -> WebStorage {
        let text = |escaped: &str| percent_decode_str(escaped).decode_utf8_lossy().into_owned();
        self.of(&storage_site(jar, page)).iter().map(|entry| (text(&entry.name), text(&entry.value))).collect()
    }

    /// Takes what a page has done to its origin's web storage.
    pub fn take_storage_changes(&self, jar: &str, page: &Url, before: &WebStorage, after: &WebStorage) {
        let escaped = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        for (key, value) in differences(before, after) {
            let entry = Cookie::for_host(&escaped(key), &escaped(value.unwrap_or_default()), page);
            let expires = if value.is_some() { Expiry::SessionEnd } else { Expiry::AtUtc(Timestamp::UNIX_EPOCH) };
            self.put(&storage_site(jar, page), Cookie { expires, ..entry });
        }
    }
}

/// Returns each key whose value differs, with its new value if it has one.
pub fn differences<'a>(old: &'a WebStorage, new: &'a WebStorage) -> Vec<(&'a str, Option<&'a str>)> {
    let gone = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.as_str(), None));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    gone.chain(changed.map(|(key, value)| (key.as_str(), Some(value.as_str())))).collect()
}

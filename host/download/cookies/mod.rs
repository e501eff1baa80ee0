//! Cookie jars by RFC 6265: what they keep within their bounds, and the `Cookie` header that they give.

pub mod browser;
mod cookie;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use http::header::{COOKIE, DATE, HeaderMap, HeaderValue, SET_COOKIE};
use jiff::Timestamp;
use lru::LruCache;
use serde_json::json;
use url::Url;

pub use self::cookie::name_and_value;
use self::cookie::{Cookie, CookieDomain, Received};
use crate::context::Change;
use crate::model::{Request, Response};

/// Past these limits, the cookie or the site that is longest unused goes.
const MAX_PER_SITE: usize = 180;
const MAX_BYTES: usize = 128 << 20;

/// The name that a job keeps cookies under, among its key-value stores.
pub const COOKIE_STORE: &str = "cookies";

/// A jar's name and a registrable domain. No cookie is sent beyond the latter.
type Site = (String, String);

/// A site, and a cookie's name, domain and path.
type CookieKey = (Site, [String; 3]);

pub struct Cookies(Mutex<Jars>);

struct Jars {
    sites: LruCache<Site, Vec<JarEntry>>,
    /// The approximate memory that `sites` takes.
    bytes: usize,
    /// The number of times that cookies have been set or sent.
    clock: u64,
    /// The cookies that the job has not been told of, if there is a job.
    changed: Option<BTreeSet<CookieKey>>,
}

struct JarEntry {
    cookie: Cookie,
    /// The cookie's position among its site's cookies in order of creation, which is the order that they are sent in.
    position: u64,
    last_used: u64,
    /// A request brought the cookie, and the site has not set it since.
    is_from_spider: bool,
}

/// Returns a cookie's name, domain and path. A cookie for a host alone and one for its subdomains too are two
/// cookies, so the latter's domain has a dot.
fn identity(cookie: &Cookie) -> [String; 3] {
    let domain = match &cookie.domain {
        CookieDomain::HostOnly(name) => name.clone(),
        CookieDomain::Suffix(name) => format!(".{name}"),
    };
    [cookie.name.clone(), domain, cookie.path.clone()]
}

impl JarEntry {
    fn is(&self, other @ [name, ..]: &[String; 3]) -> bool {
        self.cookie.name == *name && identity(&self.cookie) == *other
    }
}

/// Returns a URL's registrable domain, or its host if it has none.
fn site_of(url: &Url) -> &str {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    url.domain().and_then(|_| psl::domain_str(host)).unwrap_or(host)
}

pub fn is_same_site(a: &Url, b: &Url) -> bool {
    site_of(a) == site_of(b)
}

pub fn site(request: &Request) -> Site {
    (request.options.cookie_jar().to_owned(), site_of(&request.url).to_owned())
}

fn bytes((jar, domain): &Site, entries: &[JarEntry]) -> usize {
    let each = |JarEntry { cookie, .. }: &JarEntry| {
        2 * size_of::<JarEntry>()
            + cookie.name.len()
            + cookie.value.len()
            + cookie.domain.name().len()
            + cookie.path.len()
    };
    128 + jar.len() + domain.len() + entries.iter().map(each).sum::<usize>()
}

/// Returns the `name=value` parts of the `Cookie` headers, as Latin-1.
pub fn pairs_in(headers: &HeaderMap) -> Vec<String> {
    let pairs = headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|&byte| byte == b';'));
    pairs.map(<[u8]>::trim_ascii).filter(|pair| !pair.is_empty()).map(|pair| decode_latin1(pair).into()).collect()
}

/// Returns the cookies that a response sets or deletes.
pub fn set_by(response: &Response) -> impl Iterator<Item = Cookie> {
    response.headers.get_all(SET_COOKIE).iter().filter_map(|header| {
        let server_time = response.headers.get(DATE).and_then(|date| cookie::date(date.to_str().ok()?));
        Cookie::parse(header.as_bytes(), response.url(), Received { now: Timestamp::now(), server_time })
    })
}

impl Jars {
    /// Changes a site's cookies, and keeps all sites within their bound.
    fn edit<T>(&mut self, site: &Site, act: impl FnOnce(&mut Vec<JarEntry>) -> T) -> T {
        let mut entries =
            self.sites.pop(site).inspect(|entries| self.bytes -= bytes(site, entries)).unwrap_or_default();
        let result = act(&mut entries);
        if !entries.is_empty() {
            self.bytes += bytes(site, &entries);
            entries.shrink_to(2 * entries.len());
            self.sites.put(site.clone(), entries);
        }
        while self.bytes > MAX_BYTES
            && let Some((site, entries)) = self.sites.pop_lru()
        {
            self.bytes -= bytes(&site, &entries);
        }
        result
    }

    fn entry(&mut self, cookie: Cookie) -> JarEntry {
        self.clock += 1;
        JarEntry { cookie, position: 0, last_used: self.clock, is_from_spider: false }
    }

    /// Adds or replaces a cookie, and drops those that have expired or have to make room.
    fn set(&mut self, site: &Site, mut new: JarEntry) {
        let (now, own) = (Timestamp::now(), identity(&new.cookie));
        let most = if site.1.starts_with(browser::STORAGE) { browser::MAX_ENTRIES } else { MAX_PER_SITE };
        let dropped = self.edit(site, |entries| {
            match entries.iter_mut().find(|old| old.is(&own)) {
                Some(old) => *old = JarEntry { position: old.position, ..new },
                None => {
                    new.position = entries.iter().map(|entry| entry.position + 1).max().unwrap_or(0);
                    entries.push(new);
                }
            }
            let mut dropped: Vec<_> = entries.extract_if(.., |entry| entry.cookie.has_expired(now)).collect();
            while entries.len() > most
                && let Some(unused) = (0..entries.len()).min_by_key(|&index| entries[index].last_used)
            {
                dropped.push(entries.remove(unused));
            }
            dropped
        });
        if let Some(changed) = &mut self.changed {
            let dropped = dropped.iter().map(|entry| identity(&entry.cookie));
            changed.extend(dropped.chain([own]).map(|identity| (site.clone(), identity)));
        }
    }

    /// Returns the cookies to send with a request, in order.
    fn sent_with(&mut self, request: &Request) -> Vec<&JarEntry> {
        let Some(entries) = self.sites.get_mut(&site(request)) else { return Vec::new() };
        let now = Timestamp::now();
        self.clock += 1;
        let mut sent = Vec::new();
        for entry in entries {
            if !entry.cookie.has_expired(now) && entry.cookie.is_sent_to(&request.url) {
                entry.last_used = self.clock;
                sent.push(&*entry);
            }
        }
        sent.sort_by_key(|entry| (std::cmp::Reverse(entry.cookie.path.len()), entry.position));
        sent
    }
}

impl Cookies {
    pub fn new() -> Self {
        Self(Mutex::new(Jars { sites: LruCache::unbounded(), bytes: 0, clock: 0, changed: None }))
    }

    pub fn of_a_job(kept: BTreeMap<String, String>) -> anyhow::Result<Self> {
        let cookies = Self::new();
        cookies.jars().changed = Some(BTreeSet::new());
        cookies.apply(kept.into_iter().map(|(key, json)| (key, Some(json)))).map(|()| cookies)
    }

    fn jars(&self) -> MutexGuard<'_, Jars> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the cookies that have changed since this was last asked, each with its position.
    pub fn changes(&self) -> Vec<Change> {
        let Jars { sites, changed, .. } = &mut *self.jars();
        let change = |key: CookieKey| {
            let (site, identity) = &key;
            let found = sites.peek(site).into_iter().flatten().find(|entry| entry.is(identity));
            let json = found.map(|entry| json!((entry.position, &entry.cookie)).to_string());
            (COOKIE_STORE.into(), json!(key).to_string(), json)
        };
        changed.iter_mut().flat_map(std::mem::take).map(change).collect()
    }

    /// Takes what [`changes`](Self::changes) gave in an earlier run or on another worker.
    pub fn apply(&self, changes: impl IntoIterator<Item = (String, Option<String>)>) -> anyhow::Result<()> {
        let mut jars = self.jars();
        for (key, json) in changes {
            let stored: CookieKey = serde_json::from_str(&key)?;
            let found: Option<(u64, Cookie)> = json.as_deref().map(serde_json::from_str).transpose()?;
            let (site, _) = &stored;
            let key = found.as_ref().map_or_else(|| stored.clone(), |(_, cookie)| (site.clone(), identity(cookie)));
            let (_, own) = &key;
            if jars.changed.as_ref().is_none_or(|changed| !changed.contains(&key)) {
                let new = found.map(|(position, cookie)| JarEntry { position, ..jars.entry(cookie) });
                jars.edit(site, |entries| {
                    let old = entries.extract_if(.., |old| old.is(own)).next();
                    // A worker is told of its own changes too.
                    entries.extend(new.map(|new| old.filter(|old| old.cookie == new.cookie).unwrap_or(new)));
                });
            }
            // A job may have the cookie under a domain without its dot, and is then told to move it.
            if let Some(changed) = jars.changed.as_mut().filter(|_| key != stored) {
                changed.extend([stored, key]);
            }
        }
        Ok(())
    }

    pub fn take_from(&self, response: &Response) {
        for cookie in set_by(response) {
            let mut jars = self.jars();
            let entry = jars.entry(cookie);
            jars.set(&site(&response.request), entry);
        }
    }

    /// Makes the `Cookie` header of one try, from any that is there, the request's own cookies and the jar's.
    ///
    /// Where several have a name, they count in that order. After a redirect, one that the site has
    /// set counts before the others, as it is the newer.
    pub fn add_to(&self, headers: &mut HeaderMap, request: &Request) {
        let mut jars = self.jars();
        for header in request.options.set_cookies.iter().filter(|_| request.redirects.is_empty()) {
            let received = Received { now: Timestamp::now(), server_time: None };
            if let Some(cookie) = Cookie::parse(header.as_bytes(), &request.url, received) {
                let entry = jars.entry(cookie);
                jars.set(&site(request), entry);
            }
        }
        if jars.sites.is_empty() && request.options.cookies.is_empty() {
            return;
        }
        let first_url = request.redirects.first().unwrap_or(&request.url);
        let own = request.options.cookies.iter().map(|(name, value)| Cookie::for_host(name, value, first_url));
        let own: Vec<_> = own.filter(|cookie| cookie.is_sent_to(&request.url)).collect();
        let own_of = |cookie: &Cookie| own.iter().rfind(|own| own.name == cookie.name);
        let has_name = |pair: &String, cookie: &Cookie| name_and_value(pair).0 == cookie.name;

        let mut pairs = pairs_in(headers);
        let mut sent: Vec<&Cookie>;
        if request.redirects.is_empty() {
            for cookie in own.iter().filter(|cookie| cookie.fits()) {
                let entry = JarEntry { is_from_spider: true, ..jars.entry(cookie.clone()) };
                jars.set(&site(request), entry);
            }
            sent = jars.sent_with(request).into_iter().map(|entry| &entry.cookie).collect();
            sent.retain(|cookie| own_of(cookie).is_none());
            sent.extend(&own);
            sent.retain(|cookie| !pairs.iter().any(|pair| has_name(pair, cookie)));
        } else {
            // Another request may have put its own value in the jar since this one's first hop.
            let entries = jars.sent_with(request).into_iter();
            sent = entries
                .map(|entry| own_of(&entry.cookie).filter(|_| entry.is_from_spider).unwrap_or(&entry.cookie))
                .collect();
            pairs.retain(|pair| !sent.iter().any(|cookie| has_name(pair, cookie)));
        }
        pairs.extend(sent.into_iter().map(Cookie::pair));
        drop(jars);
        if !pairs.is_empty()
            && let Ok(mut value) = HeaderValue::from_bytes(&encode_latin1_lossy(&pairs.join("; ")))
        {
            value.set_sensitive(true);
            headers.insert(COOKIE, value);
        }
    }
}

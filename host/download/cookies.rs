//! Cookies by RFC 6265, in named jars.
//!
//! cookie_store parses and matches each cookie. Its own store is not used: it has no order and no
//! bounds, never drops an expired cookie, and searches every domain for each request.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cookie_store::{Cookie, CookieDomain, CookieExpiration};
use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use http::header::{COOKIE, HeaderMap, HeaderValue, SET_COOKIE};
use lru::LruCache;
use serde_json::json;
use url::Url;

use crate::crawler::Change;
use crate::http::{Request, Response};

/// The limits of browsers. Past them, the cookie or the site that is longest unused goes.
const MAX_NAME_AND_VALUE: usize = 4096;
const MAX_HEADER: usize = 2 * MAX_NAME_AND_VALUE;
const MAX_PER_SITE: usize = 180;
const MAX_SITES: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();

/// A jar's name and a registrable domain. No cookie is sent beyond the latter.
type Site = (String, String);

/// The name that a job keeps cookies under, among its key-value stores.
pub const COOKIE_STORE: &str = "cookies";

pub struct Cookies {
    sites: Mutex<LruCache<Site, Vec<Cookie<'static>>>>,
    /// For a job, the cookies that it has not been told of.
    changed: Option<Mutex<BTreeSet<Key>>>,
}

/// A site, and a cookie's name, domain and path.
type Key = (Site, [String; 3]);

fn identity(cookie: &Cookie<'_>) -> [String; 3] {
    [cookie.name().into(), cookie.domain.as_cow().unwrap_or_default().into(), cookie.path[..].into()]
}

fn site(request: &Request) -> Site {
    let registrable = request.url.domain().and_then(|_| psl::domain_str(request.host()));
    (request.options.cookie_jar().to_owned(), registrable.unwrap_or(request.host()).to_owned())
}

impl Cookies {
    pub fn new() -> Self {
        Self { sites: Mutex::new(LruCache::sparse(MAX_SITES)), changed: None }
    }

    pub fn of_a_job(kept: BTreeMap<String, String>) -> anyhow::Result<Self> {
        let cookies = Self { changed: Some(Mutex::default()), ..Self::new() };
        cookies.apply(kept.into_iter().map(|(key, json)| (key, Some(json)))).map(|()| cookies)
    }

    fn changed(&self) -> Option<MutexGuard<'_, BTreeSet<Key>>> {
        self.changed.as_ref().map(|changed| changed.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Each is stored with its place among its site's, which decides the order that they are sent in.
    pub fn changes(&self) -> Vec<Change> {
        let sites = self.sites();
        let change = |key: Key| {
            let found = sites
                .peek(&key.0)
                .and_then(|cookies| cookies.iter().enumerate().find(|(_, cookie)| identity(cookie) == key.1));
            (COOKIE_STORE.into(), json!(key).to_string(), found.map(|found| json!(found).to_string()))
        };
        self.changed()
            .map(|mut changed| std::mem::take(&mut *changed))
            .unwrap_or_default()
            .into_iter()
            .map(change)
            .collect()
    }

    /// Takes what [`changes`](Self::changes) gave in an earlier run or on another worker.
    pub fn apply(&self, changes: impl IntoIterator<Item = (String, Option<String>)>) -> anyhow::Result<()> {
        let read = |(key, json): (String, Option<String>)| {
            anyhow::Ok((serde_json::from_str(&key)?, json.as_deref().map(serde_json::from_str).transpose()?))
        };
        let mut changes: Vec<(Key, Option<(usize, Cookie<'static>)>)> =
            changes.into_iter().map(read).collect::<Result<_, _>>()?;
        changes.sort_by_key(|(_, found)| found.as_ref().map(|(place, _)| *place));
        let mut sites = self.sites();
        for (key, found) in
            changes.into_iter().filter(|(key, _)| self.changed().is_none_or(|changed| !changed.contains(key)))
        {
            put(sites.get_or_insert_mut(key.0, Vec::new), &key.1, found.map(|(_, cookie)| cookie));
        }
        Ok(())
    }

    fn sites(&self) -> MutexGuard<'_, LruCache<Site, Vec<Cookie<'static>>>> {
        self.sites.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the cookies that a spider gave with a request, on its first try.
    fn take_from_spider(&self, request: &Request) {
        if request.redirects.is_empty() && !request.is_retry {
            request
                .options
                .cookies
                .iter()
                .for_each(|(name, value)| self.set(request, format!("{name}={value}; Path=/").as_bytes()));
        }
    }

    pub fn take_from(&self, response: &Response) {
        response.headers.get_all(SET_COOKIE).iter().for_each(|header| self.set(&response.request, header.as_bytes()));
    }

    fn set(&self, request: &Request, header: &[u8]) {
        let site = site(request);
        let Some(cookie) = parse(header, &request.url, &site.1) else { return };
        let (mut sites, own) = (self.sites(), identity(&cookie));
        let dropped = put(sites.get_or_insert_mut(site.clone(), Vec::new), &own, Some(cookie));
        if let Some(mut changed) = self.changed() {
            changed.extend(dropped.iter().map(identity).chain([own]).map(|identity| (site.clone(), identity)));
        }
    }

    /// Adds the jar's cookies to any `Cookie` header that is there. Where both have a name, the
    /// header's counts until a redirect, by which time the jar's is the newer.
    pub fn add_to(&self, headers: &mut HeaderMap, request: &Request) {
        self.take_from_spider(request);
        let mut sites = self.sites();
        let Some(cookies) = (!sites.is_empty()).then(|| sites.get(&site(request))).flatten() else { return };
        // cookie_store would send a secure cookie to a loopback address without TLS.
        let is_sent = |cookie: &&Cookie<'_>| {
            !cookie.is_expired()
                && cookie.matches(&request.url)
                && (request.url.scheme() == "https" || cookie.secure() != Some(true))
        };
        let mut sent: Vec<_> = cookies.iter().filter(is_sent).collect();
        sent.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));

        let given =
            headers.get_all(COOKIE).iter().map(|header| decode_latin1(header.as_bytes())).collect::<Vec<_>>().join(";");
        let name = |pair: &str| pair.split('=').next().unwrap_or_default().to_owned();
        let mut pairs: Vec<String> =
            given.split(';').map(str::trim_ascii).filter(|pair| !pair.is_empty()).map(String::from).collect();
        if request.redirects.is_empty() {
            sent.retain(|cookie| pairs.iter().all(|pair| name(pair) != cookie.name()));
        } else {
            pairs.retain(|pair| sent.iter().all(|cookie| name(pair) != cookie.name()));
        }
        pairs.extend(sent.iter().map(|cookie| format!("{}={}", cookie.name(), cookie.value())));
        let text = pairs.join("; ").replace(OPAQUE[0].1, OPAQUE[0].0).replace(OPAQUE[1].1, OPAQUE[1].0);
        if let Some(mut value) =
            HeaderValue::from_bytes(&encode_latin1_lossy(&text)).ok().filter(|value| !value.is_empty())
        {
            value.set_sensitive(true);
            headers.insert(COOKIE, value);
        }
    }
}

/// Sets or removes one of a site's cookies, and returns those that have expired or had to make room.
fn put(cookies: &mut Vec<Cookie<'static>>, own: &[String; 3], cookie: Option<Cookie<'static>>) -> Vec<Cookie<'static>> {
    let place = cookies.iter().position(|old| old.name() == own[0] && identity(old) == *own);
    cookies.splice(place.map_or(cookies.len()..cookies.len(), |place| place..place + 1), cookie);
    let mut dropped: Vec<_> = cookies.extract_if(.., |cookie| cookie.is_expired()).collect();
    dropped.extend(cookies.drain(..cookies.len().saturating_sub(MAX_PER_SITE)));
    dropped
}

/// Bytes are held as Latin-1, so that any encoding goes back as it came. These two would be trimmed
/// as white space, so control characters, which no header holds, stand in for them.
const OPAQUE: [(&str, &str); 2] = [("\u{85}", "\u{1}"), ("\u{A0}", "\u{2}")];

fn parse(header: &[u8], url: &Url, registrable: &str) -> Option<Cookie<'static>> {
    let text = decode_latin1(header.get(..MAX_HEADER).unwrap_or(header))
        .replace(OPAQUE[0].0, OPAQUE[0].1)
        .replace(OPAQUE[1].0, OPAQUE[1].1);
    let mut cookie = Cookie::parse(text.clone(), url)
        .ok()
        .filter(|cookie| cookie.name().len() + cookie.value().len() <= MAX_NAME_AND_VALUE)?;
    // A domain that covers the host but is shorter than its registrable domain is a public suffix.
    if let CookieDomain::Suffix(domain) = &cookie.domain {
        if domain.len() < registrable.len() {
            return None;
        }
        if psl::suffix_str(domain) == Some(domain) {
            cookie.domain = CookieDomain::HostOnly(domain.clone());
        }
    }
    // The library reads four formats of date, and would keep a cookie that a fifth one deletes.
    if !cookie.is_persistent() {
        let attributes = text.split(';').skip(1).filter_map(|attribute| attribute.split_once('='));
        let dates = attributes
            .filter(|(name, _)| name.trim().eq_ignore_ascii_case("expires"))
            .filter_map(|(_, value)| date(value));
        if let Some(date) = dates.last() {
            cookie.expires = CookieExpiration::from(
                u64::try_from(date.as_second() - jiff::Timestamp::now().as_second()).unwrap_or(0),
            );
        }
    }
    Some(cookie)
}

/// A date by section 5.1.1 of the RFC: its parts in any order, among anything else.
fn date(text: &str) -> Option<jiff::Timestamp> {
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let digits = |token: &str, most: usize| {
        token.split(|c: char| !c.is_ascii_digit()).next().filter(|digits| digits.len() <= most)?.parse::<i16>().ok()
    };
    let (mut time, mut day, mut month, mut year) = (None, None, None, None);
    for token in text.split(|c: char| !c.is_ascii_alphanumeric() && c != ':') {
        let clock: Option<Vec<i16>> = token.split(':').map(|part| digits(part, 2)).collect();
        let named =
            (1..).zip(MONTHS).find(|(_, name)| token.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(name)));
        match (clock.as_deref(), digits(token, 2), named, digits(token, 4)) {
            (Some(&[hour, minute, second]), ..) if time.is_none() => {
                time = Some((hour as i8, minute as i8, second as i8))
            }
            (_, Some(number), ..) if day.is_none() => day = Some(number as i8),
            (_, _, Some((number, _)), _) if month.is_none() => month = Some(number),
            (.., Some(number)) if year.is_none() => {
                year = Some(
                    number
                        + if number < 70 {
                            2000
                        } else if number < 100 {
                            1900
                        } else {
                            0
                        },
                )
            }
            _ => {}
        }
    }
    let (hour, minute, second) = time?;
    jiff::tz::Offset::UTC
        .to_timestamp(jiff::civil::DateTime::new(year?, month?, day?, hour, minute, second, 0).ok()?)
        .ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The cookies go through a job on their way.
    fn sent_bytes(from: &str, headers: &[&[u8]], to: &str) -> Vec<u8> {
        let cookies = Cookies::of_a_job(BTreeMap::new()).unwrap();
        headers.iter().for_each(|header| cookies.set(&Request::get(from), header));
        let mut sent = HeaderMap::new();
        let kept = cookies.changes().into_iter().filter_map(|(_, site, json)| Some((site, json?))).collect();
        Cookies::of_a_job(kept).unwrap().add_to(&mut sent, &Request::get(to));
        sent.get(COOKIE).map_or_else(Vec::new, |value| value.as_bytes().into())
    }

    fn sent(from: &str, headers: &[&str], to: &str) -> String {
        String::from_utf8(sent_bytes(from, &headers.iter().map(|header| header.as_bytes()).collect::<Vec<_>>(), to))
            .unwrap()
    }

    #[test]
    fn a_cookie_goes_to_its_domain_and_never_to_a_public_suffix() {
        let headers =
            ["host=1", "wide=1; Domain=.Shop.co.uk", "suffix=1; Domain=co.uk", "foreign=1; Domain=other.co.uk"];
        let to = |url| sent("http://www.shop.co.uk/", &headers, url);
        assert_eq!(
            ["http://www.shop.co.uk:81/", "http://a.shop.co.uk/", "http://other.co.uk/"].map(to),
            ["host=1; wide=1", "wide=1", ""]
        );
        assert_eq!(sent("http://a.github.io/", &["x=1; Domain=github.io"], "http://a.github.io/"), "");
        assert_eq!(sent("http://localhost/", &["x=1; Domain=localhost"], "http://localhost/"), "x=1");
        assert_eq!(
            sent("http://127.0.0.1/", &["x=1; Domain=127.0.0.1", "y=1; Domain=0.0.1"], "http://127.0.0.1/"),
            "x=1"
        );
    }

    #[test]
    fn longer_paths_come_first_and_then_older_cookies() {
        let headers = ["b=1; Path=/", "a=1; Path=/", "near=1", "b=2; Path=/", "other=1; Path=/dir/p"];
        assert_eq!(sent("http://a.example/dir/page", &headers, "http://a.example/dir/page"), "near=1; b=2; a=1");
    }

    #[test]
    fn a_secure_cookie_needs_tls_even_on_loopback() {
        assert_eq!(
            ["https://127.0.0.1/", "http://127.0.0.1/"].map(|to| sent("https://127.0.0.1/", &["a=1; Secure"], to)),
            ["a=1", ""]
        );
    }

    #[test]
    fn a_cookie_is_deleted_by_any_spelling_of_the_past() {
        let after =
            |attribute: &str| sent("http://a.example/", &["a=1", &format!("a=2; {attribute}")], "http://a.example/");
        for past in [
            "Max-Age=0",
            "expires=Thu, 01 Jan 1970 00:00:00 UTC",
            "Expires=1-January-99 0:0:1 +0000",
            "expires=Jan 1 00:00:00 2001",
        ] {
            assert_eq!(after(past), "", "{past}");
        }
        for later in [
            "expires=1 Jan 2999 00:00:00 UTC",
            "expires=soon",
            "Max-Age=99999999999999999999; expires=Thu, 01 Jan 1970 00:00:00 GMT",
        ] {
            assert_eq!(after(later), "a=2", "{later}");
        }
    }

    #[test]
    fn a_site_keeps_only_its_newest_cookies() {
        let headers: Vec<_> =
            (0..1000).map(|n| format!("c{n}=1")).chain([format!("big={}", "x".repeat(5000))]).collect();
        let kept =
            sent("http://a.example/", &headers.iter().map(String::as_str).collect::<Vec<_>>(), "http://a.example/");
        assert!(kept.starts_with("c820=1; ") && kept.ends_with("; c999=1"));
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_value_goes_back_byte_for_byte(value in prop::collection::vec(prop_oneof![0x21_u8..0x3B, 0x3C_u8..0x7F, 0x80_u8..], 0..8), junk in "[ -~]{0,12}") {
            let pair = [b"a=", &value[..]].concat();
            let header = [&pair[..], b"; expires=", junk.as_bytes()].concat();
            prop_assert_eq!(sent_bytes("http://a.example/", &[&header], "http://a.example/"), pair);
        }
    }
}

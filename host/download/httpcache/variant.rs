//! Variants say which requests a stored response may answer: those of the same user that agree in what `Vary` names.

use std::collections::BTreeSet;

use http::header::{ACCEPT_ENCODING, CACHE_CONTROL, COOKIE, HeaderMap, HeaderName, VARY};
use serde::{Deserialize, Serialize};

use super::entry::CacheEntry;
use super::sessions::{CrawlId, Digest, SessionIdentity, digest};

/// A request, as far as the choice among the responses for its URL goes.
pub struct Asking {
    pub crawl: CrawlId,
    pub headers: HeaderMap,
    pub identity: SessionIdentity,
    /// Nothing can be downloaded, so a response that no request is sure to match is better than none.
    pub is_offline: bool,
}

/// The facts that an entry keeps of its request. All that may be secret is hashed with the entry's own salt.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variant {
    pub crawl: CrawlId,
    cookie_crawls: BTreeSet<CrawlId>,
    salt: u64,
    /// The credentials, and the headers that the response varies by.
    headers: String,
    cookies: String,
    given_cookies: String,
    user: String,
}

/// The degrees to which a stored response suits a request, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum VariantMatch {
    /// The response is for other credentials, or for another value of a header that it varies by.
    OtherHeaders,
    /// The response is for another user's cookies.
    OtherSession,
    /// The response does not say what it was asked for with, and so may be another's.
    Unknown,
    SameSession,
    Exact,
}

fn listed(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = String> {
    let entries = headers.get_all(name).into_iter().flat_map(|list| list.as_bytes().split(|&byte| byte == b','));
    entries.map(|entry| String::from_utf8_lossy(entry.trim_ascii()).to_ascii_lowercase())
}

fn is_private(response: &HeaderMap) -> bool {
    listed(response, CACHE_CONTROL).any(|directive| directive == "private")
}

/// Returns the names in `Vary`, but for that of the encoding, since bodies are stored unpacked.
fn varies_by(response: &HeaderMap) -> BTreeSet<String> {
    listed(response, VARY).filter(|name| !name.is_empty() && name != ACCEPT_ENCODING.as_str()).collect()
}

impl Asking {
    /// Returns what to store beside a response to this request.
    pub fn variant(&self, response: &HeaderMap) -> Variant {
        self.salted(fastrand::u64(..), &varies_by(response))
    }

    fn salted(&self, salt: u64, varies_by: &BTreeSet<String>) -> Variant {
        let SessionIdentity { credentials, cookies, given_cookies, user, cookie_crawls } = &self.identity;
        let hash = |digests: &BTreeSet<Digest>| {
            let hash = digest([&salt.to_le_bytes()[..]].into_iter().chain(digests.iter().map(|digest| &digest[..])));
            blake3::Hash::from(hash).to_hex()[..32].to_owned()
        };
        let varied = varies_by.iter().filter(|name| *name != COOKIE.as_str()).map(|name| {
            digest([name.as_bytes()].into_iter().chain(self.headers.get_all(name).iter().map(|value| value.as_bytes())))
        });
        Variant {
            crawl: self.crawl,
            cookie_crawls: cookie_crawls.clone(),
            salt,
            headers: hash(&varied.chain(credentials.iter().copied()).collect()),
            cookies: hash(cookies),
            given_cookies: hash(given_cookies),
            user: hash(user),
        }
    }

    pub fn fit(&self, CacheEntry { variant, headers: response, .. }: &CacheEntry) -> VariantMatch {
        let varies_by = varies_by(response);
        let Some(stored) = variant else {
            let is_common = varies_by.is_empty() && self.identity.user.is_empty();
            return if is_common { VariantMatch::SameSession } else { VariantMatch::Unknown };
        };
        let own = self.salted(stored.salt, &varies_by);
        // In a job that goes on, and among workers, the site's cookies come with no source and count as given.
        let knows_other_sources = own.given_cookies != stored.given_cookies;
        // In a replay the pages come in another order, and so do the cookies that they set.
        let is_replay = stored.crawl != self.crawl
            && (own.cookie_crawls == stored.cookie_crawls
                || !is_private(response) && own.cookie_crawls.union(&stored.cookie_crawls).eq([&stored.crawl]));
        let fit = if own.headers != stored.headers {
            VariantMatch::OtherHeaders
        } else if own.cookies == stored.cookies && (own.user == stored.user || knows_other_sources) {
            VariantMatch::Exact
        } else if own.user == stored.user
            && (is_replay || !varies_by.contains(COOKIE.as_str()) && !is_private(response))
        {
            VariantMatch::SameSession
        } else {
            VariantMatch::OtherSession
        };
        if varies_by.contains("*") { fit.min(VariantMatch::Unknown) } else { fit }
    }

    pub fn accepts(&self, fit: VariantMatch) -> bool {
        fit >= if self.is_offline { VariantMatch::Unknown } else { VariantMatch::SameSession }
    }
}

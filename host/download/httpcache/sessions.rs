//! Sessions tell whose cookies a request carries.
//!
//! The values of a site's cookies differ from one replay to the next, since pages come in another
//! order. So the cache asks where each came from: from the spider, from a login, or from a plain visit.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use http::header::{COOKIE, HeaderMap};
use lru::LruCache;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::download::cookies::{self, name_and_value};
use crate::model::{Fingerprint, Request, Response};
use crate::secrets::{is_secret_header, is_secret_pair};

const MAX_COOKIES: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();
const MAX_LOGINS: usize = 16;

/// A hash of something that may be secret. It stays in memory.
pub type Digest = [u8; 32];

/// A random number that names one run of a spider.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CrawlId(pub u64);

/// The identity that a request is sent with.
#[derive(Default)]
pub struct SessionIdentity {
    /// The request's headers that hold credentials.
    pub credentials: BTreeSet<Digest>,
    /// All the request's cookies.
    pub cookies: BTreeSet<Digest>,
    /// The cookies that no response in this crawl has set.
    pub given_cookies: BTreeSet<Digest>,
    /// The credentials and given cookies, and what the other cookies were got with.
    pub user: BTreeSet<Digest>,
    /// The crawls that downloaded the responses which set the other cookies.
    pub cookie_crawls: BTreeSet<CrawlId>,
}

/// The source of a cookie.
#[derive(Clone, Default)]
struct CookieSource {
    /// The crawl that downloaded the response which set the cookie. It is `None` if no response has set it.
    crawl: Option<CrawlId>,
    /// The given cookie that this one is, or has replaced.
    given: Option<Digest>,
    /// The requests that may have been logins, in order. A later one need not have replaced the user.
    logins: Vec<Digest>,
    credentials: BTreeSet<Digest>,
}

impl CookieSource {
    /// Adds a login, if there is one. Past the limit, the first and the latest are kept.
    fn after(mut self, login: Option<Digest>) -> Self {
        if let Some(login) = login {
            self.logins.retain(|known| *known != login);
            self.logins.push(login);
        }
        if self.logins.len() > MAX_LOGINS {
            self.logins.remove(MAX_LOGINS / 2);
        }
        self
    }
}

/// The sources of the cookies that this crawl has been handed.
pub struct Sessions(LruCache<Digest, CookieSource>);

pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().into()
}

/// Returns the key of a cookie's source. A cookie that one site has set says nothing of the same text on
/// another, or in another jar.
fn cookie_key(request: &Request, pair: &str) -> Digest {
    let (jar, domain) = cookies::site(request);
    digest([&jar, &domain, pair].map(str::as_bytes))
}

fn credentials(headers: &HeaderMap) -> BTreeSet<Digest> {
    let secret = headers.iter().filter(|(name, _)| *name != COOKIE && is_secret_header(name.as_str()));
    secret.map(|(name, value)| digest([name.as_ref(), value.as_bytes()])).collect()
}

/// Returns whether the site may take the client for another user from here on. A wrong yes costs only downloads.
fn may_be_login(response: &Response) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i-u)passw|pwd|log.?[io]n|sign.?in|user.?name|e-?mail|authenticat|session|api.?key|\b(pass|o?auth)\b",
        )
        .expect("a valid pattern")
    });
    static NAMES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?i-u)sid|sess|auth|jwt|user|login").expect("a valid pattern"));
    let (request, is_redirect) = (&response.request, (300..400).contains(&response.status));
    // A load balancer sets a cookie on every response, and that is no session.
    let begins_session = cookies::set_by(response).any(|cookie| is_redirect || NAMES.is_match(cookie.name.as_bytes()));
    if request.options.method.is_safe() {
        begins_session && request.url.query_pairs().any(|(name, value)| is_secret_pair(&name, &value))
    } else {
        begins_session || WORDS.is_match(request.url.path().as_bytes()) || WORDS.is_match(&request.options.body)
    }
}

impl Sessions {
    pub fn new() -> Self {
        Self(LruCache::sparse(MAX_COOKIES))
    }

    fn source(&mut self, key: Digest) -> CookieSource {
        self.0.get(&key).cloned().unwrap_or_else(|| CookieSource { given: Some(key), ..CookieSource::default() })
    }

    /// Returns the identity of a request. `headers` are all those that the request is sent with.
    pub fn identify(&mut self, request: &Request, headers: &HeaderMap) -> SessionIdentity {
        let credentials = credentials(headers);
        let mut identity = SessionIdentity { user: credentials.clone(), credentials, ..SessionIdentity::default() };
        let own = &request.options.cookies;
        for pair in cookies::pairs_in(headers) {
            let key = cookie_key(request, &pair);
            let source = self.source(key);
            identity.cookies.insert(key);
            identity.given_cookies.extend(source.crawl.is_none().then_some(key));
            identity.cookie_crawls.extend(source.crawl);
            identity.user.extend(source.credentials.into_iter().chain(source.given).chain(source.logins));
            // The spider has chosen this value, even if the site has once set the same.
            identity.user.extend(own.iter().any(|(name, _)| name == name_and_value(&pair).0).then_some(key));
        }
        identity
    }

    /// Notes the cookies of a response, which `crawl` downloaded, to a request with these headers.
    pub fn learn(&mut self, headers: &HeaderMap, response: &Response, crawl: CrawlId) {
        let request = &response.request;
        let login = may_be_login(response).then(|| Fingerprint::with_session(request)).or(request.after);
        let login = login.map(|fingerprint| digest([&fingerprint.0[..]]));
        let sent = cookies::pairs_in(headers);
        for cookie in cookies::set_by(response) {
            let key = cookie_key(request, &cookie.pair());
            let replaced = sent.iter().find(|pair| name_and_value(pair).0 == cookie.name);
            let earlier = replaced.map(|pair| self.source(cookie_key(request, pair)));
            let earlier = earlier.or_else(|| self.0.get(&key).cloned()).unwrap_or_default();
            let credentials =
                Some(credentials(headers)).filter(|all| !all.is_empty()).unwrap_or_else(|| earlier.credentials.clone());
            self.0.put(key, CookieSource { crawl: Some(crawl), credentials, ..earlier }.after(login));
        }
        // A site may keep the session's cookie, and change whom it stands for.
        for pair in sent.iter().filter(|_| may_be_login(response)) {
            let key = cookie_key(request, pair);
            let source = self.source(key).after(login);
            self.0.put(key, source);
        }
    }
}

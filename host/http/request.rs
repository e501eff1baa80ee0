//! A request: a URL, the spider's options, and the trail that the engine adds.

use std::ops::Deref;
use std::sync::Arc;
use std::time::SystemTime;

use url::Url;

use super::{Fingerprint, Options, Referer};

#[derive(Clone, Debug)]
pub struct Request {
    /// Never has a fragment.
    pub url: Url,
    pub options: Arc<Options>,
    /// Higher goes first.
    pub priority: i32,
    /// Links followed since a start request. Redirects and retries add nothing.
    pub depth: u32,
    /// Tries that have failed so far, over all its hops.
    pub retries: u32,
    /// It repeats the try before it, where a redirect would have moved on.
    pub is_retry: bool,
    /// The URLs that redirected here, the spider's own first.
    pub redirects: Vec<Url>,
    /// The POST that redirected here. What such a request leads to may be new, though its URL is not.
    pub after: Option<Fingerprint>,
    /// The redirect that led here set a cookie, so a URL that was a page before may now lead on.
    pub brings_cookie: bool,
    /// The page whose callback made the request.
    pub referer: Option<Arc<Referer>>,
    pub not_before: Option<SystemTime>,
}

impl Request {
    pub fn new(mut url: Url, options: Arc<Options>) -> Self {
        url.set_fragment(None);
        Self {
            url,
            priority: options.priority,
            options,
            depth: 0,
            retries: 0,
            is_retry: false,
            redirects: Vec::new(),
            after: None,
            brings_cookie: false,
            referer: None,
            not_before: None,
        }
    }

    #[cfg(test)]
    pub fn get(url: &str) -> Self {
        Self::new(url.parse().unwrap(), Arc::default())
    }

    /// What pace and queues are kept by.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_end_matches('.')
    }

    /// Whether a redirect has led away from the origin that the spider's headers were meant for.
    pub fn has_left_origin(&self) -> bool {
        self.redirects.iter().any(|earlier| !super::link::same_origin(earlier, &self.url))
    }
}

/// A request that has passed the gate. The frontier and the downloader take no other kind.
#[derive(Clone, Debug)]
pub struct Admitted {
    request: Request,
    fingerprint: Fingerprint,
}

impl Admitted {
    /// For the gate alone to call.
    pub(crate) fn by_the_gate(request: Request) -> Self {
        Self { fingerprint: Fingerprint::of(&request), request }
    }

    /// For the request of a response that comes from a file. It must not be given to the downloader.
    pub(crate) fn never_sent(request: Request) -> Self {
        Self::by_the_gate(request)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }
}

impl Deref for Admitted {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.request
    }
}

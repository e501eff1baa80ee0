//! A request is a URL, the spider's options, and the history that the engine adds.

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use url::Url;

use super::options::is_default;
use super::{Fingerprint, Options, Referer, Render, Role, Trail};

/// A URL, the spider's options for it, and the history that led to it. Jobs store its JSON form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// The URL. It has no fragment, except as the final URL of a rendered page.
    pub url: Url,
    /// The fragment by which a page's script chooses what to show, as in `#/about`. Only a request that may be rendered keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) route: Option<Box<str>>,
    pub options: Arc<Options>,
    /// The scheduling priority. A higher one goes first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// The number of links followed since a start request. Redirects and retries add nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub depth: u32,
    /// The number of attempts that have failed so far, over all the request's redirects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u32,
    /// The number of attempts that were cut off by a fault of the host or of this machine. They are not among
    /// `retries`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) interruptions: u32,
    /// The request repeats the previous attempt, where a redirect would have moved on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_retry: bool,
    /// The URLs that redirected here, the spider's own first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redirects: Vec<Url>,
    /// The status of each of those redirects, or 0 for a refresh. Only a Scrapy project's requests have these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) redirect_statuses: Vec<u16>,
    /// The POST that redirected here. What such a request leads to may be new, though its URL is not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) after: Option<Fingerprint>,
    /// The redirect that led here set a cookie, so a URL that was a page before may now redirect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) brings_cookie: bool,
    /// The page whose callback made the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) referer: Option<Arc<Referer>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_before: Option<SystemTime>,
    /// The host lets the request bypass the dupefilter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unfiltered: bool,
    /// The request failed in an earlier run of its job, which already holds the errback's output.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) errback_has_run: bool,
    /// What the trap filter found on the page that linked here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trail: Option<Trail>,
}

impl From<Url> for Request {
    fn from(url: Url) -> Self {
        Self::new(url, Arc::default())
    }
}

impl Request {
    pub fn new(mut url: Url, options: Arc<Options>) -> Self {
        let route = super::link::route(&url).map(Box::from);
        url.set_fragment(None);
        Self {
            url,
            route,
            priority: options.priority,
            options,
            depth: 0,
            retries: 0,
            interruptions: 0,
            is_retry: false,
            redirects: Vec::new(),
            redirect_statuses: Vec::new(),
            after: None,
            brings_cookie: false,
            referer: None,
            not_before: None,
            unfiltered: false,
            errback_has_run: false,
            trail: None,
        }
    }

    #[cfg(test)]
    pub fn get(url: &str) -> Self {
        Self::new(url.parse().unwrap(), Arc::default())
    }

    pub(crate) fn skips_filter(&self) -> bool {
        self.unfiltered || self.options.dont_filter || self.options.is_filtered
    }

    /// Returns whether the request is rendered, where `usual` is the setting.
    pub(crate) fn render(&self, usual: Render) -> Render {
        match (self.options.role, self.options.render) {
            (Some(Role::Sitemap | Role::ForItem), _) => Render::Off,
            _ if !self.options.steps.is_empty() => Render::Always,
            (None | Some(Role::Rules | Role::CallbackAndRules), own) => own.unwrap_or(usual),
        }
    }

    /// Returns the URL as the browser is to have it.
    pub(crate) fn url_with_route(&self) -> Url {
        let mut url = self.url.clone();
        self.route.iter().for_each(|route| url.set_fragment(Some(route)));
        url
    }

    pub(crate) fn is_for_item(&self) -> bool {
        self.options.role == Some(Role::ForItem)
    }

    /// Returns whether the two requests are new, and were made together, so that they differ only in their URLs.
    pub(crate) fn is_sibling_of(&self, other: &Self) -> bool {
        let rest = |request: &Self| {
            (
                Arc::as_ptr(&request.options),
                request.referer.as_ref().map(Arc::as_ptr),
                request.priority,
                request.depth,
                request.unfiltered,
                request.errback_has_run,
                request.trail,
            )
        };
        rest(self) == rest(other)
            && [self, other].iter().all(|request| {
                request.retries == 0
                    && !request.is_retry
                    && request.route.is_none()
                    && request.redirects.is_empty()
                    && request.not_before.is_none()
            })
    }

    pub(crate) fn time_to_wait(&self) -> Duration {
        self.not_before.and_then(|time| time.duration_since(SystemTime::now()).ok()).unwrap_or_default()
    }

    pub(crate) fn boxed(&self) -> Box<Self> {
        Box::new(self.clone())
    }

    /// Returns the request as JSON on one line.
    pub(crate) fn to_json(&self) -> String {
        let json = serde_json::to_string(self).expect("every part of a request can be JSON");
        // A spider's state is kept as it was written, and in valid JSON a line break is only white space.
        if json.contains('\n') { json.replace('\n', " ") } else { json }
    }

    pub(crate) fn from_json(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    /// Returns the host name, which is the key of download slots and queues.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_end_matches('.')
    }

    /// Returns whether a redirect has led away from the origin that the spider's headers were meant for.
    pub(crate) fn has_left_origin(&self) -> bool {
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
    /// Marks a request as admitted. Only the gate may call this.
    pub(crate) fn by_the_gate(request: Request) -> Self {
        Self { fingerprint: Fingerprint::of(&request), request }
    }

    /// Wraps a request from a file or from another worker. The gate must see it before the downloader does.
    pub(crate) fn unchecked(request: Request) -> Self {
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

//! This module builds requests.

use std::time::Duration;

use crate::form::Form;
use crate::imports::output;
use crate::messages::Options;
use crate::{Callback, Errback, Node, Render, Step};

/// A `Request` is one request, or one for each of several links. It does nothing until an
/// [`Output`](crate::Output) gets it.
#[derive(Clone, Debug, Default)]
#[must_use = "a request is sent only if it is given to `out.request`"]
pub struct Request {
    /// The URL is `None` for links.
    pub(crate) url: Option<String>,
    pub(crate) form: Option<Form>,
    links: Vec<String>,
    nodes: Vec<u64>,
    options: Options,
    body: Vec<u8>,
    /// This is the first mistake made while building it.
    problem: Option<String>,
}

impl Request {
    /// In a callback, a relative URL is resolved against the page.
    pub fn get(url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::default() }
    }

    pub fn post(url: impl Into<String>) -> Self {
        Self::get(url).method("POST")
    }

    pub(crate) fn following(links: impl IntoIterator<Item: Link>) -> Self {
        let mut request = Self::default();
        links.into_iter().for_each(|link| link.add_to(&mut request));
        request
    }

    pub fn method(mut self, method: impl Into<String>) -> Self {
        self.options.method = method.into();
        self
    }

    /// Sets a header, in place of an earlier one of that name.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let name = name.into();
        self.options.headers.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(&name));
        self.options.headers.push((name, value.into()));
        self
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    /// Sets where the response goes, in place of `parse`.
    pub fn callback(mut self, callback: Callback) -> Self {
        self.options.callback = callback.name;
        self.options.state = callback.state.and_then(|state| self.checked(state));
        self
    }

    /// Sets what is called if the request fails for good.
    pub fn errback(mut self, errback: Errback) -> Self {
        self.options.errback = errback.name;
        self.options.errback_state = errback.state.and_then(|state| self.checked(state));
        self
    }

    /// A higher priority goes first. The default is 0.
    pub fn priority(mut self, priority: i32) -> Self {
        self.options.priority = priority;
        self
    }

    /// Lets these statuses beyond 2xx reach the callback.
    pub fn accept_statuses(mut self, statuses: impl IntoIterator<Item = u16>) -> Self {
        self.options.accept_statuses.extend(statuses);
        self
    }

    /// Sets a time limit shorter than `DOWNLOAD_TIMEOUT`.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout.as_secs_f64());
        self
    }

    /// Sends it even if the same request has been seen.
    pub fn dont_filter(mut self) -> Self {
        self.options.dont_filter = true;
        self
    }

    /// Lets it leave the allowed domains, if the spider declares
    /// [`MAY_LEAVE_DOMAINS`](crate::Spider::MAY_LEAVE_DOMAINS).
    pub fn allow_offsite(mut self) -> Self {
        self.options.allow_offsite = true;
        self
    }

    /// Hands a redirect to the callback in place of following it.
    pub fn dont_redirect(mut self) -> Self {
        self.options.dont_redirect = true;
        self
    }

    pub fn dont_retry(mut self) -> Self {
        self.options.dont_retry = true;
        self
    }

    /// Keeps it out of the HTTP cache.
    pub fn dont_cache(mut self) -> Self {
        self.options.dont_cache = true;
        self
    }

    /// Puts a cookie for the URL's host in the jar, so later requests send it too.
    pub fn cookie(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.cookies.push((name.into(), value.into()));
        self
    }

    /// Uses a separate set of cookies, such as one for each login. The requests that its callback
    /// makes use the same jar unless they name another.
    pub fn cookie_jar(mut self, name: impl Into<String>) -> Self {
        self.options.cookie_jar = Some(name.into());
        self
    }

    /// Says whether the page is read in a browser, whatever `RENDER` says.
    pub fn render(mut self, render: Render) -> Self {
        self.options.render = render.name();
        self
    }

    /// Adds steps to take in the browser before the page is read. A request with steps is always rendered.
    pub fn steps(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.options.steps.extend(steps.into_iter().map(Step::into_json));
        self
    }

    /// Has the host read the response as a sitemap, by the spider's `sitemap_rules`.
    pub fn as_sitemap(mut self) -> Self {
        self.options.role = "sitemap";
        self
    }

    /// Applies the spider's `rules` to the page, after the callback if the request names one.
    pub fn follow_rules(mut self) -> Self {
        self.options.role = "rules";
        self
    }

    /// Returns whether a method other than GET has been set.
    pub(crate) fn has_method(&self) -> bool {
        !(self.options.method.is_empty() || self.options.method.eq_ignore_ascii_case("GET"))
    }

    pub(crate) fn checked<T>(&mut self, result: Result<T, String>) -> Option<T> {
        result.map_err(|problem| self.problem.get_or_insert(problem)).ok()
    }

    pub(crate) fn send(mut self) -> Result<(), String> {
        if let Some(problem) = self.problem {
            return Err(problem);
        }
        self = self.with_fields_encoded()?;
        if self.options.role == "rules" && !self.options.callback.is_empty() {
            self.options.role = "callback_and_rules";
        }
        if self.url.is_none() && self.links.is_empty() && self.nodes.is_empty() {
            return Ok(());
        }
        let options = serde_json::to_string(&self.options).map_err(|error| error.to_string())?;
        match self.url {
            Some(url) => output::request(&url, &options, &self.body),
            None => output::follow(&self.links, &self.nodes, &options, &self.body),
        }
    }
}

/// A link is something to follow: a URL as text, an element with an `href`, or a selected text or attribute.
pub trait Link {
    #[doc(hidden)]
    fn add_to(self, request: &mut Request);
}

impl Link for Node<'_> {
    fn add_to(self, request: &mut Request) {
        request.nodes.push(self.id);
    }
}

impl Link for String {
    fn add_to(self, request: &mut Request) {
        request.links.push(self);
    }
}

impl<T: AsRef<str> + ?Sized> Link for &T {
    fn add_to(self, request: &mut Request) {
        self.as_ref().to_owned().add_to(request);
    }
}

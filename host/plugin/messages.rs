//! These types are the host's side of the JSON that `wit/plugin.schema.json` defines.
//!
//! A message that another module acts on, such as a request's options or a link rule, has its type
//! there. The tests in `schema_tests.rs` list them all, and hold each to the schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use url::{Url, quirks};

use crate::context::{Reply, Signal};
use crate::document::{Page, Rule};
use crate::model::{Failure, Headers, Item, Options, Request, Response};

pub fn to_json(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("a message has only strings for keys")
}

/// Amendments are the parts of its manifest that a spider replaces as it starts.
#[derive(Deserialize)]
pub struct Amendments {
    pub allowed_domains: Option<Vec<String>>,
    pub rules: Option<Vec<Rule>>,
    pub sitemap_rules: Option<Vec<Rule>>,
    pub sitemap_follow: Option<Vec<String>>,
    pub namespaces: Option<BTreeMap<String, String>>,
}

impl Amendments {
    pub const FIELDS: &[&str] = &["allowed_domains", "rules", "sitemap_rules", "sitemap_follow", "namespaces"];
}

/// Response details are the facts about a response that few callbacks ask for.
#[derive(Serialize)]
#[cfg_attr(test, derive(Deserialize))]
pub struct ResponseDetails<'a> {
    depth: u32,
    method: &'a str,
    encoding: &'a str,
    redirects: Vec<&'a str>,
}

impl<'a> ResponseDetails<'a> {
    pub fn of(page: &'a Page) -> Self {
        let request = &page.response.request;
        Self {
            depth: request.depth,
            method: request.options.method.as_str(),
            encoding: page.encoding().name(),
            redirects: request.redirects.iter().map(|url| url.as_str()).collect(),
        }
    }
}

/// URL attributes are those of the WHATWG standard's `URL` class.
#[derive(Serialize)]
#[cfg_attr(test, derive(Deserialize))]
pub struct UrlAttributes<'a> {
    href: &'a str,
    origin: String,
    protocol: &'a str,
    username: &'a str,
    password: &'a str,
    host: &'a str,
    hostname: &'a str,
    port: &'a str,
    pathname: &'a str,
    search: &'a str,
    hash: &'a str,
}

impl<'a> UrlAttributes<'a> {
    pub fn of(url: &'a Url) -> Self {
        Self {
            href: quirks::href(url),
            origin: quirks::origin(url),
            protocol: quirks::protocol(url),
            username: quirks::username(url),
            password: quirks::password(url),
            host: quirks::host(url),
            hostname: quirks::hostname(url),
            port: quirks::port(url),
            pathname: quirks::pathname(url),
            search: quirks::search(url),
            hash: quirks::hash(url),
        }
    }
}

/// A failure view is what an errback or a middleware sees of a failure.
#[derive(Serialize)]
#[cfg_attr(test, derive(Deserialize))]
pub struct FailureView {
    url: String,
    cause: String,
    message: String,
    status: Option<u16>,
}

impl FailureView {
    pub fn of(request: &Request, failure: &Failure) -> Self {
        Self {
            url: request.url.to_string(),
            cause: failure.cause.about().name.into(),
            message: failure.to_string(),
            status: failure.response.as_ref().map(|response| response.status),
        }
    }
}

/// A hook's input has the fields that its hook is given. The others are `None`, and are left out.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(Deserialize))]
pub struct HookInput {
    /// The URL and the status are null, not left out, for the output of `start`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Option<u16>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<RequestView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<FailureView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Vec<Map<String, Value>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<Vec<RequestView>>,
}

impl HookInput {
    pub fn of_request(request: &Request) -> Self {
        Self { request: Some(RequestView::of(request, 0)), ..Self::default() }
    }

    pub fn of_response(response: Option<&Response>) -> Self {
        let (url, status) = response.map(|response| (response.url().to_string(), response.status)).unzip();
        Self { url: Some(url), status: Some(status), ..Self::default() }
    }

    pub fn of_signal(signal: &Signal) -> Self {
        let of_url = |url: &Url| Self { url: Some(Some(url.to_string())), ..Self::default() };
        let of_item = |item: &Item| Self { item: Some(item.fields()), ..Self::default() };
        match signal {
            Signal::SpiderClosed(reason) => Self::default().because(reason),
            Signal::SpiderError(url, fault) => of_url(url).because(fault),
            Signal::RequestScheduled(request) => of_url(&request.url),
            Signal::RequestDropped(request, cause) => of_url(&request.url).because(cause),
            Signal::ResponseReceived(response) => Self::of_response(Some(response)),
            Signal::ItemScraped(item) => of_item(item),
            Signal::ItemDropped(item, reason) => of_item(item).because(reason),
            Signal::ItemError(item, fault) => of_item(item).because(fault),
            Signal::EngineStarted | Signal::EngineStopped | Signal::SpiderOpened | Signal::SpiderIdle => {
                Self::default()
            }
        }
    }

    fn because(self, reason: &impl ToString) -> Self {
        Self { reason: Some(reason.to_string()), ..self }
    }
}

/// A request view is what a middleware sees of a request, and may change. It cannot reach the request's other options.
#[derive(Serialize, Deserialize)]
pub struct RequestView {
    /// The index is its place in the list that it came in. A new request has none.
    pub index: Option<usize>,
    url: String,
    method: String,
    headers: Headers,
    /// The body is `None` if it is not UTF-8, and then it stays as it is.
    body: Option<String>,
    priority: i32,
    #[serde(default)]
    depth: u32,
    #[serde(default)]
    retries: u32,
}

impl RequestView {
    pub fn of(request: &Request, index: usize) -> Self {
        let Request { url, options, priority, depth, retries, .. } = request;
        let body = str::from_utf8(&options.body).ok().map(String::from);
        Self {
            index: Some(index),
            url: url.to_string(),
            method: options.method.to_string(),
            headers: options.headers.clone(),
            body,
            priority: *priority,
            depth: *depth,
            retries: *retries,
        }
    }

    pub fn applied_to(self, original: &Request) -> Result<Request, String> {
        let mut url = original
            .url
            .join(&self.url)
            .map_err(|error| format!("it gave a request whose URL is not valid: {error}"))?;
        url.set_fragment(None);
        let method = Options::parse(&json!({ "method": self.method }).to_string(), Vec::new())?.method;
        let body = self.body.map_or_else(|| original.options.body.clone(), Into::into);
        let old = &original.options;
        let options = if (&method, &self.headers, &body) == (&old.method, &old.headers, &old.body) {
            old.clone()
        } else {
            Arc::new(Options { method, headers: self.headers, body, ..Options::clone(old) })
        };
        Ok(Request { url, options, priority: self.priority, ..original.clone() })
    }
}

#[derive(Deserialize)]
pub struct ReplyView {
    status: u16,
    headers: Headers,
    body: String,
}

impl From<ReplyView> for Reply {
    fn from(view: ReplyView) -> Self {
        Self { status: view.status, headers: view.headers.0, body: view.body.into() }
    }
}

/// A hook's answer says what is to change. An empty one changes nothing.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HookAnswer {
    pub drop: Option<String>,
    pub request: Option<RequestView>,
    pub reschedule: Option<RequestView>,
    pub respond: Option<ReplyView>,
    pub items: Option<Vec<Box<RawValue>>>,
    pub requests: Option<Vec<RequestView>>,
}

//! The JSON that hooks are given and give back. `wit/plugin.wit` describes it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::context::{Reply, Signal};
use crate::model::{Failure, Headers, Item, Options, Request};

pub fn failure(request: &Request, failure: &Failure) -> Value {
    let status = failure.response.as_ref().map(|response| response.status);
    json!({ "url": request.url, "cause": failure.cause.about().name, "message": failure.to_string(), "status": status })
}

pub fn signal(signal: &Signal) -> Value {
    let fields = |item: &Item| Value::Object(item.fields());
    match signal {
        Signal::SpiderClosed(reason) => json!({ "reason": reason }),
        Signal::SpiderError(url, fault) => json!({ "url": url, "reason": fault.to_string() }),
        Signal::RequestScheduled(request) => json!({ "url": request.url }),
        Signal::RequestDropped(request, cause) => json!({ "url": request.url, "reason": cause }),
        Signal::ResponseReceived(response) => json!({ "url": response.url(), "status": response.status }),
        Signal::ItemScraped(item) => json!({ "item": fields(item) }),
        Signal::ItemDropped(item, reason) => json!({ "item": fields(item), "reason": reason }),
        Signal::ItemError(item, fault) => json!({ "item": fields(item), "reason": fault.to_string() }),
        Signal::EngineStarted | Signal::EngineStopped | Signal::SpiderOpened | Signal::SpiderIdle => json!({}),
    }
}

/// What a middleware sees of a request, and may change. It cannot reach the request's other options.
#[derive(Serialize, Deserialize)]
pub struct RequestView {
    /// Its place in the list that it came in. A new request has none.
    pub index: Option<usize>,
    url: String,
    method: String,
    headers: Headers,
    /// `None` if it is not UTF-8, and then it stays as it is.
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

/// A hook's answer. An empty one changes nothing.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Decision {
    pub drop: Option<String>,
    pub request: Option<RequestView>,
    pub reschedule: Option<RequestView>,
    pub respond: Option<ReplyView>,
    pub items: Option<Vec<Box<RawValue>>>,
    pub requests: Option<Vec<RequestView>>,
}

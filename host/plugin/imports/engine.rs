//! This module implements the `engine` interface: what a Scrapy project's own components need of the crawl.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use http::header::{COOKIE, HeaderMap, HeaderName, HeaderValue, REFERER};
use serde_json::{Map, Value};
use wasmtime::Result;

use super::answer;
use super::wit::engine::{Host, Problem, RequestFacts, Step};
use crate::context::{Fault, Output, Printable, Released, Reply, Stats};
use crate::download::{NextStep, crosses_origins};
use crate::model::Request;
use crate::plugin::call::CallState;
use crate::settings::FeedSetting;

/// A fault's message and its traceback are each cut to about this size.
const FAULT_BYTES: usize = 8 << 10;
const MAX_REASON: usize = 100;
const MAX_STAY: Duration = Duration::from_secs(5);
const MAX_STATS: usize = 4 << 20;
const MAX_HEADERS: usize = 10_000;

/// A link to the engine is what sets a Scrapy project's spider apart from other plugins.
#[derive(Clone)]
pub struct EngineLink {
    pub released: Released,
    pub stats: Arc<Stats>,
    pub sends_referer: bool,
    /// Requests outlive the process, in a job or a recording.
    pub is_stored: bool,
    /// The project is the operator's own.
    pub is_trusted: bool,
    /// The bytes of the stats that it has published.
    pub published: Arc<AtomicUsize>,
    pub is_job: bool,
    pub feeds: Vec<FeedSetting>,
}

impl EngineLink {
    /// Returns what keeps a stranger's stats and reasons from passing for the host's.
    fn prefix(&self) -> &'static str {
        if self.is_trusted { "" } else { "spider/" }
    }
}

/// The part of a call's state that only this interface uses.
#[derive(Default)]
pub struct EngineCall {
    /// The request of a call that has no response.
    pub request: Option<Request>,
    pub next_step: NextStep,
    pub reply: Option<Reply>,
}

impl CallState {
    fn link(&self) -> Result<&EngineLink> {
        self.config.engine.as_ref().ok_or_else(|| Fault::new("it used the engine, which is for Scrapy projects").into())
    }

    fn subject(&self) -> Result<&Request> {
        self.link()?;
        let of_page = self.page.as_ref().map(|page| &**page.response.request);
        let missing = || Fault::new("it asked for the request in a call that has none").into();
        of_page.or(self.engine.request.as_ref()).ok_or_else(missing)
    }

    fn fault(&mut self, message: String) -> Result<Fault> {
        self.extractor.budget.keep(2 * FAULT_BYTES)?;
        Ok(Fault::new(message).with_traceback(std::mem::take(&mut self.traceback)))
    }
}

impl Host for CallState {
    fn request(&mut self) -> Result<RequestFacts> {
        let Request { url, options, priority, depth, retries, redirects, redirect_statuses, .. } = self.subject()?;
        let statuses = redirect_statuses.iter().copied().chain(std::iter::repeat(0));
        let latency = self.page.as_ref().and_then(|page| page.response.exchange.latency);
        Ok(RequestFacts {
            url: url.to_string(),
            method: options.method.to_string(),
            state: options.state.as_ref().map_or("null", |state| state.get()).into(),
            callback: options.callback.clone().unwrap_or_default(),
            errback: options.errback.clone(),
            key: options.key,
            priority: *priority,
            dont_filter: options.dont_filter,
            has_body: !options.body.is_empty(),
            depth: *depth,
            retries: *retries,
            redirects: redirects.iter().map(|url| url.to_string()).zip(statuses).collect(),
            latency: latency.map(|latency| latency.as_secs_f64()),
        })
    }

    fn request_key(&mut self) -> Result<Option<u64>> {
        Ok(self.subject()?.options.key)
    }

    fn request_body(&mut self) -> Result<Vec<u8>> {
        Ok(self.subject()?.options.body.to_vec())
    }

    fn request_headers(&mut self) -> Result<Vec<(String, String)>> {
        let (request, sends_referer) = (self.subject()?, self.link()?.sends_referer);
        let mut headers = request.options.headers.0.clone();
        // A spider may send a copy of its request, which has no redirects to keep these back.
        if request.has_left_origin() {
            let withheld = request.options.headers.0.keys().filter(|name| !crosses_origins(name, request));
            withheld.for_each(|name| _ = headers.remove(name));
            // Each hop has a referer of its own.
            headers.remove(REFERER);
        }
        let is_wanted = sends_referer && !request.options.without_headers.iter().any(|name| REFERER == name.as_str());
        if let Some(referer) = request.referer.as_ref().filter(|_| is_wanted).and_then(|from| from.header(&request.url))
        {
            headers.entry(REFERER).or_insert(referer);
        }
        if let Some(cookie) = self.page.as_ref().and_then(|page| page.response.exchange.cookie.clone()) {
            headers.insert(COOKIE, cookie);
        }
        Ok(headers.iter().map(|(name, value)| (name.to_string(), decode_latin1(value.as_bytes()).into())).collect())
    }

    fn next_step(&mut self) -> Result<Step> {
        Ok(match self.engine.next_step {
            NextStep::Deliver => Step::Deliver,
            NextStep::Retry => Step::Retry,
            NextStep::Redirect => Step::Redirect,
            NextStep::Refresh => Step::Refresh,
        })
    }

    fn respond(&mut self, status: u16, headers: Vec<(String, String)>, body: Vec<u8>) -> Result<Result<(), String>> {
        self.link()?;
        self.extractor.budget.keep(body.len())?;
        if headers.len() > MAX_HEADERS {
            return Ok(Err(format!("a response may have {MAX_HEADERS} headers")));
        }
        // The spider keeps its own object, so a header that HTTP cannot carry is still there for it.
        let header = |(name, value): &(String, String)| {
            Some((name.parse::<HeaderName>().ok()?, HeaderValue::from_bytes(&encode_latin1_lossy(value)).ok()?))
        };
        let headers: HeaderMap = headers.iter().filter_map(header).collect();
        self.engine.reply = Some(Reply { status, headers, body: body.into() });
        Ok(Ok(()))
    }

    fn released(&mut self) -> Result<Vec<u64>> {
        Ok(self.link()?.released.take())
    }

    fn is_stored(&mut self) -> Result<bool> {
        Ok(self.link()?.is_stored)
    }

    fn report(&mut self, problem: Problem, message: String) -> Result<()> {
        let [spider, item, component] = Stats::ERRORS;
        let stats = &self.link()?.stats;
        stats.increment(match problem {
            Problem::SpiderError => spider,
            Problem::ItemError => item,
            Problem::ComponentError => component,
            Problem::ItemDropped => "item_dropped_count",
        });
        if problem != Problem::ItemDropped {
            let (is_new, fault) = (!message.is_empty(), self.fault(message)?);
            if is_new && self.log.has_room_for(fault.to_string().len() + fault.traceback().text().len()) {
                self.config.log.traced(log::Level::Error, format_args!("{fault}"), fault.traceback());
            }
            self.output.control.errors.push(fault);
        }
        Ok(())
    }

    fn close(&mut self, reason: String) -> Result<()> {
        let reason =
            format!("{}{}", self.link()?.prefix(), Printable(&reason[..reason.floor_char_boundary(MAX_REASON)]));
        self.output.control.close.get_or_insert(reason);
        Ok(())
    }

    fn fail(&mut self, message: String) -> Result<()> {
        self.link()?;
        let fault = self.fault(message)?;
        self.output.control.fatal.get_or_insert(fault);
        Ok(())
    }

    fn stay_open(&mut self, seconds: f64) -> Result<()> {
        self.link()?;
        let Output { requests, items, control, .. } = &mut self.output;
        control.before_stay_open.get_or_insert((requests.len(), items.len()));
        control.stay_open = Some(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(MAX_STAY).min(MAX_STAY));
        Ok(())
    }

    fn counts(&mut self, key: Option<String>) -> Result<Vec<(String, u64)>> {
        let stats = &self.link()?.stats;
        Ok(match key {
            Some(key) => Vec::from_iter(Some(stats.count(&key)).filter(|count| *count > 0).map(|count| (key, count))),
            None => stats.counts().into_iter().collect(),
        })
    }

    fn publish_stats(&mut self, json: String) -> Result<Result<(), String>> {
        let link = self.link()?;
        let (stats, prefix) = (&link.stats, link.prefix());
        if link.published.fetch_add(json.len(), Ordering::Relaxed).saturating_add(json.len()) > MAX_STATS {
            return Ok(Err(format!("a project's stats may take {} MiB", MAX_STATS >> 20)));
        }
        answer(self.parse_json::<Map<String, Value>>(&json).map(|values| {
            values.into_iter().for_each(|(key, value)| stats.set(&format!("{prefix}{key}"), value));
        }))
    }
}

//! What the engine asks of a spider, and what a spider gives back.

use std::time::Duration;

use async_trait::async_trait;
use url::Url;

use super::Traceback;
use super::Transaction;
use crate::model::{Failure, Item, PageContent, Request, Response};

/// A spider, whose callbacks run concurrently. A request says which callback is meant, in `options.callback` and
/// `options.state`.
#[async_trait]
pub trait Spider: Send + Sync {
    /// Returns the start requests after the first `skip`, and how many they count as. Fewer than `limit`
    /// means that there are no more.
    async fn start(&self, _skip: u64, _limit: u32) -> Result<(u32, Output), Fault> {
        Ok((0, Output::default()))
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault>;

    /// Handles a failed request. It is called only for a request that names an errback.
    async fn errback(&self, _request: &Request, _failure: &Failure) -> Result<Output, Fault> {
        Ok(Output::default())
    }

    /// Returns whether to follow a redirect to this URL.
    async fn should_follow(&self, _url: &Url) -> Result<bool, Fault> {
        Ok(true)
    }
}

/// The items and requests that a successful call gives the engine.
#[derive(Debug, Default)]
pub struct Output {
    pub items: Vec<Item>,
    pub requests: Vec<Outgoing>,
    /// These links are not URLs.
    pub(crate) bad_links: Vec<String>,
    pub(crate) stores: Vec<Transaction>,
    pub(crate) control: Control,
    /// This is the page's content, if the spider has extracted it and so saves the trap filter the work.
    pub(crate) content: Option<Box<PageContent>>,
}

/// What a Scrapy project's call tells the engine, beside its items and requests.
#[derive(Debug, Default)]
pub struct Control {
    /// The errors that the call went on after.
    pub errors: Vec<Fault>,
    /// The crawl is to end in good order, with this reason.
    pub close: Option<String>,
    /// The crawl has failed.
    pub fatal: Option<Fault>,
    /// The crawl stays open though it is idle, and `spider_idle` is sent again after this time.
    pub stay_open: Option<Duration>,
    /// The call had output this many requests and items when it asked for that.
    pub before_stay_open: Option<(usize, usize)>,
}

impl Control {
    fn extend(&mut self, Self { errors, close, fatal, stay_open, before_stay_open: _ }: Self) {
        self.errors.extend(errors);
        self.close = self.close.take().or(close);
        self.fatal = self.fatal.take().or(fatal);
        self.stay_open = self.stay_open.or(stay_open);
    }
}

/// A request that has not yet passed the gate.
#[derive(Debug)]
pub struct Outgoing {
    pub request: Request,
    /// The spider's `should_follow` said no.
    pub(crate) declined: bool,
}

impl From<Request> for Outgoing {
    fn from(request: Request) -> Self {
        Self { request, declined: false }
    }
}

impl Output {
    pub fn request(&mut self, request: impl Into<Request>) {
        self.requests.push(Outgoing::from(request.into()));
    }

    pub fn item(&mut self, item: impl serde::Serialize) -> Result<(), Fault> {
        Item::new(&item).map(|item| self.items.push(item)).map_err(Fault::new)
    }

    /// Takes out of a batch of start requests the pause that it asks for, with the output that is no part of the batch.
    pub(crate) fn split_pause(&mut self) -> Option<(Duration, Self)> {
        let (time, (requests, items)) = self.control.stay_open.take().zip(self.control.before_stay_open)?;
        let rest = Self {
            requests: self.requests.split_off(requests.min(self.requests.len())),
            items: self.items.split_off(items.min(self.items.len())),
            ..Self::default()
        };
        Some((time, rest))
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.items.extend(other.items);
        self.requests.extend(other.requests);
        self.bad_links.extend(other.bad_links);
        self.stores.extend(other.stores);
        self.control.extend(other.control);
    }
}

/// The error of a callback or a component. Its text may come from a plugin, so it must be escaped before it is shown.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    message: String,
    traceback: Traceback,
    is_fatal: bool,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: super::shortened(message.into()), traceback: Traceback::default(), is_fatal: false }
    }

    /// Returns a fault of this machine. It ends the crawl, and a job keeps the request that met it.
    pub(crate) fn fatal(message: impl Into<String>) -> Self {
        Self { is_fatal: true, ..Self::new(message) }
    }

    pub(crate) fn is_fatal(&self) -> bool {
        self.is_fatal
    }

    /// Returns the traceback that the plugin gave, which may be empty.
    pub fn traceback(&self) -> &Traceback {
        &self.traceback
    }

    pub(crate) fn with_traceback(self, traceback: Traceback) -> Self {
        Self { traceback, ..self }
    }

    /// Returns the same fault with another message.
    pub(crate) fn reworded(&self, message: String) -> Self {
        Self { message: super::shortened(message), ..self.clone() }
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::new(format!("{error:#}")).with_traceback(Traceback::of(&error))
    }
}

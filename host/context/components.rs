//! The middlewares and pipelines that requests and items pass through, and how every part is built.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::HeaderMap;
use url::Url;

use super::{Crawler, Fault, Output, Store, Transaction};
use crate::model::{Failure, Item, Request, Response};

/// A part that is built from a crawl's settings, stats and signals. `None` declines, as a part does when
/// it is not configured.
pub trait FromCrawler: Sized {
    fn from_crawler(crawler: &Arc<Crawler>) -> anyhow::Result<Option<Self>>;
}

/// A response that did not come from the network.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// A downloader middleware's decision about a request.
#[derive(Debug)]
#[non_exhaustive]
pub enum Action {
    Continue,
    /// This response is used.
    Respond(Reply),
    /// This request is sent instead. It counts as a redirect, and passes the gate as one.
    Reschedule(Box<Request>),
    /// The request ends, and these are scheduled as a callback's would be, at the depths that they have.
    Schedule(Vec<Request>),
    /// The request waits for this long with no try used up, and these are scheduled meanwhile.
    Wait(Duration, Vec<Request>),
    /// The request fails, for this reason.
    Drop(String),
}

/// A component that sees each request before the cookies and the operator's credentials are added. Requests meet
/// the middlewares in order, and responses in reverse.
#[async_trait]
pub trait DownloaderMiddleware: Send + Sync {
    /// Returns whether `process_request` is given the requests for robots.txt too. Only their headers and their proxy
    /// can be changed.
    fn sees_robots_txt(&self) -> bool {
        false
    }

    /// Processes a request before its download. A change of URL counts as a redirect. Other changes hold for this try.
    async fn process_request(&self, _request: &mut Request) -> Result<Action, Fault> {
        Ok(Action::Continue)
    }

    /// Processes a response before retries and redirects are decided. The response for a file of more than 4 MiB
    /// that goes to `FILES_STORE` has an empty body.
    async fn process_response(&self, _response: &Response) -> Result<Action, Fault> {
        Ok(Action::Continue)
    }

    async fn process_failure(&self, _request: &Request, _failure: &Failure) -> Result<Action, Fault> {
        Ok(Action::Continue)
    }
}

/// A component that sees the input and output of callbacks. Responses meet the middlewares in order, and a callback's
/// output in reverse.
#[async_trait]
pub trait SpiderMiddleware: Send + Sync {
    /// Processes a response before its callback. Returning a reason keeps it from the callback.
    async fn process_input(&self, _response: &Response) -> Result<Option<String>, Fault> {
        Ok(None)
    }

    /// Processes a call's output. There is no response for start requests, or for the errback of a request that got
    /// none.
    async fn process_output(&self, _response: Option<&Response>, _output: &mut Output) -> Result<(), Fault> {
        Ok(())
    }
}

/// A pipeline's decision about an item.
#[derive(Debug)]
pub enum Verdict {
    Keep(Item),
    Drop(String),
    /// The item waits until this URL has been downloaded, and then `fetched` is called.
    Fetch(Item, Url),
}

#[async_trait]
pub trait ItemPipeline: Send + Sync {
    async fn process_item(&self, item: &Item, context: &mut ItemContext) -> Result<Verdict, Fault>;

    /// Continues with an item that has waited because of [`Verdict::Fetch`].
    async fn fetched(
        &self,
        item: &Item,
        _url: &Url,
        _result: Result<&Response, &Failure>,
        _context: &mut ItemContext,
    ) -> Result<Verdict, Fault> {
        Ok(Verdict::Keep(item.clone()))
    }
}

/// The state that the items of one request share in the pipelines.
#[derive(Debug, Default)]
pub struct ItemContext {
    /// This is the page that the items came from.
    pub page: Option<Url>,
    pub(crate) transactions: Vec<Transaction>,
    /// This is a local failure that a built-in pipeline has met. It ends the crawl, and a job keeps the item.
    pub(crate) fatal: Option<anyhow::Error>,
}

impl ItemContext {
    /// Returns a pipeline's store, which stays locked until the request is committed. What a pipeline
    /// changes for an item is undone if it then fails on that item.
    pub async fn store(&mut self, store: &Store) -> &mut Transaction {
        let transaction = self.take(store).await;
        self.transactions.push(transaction);
        self.transactions.last_mut().expect("one was just pushed")
    }

    pub(crate) async fn take(&mut self, store: &Store) -> Transaction {
        match self.transactions.iter().position(|transaction| transaction.is_of(store)) {
            Some(position) => self.transactions.swap_remove(position),
            None => store.begin().await,
        }
    }
}

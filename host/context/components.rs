//! The parts that stand in a request's or an item's way, and how every part is built.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::HeaderMap;
use url::Url;

use super::{Crawler, Fault, Output, Store, Transaction};
use crate::model::{Failure, Item, Request, Response};

/// Builds a part from a crawl's settings, stats and signals. `None` declines, as a part does when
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

/// What a downloader middleware decides.
#[derive(Debug)]
pub enum Action {
    Continue,
    /// Use this response.
    Respond(Reply),
    /// Send this request instead. It counts as a redirect, and passes the gate as one.
    Reschedule(Box<Request>),
    /// Fail the request, for this reason.
    Drop(String),
}

/// Sees each request before the cookies and the operator's credentials are added. Requests meet
/// the middlewares in order, and responses in reverse.
#[async_trait]
pub trait DownloaderMiddleware: Send + Sync {
    /// A change of URL counts as a redirect. Other changes hold for this try.
    async fn process_request(&self, _request: &mut Request) -> Result<Action, Fault> {
        Ok(Action::Continue)
    }

    /// Is called before retries and redirects are decided. The response for a file of more than 4 MiB
    /// that goes to `FILES_STORE` has an empty body.
    async fn process_response(&self, _response: &Response) -> Result<Action, Fault> {
        Ok(Action::Continue)
    }

    async fn process_failure(&self, _request: &Request, _failure: &Failure) -> Result<Action, Fault> {
        Ok(Action::Continue)
    }
}

/// Responses meet the middlewares in order, and a callback's output in reverse.
#[async_trait]
pub trait SpiderMiddleware: Send + Sync {
    /// A reason keeps the response from the callback.
    async fn process_input(&self, _response: &Response) -> Result<Option<String>, Fault> {
        Ok(None)
    }

    /// There is no response for start requests, or for the errback of a request that got none.
    async fn process_output(&self, _response: Option<&Response>, _output: &mut Output) -> Result<(), Fault> {
        Ok(())
    }
}

/// What a pipeline decides.
#[derive(Debug)]
pub enum Verdict {
    Keep(Item),
    Drop(String),
    /// Park the item until this URL has been downloaded, and then call `fetched`.
    Fetch(Item, Url),
}

#[async_trait]
pub trait ItemPipeline: Send + Sync {
    async fn process_item(&self, item: &Item, context: &mut ItemContext) -> Result<Verdict, Fault>;

    /// Goes on with an item that was parked by [`Verdict::Fetch`].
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

/// What the items of one request share on their way through the pipelines.
#[derive(Debug, Default)]
pub struct ItemContext {
    /// The page that the items came from.
    pub page: Option<Url>,
    pub(crate) transactions: Vec<Transaction>,
    /// A fault of this machine that a built-in pipeline has met. It ends the crawl, and a job keeps the item.
    pub(crate) fatal: Option<anyhow::Error>,
}

impl ItemContext {
    /// A pipeline's store, which stays locked until the request is committed. What a pipeline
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

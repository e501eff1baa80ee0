//! Putting parts written in Rust into a crawl.
//!
//! Each is given as a function of the [`Crawler`], such as a [`FromCrawler::from_crawler`](crate::FromCrawler).
//! One that returns `None` is left out, or leaves the built-in part in use.

use std::sync::Arc;

use anyhow::Result;

use super::Crawl;
use crate::context::{Crawler, DownloaderMiddleware, ItemPipeline, Listener, LogFormatter, SpiderMiddleware};
use crate::download::DownloadHandler;
use crate::frontier::{DupeFilter, NewQueue, RequestQueue, Scheduler};

pub type Factory<T> = Box<dyn FnOnce(&Arc<Crawler>) -> Result<Option<Box<T>>> + Send>;

#[derive(Default)]
pub struct Replacements {
    pub scheduling: Scheduling,
    pub log_formatter: Vec<Factory<dyn LogFormatter>>,
    pub downloader_middleware: Vec<Factory<dyn DownloaderMiddleware>>,
    pub spider_middleware: Vec<Factory<dyn SpiderMiddleware>>,
    pub item_pipeline: Vec<Factory<dyn ItemPipeline>>,
    pub extension: Vec<Factory<dyn Listener>>,
    pub handlers: Vec<(String, Factory<dyn DownloadHandler>)>,
}

/// The parts of a frontier in this process.
#[derive(Default)]
pub struct Scheduling {
    pub dupe_filter: Vec<Factory<dyn DupeFilter>>,
    pub scheduler: Vec<Factory<dyn Scheduler>>,
    pub queues: Option<NewQueue>,
}

impl Scheduling {
    pub fn is_replaced(&self) -> bool {
        !self.dupe_filter.is_empty() || !self.scheduler.is_empty() || self.queues.is_some()
    }
}

/// Builds each part in order, and leaves out those that decline.
pub fn build<T: ?Sized>(factories: Vec<Factory<T>>, crawler: &Arc<Crawler>) -> Result<Vec<Box<T>>> {
    factories.into_iter().filter_map(|factory| factory(crawler).transpose()).collect()
}

macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident $(in $group:ident)?: $kind:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name<T: $kind + 'static>(mut self, build: impl FnOnce(&Arc<Crawler>) -> Result<Option<T>> + Send + 'static) -> Self {
            self.replacements$(.$group)?.$name.push(Box::new(|crawler| Ok(build(crawler)?.map(|part| Box::new(part) as _))));
            self
        }
    )*};
}

impl Crawl {
    parts! {
        /// Replaces the duplicate filter.
        dupe_filter in scheduling: DupeFilter,
        /// Replaces the scheduler.
        scheduler in scheduling: Scheduler,
        /// Rewords or leaves out the log's lines about pages and items.
        log_formatter: LogFormatter,
        /// Adds a downloader middleware, after those in `DOWNLOADER_MIDDLEWARES`.
        downloader_middleware: DownloaderMiddleware,
        /// Adds a spider middleware, after those in `SPIDER_MIDDLEWARES`.
        spider_middleware: SpiderMiddleware,
        /// Adds an item pipeline, after those in `ITEM_PIPELINES` and before the other built-in ones.
        item_pipeline: ItemPipeline,
        /// Connects a listener to the crawl's signals.
        extension: Listener,
    }

    /// Replaces the built-in scheduler's queues, of which there is one for each host and priority.
    pub fn queues<Q: RequestQueue + 'static>(mut self, mut new_queue: impl FnMut() -> Q + Send + 'static) -> Self {
        self.replacements.scheduling.queues = Some(Box::new(move || Box::new(new_queue())));
        self
    }

    /// Adds the download handler for a scheme, and lets that scheme's URLs through the gate.
    pub fn download_handler<T: DownloadHandler + 'static>(
        mut self,
        scheme: &str,
        build: impl FnOnce(&Arc<Crawler>) -> Result<Option<T>> + Send + 'static,
    ) -> Self {
        self.replacements
            .handlers
            .push((scheme.into(), Box::new(|crawler| Ok(build(crawler)?.map(|part| Box::new(part) as _)))));
        self
    }
}

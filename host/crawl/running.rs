//! A crawl that has started.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;

use super::Plan;
use crate::crawler::Stats;
use crate::engine::{Destinations, Engine, Outlet, Reason, Report, Stop, Writer};
use crate::http::Item;
use crate::items::feeds::Stdout;

const ITEMS_AHEAD: usize = 256;

/// A crawl in progress, and the stream of its items. Dropping it stops the crawl.
pub struct Running {
    items: mpsc::Receiver<Item>,
    task: JoinHandle<Report>,
    stats: Arc<Stats>,
    stop: Stop,
    _stop_when_dropped: DropGuard,
}

impl Plan {
    /// Opens the feeds and starts the engine.
    pub(crate) async fn start(self, stdout: Stdout, stop: Stop) -> Result<Running> {
        let Self { parts, feeds, frontier, job, keeping, streams, network, time, is_done } = self;
        let crawler = parts.crawler.clone();
        let (stats, (sender, items)) = (crawler.stats.clone(), mpsc::channel(ITEMS_AHEAD));
        let task = if is_done {
            crawler.signals.disconnect_all();
            tokio::spawn(std::future::ready(Report::of(Reason::Finished, stats.clone())))
        } else {
            let destinations = Destinations { feeds, stdout, stream: streams.then(|| Box::new(sender) as _) };
            let writer = Writer::open(move || Outlet::open(crawler, job, destinations, time)).await?;
            tokio::spawn(Engine::new(parts, frontier, keeping, network.pace, writer).run(stop.clone()))
        };
        Ok(Running { items, task, stats, _stop_when_dropped: stop.now.clone().drop_guard(), stop })
    }
}

impl Running {
    /// The next item, or `None` when the crawl has ended.
    pub async fn next(&mut self) -> Option<Item> {
        self.items.recv().await
    }

    /// The stats so far. They go on counting.
    pub fn stats(&self) -> Arc<Stats> {
        self.stats.clone()
    }

    /// A handle that ends the crawl early.
    pub fn stop(&self) -> Stop {
        self.stop.clone()
    }

    /// Waits for the end. Items that have not been taken by then go only to the feeds.
    pub async fn finish(self) -> Result<Report> {
        let mut report = self.report().await?;
        report.error.take().map_or(Ok(report), Err)
    }

    /// A crawl that failed has its error in the report.
    pub(crate) async fn report(mut self) -> Result<Report> {
        while self.next().await.is_some() {}
        Ok((&mut self.task).await?)
    }
}

impl futures_core::Stream for Running {
    type Item = Item;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Item>> {
        self.items.poll_recv(context)
    }
}

//! A crawl that has started.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;

use super::{Plan, standard_output};
use crate::context::{Stats, Stop};
use crate::engine::{Engine, FailureLog, Reason, Report};
use crate::feeds::set::{FeedSet, FeedSetConfig};
use crate::feeds::writer::FeedWriter;
use crate::feeds::{Delivery, FeedContent, Quality, Sink, Stdout};
use crate::job::Resumed;
use crate::model::Item;

const ITEMS_AHEAD: usize = 256;
/// After a forced stop, the engine gets this long to hand the feeds something or to end.
const IDLE_LIMIT: Duration = Duration::from_secs(2);

/// The feed that gives the items to a [`Running`].
struct ItemStream {
    sender: mpsc::Sender<Item>,
    /// A job counts as finished, and a history moves on, only once the items have all been taken.
    waits_for_reader: bool,
}

fn reader_gone<E>(_: E) -> anyhow::Error {
    std::io::Error::from(std::io::ErrorKind::BrokenPipe).into()
}

impl Sink for ItemStream {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        items.iter().try_for_each(|item| self.sender.blocking_send(item.clone())).map_err(reader_gone)
    }

    fn close(self: Box<Self>, _: Quality) -> Result<Delivery> {
        if self.waits_for_reader {
            let runtime = tokio::runtime::Builder::new_current_thread().build()?;
            runtime.block_on(self.sender.reserve_many(ITEMS_AHEAD)).map(drop).map_err(reader_gone)?;
        }
        Ok(Delivery::Delivered)
    }
}

/// A crawl in progress, and the stream of its items. Dropping it stops the crawl.
pub struct Running {
    items: mpsc::Receiver<Item>,
    task: JoinHandle<Report>,
    stats: Arc<Stats>,
    stop: Stop,
    feeds_are_busy: watch::Receiver<bool>,
    _stop_when_dropped: DropGuard,
}

impl Plan {
    /// Runs the crawl to its end, with no handle to stop it.
    pub(crate) async fn run(self) -> Result<Report> {
        self.start(standard_output, Stop::default()).await?.finish().await
    }

    /// Opens the feeds and starts the engine.
    pub(crate) async fn start(self, stdout: Stdout, stop: Stop) -> Result<Running> {
        let Self {
            components, feeds, resumed: Resumed { job, frontier, folder, is_done }, history, streams, time, ..
        } = self;
        let crawler = components.crawler.clone();
        let (stats, (sender, items)) = (crawler.stats.clone(), mpsc::channel(ITEMS_AHEAD));
        let (is_busy, feeds_are_busy) = watch::channel(false);
        let task = if is_done {
            crawler.signals.disconnect_all();
            tokio::spawn(std::future::ready(Report::of(Reason::Finished, stats.clone())))
        } else {
            let mut failures = FailureLog::new(crawler.clone());
            folder.iter().try_for_each(|folder| failures.restore(folder))?;
            let waits_for_reader = folder.is_some() || history.is_some();
            let stream = streams.then(|| Box::new(ItemStream { sender, waits_for_reader }) as _);
            let config =
                FeedSetConfig { content: FeedContent::Items, feeds, stdout, stream, stop: stop.clone(), is_busy };
            let open = move || match history {
                Some(history) => history.into_target(crawler, folder, config, time),
                None => Ok(Box::new(FeedSet::open(crawler, folder, config, time)?) as _),
            };
            let writer = FeedWriter::open(open).await?;
            tokio::spawn(Engine::new(components, frontier, job, failures, writer).run(stop.clone()))
        };
        Ok(Running { items, task, stats, feeds_are_busy, _stop_when_dropped: stop.now.clone().drop_guard(), stop })
    }
}

impl Running {
    /// Returns the next item, or `None` when the crawl has ended.
    pub async fn next(&mut self) -> Option<Item> {
        self.items.recv().await
    }

    /// Returns the stats, which keep counting while the crawl runs.
    pub fn stats(&self) -> Arc<Stats> {
        self.stats.clone()
    }

    /// Returns a handle that ends the crawl early.
    pub fn stop(&self) -> Stop {
        self.stop.clone()
    }

    /// Waits for the end. Items that have not been taken by then go only to the feeds.
    pub async fn finish(mut self) -> Result<Report> {
        while self.next().await.is_some() {}
        let mut report = (&mut self.task).await?;
        report.error.take().map_or(Ok(report), Err)
    }

    /// Waits for the end of a crawl that has no stream. One that failed has its error in the report.
    ///
    /// After a forced stop the feeds get all the time that they need, but nothing else is waited for.
    pub(crate) async fn report(mut self) -> Result<Report> {
        let is_busy = &mut self.feeds_are_busy;
        let stuck = async {
            self.stop.now.cancelled().await;
            while is_busy.wait_for(|is_busy| !is_busy).await.is_ok() {
                if tokio::time::timeout(IDLE_LIMIT, is_busy.changed()).await.is_err() {
                    return;
                }
            }
            tokio::time::sleep(IDLE_LIMIT).await;
        };
        tokio::select! {
            report = &mut self.task => return Ok(report?),
            () = stuck => self.task.abort(),
        }
        // Without the engine, the feeds close themselves.
        let has_begun_closing = tokio::time::timeout(IDLE_LIMIT, is_busy.changed()).await.is_ok();
        while has_begun_closing && is_busy.changed().await.is_ok() {}
        Ok(Report::of(Reason::Shutdown, self.stats))
    }
}

impl futures_core::Stream for Running {
    type Item = Item;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Item>> {
        self.items.poll_recv(context)
    }
}

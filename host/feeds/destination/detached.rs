//! A feed that others can hold up for ever, such as a pipe or a database. It runs on a thread of its
//! own, so that a forced stop can leave it behind and still close the other feeds.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio_util::sync::CancellationToken;

use crate::feeds::{Delivery, Feed, FeedContext, Quality, Sink};
use crate::model::Item;

/// After a forced stop, a call gets at least this long, and at most twice as long.
const GRACE: Duration = Duration::from_secs(2);

/// The error of a feed that was left behind.
#[derive(Debug, thiserror::Error)]
#[error("it did not answer, and the crawl was told to quit")]
pub struct Stalled;

type SinkCell = Option<Box<dyn Sink>>;
type SinkCall = Box<dyn FnOnce(&mut SinkCell) + Send>;

pub struct Detached {
    calls: mpsc::Sender<SinkCall>,
    forced_stop: CancellationToken,
    holds_back: bool,
    job_items: u64,
}

impl Detached {
    pub fn open(
        feed: &Feed,
        context: &FeedContext,
        open: impl FnOnce(&Feed, &FeedContext) -> Result<Box<dyn Sink>> + Send + 'static,
    ) -> Result<Box<dyn Sink>> {
        let (feed, forced_stop, context) = (feed.clone(), context.forced_stop.clone(), context.clone());
        let (calls, received) = mpsc::channel::<SinkCall>();
        std::thread::Builder::new().name("feed".into()).spawn(move || {
            let mut cell = None;
            received.into_iter().for_each(|call| call(&mut cell));
        })?;
        let detached = Self { calls, forced_stop, holds_back: false, job_items: 0 };
        let (holds_back, job_items) = detached.call(move |cell| {
            let sink = cell.insert(open(&feed, &context)?);
            Ok((sink.holds_back(), sink.job_items()))
        })?;
        Ok(Box::new(Self { holds_back, job_items, ..detached }))
    }

    fn call<T: Send + 'static>(&self, work: impl FnOnce(&mut SinkCell) -> Result<T> + Send + 'static) -> Result<T> {
        let (reply, replied) = mpsc::channel();
        _ = self.calls.send(Box::new(move |cell| _ = reply.send(work(cell))));
        loop {
            let is_last_wait = self.forced_stop.is_cancelled();
            match replied.recv_timeout(GRACE) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) if is_last_wait => return Err(Stalled.into()),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(anyhow!("the thread that writes it has died")),
            }
        }
    }
}

impl Sink for Detached {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        let items = items.to_vec();
        self.call(move |cell| cell.as_mut().context("it is closed")?.write(&items))
    }

    fn pass_over(&mut self) {
        _ = self.calls.send(Box::new(|cell| cell.iter_mut().for_each(|sink| sink.pass_over())));
    }

    fn holds_back(&self) -> bool {
        self.holds_back
    }

    fn job_items(&self) -> u64 {
        self.job_items
    }

    fn close(self: Box<Self>, quality: Quality) -> Result<Delivery> {
        self.call(move |cell| cell.take().context("it is closed")?.close(quality))
    }
}

//! The thread that writes committed items to every feed.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::fields::Fields;
use super::json_lines::JsonLines;
use super::{Feed, Stdout};
use crate::crawler::Crawler;
use crate::http::Item;

/// Items are handed over once there are this many bytes of them, or the oldest is this old.
const BATCH_BYTES: usize = 128 << 10;
const BATCH_AGE: Duration = Duration::from_millis(50);
const BATCHES_QUEUED: usize = 4;

enum Message {
    Items(Vec<Item>),
    Close { succeeded: bool },
}

/// How the feeds ended.
pub enum Closed {
    Whole,
    /// The reader of the only feed went away.
    ReaderGone,
    Failed(anyhow::Error),
}

pub struct Writer {
    sender: mpsc::Sender<Message>,
    closed: oneshot::Receiver<Closed>,
    batch: Vec<Item>,
    batch_bytes: usize,
    due: Option<Instant>,
}

impl Writer {
    /// Opens every feed, so that one that cannot be written fails before the first request.
    pub fn open(feeds: &[Feed], stdout: Stdout, crawler: Arc<Crawler>) -> Result<Self> {
        let mut open = Vec::new();
        for (path, replace) in feeds.iter().filter_map(|feed| Some((feed.path.as_ref()?, feed.replace))) {
            let name = path.display().to_string();
            open.push((JsonLines::open(path, replace).with_context(|| format!("cannot write to {name}"))?, name));
        }
        if feeds.iter().any(|feed| feed.path.is_none()) {
            open.push((JsonLines::Stream(stdout), "standard output".into()));
        }
        let (sender, receiver) = mpsc::channel(BATCHES_QUEUED);
        let (report, closed) = oneshot::channel();
        std::thread::Builder::new().name("feeds".into()).spawn(move || {
            _ = report.send(write_all(open, receiver, &crawler).unwrap_or_else(Closed::Failed));
        })?;
        Ok(Self { sender, closed, batch: Vec::new(), batch_bytes: 0, due: None })
    }

    pub fn add(&mut self, items: Vec<Item>) {
        if !items.is_empty() {
            self.batch_bytes += items.iter().map(|item| item.json().len()).sum::<usize>();
            self.batch.extend(items);
            self.due.get_or_insert_with(|| Instant::now() + BATCH_AGE);
        }
    }

    /// When `flush_if_due` next has something to do.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Waits while the feeds are behind, which is what slows the crawl to their speed.
    pub async fn flush_if_due(&mut self, now: Instant) {
        if self.batch_bytes >= BATCH_BYTES || self.due.is_some_and(|due| due <= now) {
            self.flush().await;
        }
    }

    async fn flush(&mut self) {
        (self.batch_bytes, self.due) = (0, None);
        // If the thread has ended, `stopped` and `close` say so.
        _ = self.sender.send(Message::Items(std::mem::take(&mut self.batch))).await;
    }

    /// Resolves when no more can be written.
    pub async fn stopped(&self) {
        self.sender.closed().await;
    }

    pub async fn close(mut self, succeeded: bool) -> Closed {
        if !self.batch.is_empty() {
            self.flush().await;
        }
        _ = self.sender.send(Message::Close { succeeded }).await;
        self.closed
            .await
            .unwrap_or_else(|_| Closed::Failed(anyhow::anyhow!("the thread that writes the feeds has died")))
    }
}

fn write_all(
    mut feeds: Vec<(JsonLines, String)>,
    mut receiver: mpsc::Receiver<Message>,
    crawler: &Crawler,
) -> Result<Closed> {
    let (mut fields, had_feeds) = (Fields::default(), !feeds.is_empty());
    let succeeded = loop {
        let items = match receiver.blocking_recv() {
            Some(Message::Items(items)) => items,
            Some(Message::Close { succeeded }) => break succeeded,
            None => break false,
        };
        for (mut feed, name) in std::mem::take(&mut feeds) {
            match feed.write(&items) {
                Ok(()) => feeds.push((feed, name)),
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
                Err(error) => return Err(error).with_context(|| format!("cannot write to {name}")),
            }
        }
        if had_feeds && feeds.is_empty() {
            return Ok(Closed::ReaderGone);
        }
        crawler.stats.add("item_scraped_count", items.len());
        fields.count(&items, &crawler.stats);
    };
    for (feed, name) in feeds {
        feed.close(succeeded).with_context(|| format!("cannot write to {name}"))?;
    }
    Ok(Closed::Whole)
}

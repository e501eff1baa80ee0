//! The thread that takes groups of commits, so that a slow disk or reader stalls no download.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::outlet::Outlet;
use crate::frontier::job::Journal;
use crate::http::Item;

/// A group is handed over once its items have this many bytes, or its first commit is this old.
const GROUP_BYTES: usize = 256 << 10;
const GROUP_AGE: Duration = Duration::from_millis(50);
const GROUPS_QUEUED: usize = 4;

enum Message {
    Group(Option<Box<Journal>>, Vec<Item>),
    Close { succeeded: bool, finished: bool },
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
    items: Vec<Item>,
    bytes: usize,
    due: Option<Instant>,
    is_abandoned: bool,
}

/// A place in the queue for one group.
pub struct Room(mpsc::OwnedPermit<Message>);

impl Writer {
    pub async fn open(open: impl FnOnce() -> Result<Outlet> + Send + 'static) -> Result<Self> {
        let (sender, receiver) = mpsc::channel(GROUPS_QUEUED);
        let ((report_open, opened), (report_closed, closed)) = (oneshot::channel(), oneshot::channel());
        std::thread::Builder::new().name("feeds".into()).spawn(move || match open() {
            Ok(outlet) => _ = (report_open.send(Ok(())), report_closed.send(write_all(outlet, receiver))),
            Err(error) => _ = report_open.send(Err(error)),
        })?;
        opened.await??;
        Ok(Self { sender, closed, items: Vec::new(), bytes: 0, due: None, is_abandoned: false })
    }

    /// Adds a commit's items, if any, to the group.
    pub fn add(&mut self, items: Vec<Item>) {
        self.bytes += items.iter().map(|item| item.json().len()).sum::<usize>();
        self.items.extend(items);
        self.due.get_or_insert_with(|| Instant::now() + GROUP_AGE);
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.bytes >= GROUP_BYTES || self.due.is_some_and(|due| due <= now)
    }

    /// Waits while the feeds are behind, which is what slows the crawl to their speed. There is no
    /// room once the thread has ended, and `stopped` and `close` then say why.
    pub async fn room(&mut self) -> Option<Room> {
        let room = self.sender.clone().reserve_owned().await.ok().filter(|_| !self.is_abandoned);
        (self.bytes, self.due) = (0, None);
        room.map(Room)
    }

    pub fn flush(&mut self, room: Room, journal: Option<Journal>) {
        room.0.send(Message::Group(journal.map(Box::new), std::mem::take(&mut self.items)));
    }

    /// Writes no further group.
    pub fn abandon(&mut self) {
        self.is_abandoned = true;
    }

    /// Resolves when no more can be written.
    pub async fn stopped(&self) {
        self.sender.closed().await;
    }

    pub async fn close(self, succeeded: bool, finished: bool) -> Closed {
        _ = self.sender.send(Message::Close { succeeded, finished }).await;
        self.closed.await.unwrap_or_else(|_| Closed::Failed(anyhow!("the thread that writes the feeds has died")))
    }
}

fn write_all(mut outlet: Outlet, mut receiver: mpsc::Receiver<Message>) -> Closed {
    let (how, succeeded, finished) = loop {
        match receiver.blocking_recv() {
            Some(Message::Group(journal, items)) => match outlet.commit(journal.map(|journal| *journal), &items) {
                Err(error) => break (Closed::Failed(error), false, false),
                Ok(()) if outlet.is_unread() => break (Closed::ReaderGone, false, false),
                Ok(()) => {}
            },
            Some(Message::Close { succeeded, finished }) => break (Closed::Whole, succeeded, finished),
            None => break (Closed::Whole, false, false),
        }
    };
    drop(receiver);
    match (outlet.close(succeeded, finished), how) {
        (Err(error), Closed::Whole) => Closed::Failed(error),
        (_, how) => how,
    }
}

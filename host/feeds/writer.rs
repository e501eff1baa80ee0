//! The thread that takes groups of commits, so that a slow disk or reader stalls no download.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::set::{Closing, Withheld};
use crate::frontier::journal::Journal;
use crate::job::visit_record::VisitRecord;
use crate::model::Item;

/// A group is handed over once its items have this many bytes, or its first commit is this old.
const GROUP_BYTES: usize = 256 << 10;
const GROUP_AGE: Duration = Duration::from_millis(50);
const GROUPS_QUEUED: usize = 4;

/// The commits that are written as one.
#[derive(Default)]
pub struct CommitGroup {
    pub journal: Option<Journal>,
    pub items: Vec<Item>,
    /// Only a crawl that has a history records its visits.
    pub visits: Vec<VisitRecord>,
}

/// What the writer's thread writes to: the feeds, or a history that stands before them.
pub trait CommitTarget {
    fn commit(&mut self, group: CommitGroup) -> Result<()>;

    /// Returns whether the readers of all the feeds have gone away.
    fn is_unread(&self) -> bool;

    /// Closes every feed, whatever becomes of the others. A job is finished only once they are whole.
    fn close(self: Box<Self>, closing: Closing) -> Result<Vec<Withheld>>;
}

enum WriterMessage {
    Group(Box<CommitGroup>),
    /// The sender is answered once all that came before it is written.
    Sync(oneshot::Sender<()>),
    Close(Closing),
}

/// The ways in which the feeds can end.
pub enum Closed {
    Whole(Vec<Withheld>),
    /// The reader of the only feed went away.
    ReaderGone,
    Failed(anyhow::Error),
}

pub struct FeedWriter {
    sender: mpsc::Sender<WriterMessage>,
    closed: oneshot::Receiver<Closed>,
    group: CommitGroup,
    bytes: usize,
    due: Option<Instant>,
    is_abandoned: bool,
}

/// The room in the queue for one group.
pub struct Room(mpsc::OwnedPermit<WriterMessage>);

impl FeedWriter {
    pub async fn open(open: impl FnOnce() -> Result<Box<dyn CommitTarget>> + Send + 'static) -> Result<Self> {
        let (sender, receiver) = mpsc::channel(GROUPS_QUEUED);
        let ((report_open, opened), (report_closed, closed)) = (oneshot::channel(), oneshot::channel());
        std::thread::Builder::new().name("feeds".into()).spawn(move || match open() {
            Ok(set) => _ = (report_open.send(Ok(())), report_closed.send(write_all(set, receiver))),
            Err(error) => _ = report_open.send(Err(error)),
        })?;
        opened.await??;
        Ok(Self { sender, closed, group: CommitGroup::default(), bytes: 0, due: None, is_abandoned: false })
    }

    /// Adds a commit's items, if any, to the group.
    pub fn add(&mut self, items: Vec<Item>) {
        self.bytes += items.iter().map(|item| item.line().len()).sum::<usize>();
        self.group.items.extend(items);
        self.due.get_or_insert_with(|| Instant::now() + GROUP_AGE);
    }

    /// Adds the record of a commit whose items are added next.
    pub fn add_visit(&mut self, visit: VisitRecord) {
        self.bytes += size_of_val(&visit.links[..]);
        self.group.visits.push(visit);
        self.add(Vec::new());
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

    /// Resolves once `room` would not wait.
    pub async fn has_room(&self) {
        _ = self.sender.reserve().await;
    }

    pub fn flush(&mut self, room: Room, journal: Option<Journal>) {
        room.0.send(WriterMessage::Group(Box::new(CommitGroup { journal, ..std::mem::take(&mut self.group) })));
    }

    /// Writes no further group.
    pub fn abandon(&mut self) {
        self.is_abandoned = true;
    }

    /// Resolves when no more can be written.
    pub async fn stopped(&self) {
        self.sender.closed().await;
    }

    /// Waits until the groups so far are written, and so are counted in the stats.
    pub async fn sync(&self) {
        let (sender, written) = oneshot::channel();
        _ = self.sender.send(WriterMessage::Sync(sender)).await;
        _ = written.await;
    }

    pub async fn close(self, closing: Closing) -> Closed {
        _ = self.sender.send(WriterMessage::Close(closing)).await;
        self.closed.await.unwrap_or_else(|_| Closed::Failed(anyhow!("the thread that writes the feeds has died")))
    }
}

fn write_all(mut set: Box<dyn CommitTarget>, mut receiver: mpsc::Receiver<WriterMessage>) -> Closed {
    let closing = loop {
        match receiver.blocking_recv() {
            Some(WriterMessage::Group(group)) => match set.commit(*group) {
                Err(error) => break Err(Closed::Failed(error)),
                Ok(()) if set.is_unread() => break Err(Closed::ReaderGone),
                Ok(()) => {}
            },
            Some(WriterMessage::Sync(written)) => _ = written.send(()),
            Some(WriterMessage::Close(closing)) => break Ok(closing),
            None => break Ok(Closing::default()),
        }
    };
    drop(receiver);
    let closed = set.close(closing.as_ref().copied().unwrap_or_default());
    closing.err().unwrap_or_else(|| closed.map_or_else(Closed::Failed, Closed::Whole))
}

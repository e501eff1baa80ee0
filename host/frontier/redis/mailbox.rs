//! What a worker has to tell the server, until the next round trip takes it.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use foldhash::HashMap;
use tokio::sync::{Notify, oneshot};

use super::message::ScriptArguments;
use crate::context::{Change, Keeper, Update, Version};
use crate::frontier::Commit;
use crate::frontier::journal::Collected;

pub struct Operation {
    pub arguments: ScriptArguments,
    /// The lease that it ends.
    pub token: Option<String>,
    /// Is handed back with the server's answer.
    pub commit: Option<Commit>,
}

/// A lease that the server has given this worker.
pub struct Held {
    pub is_suspect: bool,
    /// Its end is on its way to the server.
    pub has_ended: bool,
}

#[derive(Default)]
pub struct MailboxContents {
    pub operations: Vec<Operation>,
    pub held: HashMap<String, Held>,
    /// How many leases the engine can work on.
    pub capacity: usize,
    pub locks: Vec<(String, Version, oneshot::Sender<Update>)>,
    /// Counts the times that the server may not have taken a change that a store already has.
    pub epoch: u64,
    /// No round trip will follow.
    is_closed: bool,
    /// Places in the stream, each with how many items the collector has once it has them all.
    pub read: VecDeque<(u64, Collected)>,
}

#[derive(Default)]
pub struct Mailbox {
    contents: Mutex<MailboxContents>,
    pub news: Notify,
}

impl Mailbox {
    pub fn lock(&self) -> MutexGuard<'_, MailboxContents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn close(&self) {
        let mut contents = self.lock();
        (contents.is_closed, contents.locks) = (true, Vec::new());
    }

    pub fn post(&self, arguments: ScriptArguments, token: Option<String>, commit: Option<Commit>) {
        self.lock().operations.push(Operation { arguments, token, commit });
        self.news.notify_one();
    }
}

#[async_trait]
impl Keeper for Mailbox {
    fn keep(&self, changes: Vec<Change>) {
        self.post(ScriptArguments::of("write").list(&changes, ScriptArguments::change), None, None);
    }

    /// If the link has ended, nothing is committed any more, so any answer will do.
    async fn acquire(&self, store: &str, known: Version) -> Option<Update> {
        let (sender, update) = oneshot::channel();
        Some(self.lock()).filter(|contents| !contents.is_closed)?.locks.push((store.into(), known, sender));
        self.news.notify_one();
        update.await.ok()
    }

    fn release(&self, store: &str) {
        self.post(ScriptArguments::of("unlock").with(store), None, None);
    }
}

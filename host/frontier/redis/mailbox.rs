//! The mailbox holds what a worker has to tell the server, until the next round trip takes it.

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
    /// The lease that the operation ends.
    pub token: Option<String>,
    /// The commit, which is handed back with the server's answer.
    pub commit: Option<Commit>,
}

/// A lease that the server has given this worker.
pub struct Held {
    pub is_suspect: bool,
    /// The end of the lease is being sent to the server.
    pub has_ended: bool,
}

/// A store that waits for its lock.
pub struct LockRequest {
    pub store: String,
    /// The version of the store that this worker has.
    pub known: Version,
    pub sender: oneshot::Sender<Update>,
}

#[derive(Default)]
pub struct MailboxContents {
    pub operations: Vec<Operation>,
    pub held: HashMap<String, Held>,
    /// The number of leases that the engine can work on.
    pub capacity: usize,
    pub locks: Vec<LockRequest>,
    /// The number of times that the server may not have taken a change that a store already has.
    pub epoch: u64,
    /// No round trip will follow.
    is_closed: bool,
    /// Positions in the stream of items, each with how many items the collector has once it has read that far.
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

    /// Waits for a store's lock. If the sync task has ended, nothing is committed any more, so any answer will do.
    async fn acquire(&self, store: &str, known: Version) -> Option<Update> {
        let (sender, update) = oneshot::channel();
        Some(self.lock()).filter(|contents| !contents.is_closed)?.locks.push(LockRequest {
            store: store.into(),
            known,
            sender,
        });
        self.news.notify_one();
        update.await.ok()
    }

    fn release(&self, store: &str) {
        self.post(ScriptArguments::of("unlock").with(store), None, None);
    }
}

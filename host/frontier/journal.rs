//! The journal holds what a job has changed since its store last took it. Commits are grouped: all that is in one
//! journal becomes one transaction, so the store always holds a whole number of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::context::{Change, SignalKind};
use crate::model::{Admitted, Cause, Fingerprint};

/// A mark says what is known of a URL. It is stored as its number and then the fingerprint.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Seen = 0,
    Redirected = 1,
    Page = 2,
}

#[derive(Clone, Debug)]
pub struct Failed {
    /// The name that an errback sees, or `callback`.
    pub cause: &'static str,
    pub message: String,
}

/// A job's progress, apart from its requests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The number of start requests that have been committed.
    pub start_cursor: u64,
    /// The digest of the start requests that have been committed.
    pub start_digest: Option<u64>,
    /// A run has had other start requests than the committed ones, so none is taken a second time.
    pub starts_differ: bool,
    /// The number of this worker's batches of start requests that the Redis server has not taken.
    #[serde(skip)]
    pub rejected_starts: u64,
    pub starts_done: bool,
    /// A page has reached a callback.
    pub any_usable: bool,
    /// The number of pages that have reached a callback.
    pub delivered: u64,
    /// The signals that begin and end a run whose answers the job has.
    pub answered: BTreeSet<String>,
    /// The requests that were not fetched and are not among the failures: each cause, with its count and an example.
    pub missed: Vec<(Cause, u64, String)>,
    pub finished: bool,
    pub counts: BTreeMap<String, u64>,
    pub collected: Collected,
}

impl Progress {
    pub fn has_answer_to(&self, signal: SignalKind) -> bool {
        let is_opening = matches!(signal, SignalKind::EngineStarted | SignalKind::SpiderOpened);
        self.answered.contains(signal.name()) || is_opening && self.start_cursor > 0
    }
}

/// The position of a Redis job's collector in the server's stream of items.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Collected {
    /// The id of the last entry that was read. It is empty at the start.
    pub id: String,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Journal {
    pub added: BTreeMap<u64, Arc<Admitted>>,
    pub ended: Vec<u64>,
    pub failed: Vec<(Arc<Admitted>, Failed)>,
    pub marks: Vec<u8>,
    pub changes: Vec<Change>,
    pub progress: Progress,
}

impl Journal {
    pub fn at(progress: Progress) -> Self {
        Self { progress, ..Self::default() }
    }

    pub fn add(&mut self, number: u64, request: Arc<Admitted>) {
        self.added.insert(number, request);
    }

    pub fn end(&mut self, number: u64, request: &Arc<Admitted>, failed: Option<Failed>) {
        // One that came and went between two transactions is never written.
        if self.added.remove(&number).is_none() {
            self.ended.push(number);
        }
        self.failed.extend(failed.map(|failed| (request.clone(), failed)));
    }

    pub fn mark(&mut self, mark: Mark, fingerprint: Fingerprint) {
        self.marks.push(mark as u8);
        self.marks.extend(fingerprint.0);
    }

    /// Returns about how many rows it would write.
    pub fn len(&self) -> usize {
        self.added.len() + self.ended.len() + self.failed.len()
    }
}

//! Jobs: all that a crawl keeps beyond one run, in `JOBDIR` or on a Redis server, and job resume.
//!
//! The engine tells its [`Job`] what has happened, and never asks which kind it has.

pub mod folder;
mod open;
mod resume;
pub mod visit_record;
mod worker;

use std::path::PathBuf;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use self::folder::JobFolder;
pub use self::open::{Opening, Resumed};
pub use self::resume::Resuming;
pub use self::worker::Collecting;
use crate::context::{SignalKind, Stats, StoreChanges};
use crate::download::Fetcher;
use crate::frontier::journal::{Journal, Progress};
use crate::frontier::{Commit, Frontier, Leaving};
use crate::model::Cause;

/// A worker that cannot say in this time that it leaves is missed when its leases run out.
const LEAVING: Duration = Duration::from_secs(5);

/// The kinds of job, which differ in what a running crawl keeps and where.
pub enum Job {
    /// Nothing outlasts the run.
    None,
    /// A folder keeps everything. The stores note here what they have committed.
    Folder(Arc<StoreChanges>),
    /// A Redis server keeps everything, and another worker writes the feeds.
    Worker,
    /// A Redis server keeps everything but the items, which this folder holds until they are all in the feeds.
    Collector(PathBuf),
}

/// Says whether the items that answer a signal belong to this run of a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SignalAnswer {
    Due,
    /// The job stays open, and the run that finishes it sends the signal again.
    Early,
}

impl Job {
    /// Returns whether every commit goes to a journal, so that one with no items must be written too,
    /// and none may follow one that failed halfway.
    pub fn has_journal(&self) -> bool {
        match self {
            Self::Folder(_) => true,
            Self::None | Self::Worker | Self::Collector(_) => false,
        }
    }

    /// Returns whether this run's feeds get the items of the whole crawl.
    pub fn sees_all_items(&self) -> bool {
        match self {
            Self::None | Self::Folder(_) | Self::Collector(_) => true,
            Self::Worker => false,
        }
    }

    /// Returns whether another run gives the items that answer a signal which begins or ends a run.
    pub fn mutes(&self, signal: SignalKind, answer: SignalAnswer, frontier: &dyn Frontier) -> bool {
        self.has_journal() && (answer == SignalAnswer::Early || frontier.progress().has_answer_to(signal))
    }

    /// Adds to a commit the cookies and the hosts' health that other workers are to learn from it.
    pub fn complete(&self, commit: &mut Commit, fetcher: &Fetcher) {
        match self {
            Self::Worker | Self::Collector(_) => commit.learnt = fetcher.changes(),
            Self::None | Self::Folder(_) => {}
        }
    }

    /// Returns what the job's folder is to store along with the items committed so far.
    pub fn checkpoint(
        &self,
        frontier: &mut dyn Frontier,
        fetcher: &Fetcher,
        stats: &Stats,
        missed: impl FnOnce() -> Vec<(Cause, u64, String)>,
    ) -> Option<Journal> {
        match self {
            Self::None | Self::Worker => None,
            Self::Collector(_) => Some(Journal::at(frontier.progress())),
            Self::Folder(store_changes) => {
                let mut journal = std::mem::take(frontier.journal()?);
                journal.changes = fetcher.changes();
                journal.changes.append(&mut store_changes.lock().unwrap_or_else(PoisonError::into_inner));
                journal.progress = Progress { counts: stats.counts(), missed: missed(), ..frontier.progress() };
                Some(journal)
            }
        }
    }

    /// Returns why the result is incomplete although this run has worked to its end, if it is.
    pub fn shortfall(&self, frontier: &dyn Frontier) -> Option<String> {
        match self {
            Self::Collector(_) if frontier.waiting() > 0 => {
                Some("the job was given more to do as this worker was closing".into())
            }
            Self::None | Self::Folder(_) | Self::Worker | Self::Collector(_) => None,
        }
    }

    /// Ends this run's part in the job, and puts the counts of all its workers in the stats.
    pub async fn leave(&self, frontier: &mut dyn Frontier, leaving: Leaving, stats: &Stats) {
        let Ok(Ok(totals)) = tokio::time::timeout(LEAVING, frontier.leave(leaving)).await else { return };
        totals.into_iter().for_each(|(key, count)| stats.set(&format!("job/{key}"), count));
        if let (Self::Collector(folder), Leaving::Delivered) = (self, leaving) {
            JobFolder::remove(folder);
        }
    }
}

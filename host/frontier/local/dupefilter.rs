//! The dupefilter, which drops duplicate requests. It is exact, and past a size it keeps its older entries on disk.

use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashSet;
use rusqlite::Connection;

use crate::context::{Crawler, FromCrawler};
use crate::model::{Admitted, Fingerprint};

/// The number of fingerprints that stay in memory, which is as many as a table of 36 MB holds.
const IN_MEMORY: usize = 1_800_000;

pub trait DupeFilter: Send {
    /// Returns what makes two requests the same. A job keeps these, and inserts them again when it resumes.
    fn fingerprint(&self, request: &Admitted) -> Fingerprint {
        request.fingerprint()
    }

    fn contains(&mut self, fingerprint: Fingerprint) -> Result<bool>;

    /// Adds a fingerprint, and returns whether it is new.
    fn insert(&mut self, fingerprint: Fingerprint) -> Result<bool>;
}

/// The built-in dupefilter, which is a set of fingerprints.
pub struct DefaultDupeFilter {
    recent: HashSet<Fingerprint>,
    limit: usize,
    older: Option<Connection>,
}

impl FromCrawler for DefaultDupeFilter {
    fn from_crawler(_: &Arc<Crawler>) -> Result<Option<Self>> {
        Ok(Some(Self::holding(IN_MEMORY)))
    }
}

impl DefaultDupeFilter {
    pub fn holding(limit: usize) -> Self {
        Self { recent: HashSet::default(), limit, older: None }
    }

    fn spill(&mut self) -> rusqlite::Result<()> {
        // A database with an empty name is a temporary file that SQLite itself removes.
        let older = self.older.take().map_or_else(|| Connection::open(""), Ok)?;
        let older = self.older.insert(older);
        older.execute_batch("PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000; CREATE TABLE IF NOT EXISTS seen (f BLOB PRIMARY KEY) WITHOUT ROWID; BEGIN")?;
        let mut insert = older.prepare("INSERT INTO seen VALUES (?)")?;
        // In order, so that each page is written once; in parts, so that sorting takes little memory.
        for part in 0..8 {
            let mut sorted: Vec<_> =
                self.recent.iter().map(|seen| seen.0).filter(|bytes| bytes[0] >> 5 == part).collect();
            sorted.sort_unstable();
            sorted.iter().try_for_each(|bytes| insert.execute([bytes]).map(drop))?;
        }
        self.recent.clear();
        older.execute_batch("COMMIT")
    }
}

impl DupeFilter for DefaultDupeFilter {
    fn contains(&mut self, fingerprint: Fingerprint) -> Result<bool> {
        let on_disk =
            |older: &Connection| older.prepare_cached("SELECT 1 FROM seen WHERE f = ?")?.exists([fingerprint.0]);
        Ok(self.recent.contains(&fingerprint) || self.older.as_ref().map_or(Ok(false), on_disk)?)
    }

    fn insert(&mut self, fingerprint: Fingerprint) -> Result<bool> {
        if self.older.is_some() && self.contains(fingerprint)? || !self.recent.insert(fingerprint) {
            return Ok(false);
        }
        if self.recent.len() >= self.limit {
            self.spill().context("cannot keep the duplicate filter in the temporary folder; TMPDIR names another")?;
        }
        Ok(true)
    }
}

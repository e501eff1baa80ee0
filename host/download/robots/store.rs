//! The robots.txt of each origin. Past a total, those that are longest unused wait on disk as text.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::HeaderValue;
use lru::LruCache;
use rusqlite::{Connection, OptionalExtension};

use super::rules::Rules;
use crate::model::Failure;

const MAX_BYTES: usize = 48 << 20;

pub struct RobotsEntry {
    /// The rules for each of the crawler's names, or the failure that forbids the whole origin.
    pub rules: Result<Vec<Rules>, Failure>,
    pub text: Bytes,
    pub expires: Instant,
}

impl RobotsEntry {
    pub fn parse(text: Bytes, agents: &[HeaderValue], expires: Instant) -> Self {
        Self { rules: Ok(agents.iter().map(|agent| Rules::parse(&text, agent.as_bytes())).collect()), text, expires }
    }

    fn bytes(&self) -> usize {
        320 + self.text.len() + self.rules.iter().flatten().map(Rules::bytes).sum::<usize>()
    }
}

pub struct RobotsStore {
    entries: LruCache<String, Arc<RobotsEntry>>,
    bytes: usize,
    older: Option<Connection>,
    /// Times on disk are in seconds from this one.
    epoch: Instant,
}

impl Default for RobotsStore {
    fn default() -> Self {
        Self { entries: LruCache::unbounded(), bytes: 0, older: None, epoch: Instant::now() }
    }
}

impl RobotsStore {
    /// Stores an origin's entry. What cannot be put on disk is only fetched again, so errors there are passed over.
    pub fn put(&mut self, origin: String, entry: Arc<RobotsEntry>) {
        self.bytes += entry.bytes();
        self.bytes -= self.entries.put(origin, entry).map_or(0, |old| old.bytes());
        while self.bytes > MAX_BYTES
            && let Some((origin, oldest)) = self.entries.pop_lru()
        {
            self.bytes -= oldest.bytes();
            if oldest.rules.is_ok() {
                _ = self.write(&origin, &oldest);
            }
        }
    }

    /// Returns an origin's entry, which may have expired.
    pub fn get(&mut self, origin: &str, agents: &[HeaderValue]) -> Option<Arc<RobotsEntry>> {
        if let Some(entry) = self.entries.get(origin) {
            return Some(entry.clone());
        }
        let (text, expires) = self.read(origin).ok()??;
        let entry = Arc::new(RobotsEntry::parse(text, agents, expires));
        self.put(origin.into(), entry.clone());
        Some(entry)
    }

    fn write(&mut self, origin: &str, entry: &RobotsEntry) -> anyhow::Result<()> {
        let older = match self.older.take() {
            Some(older) => self.older.insert(older),
            None => {
                // A database with an empty name is a temporary file that SQLite itself removes.
                let older = Connection::open("")?;
                older.execute_batch(
                    "PRAGMA journal_mode = OFF; CREATE TABLE robots (origin TEXT PRIMARY KEY, expires REAL, text BLOB)",
                )?;
                self.older.insert(older)
            }
        };
        let expires = entry.expires.duration_since(self.epoch).as_secs_f64();
        if !older
            .prepare_cached("SELECT 1 FROM robots WHERE origin = ? AND expires >= ? - 1")?
            .exists((origin, expires))?
        {
            let row = (origin, expires, zstd::bulk::compress(&entry.text, 1)?);
            older.prepare_cached("INSERT OR REPLACE INTO robots VALUES (?, ?, ?)")?.execute(row)?;
        }
        Ok(())
    }

    fn read(&self, origin: &str) -> anyhow::Result<Option<(Bytes, Instant)>> {
        let Some(older) = &self.older else { return Ok(None) };
        let mut query = older.prepare_cached("SELECT text, expires FROM robots WHERE origin = ?")?;
        let row: Option<(Vec<u8>, f64)> = query.query_row([origin], |row| row.try_into()).optional()?;
        let Some((packed, expires)) = row else { return Ok(None) };
        Ok(Some((zstd::decode_all(&*packed)?.into(), self.epoch + Duration::from_secs_f64(expires))))
    }
}

//! What a run has found so far, in a database beside the history. No kill can lose anything with it: a job fills it
//! again, and any other crawl begins again.

use std::path::PathBuf;

use anyhow::Result;
use rusqlite::Connection;

use super::folder::HistoryFolder;
use crate::job::visit_record::{VisitRecord, pack};
use crate::model::Item;
use crate::settings::ItemKey;

/// A hash of the texts of an item's key.
pub type ItemId = [u8; 16];

/// `seen` has every item in order, and a visit has `items` of them after the first `items_before`.
const SCHEMA: &str = "
    PRAGMA run.journal_mode = OFF; PRAGMA run.synchronous = OFF; PRAGMA run.cache_size = -16000;
    CREATE TABLE run.seen (key BLOB NOT NULL, json TEXT NOT NULL);
    CREATE TABLE run.visits (page, coverage, series, is_numbered, target, is_at_depth_limit, items_before, items, links);
";

/// The database `run` of a history's connection.
pub struct Staging {
    key: ItemKey,
    path: PathBuf,
    /// The number of items that the visits so far have had.
    items_of_visits: i64,
}

impl Staging {
    pub fn open(folder: &HistoryFolder, key: ItemKey) -> Result<Self> {
        let path = std::path::absolute(folder.staging_path())?;
        _ = std::fs::remove_file(&path);
        folder.connection.execute("ATTACH CAST(? AS TEXT) AS run", [path.as_os_str().as_encoded_bytes()])?;
        folder.connection.execute_batch(SCHEMA)?;
        Ok(Self { key, path, items_of_visits: 0 })
    }

    /// An item can lack its key only if its job began without one. It is then known by all of itself.
    fn id(&self, item: &Item) -> Result<ItemId> {
        let fields = item.fields();
        let text =
            self.key.of(&fields).map_or_else(|_| Ok(item.json().into()), |parts| serde_json::to_string(&parts))?;
        Ok(blake3::hash(text.as_bytes()).as_bytes().as_chunks().0[0])
    }

    /// Adds items and visits. Without a key, no item is remembered.
    pub fn add(&mut self, connection: &Connection, items: &[Item], visits: &[VisitRecord]) -> Result<()> {
        let transaction = connection.unchecked_transaction()?;
        for item in items.iter().filter(|_| self.key.is_set()) {
            transaction.prepare_cached("INSERT INTO run.seen VALUES (?, ?)")?.execute((self.id(item)?, item.json()))?;
        }
        for VisitRecord { page, coverage, series, is_numbered, target, links, is_at_depth_limit, items } in visits {
            let (before, links) = (self.items_of_visits, pack(links));
            transaction.prepare_cached("INSERT INTO run.visits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute((
                page,
                *coverage as u8,
                series,
                is_numbered,
                target,
                is_at_depth_limit,
                before,
                items,
                links,
            ))?;
            self.items_of_visits += i64::from(*items);
        }
        Ok(transaction.commit()?)
    }

    pub fn has_items(&self, connection: &Connection) -> Result<bool> {
        Ok(connection.prepare("SELECT 1 FROM run.seen")?.exists([])?)
    }

    pub fn remove(self, connection: &Connection) {
        _ = (connection.execute_batch("DETACH run"), std::fs::remove_file(self.path));
    }
}

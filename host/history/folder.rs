//! A history's folder: its lock, its database with the format's version, and the queue of changes.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;

use super::HistoryState;
use crate::job::folder::JobFolder;
use crate::model::{Item, Resume};

/// The format's version, which is the database's `user_version`.
const VERSION: u32 = 1;
const DATABASE: &str = "history.sqlite";
const OUTBOX: &str = "outbox";
const STAGING: &str = "staging.sqlite";
/// The changes that are handed to the feeds at once have about this many bytes.
const BATCH_BYTES: usize = 4 << 20;

/// `links` is a page's links as `visit_record::pack` gives them, and its `items` are their keys one after another.
/// `bodies` is not ordered by `page`, which is a hash: large rows cost far less to append than to insert at random.
const SCHEMA: &str = "
    CREATE TABLE state (json TEXT NOT NULL);
    CREATE TABLE items (key BLOB NOT NULL UNIQUE, json TEXT NOT NULL);
    CREATE TABLE pages (page INTEGER PRIMARY KEY, links BLOB NOT NULL, items BLOB NOT NULL);
    CREATE TABLE changes (json TEXT NOT NULL);
    CREATE TABLE bodies (page INTEGER NOT NULL UNIQUE, head TEXT NOT NULL, zstd BLOB NOT NULL);
";

const DAMAGED: &str = "it is damaged, and has been left as it was; remove the folder to begin again";

pub struct HistoryFolder {
    pub connection: Connection,
    pub path: PathBuf,
    lock: Option<File>,
}

impl Drop for HistoryFolder {
    fn drop(&mut self) {
        self.lock.iter().for_each(|lock| _ = lock.unlock());
    }
}

fn connect(folder: &Path) -> Result<Connection> {
    let connection = Connection::open(std::path::absolute(folder.join(DATABASE))?)?;
    // A page that was still being stored as the crawl ended may hold the database for a moment.
    connection.busy_timeout(Duration::from_secs(60))?;
    Ok(connection)
}

impl HistoryFolder {
    /// Opens the history in a folder, or begins one.
    pub fn open(path: &Path) -> Result<Self> {
        fs::create_dir_all(path)?;
        let lock = File::open(path).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            bail!("another crawl is using it; wait for that to end, or use another HISTORY_DIR");
        }
        if !path.join(DATABASE).exists() {
            let is_hidden = |entry: fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
            ensure!(
                path.read_dir()?.flatten().all(is_hidden),
                "it holds files that are not a history; use another folder"
            );
            // Its pages may be private.
            crate::os::make_folder_private(path)?;
        }
        let folder = Self { connection: connect(path)?, path: path.into(), lock };
        let version = folder.connection.query_row("PRAGMA user_version", [], |row| row.get(0)).context(DAMAGED)?;
        match version {
            0 => folder.create()?,
            VERSION => {}
            newer => {
                bail!("it is of format {newer}, from a newer wasmcrawl than this one, which reads format {VERSION}")
            }
        }
        // The feeds must never be ahead of the history, even after a power cut.
        folder.connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA cache_size = -16000")?;
        Ok(folder)
    }

    fn create(&self) -> Result<()> {
        self.connection.execute_batch("PRAGMA journal_mode = WAL")?;
        let transaction = self.connection.unchecked_transaction()?;
        transaction.execute_batch(&format!("{SCHEMA} PRAGMA user_version = {VERSION}"))?;
        self.set_state(None, Vec::new())?;
        Ok(transaction.commit()?)
    }

    /// Opens a second connection, whose writes need not wait for the disk. Its log is merged every 32 MB.
    pub fn connect(&self) -> Result<Connection> {
        let connection = connect(&self.path)?;
        connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8000")?;
        Ok(connection)
    }

    pub fn state(&self) -> Result<HistoryState> {
        let json = self.connection.query_row("SELECT json FROM state", [], |row| row.get::<_, String>(0));
        serde_json::from_str(&json.context(DAMAGED)?).context(DAMAGED)
    }

    /// Notes which run has moved the history on.
    pub fn set_state(&self, job: Option<String>, key: Vec<String>) -> Result<()> {
        let state = HistoryState { id: format!("{:032x}", fastrand::u128(..)), job, key };
        self.connection.execute("DELETE FROM state", [])?;
        Ok(self.connection.execute("INSERT INTO state VALUES (?)", [serde_json::to_string(&state)?]).map(drop)?)
    }

    pub fn has_items(&self) -> Result<bool> {
        Ok(self.connection.prepare("SELECT 1 FROM items")?.exists([])?)
    }

    pub fn staging_path(&self) -> PathBuf {
        self.path.join(STAGING)
    }

    /// Returns how many changes have not yet reached all the feeds.
    pub fn queued_changes(&self) -> Result<u64> {
        Ok(self.connection.query_row("SELECT count(*) FROM changes", [], |row| row.get::<_, i64>(0))?.unsigned_abs())
    }

    /// Opens the outbox, whose items are the first of the queued changes.
    pub fn outbox(&self, spider: &str) -> Result<JobFolder> {
        let resume = if self.queued_changes()? == 0 { Resume::Restart } else { Resume::Continue };
        JobFolder::open(&self.path.join(OUTBOX), resume, spider, &[], &())
    }

    /// Gives `take` the queued changes after the first `skip`, in batches.
    pub fn each_change_batch(&self, skip: u64, mut take: impl FnMut(Vec<Item>) -> Result<()>) -> Result<()> {
        let mut query = self.connection.prepare("SELECT json FROM changes ORDER BY rowid LIMIT -1 OFFSET ?")?;
        let mut changes = query.query_map([skip as i64], |row| row.get::<_, String>(0))?.peekable();
        while changes.peek().is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while let Some(json) = changes.next_if(|_| bytes < BATCH_BYTES).transpose()? {
                bytes += json.len() + 256;
                batch.push(Item::parse(json).map_err(anyhow::Error::msg).context(DAMAGED)?);
            }
            take(batch)?;
        }
        Ok(())
    }

    /// Empties the queue, once every feed has its changes.
    pub fn forget_changes(&self) -> Result<()> {
        self.connection.execute("DELETE FROM changes", [])?;
        JobFolder::remove(&self.path.join(OUTBOX));
        Ok(())
    }
}

//! `JOBDIR`: a crawl's state in SQLite, so that it can stop at any instant and go on.
//!
//! The frontier does the scheduling, and the job only keeps a journal of its commits. It keeps all
//! the items too, so that a feed can always be made again from what is committed.

mod files;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::files::{DAMAGED, FEEDS, Folder};
use super::visit_record::VisitRecord;
use crate::frontier::journal::{Failed, Journal, Mark, Progress};
use crate::model::{FailedRequest, Fingerprint, Item, JobIdentity, Request, Resume};

pub struct JobFolder {
    connection: Connection,
    folder: Folder,
    pub identity: JobIdentity,
    pub progress: Progress,
}

/// The counts of what a job holds.
#[derive(Clone, Copy)]
pub struct JobCounts {
    /// The requests that wait.
    pub waiting: u64,
    /// The requests that have failed for good.
    pub failed: u64,
    pub items: u64,
}

impl JobFolder {
    /// Opens the job in a folder, or begins one. It changes nothing in a job that it refuses.
    pub fn open(
        path: &Path,
        resume: Resume,
        spider: &str,
        start_urls: &[String],
        arguments: &impl Serialize,
    ) -> Result<Self> {
        let open = || {
            std::fs::create_dir_all(path)?;
            let folder = Folder::lock(path)?;
            if resume == Resume::Restart || !Self::is_in(path) {
                let identity = JobIdentity::new(spider, start_urls, arguments)?;
                let job = Self { connection: folder.create()?, folder, identity, progress: Progress::default() };
                job.set_fact("identity", &job.identity)?;
                job.sync()?;
                return job.folder.seal().map(|()| job);
            }
            let job = Self::read(folder)?;
            job.identity.check(spider, start_urls, arguments, "JOBDIR").map(|()| job)
        };
        open().with_context(|| format!("cannot use the job in {}", path.display()))
    }

    pub fn is_in(path: &Path) -> bool {
        files::holds_job(path)
    }

    pub fn remove(path: &Path) {
        files::remove(path);
    }

    /// Opens a job to look at.
    pub fn inspect(path: &Path) -> Result<Self> {
        Folder::lock(path).and_then(Self::read).with_context(|| format!("cannot read the job in {}", path.display()))
    }

    fn read(folder: Folder) -> Result<Self> {
        let connection = folder.open()?;
        let identity = fact(&connection, "identity")
            .and_then(|found| found.context("it does not say whose it is"))
            .context(DAMAGED)?;
        Ok(Self {
            progress: fact(&connection, "progress").context(DAMAGED)?.unwrap_or_default(),
            identity,
            connection,
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    pub fn fact<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        fact(&self.connection, name)
    }

    pub fn set_fact(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.connection
            .prepare_cached("INSERT OR REPLACE INTO facts VALUES (?, ?)")?
            .execute((name, serde_json::to_string(value)?))?;
        Ok(())
    }

    /// Makes each transaction reach the disk before it counts. A feed that cannot be made again
    /// must never be ahead of the job, even after a power cut.
    pub fn wait_for_disk(&self) -> Result<()> {
        Ok(self.connection.execute_batch("PRAGMA synchronous = FULL")?)
    }

    /// Waits until all that is committed is on the disk.
    pub fn sync(&self) -> Result<()> {
        Ok(self.connection.execute_batch("PRAGMA wal_checkpoint(FULL)")?)
    }

    /// Keeps a copy of a feed's file, and returns its path in the folder.
    pub fn keep_copy(&self, path: &Path) -> Result<PathBuf> {
        std::fs::create_dir_all(self.path().join(FEEDS))?;
        let name = format!("{FEEDS}/{:x}", fastrand::u64(..));
        self.folder.write(&name, &mut std::fs::File::open(path)?).map(|()| name.into())
    }

    /// Returns an empty folder in which a feed may gather its file.
    pub fn folder_for_feed(&self, name: &str) -> Result<PathBuf> {
        let folder = self.path().join(FEEDS).join(&blake3::hash(name.as_bytes()).to_hex()[..32]);
        _ = std::fs::remove_dir_all(&folder);
        Ok(std::fs::create_dir_all(&folder).map(|()| folder)?)
    }

    fn each<T>(
        &self,
        query: &str,
        read: impl Fn(&rusqlite::Row<'_>) -> Result<T>,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let damaged = || format!("cannot use the job in {}: {DAMAGED}", self.path().display());
        let mut statement = self.connection.prepare(query).with_context(damaged)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next().with_context(damaged)? {
            take(read(row).with_context(damaged)?)?;
        }
        Ok(())
    }

    /// Gives `take` the requests that wait, in order, each with its number.
    pub fn each_request(&self, take: impl FnMut((u64, Request)) -> Result<()>) -> Result<()> {
        let read = |row: &rusqlite::Row<'_>| {
            Ok((row.get::<_, i64>(0)?.unsigned_abs(), Request::from_json(row.get_ref(1)?.as_str()?)?))
        };
        self.each("SELECT number, json FROM requests ORDER BY number", read, take)
    }

    pub fn each_failure(&self, take: impl FnMut(FailedRequest) -> Result<()>) -> Result<()> {
        let read = |row: &rusqlite::Row<'_>| {
            Ok(FailedRequest {
                request: Request::from_json(row.get_ref(0)?.as_str()?)?,
                cause: row.get(1)?,
                message: row.get(2)?,
            })
        };
        self.each("SELECT json, cause, message FROM failures ORDER BY rowid", read, take)
    }

    pub fn each_mark(&self, mut take: impl FnMut(Mark, Fingerprint) -> Result<()>) -> Result<()> {
        self.each(
            "SELECT bytes FROM marks ORDER BY rowid",
            |row| Ok(row.get::<_, Vec<u8>>(0)?),
            |bytes| {
                bytes.as_chunks::<17>().0.iter().try_for_each(|[mark, fingerprint @ ..]| {
                    take(
                        *[Mark::Seen, Mark::Redirected, Mark::Page].get(usize::from(*mark)).context(DAMAGED)?,
                        Fingerprint(*fingerprint),
                    )
                })
            },
        )
    }

    /// Gives `take` the committed items, in the batches that they were committed in.
    pub fn each_batch(&self, take: impl FnMut(Vec<Item>) -> Result<()>) -> Result<()> {
        let read = |row: &rusqlite::Row<'_>| {
            row.get_ref(0)?.as_str()?.lines().map(|line| Item::from_line(line).map_err(anyhow::Error::msg)).collect()
        };
        self.each("SELECT lines FROM items ORDER BY rowid", read, take)
    }

    /// Has the job keep the records of its visits, which only one with a history does.
    pub fn keep_visits(&self) -> Result<()> {
        Ok(self.connection.execute_batch("CREATE TABLE IF NOT EXISTS visits (json TEXT NOT NULL)")?)
    }

    /// Gives `take` the records of the visits, in the batches that they were committed in.
    pub fn each_visit_batch(&self, take: impl FnMut(Vec<VisitRecord>) -> Result<()>) -> Result<()> {
        let read = |row: &rusqlite::Row<'_>| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?);
        self.each("SELECT json FROM visits ORDER BY rowid", read, take)
    }

    /// Returns the values in each store.
    pub fn stores(&self) -> Result<BTreeMap<String, BTreeMap<String, String>>> {
        let mut stores = BTreeMap::<String, BTreeMap<_, _>>::new();
        self.each(
            "SELECT store, key, value FROM stores",
            |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)),
            |(store, key, value)| {
                stores.entry(store).or_default().insert(key, value);
                Ok(())
            },
        )?;
        Ok(stores)
    }

    /// Gives each key and value of one of the host's own stores.
    pub fn each_value(&self, store: &'static str, take: impl FnMut((String, String)) -> Result<()>) -> Result<()> {
        self.each(&format!("SELECT key, value FROM stores WHERE store = '{store}'"), |row| Ok(row.try_into()?), take)
    }

    pub fn counts(&self) -> Result<JobCounts> {
        let query = "SELECT (SELECT count(*) FROM requests), (SELECT count(*) FROM failures), (SELECT coalesce(sum(count), 0) FROM items)";
        let (waiting, failed, items): (i64, i64, i64) = self.connection.query_row(query, [], |row| row.try_into())?;
        Ok(JobCounts { waiting: waiting.unsigned_abs(), failed: failed.unsigned_abs(), items: items.unsigned_abs() })
    }

    /// Makes the requests that failed wait again, with all their tries.
    pub fn retry_failures(&mut self) -> Result<()> {
        self.progress.finished = false;
        self.progress.counts.retain(|key, _| !crate::context::Stats::ERRORS.contains(&key.as_str()));
        let transaction = self.connection.unchecked_transaction()?;
        self.each_failure(|failure| {
            Ok(transaction
                .execute("INSERT INTO requests (json) VALUES (?)", [failure.into_retry().to_json()])
                .map(drop)?)
        })?;
        transaction.execute("DELETE FROM failures", [])?;
        self.set_fact("progress", &self.progress)?;
        Ok(transaction.commit()?)
    }

    /// Writes a group of commits and their items in one transaction.
    pub fn commit(&mut self, journal: Journal, items: &[Item], visits: &[VisitRecord]) -> Result<()> {
        let transaction = self.connection.unchecked_transaction()?;
        let statement = |sql| transaction.prepare_cached(sql);
        let (mut delete, mut insert) =
            (statement("DELETE FROM requests WHERE number = ?")?, statement("INSERT INTO requests VALUES (?, ?)")?);
        journal.ended.iter().try_for_each(|number| delete.execute([*number as i64]).map(drop))?;
        journal
            .added
            .iter()
            .try_for_each(|(number, request)| insert.execute((*number as i64, request.to_json())).map(drop))?;
        for (request, Failed { cause, message }) in &journal.failed {
            statement("INSERT INTO failures VALUES (?, ?, ?)")?.execute((request.to_json(), cause, message))?;
        }
        for (store, key, value) in &journal.changes {
            match value {
                Some(value) => {
                    statement("INSERT OR REPLACE INTO stores VALUES (?, ?, ?)")?.execute((&**store, key, value))
                }
                None => statement("DELETE FROM stores WHERE store = ? AND key = ?")?.execute((&**store, key)),
            }?;
        }
        if !journal.marks.is_empty() {
            statement("INSERT INTO marks VALUES (?)")?.execute([&journal.marks])?;
        }
        if !items.is_empty() {
            let lines: Vec<&str> = items.iter().map(Item::line).collect();
            statement("INSERT INTO items VALUES (?, ?)")?.execute((items.len() as i64, lines.join("\n")))?;
        }
        if !visits.is_empty() {
            statement("INSERT INTO visits VALUES (?)")?.execute([serde_json::to_string(visits)?])?;
        }
        self.set_fact("progress", &journal.progress)?;
        drop((delete, insert));
        transaction.commit()?;
        self.progress = journal.progress;
        Ok(())
    }

    /// Closes the job once its feeds are closed. `progress.finished` is stored as it then stands.
    pub fn close(self) -> Result<()> {
        self.set_fact("progress", &self.progress)?;
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        Ok(())
    }
}

fn fact<T: DeserializeOwned>(connection: &Connection, name: &str) -> Result<Option<T>> {
    let json: Option<String> =
        connection.query_row("SELECT json FROM facts WHERE name = ?", [name], |row| row.get(0)).optional()?;
    Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
}

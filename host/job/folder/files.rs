//! A job's folder: its lock, its format's version, and opening it without harm.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

const VERSION: u32 = 1;
/// The file that holds `wasmcrawl-job` and the version. It is written last, so a folder without it holds no work.
const FORMAT: &str = "job.format";
const DATABASE: &str = "job.sqlite";
pub const FEEDS: &str = "job.feeds";

const SCHEMA: &str = "
    CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE requests (number INTEGER PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE failures (json TEXT NOT NULL, cause TEXT NOT NULL, message TEXT NOT NULL);
    CREATE TABLE marks (bytes BLOB NOT NULL);
    CREATE TABLE items (count INTEGER NOT NULL, lines TEXT NOT NULL);
    CREATE TABLE stores (store TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (store, key)) WITHOUT ROWID;
";

pub const DAMAGED: &str = "it is damaged, and has been left as it was; --restart begins again";

/// A job's folder, which is locked for as long as this value lives.
pub struct Folder {
    pub path: PathBuf,
    lock: Option<File>,
}

/// Closing the file is not enough, since a child that the embedding program is starting has a copy of it for a moment.
impl Drop for Folder {
    fn drop(&mut self) {
        self.lock.iter().for_each(|lock| _ = lock.unlock());
    }
}

fn is_own(name: &std::ffi::OsStr) -> bool {
    name == FORMAT
        || name == FEEDS
        || ["", "-wal", "-shm", "-journal"].iter().any(|suffix| *name == *format!("{DATABASE}{suffix}"))
}

pub fn holds_job(path: &Path) -> bool {
    path.join(FORMAT).exists()
}

/// Removes a job's folder. What a kill leaves of it does not count as a job.
pub fn remove(path: &Path) {
    _ = std::fs::remove_file(path.join(FORMAT)).and_then(|()| std::fs::remove_dir_all(path));
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self> {
        // Where a folder cannot be locked, SQLite's own lock on the database still holds.
        let lock = File::open(path).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            bail!("another process is using it; wait for that to end, or use another JOBDIR");
        }
        Ok(Self { path: path.into(), lock })
    }

    /// Makes an empty job in place of whatever job is there.
    pub fn create(&self) -> Result<Connection> {
        let names: Vec<_> =
            self.path.read_dir()?.map(|entry| entry.map(|entry| entry.file_name())).collect::<Result<_, _>>()?;
        let is_free =
            holds_job(&self.path) || names.iter().all(|name| is_own(name) || name.as_encoded_bytes().starts_with(b"."));
        ensure!(is_free, "it holds files that are not a wasmcrawl job; use an empty folder");
        crate::os::make_folder_private(&self.path)?;
        _ = std::fs::remove_dir_all(self.path.join(FEEDS));
        _ = std::fs::remove_file(self.path.join(FORMAT));
        names.iter().filter(|name| is_own(name)).for_each(|name| _ = std::fs::remove_file(self.path.join(name)));
        // SQLite gives its other files the permissions of this one.
        self.write(DATABASE, &mut &b""[..])?;
        let connection = self.connect()?;
        connection
            .execute_batch(&format!("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; BEGIN; {SCHEMA} COMMIT"))?;
        Ok(connection)
    }

    /// Marks the folder that `create` began as a job.
    pub fn seal(&self) -> Result<()> {
        self.write(FORMAT, &mut format!("wasmcrawl-job {VERSION}\n").as_bytes())
    }

    pub fn open(&self) -> Result<Connection> {
        let format = std::fs::read_to_string(self.path.join(FORMAT)).context("it holds no job")?;
        let version: u32 =
            format.trim().strip_prefix("wasmcrawl-job ").and_then(|version| version.parse().ok()).context(DAMAGED)?;
        ensure!(
            version == VERSION,
            "it is of format {version}, from a newer wasmcrawl than this one, which reads format {VERSION}"
        );
        let checked = || {
            ensure!(self.path.join(DATABASE).metadata()?.len() > 0, "its database is empty");
            let connection = self.connect()?;
            let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            ensure!(verdict == "ok", "{verdict}");
            Ok(connection)
        };
        checked().context(DAMAGED)
    }

    fn connect(&self) -> Result<Connection> {
        let connection = Connection::open(std::path::absolute(self.path.join(DATABASE))?)?;
        // Closing would otherwise write to a job that has only been looked at.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL")?;
        Ok(connection)
    }

    /// Writes a file whole, for its owner alone.
    pub fn write(&self, name: &str, content: &mut impl std::io::Read) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
        std::io::copy(content, &mut file)?;
        file.as_file().sync_data()?;
        file.persist(self.path.join(name))?;
        Ok(())
    }
}

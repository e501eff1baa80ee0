//! SQLite: the table `items`. The columns that it adds have no declared type, so each value keeps its own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rusqlite::types::Value as Cell;
use rusqlite::{Connection, ErrorCode, OptionalExtension, ffi, params_from_iter};
use serde_json::Value;

use super::database::{self, Database, PARTIAL_PREFIX, Table};
use super::{Destination, Recovered};
use crate::context::Log;
use crate::feeds::columns::{
    self, MAX_COLUMNS, OVERFLOW, OverflowNotice, PLACEHOLDER, TableRow, Type, column_name, hashed_column_name, quoted,
};
use crate::feeds::{Feed, FeedContext, Sink};
use crate::job::folder::JobFolder;
use crate::model::Item;

/// While a feed waits for the file's lock, new readers are kept out. So it waits this long, and then lets
/// them in for as long.
const LOCK_WAIT: Duration = Duration::from_secs(1);
/// The log is told after this many waits.
const WAITS_UNREPORTED: usize = 3;

#[derive(Debug)]
pub struct SqliteFile(pub PathBuf);

impl Destination for SqliteFile {
    fn open(&self, feed: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>> {
        let path = self.0.clone();
        database::open(feed, context, move |feed, log| Sqlite::open(&path, feed, log))
    }

    fn recover(&self, feed: &Feed, job: &JobFolder, context: &FeedContext) -> Result<Recovered> {
        database::recover(feed, job, context)
    }

    fn is_shareable(&self, feed: &Feed) -> bool {
        !feed.replace
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.0)
    }
}

impl std::fmt::Display for SqliteFile {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.display().fmt(out)
    }
}

struct Sqlite {
    connection: Connection,
    partial: String,
    fields: Vec<String>,
    feed: String,
    log: Log,
    notice: OverflowNotice,
}

fn cell(value: &Value) -> Cell {
    match Type::of(value) {
        Type::Boolean => value.as_bool().into(),
        Type::Small | Type::Integer => value.as_i64().into(),
        Type::Float => value.as_f64().into(),
        Type::Unknown | Type::Decimal | Type::Text => columns::text(value).map(String::from).into(),
    }
}

/// A table's columns, as one transaction finds them and adds to them.
struct SqliteLayout<'a> {
    connection: &'a Connection,
    table: &'a str,
    /// The columns by their names in lower case. Each has its own name, or `None` if it is generated.
    present: HashMap<String, Option<String>>,
    /// The column of each field so far, if it has one.
    of_field: HashMap<String, Option<String>>,
    claimed: HashSet<String>,
}

impl<'a> SqliteLayout<'a> {
    fn read(connection: &'a Connection, table: &'a str) -> Result<Self> {
        let column = |row: &rusqlite::Row<'_>| {
            let (name, is_plain): (String, bool) = (row.get(0)?, row.get(1)?);
            Ok((name.to_ascii_lowercase(), is_plain.then_some(name)))
        };
        let mut query = connection.prepare_cached("SELECT name, hidden = 0 FROM pragma_table_xinfo(?)")?;
        let present = query.query_map([table], column)?.collect::<Result<_, _>>()?;
        Ok(Self { connection, table, present, of_field: HashMap::default(), claimed: HashSet::default() })
    }

    fn add(&mut self, name: &str) -> Result<()> {
        if self.present.insert(name.to_ascii_lowercase(), Some(name.into())).is_none() {
            let is_strict = "SELECT strict FROM pragma_table_list(?)";
            let is_strict: bool =
                self.connection.prepare_cached(is_strict)?.query_row([self.table], |row| row.get(0))?;
            let kind = if is_strict { "ANY" } else { "" };
            self.connection.execute(&format!("ALTER TABLE {} ADD COLUMN {} {kind}", self.table, quoted(name)), [])?;
        }
        Ok(())
    }

    /// Finds or adds the field's column, and says whether it has one.
    fn fit(&mut self, field: &str) -> Result<bool> {
        if let Some(column) = self.of_field.get(field) {
            return Ok(column.is_some());
        }
        let lower = field.to_ascii_lowercase();
        let is_taken = lower == OVERFLOW
            || self
                .present
                .get(&lower)
                .map_or(["rowid", "oid", "_rowid_"].contains(&&*lower), |own| own.as_deref() != Some(field));
        let name = if is_taken { hashed_column_name(field) } else { column_name(field) };
        let is_free = match self.present.get(&name.to_ascii_lowercase()) {
            Some(own) => own.as_ref() == Some(&name),
            None => self.present.len() < MAX_COLUMNS,
        };
        let fits = is_free && self.claimed.insert(name.clone());
        if fits {
            self.add(&name)?;
        }
        self.of_field.insert(field.into(), fits.then_some(name));
        Ok(fits)
    }

    fn name(&self, field: &str) -> &str {
        self.of_field.get(field).and_then(Option::as_deref).unwrap_or_default()
    }

    fn insert(&mut self, row: &mut TableRow) -> Result<()> {
        loop {
            let overflow = row.overflow();
            if overflow.is_some() {
                self.add(OVERFLOW)?;
            }
            let names = row.fields.keys().map(|field| self.name(field)).chain(overflow.as_ref().map(|_| OVERFLOW));
            let names: Vec<_> = names.map(quoted).collect();
            let values = if names.is_empty() {
                "DEFAULT VALUES".into()
            } else {
                format!("({}) VALUES ({})", names.join(","), vec!["?"; names.len()].join(","))
            };
            let cells = row.fields.values().map(cell).chain(overflow.map(Cell::Text));
            let mut statement = self.connection.prepare_cached(&format!("INSERT INTO {} {values}", self.table))?;
            let Err(error) = statement.execute(params_from_iter(cells)) else { return Ok(()) };
            // A strict table refuses a value of another type, and only its message says which.
            let is_misfit = |field: &&String| {
                error.sqlite_error().is_some_and(|error| error.extended_code.get() == ffi::SQLITE_CONSTRAINT_DATATYPE)
                    && error.to_string().ends_with(&format!(".{}", self.name(field)))
            };
            let Some(field) = row.fields.keys().find(is_misfit).cloned() else { return Err(error.into()) };
            row.spill(|own, _| own == field);
        }
    }

    /// Drops the column that the table was made with, once it has others.
    fn drop_placeholder(&self) -> Result<()> {
        let table = self.table;
        let is_used = format!("SELECT EXISTS (SELECT 1 FROM {table} WHERE {PLACEHOLDER} NOTNULL)");
        if self.present.len() > 1
            && !self.claimed.contains(PLACEHOLDER)
            && !self.connection.query_row(&is_used, [], |row| row.get::<_, bool>(0))?
        {
            self.connection.execute(&format!("ALTER TABLE {table} DROP COLUMN {PLACEHOLDER}"), [])?;
        }
        Ok(())
    }
}

impl Sqlite {
    pub fn open(path: &Path, feed: &Feed, log: &Log) -> Result<Self> {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let connection = Connection::open(std::path::absolute(path)?)?;
        connection.busy_timeout(LOCK_WAIT)?;
        Ok(Self {
            connection,
            partial: format!("{PARTIAL_PREFIX}items"),
            fields: feed.fields.clone(),
            feed: feed.to_string(),
            log: log.clone(),
            notice: OverflowNotice::new(feed, log),
        })
    }

    fn has_table(&self, name: &str) -> Result<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM pragma_table_xinfo(?))";
        Ok(self.connection.prepare_cached(query)?.query_row([name], |row| row.get(0))?)
    }

    fn forget_jobs(&mut self) -> Result<()> {
        if self.has_table("wasmcrawl_jobs")? { self.execute("DELETE FROM wasmcrawl_jobs") } else { Ok(()) }
    }
}

impl Database for Sqlite {
    /// Locks the whole file from the start, so that no reader can make a later step fail.
    fn begin(&mut self) -> Result<()> {
        for waits in 1.. {
            match self.connection.execute_batch("BEGIN EXCLUSIVE") {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {}
                begun => return Ok(begun?),
            }
            if waits == WAITS_UNREPORTED {
                self.log.warn(format_args!("the crawl waits until another program lets go of {}", self.feed));
            }
            std::thread::sleep(LOCK_WAIT);
        }
        Ok(())
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        Ok(self.connection.execute_batch(statement)?)
    }

    fn name(&self, table: Table) -> &str {
        match table {
            Table::Feed => "items",
            Table::Partial => &self.partial,
        }
    }

    fn try_writing(&mut self) -> Result<()> {
        self.execute("CREATE TABLE wasmcrawl_probe (x)")?;
        self.insert(Table::Feed, &[])
    }

    fn has_rows(&mut self) -> Result<bool> {
        Ok(self.has_table("items")?
            && self.connection.query_row("SELECT EXISTS (SELECT 1 FROM items)", [], |row| row.get(0))?)
    }

    /// Inserts the items. Others may be writing too, so the columns are read afresh in each transaction.
    fn insert(&mut self, table: Table, items: &[Item]) -> Result<()> {
        let name = self.name(table).to_owned();
        if !self.has_table(&name)? {
            self.execute(&format!("CREATE TABLE {name} ({PLACEHOLDER})"))?;
            if table == Table::Feed {
                self.forget_jobs()?;
            }
        }
        let mut columns = SqliteLayout::read(&self.connection, &name)?;
        let has_only_placeholder = columns.present.keys().eq([PLACEHOLDER]);
        self.fields.iter().try_for_each(|field| columns.fit(field).map(drop))?;
        for mut row in items.iter().map(TableRow::of) {
            if !row.fields.keys().try_fold(true, |all, field| columns.fit(field).map(|fits| all && fits))? {
                row.spill(|field, _| columns.name(field).is_empty());
            }
            columns.insert(&mut row)?;
            self.notice.check(&row);
        }
        if has_only_placeholder { columns.drop_placeholder() } else { Ok(()) }
    }

    fn clear(&mut self) -> Result<()> {
        self.execute("PRAGMA defer_foreign_keys = ON; DELETE FROM items")?;
        self.forget_jobs()
    }

    fn join_job(&mut self, job: &str) -> Result<u64> {
        self.execute("CREATE TABLE IF NOT EXISTS wasmcrawl_jobs (job TEXT PRIMARY KEY, items INTEGER)")?;
        let count = "SELECT items FROM wasmcrawl_jobs WHERE job = ?";
        let written: Option<i64> = self.connection.query_row(count, [job], |row| row.get(0)).optional()?;
        Ok(if self.has_table("items")? { written.unwrap_or(0).unsigned_abs() } else { 0 })
    }

    fn count_for_job(&mut self, job: &str, items: usize) -> Result<()> {
        let count = "INSERT INTO wasmcrawl_jobs VALUES (?1, ?2) ON CONFLICT (job) DO UPDATE SET items = items + ?2";
        Ok(self.connection.prepare_cached(count)?.execute((job, items as i64)).map(drop)?)
    }

    fn forget_job(&mut self, job: &str) -> Result<()> {
        Ok(self.connection.execute("DELETE FROM wasmcrawl_jobs WHERE job = ?", [job]).map(drop)?)
    }
}

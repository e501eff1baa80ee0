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
    self, MAX_COLUMNS, OVERFLOW, PLACEHOLDER, RowNotices, TableRow, Type, column_name, hashed_column_name, quoted,
};
use crate::feeds::{Feed, FeedContext, Sink};
use crate::job::folder::JobFolder;
use crate::model::Item;
use crate::settings::ItemKey;

/// While a feed waits for the file's lock, new readers are kept out. So it waits this long, and then lets
/// them in for as long.
const LOCK_WAIT: Duration = Duration::from_secs(1);
/// The log is told after this many waits.
const WAITS_UNREPORTED: usize = 3;
/// This follows the name of a column that wasmcrawl added, in the table's definition.
const OURS: &str = "/* added by wasmcrawl */";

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
    key: ItemKey,
    notices: RowNotices,
}

fn cell(value: &Value) -> Cell {
    match Type::of(value) {
        Type::Boolean => value.as_bool().into(),
        Type::Small | Type::Integer => value.as_i64().into(),
        Type::Float => value.as_f64().into(),
        Type::Unknown | Type::Decimal | Type::Text => columns::text(value).map(String::from).into(),
    }
}

/// Returns the two cells that may stand for a part of a key: its text, and the number that this spells.
fn spellings(value: &Value) -> [Cell; 2] {
    let text = columns::text(value).unwrap_or_default();
    let number = text.parse().ok().filter(|number: &serde_json::Number| number.as_str() == text).map(Value::Number);
    [cell(number.as_ref().unwrap_or(value)), Cell::Text(text.into())]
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
    /// The columns that wasmcrawl added.
    ours: Vec<String>,
    /// The table is known to have an index for the key.
    is_indexed: bool,
}

impl<'a> SqliteLayout<'a> {
    fn read(connection: &'a Connection, table: &'a str) -> Result<Self> {
        let column = |row: &rusqlite::Row<'_>| {
            let (name, is_plain): (String, bool) = (row.get(0)?, row.get(1)?);
            Ok((name.to_ascii_lowercase(), is_plain.then_some(name)))
        };
        let mut query = connection.prepare_cached("SELECT name, hidden = 0 FROM pragma_table_xinfo(?)")?;
        let present: HashMap<_, _> = query.query_map([table], column)?.collect::<Result<_, _>>()?;
        let mut query = connection.prepare_cached("SELECT sql FROM sqlite_schema WHERE name = ? COLLATE NOCASE")?;
        let definition: String = query.query_row([table], |row| row.get(0))?;
        let is_ours = |name: &&String| definition.contains(&format!(" {} {OURS}", quoted(name)));
        let ours = present.values().flatten().filter(is_ours).cloned().collect();
        let (of_field, claimed) = Default::default();
        Ok(Self { connection, table, present, of_field, claimed, ours, is_indexed: false })
    }

    fn add(&mut self, name: &str) -> Result<()> {
        if self.present.insert(name.to_ascii_lowercase(), Some(name.into())).is_none() {
            let is_strict = "SELECT strict FROM pragma_table_list(?)";
            let is_strict: bool =
                self.connection.prepare_cached(is_strict)?.query_row([self.table], |row| row.get(0))?;
            let kind = if is_strict { "ANY" } else { "" };
            // SQLite keeps a comment only within a definition, so `NULL` ends it.
            let add = format!("ALTER TABLE {} ADD COLUMN {} {OURS} {kind} NULL", self.table, quoted(name));
            self.connection.execute(&add, [])?;
            self.ours.push(name.into());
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

    /// Makes an index on the key's columns, unless the table has one that covers them. It is not unique, since
    /// earlier crawls may have left duplicates.
    fn index(&mut self, key: &ItemKey) -> Result<()> {
        if std::mem::replace(&mut self.is_indexed, true) {
            return Ok(());
        }
        let names: Vec<_> = key.0.iter().map(|field| self.name(field)).collect();
        let is_covered = "SELECT 1 FROM pragma_index_list(?1) own WHERE NOT partial AND json_array_length(?2) = (
            SELECT count(*) FROM pragma_index_info(own.name) WHERE seqno < json_array_length(?2) AND name IN (
                SELECT value FROM json_each(?2)))";
        if !self.connection.prepare_cached(is_covered)?.exists((self.table, serde_json::to_string(&names)?))? {
            let columns: Vec<_> = names.iter().copied().map(quoted).collect();
            let (index, table) = (quoted(&format!("wasmcrawl_key_{}", names.join(","))), self.table);
            self.connection
                .execute(&format!("CREATE INDEX IF NOT EXISTS {index} ON {table} ({})", columns.join(",")), [])?;
        }
        Ok(())
    }

    /// Updates the rows that have this row's key, if it has one, and otherwise adds it.
    fn update_or_insert(&self, row: &TableRow, key: Option<&ItemKey>) -> rusqlite::Result<()> {
        let (table, overflow) = (self.table, row.overflow());
        let names = row.fields.keys().map(|field| self.name(field)).chain(overflow.as_ref().map(|_| OVERFLOW));
        let names: Vec<_> = names.collect();
        let cells: Vec<_> = row.fields.values().map(cell).chain(overflow.map(Cell::Text)).collect();
        if let Some(key) = key {
            let emptied = self.ours.iter().filter(|name| !names.contains(&name.as_str()));
            let changes = names.iter().map(|name| format!("{} = ?", quoted(name)));
            let changes: Vec<_> = changes.chain(emptied.map(|name| format!("{} = NULL", quoted(name)))).collect();
            let conditions: Vec<_> =
                key.0.iter().map(|field| format!("{} IN (?, ?)", quoted(self.name(field)))).collect();
            let update = format!("UPDATE {table} SET {} WHERE {}", changes.join(","), conditions.join(" AND "));
            let sought: Vec<_> = key.0.iter().flat_map(|field| spellings(&row.fields[field])).collect();
            if self.connection.prepare_cached(&update)?.execute(params_from_iter(cells.iter().chain(&sought)))? > 0 {
                return Ok(());
            }
        }
        let names: Vec<_> = names.into_iter().map(quoted).collect();
        let values = if names.is_empty() {
            "DEFAULT VALUES".into()
        } else {
            format!("({}) VALUES ({})", names.join(","), vec!["?"; names.len()].join(","))
        };
        self.connection
            .prepare_cached(&format!("INSERT INTO {table} {values}"))?
            .execute(params_from_iter(cells))
            .map(drop)
    }

    fn store(&mut self, row: &mut TableRow, key: Option<&ItemKey>) -> Result<()> {
        loop {
            if row.has_overflow() {
                self.add(OVERFLOW)?;
            }
            let key = key.filter(|key| key.of(&row.fields).is_ok());
            key.map(|key| self.index(key)).transpose()?;
            let Err(error) = self.update_or_insert(row, key) else { return Ok(()) };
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
            key: feed.key.clone(),
            notices: RowNotices::new(feed, log),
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
            columns.store(&mut row, Some(&self.key).filter(|key| key.is_set() && table == Table::Feed))?;
            self.notices.check(&row);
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

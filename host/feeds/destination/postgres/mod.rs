//! PostgreSQL: the table that the URL's `table` names, or `items`. Columns are added and widened as
//! the items need.

mod address;
mod connect;
mod defaults;
mod layout;
mod ledger;
mod session;
mod tls;
mod update;
mod verifier;

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use postgres::error::SqlState;
use serde_json::Value;
use std::path::Path;

pub use self::address::Address;
use self::connect::PostgresConnector;
use self::layout::{Column, PostgresLayout};
use self::ledger::Ledger;
use self::session::PostgresSession;
use self::update::KeyedUpdate;
use super::database::{self, Database, PARTIAL_PREFIX, Table};
use super::{Destination, Recovered};
use crate::context::Log;
use crate::feeds::columns::{self, MAX_COLUMNS, RowNotices, TableRow, Type, column_name, quoted};
use crate::feeds::{Feed, FeedContext, Format, Sink};
use crate::job::folder::JobFolder;
use crate::model::Item;
use crate::settings::ItemKey;

/// A row has 8,160 bytes, and a value of up to 24 cannot be stored outside it. So many values always fit.
const VALUES_THAT_FIT: usize = 250;

/// Each field's column.
type FieldColumns = IndexMap<String, Column>;

impl Destination for Address {
    fn open(&self, feed: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>> {
        let address = self.clone();
        database::open(feed, context, move |feed, log| Postgres::open(&address, feed, log))
    }

    fn recover(&self, feed: &Feed, job: &JobFolder, context: &FeedContext) -> Result<Recovered> {
        database::recover(feed, job, context)
    }

    fn only_format(&self) -> Option<Format> {
        Some(Format::Rows)
    }

    fn is_shareable(&self, feed: &Feed) -> bool {
        !feed.replace
    }

    fn path(&self) -> Option<&Path> {
        None
    }
}

struct Postgres {
    session: PostgresSession,
    /// The names of the tables, as SQL.
    table: String,
    partial: String,
    ledger: Ledger,
    /// The fields that are named or have been null. Their type may yet show, so they get their columns last.
    untyped: IndexSet<String>,
    key: ItemKey,
    notices: RowNotices,
    /// The log, until the warning of the first NUL takes it.
    nul_log: Option<Log>,
}

/// Takes a lock that admits one writer at a time, so that two crawls never both add a column. It also waits
/// out the last transaction of a crawl that was killed.
fn lock_table(session: &mut PostgresSession, table: &str) -> Result<()> {
    session.query("SELECT pg_advisory_xact_lock(hashtext('wasmcrawl'), hashtext($1))", &[table]).map(drop)
}

fn text(value: &Value) -> Option<String> {
    columns::text(value).map(|text| text.replace('\0', "␀"))
}

/// Sends rows in runs that fill the same columns with a default, so that a field which is missing gets that.
fn copy(
    session: &mut PostgresSession,
    table: &str,
    columns: &FieldColumns,
    overflow: Option<&Column>,
    rows: &[&TableRow],
) -> Result<()> {
    let with_default: Vec<_> =
        columns.iter().filter(|(_, column)| column.has_default).map(|(field, _)| field).collect();
    let are_alike = |a: &&TableRow, b: &&TableRow| {
        with_default.iter().all(|&field| a.fields.contains_key(field) == b.fields.contains_key(field))
    };
    for rows in rows.chunk_by(are_alike) {
        let (fields, names): (Vec<_>, Vec<_>) =
            columns.iter().filter(|(field, column)| !column.has_default || rows[0].fields.contains_key(*field)).unzip();
        let names: Vec<_> = names.into_iter().chain(overflow).map(|column| column.name.as_str()).collect();
        let line = |row: &&TableRow| {
            let escaped = |text: String| {
                text.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t")
            };
            let cells = fields.iter().map(|&field| row.fields.get(field).and_then(text));
            let cells = cells.chain(overflow.map(|_| row.overflow()));
            cells.map(|cell| cell.map_or("\\N".into(), escaped)).collect::<Vec<_>>().join("\t")
        };
        if names.is_empty() {
            session.execute(&format!("INSERT INTO {table} SELECT FROM generate_series(1, {})", rows.len()))?;
        } else {
            session.copy(&format!("COPY {table} ({}) FROM STDIN", names.join(",")), rows.iter().map(line))?;
        }
    }
    Ok(())
}

/// Writes the rows. What the server finds not to fit is moved to the overflow column, for another try.
fn store(layout: &mut PostgresLayout<'_>, columns: &FieldColumns, key: &ItemKey, rows: &mut [TableRow]) -> Result<()> {
    let (mut are_narrowed, mut are_checked) = (false, false);
    loop {
        let overflow = rows.iter().any(TableRow::has_overflow).then(|| layout.overflow()).transpose()?;
        let table = layout.table;
        let update = KeyedUpdate::prepare(layout, columns, overflow.as_ref(), key)?;
        let write = |session: &mut PostgresSession| {
            let new = update.map_or_else(|| Ok(rows.iter().collect()), |update| update.apply(session, rows))?;
            copy(session, table, columns, overflow.as_ref(), &new)
        };
        let Err(refusal) = layout.session.attempt(write)? else { return Ok(()) };
        if refusal.code == SqlState::PROGRAM_LIMIT_EXCEEDED && !std::mem::replace(&mut are_narrowed, true) {
            for row in rows.iter_mut() {
                let mut values = 0..;
                row.spill(|_, value| !value.is_null() && values.next() >= Some(VALUES_THAT_FIT));
            }
        } else if !std::mem::replace(&mut are_checked, true) {
            for (field, column) in columns.iter().filter(|(_, column)| column.sql_type != "text") {
                let texts = rows.iter().filter_map(|row| row.fields.get(field).and_then(text)).collect();
                let misfits = layout.misfits(column, &texts)?;
                for row in rows.iter_mut() {
                    if row.fields.get(field).and_then(text).is_some_and(|text| misfits.contains(&text)) {
                        row.spill(|own, _| own == field);
                    }
                }
            }
        } else {
            return Err(refusal.into());
        }
    }
}

impl Postgres {
    pub fn open(address: &Address, feed: &Feed, log: &Log) -> Result<Self> {
        let mut session = PostgresSession::open(PostgresConnector::new(address, log)?)?;
        let names = address.schema.iter().chain([&address.table]);
        let table = names.map(|name| quoted(name)).collect::<Vec<_>>().join(".");
        let find =
            "SELECT coalesce((SELECT nspname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
            WHERE pg_class.oid = to_regclass($1)), nullif($2, ''), current_schema())";
        let schema = session.value::<String>(find, &[&table, address.schema.as_deref().unwrap_or_default()])?;
        let schema =
            schema.context("the role has no schema to make the table in; name one as in table=schema.items")?;

        // A role that may not add to the table's schema may have one of its own.
        let partial = if session
            .is_true("has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $1", &[&schema])?
        {
            format!("{}.{}", quoted(&schema), quoted(&column_name(&format!("{PARTIAL_PREFIX}{}", address.table))))
        } else {
            quoted(&column_name(&format!("{PARTIAL_PREFIX}{schema}_{}", address.table)))
        };
        Ok(Self {
            ledger: Ledger::new(&mut session, &quoted(&schema), &table)?,
            session,
            table,
            partial,
            untyped: feed.fields.iter().cloned().collect(),
            key: feed.key.clone(),
            notices: RowNotices::new(feed, log),
            nul_log: Some(log.clone()),
        })
    }

    fn is_missing(&mut self, table: &str) -> Result<bool> {
        self.session.is_true("to_regclass($1) IS NULL", &[table])
    }

    /// Makes the table if it is missing, and returns its name.
    fn create(&mut self, table: Table) -> Result<String> {
        let name = self.name(table).to_owned();
        // `IF NOT EXISTS` would need the right to create tables even where this one exists.
        if self.is_missing(&name)? {
            self.execute(&format!("CREATE TABLE {name} ()"))?;
            if table == Table::Feed {
                self.ledger.forget_all(&mut self.session)?;
            }
        }
        Ok(name)
    }
}

impl Database for Postgres {
    fn begin(&mut self) -> Result<()> {
        self.session.begin()?;
        lock_table(&mut self.session, &self.table)
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.session.execute(statement)
    }

    fn name(&self, table: Table) -> &str {
        match table {
            Table::Feed => &self.table,
            Table::Partial => &self.partial,
        }
    }

    fn try_writing(&mut self) -> Result<()> {
        self.execute("SET LOCAL lock_timeout = '10s'")?;
        let table = self.create(Table::Feed)?;
        self.execute(&format!("INSERT INTO {table} SELECT WHERE false"))
    }

    fn has_rows(&mut self) -> Result<bool> {
        Ok(!self.is_missing(&self.table.clone())?
            && self.session.is_true(&format!("EXISTS (SELECT FROM {})", self.table), &[])?)
    }

    fn insert(&mut self, table: Table, items: &[Item]) -> Result<()> {
        let mut rows: Vec<_> = items.iter().map(TableRow::of).collect();
        let mut needs: IndexMap<&str, Type> =
            self.untyped.iter().map(|field| (field.as_str(), Type::Unknown)).collect();
        for (field, value) in rows.iter().flat_map(|row| &row.fields) {
            let kind = needs.entry(field).or_default();
            *kind = kind.widened(Type::of(value));
            if value.as_str().is_some_and(|text| text.contains('\0'))
                && let Some(log) = self.nul_log.take()
            {
                log.warn(format_args!("PostgreSQL cannot hold the character NUL, so each is written as ␀"));
            }
        }
        let needs: Vec<_> = needs.into_iter().map(|(field, kind)| (field.to_owned(), kind)).collect();

        let name = self.create(table)?;
        let (mut layout, mut columns) = (PostgresLayout::read(&mut self.session, &name)?, FieldColumns::new());
        for (field, kind) in needs {
            if kind != Type::Unknown || layout.has_default(&field) {
                columns.extend(layout.fit(&field, kind)?.map(|column| (field, column)));
            } else if self.untyped.len() < MAX_COLUMNS {
                self.untyped.insert(field);
            }
        }
        for row in &mut rows {
            row.spill(|field, value| {
                let Some(column) = columns.get(field).filter(|column| !value.is_null() || column.is_nullable) else {
                    return true;
                };
                column.only.is_some_and(|kind| kind.widened(Type::of(value)) != kind)
            });
        }
        let key = if table == Table::Feed { &self.key } else { &ItemKey::default() };
        store(&mut layout, &columns, key, &mut rows)?;
        rows.iter().for_each(|row| self.notices.check(row));
        Ok(())
    }

    fn complete(&mut self) -> Result<()> {
        let name = self.create(Table::Feed)?;
        let mut layout = PostgresLayout::read(&mut self.session, &name)?;
        // A role that may not add columns loses only nulls.
        let is_owner = "pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass($1)";
        if layout.session.is_true(is_owner, &[&name])? {
            self.untyped.iter().try_for_each(|field| layout.fit(field, Type::Unknown).map(drop))?;
        }
        Ok(())
    }

    /// Deletes the rows. `TRUNCATE` would keep readers out until the end, and show an older transaction no rows at all.
    fn clear(&mut self) -> Result<()> {
        let table = self.create(Table::Feed)?;
        self.execute(&format!("DELETE FROM {table}"))?;
        self.ledger.forget_all(&mut self.session)
    }

    fn join_job(&mut self, job: &str) -> Result<u64> {
        let items = self.ledger.join(&mut self.session, job)?;
        Ok(if self.is_missing(&self.table.clone())? { 0 } else { items })
    }

    fn count_for_job(&mut self, job: &str, items: usize) -> Result<()> {
        self.ledger.add(&mut self.session, job, items)
    }

    fn forget_job(&mut self, job: &str) -> Result<()> {
        self.ledger.forget(&mut self.session, job)
    }
}

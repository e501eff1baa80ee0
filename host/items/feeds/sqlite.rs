//! SQLite: the table `items`. Its columns have no declared type, so each value keeps its own.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rusqlite::types::Value as Cell;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params_from_iter};
use serde_json::Value;

use super::columns::{self, PLACEHOLDER, Type, column_name, quoted};
use super::{Feed, Sink};
use crate::http::Item;

pub struct Sqlite {
    connection: Connection,
    replace: bool,
    fields: Vec<String>,
    job: Option<String>,
}

fn cell(value: &Value) -> Cell {
    match Type::of(value) {
        Type::Boolean => value.as_bool().into(),
        Type::Small | Type::Integer => value.as_i64().into(),
        Type::Float => value.as_f64().into(),
        _ => columns::text(value).map(String::from).into(),
    }
}

impl Sqlite {
    pub fn open(path: &Path, feed: &Feed) -> Result<Self> {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let connection = Connection::open(std::path::absolute(path)?)?;
        connection.busy_timeout(Duration::from_secs(60))?;
        connection.execute_batch("BEGIN IMMEDIATE; CREATE TABLE wasmcrawl_probe (x); ROLLBACK")?;
        Ok(Self { connection, replace: feed.replace, fields: feed.fields.clone(), job: None })
    }
}

impl Sink for Sqlite {
    /// Others may be writing too, so the columns are read afresh in each transaction.
    fn write(&mut self, items: &[Item]) -> Result<()> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if self.replace {
            transaction.execute("DROP TABLE IF EXISTS items", [])?;
        }
        if !transaction.table_exists(None::<&str>, "items")? {
            transaction.execute(&format!("CREATE TABLE items ({PLACEHOLDER})"), [])?;
            // What any job had put in the table is gone.
            if transaction.table_exists(None::<&str>, "wasmcrawl_jobs")? {
                transaction.execute("DELETE FROM wasmcrawl_jobs", [])?;
            }
        }
        let mut existing: Vec<String> = transaction
            .prepare("SELECT name FROM pragma_table_info('items')")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let was_empty = existing == [PLACEHOLDER];
        let mut column = |field: &str| {
            let is_taken = existing
                .iter()
                .map(String::as_str)
                .chain(["rowid", "oid", "_rowid_"])
                .any(|other| other.eq_ignore_ascii_case(field));
            let name = column_name(field, is_taken && !existing.iter().any(|own| own == field));
            if !existing.contains(&name) {
                transaction.execute(&format!("ALTER TABLE items ADD COLUMN {}", quoted(&name)), [])?;
                existing.push(name.clone());
            }
            anyhow::Ok(quoted(&name))
        };
        self.fields.iter().try_for_each(|field| column(field).map(drop))?;
        for fields in items.iter().map(Item::fields) {
            let names = fields.keys().map(|field| column(field)).collect::<Result<Vec<_>>>()?;
            let values = if names.is_empty() {
                "DEFAULT VALUES".into()
            } else {
                format!("({}) VALUES ({})", names.join(","), vec!["?"; names.len()].join(","))
            };
            transaction
                .prepare_cached(&format!("INSERT INTO items {values}"))?
                .execute(params_from_iter(fields.values().map(cell)))?;
        }
        if was_empty && existing.len() > 1 && !items.iter().any(|item| item.fields().contains_key(PLACEHOLDER)) {
            transaction.execute(&format!("ALTER TABLE items DROP COLUMN {PLACEHOLDER}"), [])?;
        }
        if let Some(job) = &self.job {
            let count = "INSERT INTO wasmcrawl_jobs VALUES (?1, ?2) ON CONFLICT (job) DO UPDATE SET items = items + ?2";
            transaction.execute(count, (job, items.len() as i64))?;
        }
        transaction.commit()?;
        self.replace = false;
        Ok(())
    }

    fn join_job(&mut self, job: &str) -> Result<u64> {
        self.connection
            .execute("CREATE TABLE IF NOT EXISTS wasmcrawl_jobs (job TEXT PRIMARY KEY, items INTEGER)", [])?;
        let count = "SELECT items FROM wasmcrawl_jobs WHERE job = ? AND EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'items')";
        let written: Option<i64> = self.connection.query_row(count, [job], |row| row.get(0)).optional()?;
        (self.job, self.replace) = (Some(job.into()), self.replace && written.is_none());
        Ok(written.unwrap_or(0).unsigned_abs())
    }

    fn close(mut self: Box<Self>, succeeded: bool) -> Result<()> {
        if succeeded { self.write(&[]) } else { Ok(()) }
    }
}

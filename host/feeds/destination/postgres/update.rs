//! Updating the rows whose `ITEM_KEY` is known. It needs no unique constraint, since writers take the table in turn.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value};

use super::layout::{Column, PostgresLayout};
use super::session::PostgresSession;
use super::{FieldColumns, text};
use crate::feeds::columns::{TableRow, quoted};
use crate::settings::ItemKey;

/// The statement that updates a table from a JSON array of rows, each an object of texts by their columns' numbers.
pub struct KeyedUpdate<'a> {
    statement: String,
    columns: &'a FieldColumns,
    key: &'a ItemKey,
}

/// Returns what is indexed of a key's column. An index cannot hold a long text, and a URL may be one.
fn indexed(column: &Column, value: &str) -> String {
    if column.sql_type == "text" { format!("md5({value})") } else { value.into() }
}

/// Makes an index on the key's columns, unless the table has a unique one or this role may not.
fn index(layout: &mut PostgresLayout<'_>, key: &[&Column]) -> Result<()> {
    let (table, names) = (layout.table, key.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(","));
    let name = format!("wasmcrawl_key_{:.16}", blake3::hash(format!("{table} {names}").as_bytes()).to_hex());
    let is_wanted = "pg_has_role(relowner, 'USAGE') AND NOT EXISTS (
            SELECT FROM pg_index JOIN pg_class own ON own.oid = indexrelid WHERE indrelid = target.oid AND (
                own.relname = $2 OR indisunique AND indpred IS NULL AND indexprs IS NULL AND NOT EXISTS (
                    SELECT FROM pg_attribute WHERE attrelid = target.oid AND attnum = ANY (indkey)
                        AND NOT $3::jsonb ? ('\"' || attname || '\"'))))
        FROM pg_class target WHERE target.oid = to_regclass($1)";
    let listed = Value::from_iter(key.iter().map(|column| column.name.as_str())).to_string();
    if layout.session.is_true(is_wanted, &[table, &name, &listed])? {
        let parts: Vec<_> = key.iter().map(|column| indexed(column, &column.name)).collect();
        let create = format!("CREATE INDEX {} ON {table} ({})", quoted(&name), parts.join(","));
        // Without it the rows are still found.
        _ = layout.session.attempt(|session| session.execute(&create))?;
    }
    Ok(())
}

impl<'a> KeyedUpdate<'a> {
    /// Returns the update of these columns, unless there is no key or a part of it has no column.
    pub fn prepare(
        layout: &mut PostgresLayout<'_>,
        columns: &'a FieldColumns,
        overflow: Option<&Column>,
        key: &'a ItemKey,
    ) -> Result<Option<Self>> {
        let parts = key.0.iter().map(|field| columns.get_full(field)).collect::<Option<Vec<_>>>();
        let Some(parts) = parts.filter(|parts| !parts.is_empty()) else { return Ok(None) };
        index(layout, &parts.iter().map(|(_, _, column)| *column).collect::<Vec<_>>())?;

        let given = |number: usize, column: &Column| format!("(given.cells ->> '{number}')::{}", column.unbounded_type);
        let written: Vec<_> = columns.values().chain(overflow).collect();
        let change = |(number, column): (usize, &&Column)| {
            let (name, value) = (&column.name, given(number, column));
            if column.is_ours || number == columns.len() {
                format!("{name} = {value}")
            } else {
                format!("{name} = CASE WHEN given.cells ? '{number}' THEN {value} ELSE own.{name} END")
            }
        };
        let emptied = layout.ours().filter(|ours| ours.is_nullable && written.iter().all(|own| own.name != ours.name));
        let emptied = emptied.map(|column| format!("{} = NULL", column.name));
        let changes: Vec<_> = written.iter().enumerate().map(change).chain(emptied).collect();
        let condition = |&(number, _, column): &(usize, &String, &Column)| {
            let (own, value) = (format!("own.{}", column.name), given(number, column));
            format!("{own} = {value} AND {} = {}", indexed(column, &own), indexed(column, &value))
        };
        let statement = format!(
            "UPDATE {} AS own SET {} FROM jsonb_array_elements($1::jsonb) WITH ORDINALITY AS given (cells, place)
            WHERE {} RETURNING given.place",
            layout.table,
            changes.join(","),
            parts.iter().map(condition).collect::<Vec<_>>().join(" AND ")
        );
        Ok(Some(Self { statement, columns, key }))
    }

    fn cells(&self, row: &TableRow) -> Map<String, Value> {
        let cells = self.columns.keys().map(|field| row.fields.get(field).map(text)).chain([row.overflow().map(Some)]);
        cells.enumerate().filter_map(|(number, cell)| Some((number.to_string(), cell?.into()))).collect()
    }

    /// Updates the rows that are known, and returns those that are to be added. Of two with one key, the later counts.
    pub fn apply<'r>(&self, session: &mut PostgresSession, rows: &'r [TableRow]) -> Result<Vec<&'r TableRow>> {
        let keys: Vec<_> = rows.iter().map(|row| self.key.of(&row.fields).ok()).collect();
        let last: HashMap<_, _> = keys.iter().zip(0_usize..).collect();
        let mut counted = Vec::from_iter((0..rows.len()).filter(|&at| keys[at].is_none() || last[&keys[at]] == at));
        let keyed: Vec<_> = counted.iter().copied().filter(|&at| keys[at].is_some()).collect();
        let given = Value::from_iter(keyed.iter().map(|&at| self.cells(&rows[at]))).to_string();
        let places = session.query(&self.statement, &[&given])?;
        let updated: HashSet<_> = places.iter().map(|place| keyed[place.get::<_, i64>(0) as usize - 1]).collect();
        counted.retain(|at| !updated.contains(at));
        Ok(counted.into_iter().map(|at| &rows[at]).collect())
    }
}

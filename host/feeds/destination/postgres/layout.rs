//! A table's columns: finding, adding and widening them, and which values they can take.
//!
//! A column that wasmcrawl made says so in its comment. Any other is the operator's, and is never changed.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::session::PostgresSession;
use crate::feeds::columns::{MAX_COLUMNS, OVERFLOW, Type, column_name, hashed_column_name, quoted};

const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

fn sql_type(kind: Type) -> &'static str {
    match kind {
        Type::Boolean => "boolean",
        Type::Small | Type::Integer => "bigint",
        Type::Float => "double precision",
        Type::Decimal => "numeric",
        Type::Unknown | Type::Text => "text",
    }
}

/// Returns the comment on a column of ours. It names the type, so that it no longer counts once the operator
/// has chosen another.
fn comment(sql_type: &str) -> String {
    format!("wasmcrawl chose {sql_type}, and may widen it")
}

fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

#[derive(Clone)]
pub struct Column {
    /// The column's name as SQL.
    pub name: String,
    pub sql_type: String,
    /// The type with no length, since a cast to one that has a length would cut a value short.
    pub unbounded_type: String,
    pub has_default: bool,
    pub is_nullable: bool,
    /// The type whose values the column holds exactly, if it is ours and could not be widened.
    pub only: Option<Type>,
    pub is_ours: bool,
    is_generated: bool,
}

/// A table's columns, as one transaction finds them and adds to them.
pub struct PostgresLayout<'a> {
    pub session: &'a mut PostgresSession,
    pub table: &'a str,
    /// The columns by name. Those that were dropped are here too, as they count towards the server's limit.
    present: HashMap<String, Column>,
    claimed: HashSet<String>,
}

impl<'a> PostgresLayout<'a> {
    pub fn read(session: &'a mut PostgresSession, table: &'a str) -> Result<Self> {
        let query = "SELECT attname::text, format_type(atttypid, atttypmod), col_description(attrelid, attnum),
                atthasdef OR attidentity <> '', attgenerated <> '', NOT attnotnull, format_type(atttypid, -1)
            FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0";
        let column = |row: &postgres::Row| {
            let (name, sql_type): (String, String) = (row.get(0), row.get(1));
            let is_ours = row.get::<_, Option<String>>(2) == Some(comment(&sql_type));
            let (has_default, is_generated, is_nullable) = (row.get(3), row.get(4), row.get(5));
            (
                name.clone(),
                Column {
                    name: quoted(&name),
                    sql_type,
                    unbounded_type: row.get(6),
                    has_default,
                    is_nullable,
                    only: None,
                    is_ours,
                    is_generated,
                },
            )
        };
        let present = session.query(query, &[table])?.iter().map(column).collect();
        Ok(Self { session, table, present, claimed: HashSet::default() })
    }

    fn alter(&self, change: &str, column: &str, sql_type: &str) -> String {
        let table = self.table;
        format!("ALTER TABLE {table} {change}; COMMENT ON COLUMN {table}.{column} IS '{}'", comment(sql_type))
    }

    fn add(&mut self, name: &str, sql_type: &str) -> Result<Column> {
        let column = quoted(name);
        self.session.execute(&self.alter(&format!("ADD COLUMN {column} {sql_type}"), &column, sql_type))?;
        let column = Column {
            name: column,
            sql_type: sql_type.into(),
            unbounded_type: sql_type.into(),
            has_default: false,
            is_nullable: true,
            only: None,
            is_ours: true,
            is_generated: false,
        };
        self.present.insert(name.into(), column.clone());
        Ok(column)
    }

    pub fn overflow(&mut self) -> Result<Column> {
        self.present.get(OVERFLOW).cloned().map_or_else(|| self.add(OVERFLOW, "json"), Ok)
    }

    /// Returns the columns that wasmcrawl added.
    pub fn ours(&self) -> impl Iterator<Item = &Column> {
        self.present.values().filter(|column| column.is_ours)
    }

    /// Returns whether a field has a column where a null differs from no value.
    pub fn has_default(&self, field: &str) -> bool {
        self.present.get(&column_name(field)).is_some_and(|column| column.has_default)
    }

    /// Finds, adds or widens a field's column, unless it can have none.
    pub fn fit(&mut self, field: &str, needed: Type) -> Result<Option<Column>> {
        let is_taken = field == OVERFLOW
            || SYSTEM_COLUMNS.contains(&field)
            || self.present.get(field).is_some_and(|column| column.is_generated);
        let name = if is_taken { hashed_column_name(field) } else { column_name(field) };
        if !self.claimed.insert(name.clone()) {
            return Ok(None);
        }
        match self.present.get(&name).cloned() {
            Some(column) if column.is_ours => self.widen(column, needed).map(Some),
            Some(column) => Ok(Some(column)),
            None if self.present.len() < MAX_COLUMNS => self.add(&name, sql_type(needed)).map(Some),
            None => Ok(None),
        }
    }

    fn widen(&mut self, column: Column, needed: Type) -> Result<Column> {
        let narrow = [Type::Boolean, Type::Small, Type::Float, Type::Decimal];
        let Some(kind) = narrow.into_iter().find(|kind| sql_type(*kind) == column.sql_type) else { return Ok(column) };
        let (table, name) = (self.table, &column.name);
        let has_large =
            format!("EXISTS (SELECT FROM {table} WHERE {name} NOT BETWEEN -999999999999999 AND 999999999999999)");
        let whole = if kind == Type::Small { Type::Integer } else { kind };
        let is_large = (kind, needed) == (Type::Small, Type::Float) && self.session.is_true(&has_large, &[])?;
        let wider = sql_type(if is_large { whole } else { kind }.widened(needed));
        if wider == column.sql_type {
            return Ok(column);
        }
        let change = self.alter(&format!("ALTER COLUMN {name} TYPE {wider} USING {name}::text::{wider}"), name, wider);
        // A view of the column, for one, keeps it from being changed.
        Ok(match self.session.attempt(|session| session.execute(&change))? {
            Ok(()) => Column { sql_type: wider.into(), unbounded_type: wider.into(), ..column },
            Err(_) => Column { only: Some(whole), ..column },
        })
    }

    /// Returns those of the texts that the column's type refuses.
    pub fn misfits(&mut self, column: &Column, texts: &HashSet<String>) -> Result<HashSet<String>> {
        // A block can take no parameter and give no result, so both go through a setting.
        let block = format!(
            "DECLARE candidate text; refused text[] := '{{}}'; BEGIN
                FOR candidate IN SELECT json_array_elements_text(current_setting('wasmcrawl.texts')::json) LOOP
                    BEGIN
                        DECLARE converted {} := candidate; BEGIN END;
                    EXCEPTION WHEN OTHERS THEN refused := refused || candidate;
                    END;
                END LOOP;
                PERFORM set_config('wasmcrawl.texts', refused::text, true);
            END",
            column.sql_type
        );
        self.session.query("SELECT set_config('wasmcrawl.texts', $1, true)", &[&serde_json::to_string(texts)?])?;
        self.session.execute(&format!("DO {}", literal(&block)))?;
        let refused = self.session.value::<Vec<String>>("SELECT current_setting('wasmcrawl.texts')::text[]", &[])?;
        Ok(refused.into_iter().flatten().collect())
    }
}

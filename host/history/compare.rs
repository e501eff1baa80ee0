//! Comparing a run's items with the history's, within the transaction that moves the history on.

use anyhow::Result;
use rusqlite::Connection;
use serde_json::{Map, Value};

use super::STAT_PREFIX;
use super::staging::ItemId;
use crate::context::Stats;
use crate::feeds::FeedContent;
use crate::model::Item;
use crate::settings::CHANGE_FIELD;

pub struct Comparison<'a> {
    pub connection: &'a Connection,
    pub ignored: &'a [String],
    /// Changes are queued only for feeds that are to get them.
    pub content: FeedContent,
    pub stats: &'a Stats,
}

/// A media pipeline's result says whether its file had to be fetched, which is no difference between two items.
fn as_if_downloaded(results: &mut Value) {
    let files = results.as_array_mut().into_iter().flatten().filter(|result| result.get("path").is_some());
    for status in files.filter_map(|result| result.get_mut("status")) {
        if status == "uptodate" || status == "cached" {
            *status = "downloaded".into();
        }
    }
}

impl Comparison<'_> {
    /// Returns the part of an item that counts. The order of its fields does not.
    fn compared(&self, json: String) -> Result<Map<String, Value>> {
        let mut fields = Item::parse(json).map_err(anyhow::Error::msg)?.fields();
        fields.retain(|name, _| !self.ignored.contains(name));
        fields.values_mut().for_each(as_if_downloaded);
        Ok(fields)
    }

    /// Several pages may give an item in several forms, in any order. It is unchanged while one of them is the old one.
    fn is_unchanged(&self, id: ItemId, old: String) -> Result<bool> {
        let (old, mut forms) =
            (self.compared(old)?, self.connection.prepare_cached("SELECT json FROM seen WHERE key = ?")?);
        for form in forms.query_map([id], |row| row.get(0))? {
            if self.compared(form?)? == old {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn report(&self, change: &str, json: &str) -> Result<()> {
        self.stats.increment(&format!("{STAT_PREFIX}{change}"));
        if self.content == FeedContent::Changes {
            let members = json.trim_ascii_start().strip_prefix('{').unwrap_or(json).trim_ascii_start();
            let comma = if members.starts_with('}') { "" } else { "," };
            let marked = format!(r#"{{"{CHANGE_FIELD}":"{change}"{comma}{members}"#);
            self.connection.prepare_cached("INSERT INTO changes VALUES (?)")?.execute([marked])?;
        }
        Ok(())
    }

    /// Stores and reports the items that are new or changed, in the order of the crawl.
    pub fn take_new_and_changed(&self) -> Result<()> {
        let mut differing = self.connection.prepare(
            "SELECT seen.key, seen.json, items.json FROM seen LEFT JOIN items USING (key) WHERE seen.json IS NOT items.json
            AND NOT EXISTS (SELECT 1 FROM seen later WHERE later.key = seen.key AND later.rowid > seen.rowid)
            ORDER BY seen.rowid",
        )?;
        let mut store =
            self.connection.prepare("INSERT INTO items VALUES (?1, ?2) ON CONFLICT DO UPDATE SET json = ?2")?;
        for row in differing.query_map([], |row| <(ItemId, String, Option<String>)>::try_from(row))? {
            let (id, json, old) = row?;
            match old.map(|old| self.is_unchanged(id, old)).transpose()? {
                Some(true) => continue,
                Some(false) => self.report("changed", &json)?,
                None => self.report("new", &json)?,
            }
            store.execute((id, json))?;
        }
        Ok(())
    }

    /// Removes and reports the items that the run has not seen, but for those in `kept_items`.
    pub fn take_gone(&self) -> Result<()> {
        let mut missing = self.connection.prepare(
            "SELECT rowid, key IN kept_items FROM items INDEXED BY sqlite_autoindex_items_1
            WHERE NOT EXISTS (SELECT 1 FROM seen WHERE seen.key = items.key)",
        )?;
        let mut remove = self.connection.prepare("DELETE FROM items WHERE rowid = ? RETURNING json")?;
        for row in missing.query_map([], |row| <(i64, bool)>::try_from(row))? {
            match row? {
                (_, true) => self.stats.increment(&format!("{STAT_PREFIX}kept")),
                (number, false) => self.report("gone", &remove.query_row([number], |row| row.get::<_, String>(0))?)?,
            }
        }
        Ok(())
    }
}

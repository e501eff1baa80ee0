//! The settings whose values are tables of tables.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::value::{FromValue, entries, table, text};
use crate::secrets::{redact_table, redacted_location};

#[derive(Clone, Debug)]
pub struct Feeds(pub Vec<FeedSetting>);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FeedSetting {
    #[serde(skip)]
    pub name: String,
    pub overwrite: bool,
    pub format: Option<String>,
    pub fields: Option<Vec<String>>,
}

impl FeedSetting {
    /// Returns the name with no password.
    pub fn shown_name(&self) -> String {
        redacted_location(&self.name)
    }
}

fn feed_tables(value: &Value) -> Map<String, Value> {
    table(value).unwrap_or_else(|| entries(value).iter().map(|name| (text(name), json!({}))).collect())
}

impl FromValue for Feeds {
    fn from_value(value: &Value) -> Result<Self, String> {
        if text(value).trim_start().starts_with('{') && table(value).is_none() {
            return Err(r#"expected names, or a table such as {"items.csv": {"overwrite": true}}"#.into());
        }
        // A name is not echoed: it may hold a password.
        let feed = |(name, options)| {
            Ok(FeedSetting {
                name,
                ..serde_json::from_value(options).map_err(|error| format!("a feed's table: {error}"))?
            })
        };
        feed_tables(value).into_iter().map(feed).collect::<Result<_, _>>().map(Self)
    }

    fn anchored(value: &Value, folder: &Path) -> Value {
        let is_file = |name: &str| {
            name != "-" && !name.starts_with("-:") && !name.starts_with("postgres:") && !name.contains("://")
        };
        let anchored = |name: String| if is_file(&name) { folder.join(name).to_string_lossy().into() } else { name };
        feed_tables(value).into_iter().map(|(name, options)| (anchored(name), options)).collect()
    }

    fn show(value: &Value) -> String {
        let tables: Map<_, _> =
            feed_tables(value).into_iter().map(|(name, options)| (redacted_location(&name), options)).collect();
        if tables.is_empty() { String::new() } else { Value::Object(tables).to_string() }
    }
}

/// A table of settings for each component, by name.
#[derive(Clone, Debug)]
pub struct ComponentTables(pub Map<String, Value>);

impl FromValue for ComponentTables {
    fn from_value(value: &Value) -> Result<Self, String> {
        let tables = table(value).filter(|tables| tables.values().all(Value::is_object));
        tables.map(Self).ok_or_else(|| "expected a table for each component, written [components.NAME]".into())
    }

    fn show(value: &Value) -> String {
        let mut tables = table(value).unwrap_or_default();
        tables.values_mut().filter_map(Value::as_object_mut).for_each(redact_table);
        Value::Object(tables).to_string()
    }
}

//! `ITEM_KEY`: the fields that identify an item.

use std::borrow::Cow;
use std::fmt;

use serde_json::{Map, Value};

use super::value::FromValue;

/// The field that says how an item differs from the one that had its key in the last good run.
pub const CHANGE_FIELD: &str = "_change";

/// The names of the fields that identify an item. With none, items have no identity.
#[derive(Clone, Debug, Default)]
pub struct ItemKey(pub Vec<String>);

impl FromValue for ItemKey {
    fn from_value(value: &Value) -> Result<Self, String> {
        let fields = Vec::<String>::from_value(value)?;
        match fields.iter().enumerate().find(|(position, field)| fields[..*position].contains(field)) {
            Some((_, field)) => Err(format!("{field:?} is named twice")),
            None => Ok(Self(fields)),
        }
    }
}

impl ItemKey {
    pub fn is_set(&self) -> bool {
        !self.0.is_empty()
    }

    /// Returns the text of each of an item's key fields, or else the name of one that is missing, null or empty.
    ///
    /// Keys are compared as text, since a column may hold both `7` and `"7"` in one way.
    pub fn of<'a>(&self, fields: &'a Map<String, Value>) -> Result<Vec<Cow<'a, str>>, &str> {
        let text = |value: &'a Value| match value {
            Value::Null => None,
            Value::String(text) => (!text.trim().is_empty()).then_some(text.into()),
            Value::Array(values) if values.is_empty() => None,
            Value::Object(members) if members.is_empty() => None,
            Value::Bool(_) | Value::Number(_) | Value::Array(_) | Value::Object(_) => Some(value.to_string().into()),
        };
        self.0.iter().map(|name| fields.get(name).and_then(text).ok_or(name.as_str())).collect()
    }
}

impl fmt::Display for ItemKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.join(","))
    }
}

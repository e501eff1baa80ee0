//! Fields as columns: their text, their types, and names that a database can take.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::Feed;
use crate::context::Log;
use crate::model::{Item, json};

/// The only column of a table that has no fields yet, as a table cannot have none.
pub const PLACEHOLDER: &str = "_empty";
/// The column for all of a row's fields that cannot have their own, as one JSON object.
pub const OVERFLOW: &str = "_overflow";
/// A table with this many columns gets no more. PostgreSQL allows 1,600, and SQLite 2,000.
pub const MAX_COLUMNS: usize = 1500;
/// PostgreSQL cuts a name at this many bytes.
const LONGEST_NAME: usize = 63;

/// An item as a row of a table.
pub struct TableRow {
    pub fields: Map<String, Value>,
    spilled: Map<String, Value>,
}

impl TableRow {
    pub fn of(item: &Item) -> Self {
        Self { fields: item.fields(), spilled: Map::new() }
    }

    /// Moves the fields that are picked to the overflow column.
    pub fn spill(&mut self, mut is_picked: impl FnMut(&str, &Value) -> bool) {
        self.fields.retain(|field, value| {
            let leaves = is_picked(field, value);
            if leaves && !value.is_null() {
                self.spilled.insert(field.clone(), value.take());
            }
            !leaves
        });
    }

    pub fn has_overflow(&self) -> bool {
        !self.spilled.is_empty()
    }

    /// Returns the text of the overflow column.
    pub fn overflow(&self) -> Option<String> {
        self.has_overflow().then(|| Value::Object(self.spilled.clone()).to_string())
    }
}

/// The notices that tell the log of the first row that uses the overflow column, and of the first that has no key.
pub struct RowNotices {
    feed: Feed,
    of_overflow: Option<Log>,
    of_missing_key: Option<Log>,
}

impl RowNotices {
    pub fn new(feed: &Feed, log: &Log) -> Self {
        Self { feed: feed.clone(), of_overflow: Some(log.clone()), of_missing_key: Some(log.clone()) }
    }

    pub fn check(&mut self, row: &TableRow) {
        let feed = &self.feed;
        if let Some(field) = row.spilled.keys().next()
            && let Some(log) = self.of_overflow.take()
        {
            log.warn(format_args!(
                "{feed} has no column that can take a value of `{field:.100}`; such values go in its column {OVERFLOW}"
            ));
        }
        if let Err(field) = feed.key.of(&row.fields)
            && let Some(log) = self.of_missing_key.take()
        {
            log.warn(format_args!(
                "a row of {feed} has nothing in the column for `{field}` of ITEM_KEY; such rows are added, and update none"
            ));
        }
    }
}

/// Returns what `text` does, given a value's JSON.
pub fn text_of_json(value: Cow<'_, str>) -> Option<Cow<'_, str>> {
    match value {
        Cow::Borrowed(value) if let Some(text) = json::string(value) => Some(text),
        other => text(&json::value_of(&other).ok()?).map(|text| text.into_owned().into()),
    }
}

/// Returns a string as it is, and any other value as JSON. Null has no text.
pub fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        _ => Some(value.to_string().into()),
    }
}

/// The narrowest type that holds a column's values exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Type {
    #[default]
    Unknown,
    Boolean,
    /// An integer that a float holds, and is printed without an exponent.
    Small,
    Integer,
    Float,
    Decimal,
    Text,
}

impl Type {
    pub fn of(value: &Value) -> Self {
        let Value::Number(number) = value else {
            return if value.is_null() {
                Self::Unknown
            } else if value.is_boolean() {
                Self::Boolean
            } else {
                Self::Text
            };
        };
        let mantissa = number.as_str().split(['e', 'E']).next().unwrap_or_default();
        let digits = |text: &str| {
            text.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "").trim_matches('0').to_owned()
        };
        match (number.as_i64(), number.as_f64()) {
            (Some(integer), _) if integer.unsigned_abs() < 10_u64.pow(15) => Self::Small,
            (Some(_), _) => Self::Integer,
            (None, Some(float)) if number.is_f64() && digits(mantissa) == digits(&format!("{float:e}")) => Self::Float,
            _ if number.as_str().len() < 1000 && number.as_str().len() - mantissa.len() <= 5 => Self::Decimal,
            _ => Self::Text,
        }
    }

    pub fn widened(self, other: Self) -> Self {
        use Type::*;
        match (self, other) {
            _ if self == other => self,
            (Unknown, only) | (only, Unknown) => only,
            (Boolean | Text, _) | (_, Boolean | Text) => Text,
            (Small, wider) | (wider, Small) => wider,
            (Integer | Float | Decimal, Integer | Float | Decimal) => Decimal,
        }
    }
}

/// Returns the column for a field. A name that the database would cut short or refuse gets a hash of itself on the end.
pub fn column_name(field: &str) -> String {
    if (1..=LONGEST_NAME).contains(&field.len()) && !field.contains('\0') {
        field.into()
    } else {
        hashed_column_name(field)
    }
}

/// Returns the column for a field whose own name cannot be used or is taken. It is the same in every crawl.
pub fn hashed_column_name(field: &str) -> String {
    let stem = field.replace('\0', "");
    format!("{}_{}", &stem[..stem.floor_char_boundary(LONGEST_NAME - 9)], &blake3::hash(field.as_bytes()).to_hex()[..8])
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

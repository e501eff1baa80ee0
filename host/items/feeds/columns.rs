//! Fields as columns: their text, their types, and names that a database can take.

use std::borrow::Cow;

use serde_json::Value;

/// The only column of a table that has no fields yet, as a table cannot have none.
pub const PLACEHOLDER: &str = "_empty";

/// A string as it is, and any other value as JSON. Null has no text.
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
            _ => Decimal,
        }
    }
}

/// The column for a field. A name that the database would cut short,
/// refuse or confuse with another gets a hash of itself on the end, the same in every crawl.
pub fn column_name(field: &str, is_taken: bool) -> String {
    const LONGEST: usize = 63;
    if (1..=LONGEST).contains(&field.len()) && !is_taken && !field.contains('\0') {
        return field.into();
    }
    let stem = field.replace('\0', "");
    format!("{}_{}", &stem[..stem.floor_char_boundary(LONGEST - 9)], &blake3::hash(field.as_bytes()).to_hex()[..8])
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

//! This module holds an item as a component sees it. It stays text, so a pipeline pays only for the fields that
//! it touches.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::{Context, Result, data};

/// An item is a JSON object. The fields that are not changed keep their order and their spelling.
#[derive(Clone, Debug)]
pub struct Item {
    pub(crate) json: String,
    pub(crate) is_changed: bool,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// This visitor finds the value of one field.
struct Find<'a>(&'a str);

impl<'de> Visitor<'de> for Find<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut found = None;
        while let Some((Key(name), value)) = map.next_entry()? {
            found = if name == self.0 { Some(value) } else { found };
        }
        Ok(found)
    }
}

impl Item {
    /// Makes an item from anything that serialises as an object.
    #[track_caller]
    pub fn new(fields: impl Serialize) -> Result<Self> {
        let json = Some(serde_json::to_string(&fields)?).filter(|json| json.starts_with('{'));
        Ok(Self { json: json.context("an item must be an object with named fields")?, is_changed: true })
    }

    pub(crate) fn of(json: String) -> Self {
        Self { json, is_changed: false }
    }

    fn place(&self, field: &str) -> Option<Range<usize>> {
        let value = serde_json::Deserializer::from_str(&self.json).deserialize_map(Find(field)).ok()??.get();
        let start = value.as_ptr().addr() - self.json.as_ptr().addr();
        Some(start..start + value.len())
    }

    /// Returns `None` if the field is missing or null.
    #[track_caller]
    pub fn get<T: DeserializeOwned>(&self, field: &str) -> Result<Option<T>> {
        match self.place(field) {
            Some(place) => data::typed(&self.json[place], field),
            None => Ok(None),
        }
    }

    /// A new field goes last.
    #[track_caller]
    pub fn set(&mut self, field: &str, value: impl Serialize) -> Result<()> {
        let value = serde_json::to_string(&value)?;
        match self.place(field) {
            Some(place) if self.json[place.clone()] == value => return Ok(()),
            Some(place) => self.json.replace_range(place, &value),
            None => {
                let open = self.json.trim_end().strip_suffix('}').unwrap_or_default().trim_end();
                self.json =
                    format!("{open}{}{}:{value}}}", if open.ends_with('{') { "" } else { "," }, Value::from(field));
            }
        }
        self.is_changed = true;
        Ok(())
    }

    #[track_caller]
    pub fn remove(&mut self, field: &str) -> Result<()> {
        let mut fields: Map<String, Value> = self.to()?;
        if fields.shift_remove(field).is_some() {
            *self = Self::new(fields)?;
        }
        Ok(())
    }

    /// Returns the whole item, as a [`Value`] or any type that derives `Deserialize`.
    #[track_caller]
    pub fn to<T: DeserializeOwned>(&self) -> Result<T> {
        data::typed(&self.json, "the item")
    }

    pub fn json(&self) -> &str {
        &self.json
    }
}

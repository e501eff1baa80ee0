//! The stats of how often each field of the items is filled, which is how a dead selector shows itself.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::context::Stats;
use crate::model::Item;

/// Only this many fields are counted, since items whose keys are data would otherwise make a stat for each.
const MAX_FIELDS: usize = 200;

/// Each field in the order that it first came, with the items that filled it.
#[derive(Default)]
pub struct FieldStats(Vec<(String, u64)>);

impl FieldStats {
    pub fn count(&mut self, items: &[Item], stats: &Stats) {
        for item in items {
            // An item is an object, so the only error is a key that is not Unicode.
            _ = serde_json::Deserializer::from_str(item.json()).deserialize_map(&mut *self);
        }
        self.0.iter().for_each(|(name, filled)| stats.raise_to(&format!("{}{name}", Stats::FIELD_PREFIX), *filled));
    }
}

#[derive(serde::Deserialize)]
struct FieldName<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for &mut FieldStats {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some((FieldName(name), value)) = map.next_entry::<FieldName<'de>, &RawValue>()? {
            let inside = value.get().strip_prefix(['"', '[', '{']).map(|rest| &rest[..rest.len() - 1]);
            let is_blank = |text: &str| {
                text.split("\\n").flat_map(|piece| piece.split("\\t")).all(|piece| piece.trim().is_empty())
            };
            let filled = u64::from(value.get() != "null" && !inside.is_some_and(is_blank));
            match self.0.iter().position(|(known, _)| *known == name) {
                Some(position) => self.0[position].1 += filled,
                None if self.0.len() < MAX_FIELDS && name.len() <= 100 => self.0.push((name.into(), filled)),
                None => {}
            }
        }
        Ok(())
    }
}

//! The stats of how often each field of the items is filled, which is how a dead selector shows itself.

use crate::context::Stats;
use crate::model::{Item, json};

/// Only this many fields are counted, since items whose keys are data would otherwise make a stat for each.
const MAX_FIELDS: usize = 200;

/// Each field in the order that it first came, with the items that filled it.
#[derive(Default)]
pub struct FieldStats(Vec<(String, u64)>);

impl FieldStats {
    pub fn count(&mut self, items: &[Item], stats: &Stats) {
        for item in items {
            // Most items have their fields in the same order.
            let mut next = 0;
            json::for_each_member(item.json(), |name, value| {
                let is_it = |(known, _): &(String, u64)| known == name;
                let position =
                    if self.0.get(next).is_some_and(is_it) { Some(next) } else { self.0.iter().position(is_it) };
                match position {
                    Some(position) => self.0[position].1 += u64::from(is_filled(&value)),
                    None if self.0.len() < MAX_FIELDS && name.len() <= 100 => {
                        self.0.push((name.into(), is_filled(&value).into()));
                    }
                    None => {}
                }
                next = position.map_or(self.0.len(), |position| position + 1);
            });
        }
        self.0.iter().for_each(|(name, filled)| stats.raise_to(&format!("{}{name}", Stats::FIELD_PREFIX), *filled));
    }
}

/// Returns whether a value is more than null, white space, or an empty list or object.
fn is_filled(value: &str) -> bool {
    let Some(mut inside) = value.strip_prefix(['"', '[', '{']).map(|rest| &rest[..rest.len() - 1]) else {
        return value != "null";
    };
    loop {
        inside = inside.trim_start();
        match inside.as_bytes() {
            [b'\\', b'n' | b't', ..] => inside = &inside[2..],
            rest => return !rest.is_empty(),
        }
    }
}

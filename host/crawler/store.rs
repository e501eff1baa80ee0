//! The key-value store that the host keeps for a spider.
//!
//! A call that touches the store holds it until the call's request is committed, so a read and a
//! later write are one step even when callbacks run on several cores. A failed call changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

/// About what an entry costs beyond its key and value.
const ENTRY_BYTES: usize = 96;

#[derive(Clone, Debug, Default)]
pub struct Store(Arc<Mutex<Entries>>);

#[derive(Debug, Default)]
struct Entries {
    values: BTreeMap<String, String>,
    bytes: usize,
}

impl Store {
    pub async fn begin(&self) -> Transaction {
        let entries = self.0.clone().lock_owned().await;
        Transaction { bytes: entries.bytes, entries, changes: BTreeMap::new() }
    }
}

#[derive(Debug)]
pub struct Transaction {
    entries: OwnedMutexGuard<Entries>,
    /// `None` deletes.
    changes: BTreeMap<String, Option<String>>,
    bytes: usize,
}

impl Transaction {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.changes.get(key).map_or_else(|| self.entries.values.get(key), Option::as_ref).map(String::as_str)
    }

    pub fn set(&mut self, key: String, value: Option<String>) {
        let cost = |value: Option<&str>| value.map_or(0, |value| key.len() + value.len() + ENTRY_BYTES);
        self.bytes = self.bytes - cost(self.get(&key)) + cost(value.as_deref());
        if value.is_none() && !self.entries.values.contains_key(&key) {
            self.changes.remove(&key);
        } else {
            self.changes.insert(key, value);
        }
    }

    /// The keys that start with `prefix`, in order.
    pub fn keys(&self, prefix: &str) -> Vec<String> {
        let from = prefix.to_owned()..;
        let stored =
            self.entries.values.range(from.clone()).map(|(key, _)| key).take_while(|key| key.starts_with(prefix));
        let changed = self.changes.range(from).map(|(key, _)| key).take_while(|key| key.starts_with(prefix));
        let mut keys: Vec<_> = stored.chain(changed).filter(|key| self.get(key).is_some()).cloned().collect();
        keys.sort();
        keys.dedup();
        keys
    }

    /// The store's size if this were committed.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn commit(mut self) {
        self.entries.bytes = self.bytes;
        for (key, value) in self.changes {
            match value {
                Some(value) => self.entries.values.insert(key, value),
                None => self.entries.values.remove(&key),
            };
        }
    }
}

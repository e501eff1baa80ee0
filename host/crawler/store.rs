//! The key-value stores that the host keeps for a spider and for its components.
//!
//! A call that touches a store holds it until the call's request is committed, so a read and a
//! later write are one step even when callbacks run on several cores. A failed call changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

/// About what an entry costs beyond its key and value.
const ENTRY_BYTES: usize = 96;

/// A store's name, a key, and its new value. `None` deletes.
pub type Change = (Arc<str>, String, Option<String>);

/// Where a job's stores note what is committed, until the job's journal takes it.
pub type Changes = Arc<std::sync::Mutex<Vec<Change>>>;

#[derive(Clone, Debug, Default)]
pub struct Store(Arc<Mutex<Entries>>);

#[derive(Debug, Default)]
struct Entries {
    values: BTreeMap<String, String>,
    bytes: usize,
    journal: Option<(Arc<str>, Changes)>,
}

fn cost(key: &str, value: Option<&str>) -> usize {
    value.map_or(0, |value| key.len() + value.len() + ENTRY_BYTES)
}

impl Store {
    pub(crate) fn of_a_job(name: &str, values: BTreeMap<String, String>, changes: Changes) -> Self {
        let bytes = values.iter().map(|(key, value)| cost(key, Some(value))).sum();
        Self(Arc::new(Mutex::new(Entries { values, bytes, journal: Some((name.into(), changes)) })))
    }

    pub(crate) async fn begin(&self) -> Transaction {
        let entries = self.0.clone().lock_owned().await;
        Transaction {
            bytes: entries.bytes,
            settled_bytes: entries.bytes,
            entries,
            settled: BTreeMap::new(),
            recent: BTreeMap::new(),
        }
    }
}

/// A locked store, and the changes that it will get when its request is committed.
#[derive(Debug)]
pub struct Transaction {
    entries: OwnedMutexGuard<Entries>,
    settled: BTreeMap<String, Option<String>>,
    settled_bytes: usize,
    /// The changes that may still be undone alone.
    recent: BTreeMap<String, Option<String>>,
    bytes: usize,
}

impl Transaction {
    pub fn get(&self, key: &str) -> Option<&str> {
        let changed = self.recent.get(key).or_else(|| self.settled.get(key));
        changed.map_or_else(|| self.entries.values.get(key), Option::as_ref).map(String::as_str)
    }

    /// `None` deletes the key.
    pub fn set(&mut self, key: String, value: Option<String>) {
        self.bytes = self.bytes - cost(&key, self.get(&key)) + cost(&key, value.as_deref());
        if value.is_none() && !self.entries.values.contains_key(&key) && !self.settled.contains_key(&key) {
            self.recent.remove(&key);
        } else {
            self.recent.insert(key, value);
        }
    }

    /// The keys that start with `prefix`, in order.
    pub fn keys(&self, prefix: &str) -> Vec<String> {
        fn under<'a, T>(map: &'a BTreeMap<String, T>, prefix: &'a str) -> impl Iterator<Item = &'a String> {
            map.range(prefix.to_owned()..).map(|(key, _)| key).take_while(move |key| key.starts_with(prefix))
        }
        let all =
            under(&self.entries.values, prefix).chain(under(&self.settled, prefix)).chain(under(&self.recent, prefix));
        let mut keys: Vec<_> = all.filter(|key| self.get(key).is_some()).cloned().collect();
        keys.sort();
        keys.dedup();
        keys
    }

    /// The store's size if this were committed.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn is_of(&self, store: &Store) -> bool {
        Arc::ptr_eq(OwnedMutexGuard::mutex(&self.entries), &store.0)
    }

    /// Keeps or undoes the changes since the last call of this.
    pub(crate) fn settle(&mut self, keep: bool) {
        let recent = std::mem::take(&mut self.recent);
        if keep {
            self.settled.extend(recent);
            self.settled_bytes = self.bytes;
        }
        self.bytes = self.settled_bytes;
    }

    pub(crate) fn commit(mut self) {
        self.settle(true);
        let entries = &mut *self.entries;
        entries.bytes = self.bytes;
        if let Some((name, changes)) = &entries.journal {
            let mut changes = changes.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            changes.extend(self.settled.iter().map(|(key, value)| (name.clone(), key.clone(), value.clone())));
        }
        for (key, value) in self.settled {
            match value {
                Some(value) => entries.values.insert(key, value),
                None => entries.values.remove(&key),
            };
        }
    }
}

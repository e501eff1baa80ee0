//! The key-value stores that the host keeps for a spider and for its components.
//!
//! A call that touches a store holds it until the call's request is committed, so a read and a
//! later write are one step even when callbacks run on several cores. A failed call changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{Mutex, OwnedMutexGuard};

/// An entry costs about this many bytes beyond its key and value.
const ENTRY_BYTES: usize = 96;

/// A change to a store: its name, a key, and its new value. `None` deletes.
pub type Change = (Arc<str>, String, Option<String>);

/// The changes that a job's stores have committed, held until the job's journal takes it.
pub type StoreChanges = std::sync::Mutex<Vec<Change>>;

/// The version of a shared store that this process has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Version {
    pub epoch: u64,
    pub number: u64,
}

/// The changes to a shared store that this process has missed.
pub struct Update {
    pub version: Version,
    /// The changes are the store's whole content.
    pub is_whole: bool,
    pub changes: Vec<(String, Option<String>)>,
}

/// The storage that keeps a store beyond the life of the process.
#[async_trait]
pub trait Keeper: Send + Sync {
    fn keep(&self, changes: Vec<Change>);

    /// Waits for the store's lock, if other processes share the store.
    async fn acquire(&self, _store: &str, _known: Version) -> Option<Update> {
        None
    }

    fn release(&self, _store: &str) {}
}

impl Keeper for StoreChanges {
    fn keep(&self, changes: Vec<Change>) {
        self.lock().unwrap_or_else(std::sync::PoisonError::into_inner).extend(changes);
    }
}

impl std::fmt::Debug for dyn Keeper {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Keeper")
    }
}

/// A key-value store, which a job keeps and workers share.
#[derive(Clone, Debug, Default)]
pub struct Store(Arc<Mutex<Entries>>);

#[derive(Debug, Default)]
struct Entries {
    values: BTreeMap<String, String>,
    bytes: usize,
    kept: Option<(Arc<str>, Arc<dyn Keeper>)>,
    version: Version,
    is_acquired: bool,
}

impl Entries {
    fn apply(&mut self, changes: impl IntoIterator<Item = (String, Option<String>)>) {
        for (key, value) in changes {
            self.bytes =
                self.bytes + cost(&key, value.as_deref()) - cost(&key, self.values.get(&key).map(String::as_str));
            match value {
                Some(value) => self.values.insert(key, value),
                None => self.values.remove(&key),
            };
        }
    }
}

fn cost(key: &str, value: Option<&str>) -> usize {
    value.map_or(0, |value| key.len() + value.len() + ENTRY_BYTES)
}

impl Store {
    pub(crate) fn of_a_job(name: &str, values: BTreeMap<String, String>, keeper: Arc<dyn Keeper>) -> Self {
        let bytes = values.iter().map(|(key, value)| cost(key, Some(value))).sum();
        Self(Arc::new(Mutex::new(Entries { values, bytes, kept: Some((name.into(), keeper)), ..Entries::default() })))
    }

    pub(crate) async fn begin(&self) -> Transaction {
        let mut entries = self.0.clone().lock_owned().await;
        if let Some((name, keeper)) = entries.kept.clone().filter(|_| !entries.is_acquired)
            && let Some(Update { version, is_whole, changes }) = keeper.acquire(&name, entries.version).await
        {
            if is_whole {
                (entries.values, entries.bytes) = Default::default();
            }
            entries.apply(changes);
            (entries.version, entries.is_acquired) = (version, true);
            // The lock is fair, so those who wait for the store here now get it before it goes back.
            let store = self.0.clone();
            tokio::spawn(async move {
                let mut entries = store.lock().await;
                entries.is_acquired = false;
                keeper.release(&name);
            });
        }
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
    /// These changes may still be undone alone.
    recent: BTreeMap<String, Option<String>>,
    bytes: usize,
}

impl Transaction {
    pub fn get(&self, key: &str) -> Option<&str> {
        let changed = self.recent.get(key).or_else(|| self.settled.get(key));
        changed.map_or_else(|| self.entries.values.get(key), Option::as_ref).map(String::as_str)
    }

    /// Sets a key's value. `None` deletes the key.
    pub fn set(&mut self, key: String, value: Option<String>) {
        self.bytes = self.bytes - cost(&key, self.get(&key)) + cost(&key, value.as_deref());
        if value.is_none() && !self.entries.values.contains_key(&key) && !self.settled.contains_key(&key) {
            self.recent.remove(&key);
        } else {
            self.recent.insert(key, value);
        }
    }

    /// Returns the keys that start with `prefix`, in order.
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

    /// Returns the store's size if this were committed.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn is_of(&self, store: &Store) -> bool {
        Arc::ptr_eq(OwnedMutexGuard::mutex(&self.entries), &store.0)
    }

    /// Keeps the changes since the last savepoint, and makes a new one.
    pub(crate) fn savepoint(&mut self) {
        self.settled.extend(std::mem::take(&mut self.recent));
        self.settled_bytes = self.bytes;
    }

    /// Undoes the changes since the last savepoint.
    pub(crate) fn roll_back(&mut self) {
        self.recent.clear();
        self.bytes = self.settled_bytes;
    }

    /// Changes the store, and returns what its keeper must be told before the store is unlocked.
    pub(crate) fn apply(&mut self) -> Vec<Change> {
        self.savepoint();
        let settled = std::mem::take(&mut self.settled);
        let kept = self
            .entries
            .kept
            .iter()
            .flat_map(|(name, _)| settled.iter().map(|(key, value)| (name.clone(), key.clone(), value.clone())))
            .collect();
        self.entries.apply(settled);
        kept
    }

    pub(crate) fn commit(mut self) {
        let changes = self.apply();
        if let Some((_, keeper)) = self.entries.kept.as_ref().filter(|_| !changes.is_empty()) {
            keeper.keep(changes);
        }
    }
}

//! A crawl's counters, under Scrapy's keys.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use serde_json::Value;

#[derive(Debug, Default)]
pub struct Stats(Mutex<Inner>);

#[derive(Debug, Default)]
struct Inner {
    counts: HashMap<String, u64>,
    facts: BTreeMap<String, Value>,
}

impl Stats {
    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, key: &str, change: impl FnOnce(u64) -> u64) {
        let counts = &mut self.lock().counts;
        match counts.get_mut(key) {
            Some(count) => *count = change(*count),
            None => _ = counts.insert(key.to_owned(), change(0)),
        }
    }

    pub fn increment(&self, key: &str) {
        self.add(key, 1);
    }

    /// Adding nothing does not make the key appear.
    pub fn add(&self, key: &str, amount: usize) {
        if amount > 0 {
            self.update(key, |count| count + amount as u64);
        }
    }

    pub fn raise_to(&self, key: &str, value: u64) {
        self.update(key, |count| count.max(value));
    }

    pub fn count(&self, key: &str) -> u64 {
        self.lock().counts.get(key).copied().unwrap_or(0)
    }

    /// The responses to the spider's own requests.
    pub fn pages(&self) -> u64 {
        self.count("response_received_count").saturating_sub(self.count("robotstxt/response_count"))
    }

    /// Records something that is not a count, such as a time.
    pub fn set(&self, key: &str, value: impl Into<Value>) {
        self.lock().facts.insert(key.to_owned(), value.into());
    }

    pub fn all(&self) -> BTreeMap<String, Value> {
        let inner = self.lock();
        inner.counts.iter().map(|(key, count)| (key.clone(), Value::from(*count))).chain(inner.facts.clone()).collect()
    }
}

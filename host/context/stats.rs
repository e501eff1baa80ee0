//! A crawl's counters, under Scrapy's keys.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use foldhash::HashMap;
use jiff::Timestamp;
use serde_json::Value;

/// A crawl's counts, under Scrapy's keys.
#[derive(Debug)]
pub struct Stats(Mutex<StatsState>);

#[derive(Debug)]
struct StatsState {
    began: Instant,
    counts: HashMap<String, u64>,
    facts: BTreeMap<String, Value>,
}

impl Default for Stats {
    fn default() -> Self {
        let facts = [("start_time".into(), Timestamp::now().to_string().into())].into();
        Self(Mutex::new(StatsState {
            began: Instant::now(),
            counts: [(Self::SCRAPED.into(), 0)].into_iter().collect(),
            facts,
        }))
    }
}

impl Stats {
    pub(crate) const SCRAPED: &str = "item_scraped_count";
    /// The key of a field's stat is this prefix and the field's name.
    pub(crate) const FIELD_PREFIX: &str = "item_field_count/";
    /// These keys count the callbacks and components that failed.
    pub(crate) const ERRORS: [&str; 3] = ["spider_exceptions/count", "item_error_count", "component_errors/count"];

    fn lock(&self) -> MutexGuard<'_, StatsState> {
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

    /// Adds to a count. Adding zero does not make the key appear.
    pub fn add(&self, key: &str, amount: usize) {
        if amount > 0 {
            self.update(key, |count| count.saturating_add(amount as u64));
        }
    }

    pub fn raise_to(&self, key: &str, value: u64) {
        self.update(key, |count| count.max(value));
    }

    pub fn count(&self, key: &str) -> u64 {
        self.lock().counts.get(key).copied().unwrap_or(0)
    }

    /// Returns how many of the spider's own requests have had a response.
    pub fn pages(&self) -> u64 {
        self.count("response_received_count").saturating_sub(self.count("robotstxt/response_count"))
    }

    /// Returns how many items have been scraped.
    pub fn items(&self) -> u64 {
        self.count(Self::SCRAPED)
    }

    /// Records something that is not a count, such as a time.
    pub fn set(&self, key: &str, value: impl Into<Value>) {
        self.lock().facts.insert(key.to_owned(), value.into());
    }

    /// Returns how many callbacks and components have failed.
    pub fn errors(&self) -> u64 {
        Self::ERRORS.iter().map(|key| self.count(key)).sum()
    }

    pub(crate) fn reset(&self, key: &str) {
        self.update(key, |_| 0);
    }

    /// Returns the counts that a job keeps. Those of its items are left out, as it counts those again.
    pub(crate) fn counts(&self) -> BTreeMap<String, u64> {
        let is_kept = |key: &str| key != Self::SCRAPED && !key.starts_with(Self::FIELD_PREFIX);
        self.lock().counts.iter().filter(|(key, _)| is_kept(key)).map(|(key, count)| (key.clone(), *count)).collect()
    }

    pub(crate) fn restore(&self, counts: &BTreeMap<String, u64>) {
        self.lock().counts.extend(counts.clone());
    }

    /// Sets `finish_reason`, `finish_time` and `elapsed_time_seconds`. A crawl that has started does this itself.
    pub fn finish(&self, reason: &str) {
        let elapsed = self.lock().began.elapsed();
        self.set("finish_reason", reason);
        self.set("finish_time", Timestamp::now().to_string());
        self.set("elapsed_time_seconds", elapsed.as_secs_f64());
    }

    pub fn all(&self) -> BTreeMap<String, Value> {
        let inner = self.lock();
        inner.counts.iter().map(|(key, count)| (key.clone(), Value::from(*count))).chain(inner.facts.clone()).collect()
    }
}

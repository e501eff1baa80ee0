//! An origin's health as a job keeps it, and as workers tell it to each other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Evidence, Health, State};
use crate::context::Change;
use crate::model::Request;

/// The name of the job's store that has an entry for each origin.
pub const HEALTH_STORE: &str = "hosts";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredHealth {
    has_worked: bool,
    has_plain_robots: bool,
    /// The page to probe with. One that needs headers is left out, since a middleware may have put a secret in them.
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<Box<Request>>,
    #[serde(skip_serializing_if = "Duration::is_zero")]
    slowest: Duration,
    #[serde(skip_serializing_if = "Option::is_none")]
    outage: Option<Evidence>,
}

impl State {
    fn stored(&self, origin: &str) -> StoredHealth {
        let outage = self.outages.get(origin).map(|outage| outage.evidence.clone());
        let Some(known) = self.origins.peek(origin) else { return StoredHealth { outage, ..StoredHealth::default() } };
        StoredHealth {
            has_worked: known.has_worked,
            has_plain_robots: known.has_plain_robots,
            page: known.page.clone().filter(|page| page.options.headers.0.is_empty()),
            slowest: known.slowest,
            outage,
        }
    }
}

impl Health {
    /// Returns what has changed since this was last asked.
    pub fn changes(&self) -> Vec<Change> {
        let mut state = self.state();
        let changed = state.changed.as_mut().map(std::mem::take).unwrap_or_default();
        let change = |origin: Box<str>| {
            let json = serde_json::json!(state.stored(&origin)).to_string();
            (HEALTH_STORE.into(), origin.into(), Some(json))
        };
        changed.into_iter().map(change).collect()
    }

    /// Takes in what an earlier run or another worker has learnt of an origin.
    pub fn learn(&self, origin: &str, json: &str) -> serde_json::Result<()> {
        let (stored, state): (StoredHealth, _) = (serde_json::from_str(json)?, &mut *self.state());
        let known = state.origin(origin);
        known.has_worked |= stored.has_worked;
        known.has_plain_robots |= stored.has_plain_robots;
        known.page = known.page.take().or(stored.page);
        known.slowest = known.slowest.max(stored.slowest);
        if !known.slowest.is_zero() {
            self.note_slow_origin();
        }
        // What this process has yet to tell is newer, and what it has been told is not told again.
        let changed = state.changed.take();
        match stored.outage {
            _ if changed.as_ref().is_some_and(|changed| changed.contains(origin)) => {}
            Some(evidence) => self.park(state, origin, evidence),
            None => self.unpark(state, origin),
        }
        state.changed = changed;
        Ok(())
    }
}

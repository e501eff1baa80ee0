//! Closespider: the `CLOSESPIDER_*` settings. When one is reached, what is in flight still finishes.

use std::time::Duration;

use super::Reason;
use crate::settings::Settings;

/// The counts of what the crawl has committed so far.
#[derive(Default)]
pub struct CloseSpiderCounts {
    pub items: usize,
    pub pages: usize,
    pub errors: usize,
}

impl CloseSpiderCounts {
    pub fn limit_reached(&self, elapsed: Duration, settings: &Settings) -> Option<Reason> {
        let reached = |count, limit| limit > 0 && count >= limit;
        let timeout = settings.closespider_timeout;
        [
            (reached(self.errors, settings.closespider_errorcount), "closespider_errorcount"),
            (reached(self.items, settings.closespider_itemcount), "closespider_itemcount"),
            (reached(self.pages, settings.closespider_pagecount), "closespider_pagecount"),
            (!timeout.is_zero() && elapsed >= timeout, "closespider_timeout"),
        ]
        .into_iter()
        .find_map(|(reached, name)| reached.then_some(Reason::Limit(name)))
    }

    /// Returns how many more requests may be in progress without passing the limit on pages.
    pub fn pages_left(&self, settings: &Settings) -> usize {
        Some(settings.closespider_pagecount)
            .filter(|&limit| limit > 0)
            .map_or(usize::MAX, |limit| limit.saturating_sub(self.pages))
    }
}

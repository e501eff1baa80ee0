//! Rate limits that do not answer 429: an origin that falls again and again, each time soon after it is back.
//!
//! Its requests are spaced at the rate that it has been letting through, and the spacing shrinks with each page that works.

use std::time::{Duration, Instant};

/// An outage that begins within this time of the last one's beginning is a relapse.
const RELAPSE: Duration = Duration::from_secs(15);
/// This many relapses in a row show a rate limit.
const RELAPSES: u32 = 2;
const MAX_SPACING: Duration = Duration::from_secs(10);
const GROWTH: f64 = 1.25;
const DECAY: f64 = 0.98;

#[derive(Default)]
pub struct RateLimit {
    last_outage: Option<Instant>,
    /// The pages that have worked since the last outage began.
    pages: u32,
    relapses: u32,
    /// The least time between two requests.
    pub spacing: Duration,
}

impl RateLimit {
    /// Returns whether the origin has shown that it limits the rate. Its refusals then say little about their pages.
    pub fn is_known(&self) -> bool {
        self.relapses >= RELAPSES
    }

    pub fn note_page(&mut self) {
        self.pages = self.pages.saturating_add(1);
        if self.is_known() {
            self.spacing = self.spacing.mul_f64(DECAY);
        }
    }

    pub fn note_outage(&mut self, began: Instant) {
        let (last, pages) = (self.last_outage.replace(began), std::mem::take(&mut self.pages));
        let Some(cycle) = last.map(|last| began - last) else { return };
        if !self.is_known() {
            self.relapses = if cycle < RELAPSE { self.relapses + 1 } else { 0 };
        }
        if self.is_known() && cycle < RELAPSE.max(self.spacing * pages) * 2 {
            self.spacing = (cycle / pages.saturating_add(1)).max(self.spacing.mul_f64(GROWTH)).min(MAX_SPACING);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the spacing after outages that begin at these seconds, with three pages before each.
    fn spacing_after(seconds: &[u64]) -> Duration {
        let (mut limit, start) = (RateLimit::default(), Instant::now());
        for &second in seconds {
            (0..3).for_each(|_| limit.note_page());
            limit.note_outage(start + Duration::from_secs(second));
        }
        limit.spacing
    }

    #[test]
    fn only_outages_in_quick_succession_slow_an_origin() {
        assert_eq!(spacing_after(&[0, 2, 4]), Duration::from_millis(500));
        assert_eq!([spacing_after(&[0, 2]), spacing_after(&[0, 2, 60, 62])], [Duration::ZERO; 2]);
        assert!(spacing_after(&[0, 2, 4, 3600]) < Duration::from_millis(500));
    }
}

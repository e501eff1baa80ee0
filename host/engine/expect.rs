//! The `EXPECT_*` settings: health gates that a crawl must pass for its result to count as good.

use crate::context::Stats;
use crate::settings::{CountOrShare, Settings};

/// The counts of a crawl's requests, over all its runs and workers.
#[derive(Clone, Copy, Default)]
pub struct Requests {
    pub failed: u64,
    pub total: u64,
}

/// Returns a percentage that is rounded down, so that a share which falls short never reads as enough.
fn percent(part: u64, whole: u64) -> f64 {
    (1000 * part / whole.max(1)) as f64 / 10.0
}

/// Returns a line for each gate on the items that fails.
pub fn of_items(settings: &Settings, stats: &Stats) -> Vec<String> {
    let (items, least) = (stats.count(Stats::SCRAPED), settings.expect_min_items as u64);
    let too_few = (items < least).then(|| format!("EXPECT_MIN_ITEMS is {least}, but the count of items is {items}"));
    let unfilled = settings.expect_fields.0.iter().filter_map(|(field, least)| {
        let filled = stats.count(&format!("{}{field}", Stats::FIELD_PREFIX));
        ((filled as f64 / items.max(1) as f64) < *least).then(|| {
            format!(
                "EXPECT_FIELDS asks for {least} of the items to fill `{field}`, but {filled} of {items} do ({}%)",
                percent(filled, items)
            )
        })
    });
    too_few.into_iter().chain(unfilled).collect()
}

/// Returns a line if the gate on failed requests fails.
pub fn of_requests(settings: &Settings, Requests { failed, total }: Requests) -> Option<String> {
    let most = settings.expect_max_failed?;
    let is_over = match most {
        CountOrShare::Count(count) => failed > count,
        CountOrShare::Share(share) => failed as f64 / total.max(1) as f64 > share,
    };
    is_over.then(|| {
        format!("EXPECT_MAX_FAILED is {most}, but {failed} of {total} requests failed ({}%)", percent(failed, total))
    })
}

//! The closing summary: what was got, and what was not and why.

use std::collections::BTreeSet;
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount};

use super::scrape::{OPTIONAL_FIELDS, SCRAPE_SPIDER};
use crate::context::{Crawler, Stats};
use crate::engine::{Reason, Report};
use crate::feeds::{Feed, FeedContent};
use crate::history::STAT_PREFIX;
use crate::settings::CHANGE_FIELD;
use crate::text::counted;
use crate::traps::Omission;

/// A crawl's result in a few lines. They quote pages and plugins, so they must be escaped before they are printed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CrawlSummary {
    /// This line says how the crawl ended, and counts its pages and items.
    pub headline: String,
    /// These lines count errors, dropped items, empty fields and the requests that were not fetched.
    pub details: Vec<String>,
}

impl CrawlSummary {
    pub(super) fn of(crawler: &Crawler, report: &Report, feeds: &[Feed], elapsed: Duration) -> Option<Self> {
        let headline = headline(&crawler.stats, report, feeds, elapsed)?;
        Some(Self { headline, details: details(crawler, report, feeds) })
    }
}

fn files_of(feeds: &[Feed], content: FeedContent) -> impl Iterator<Item = &Feed> {
    feeds.iter().filter(move |feed| feed.content == content && !feed.is_standard_output())
}

/// Returns the lines about a history: what differs from the last good run, and what did not have to be downloaded.
fn history_lines(stats: &Stats, report: &Report, feeds: &[Feed]) -> Vec<String> {
    let [new, changed, gone, kept, not_modified] =
        ["new", "changed", "gone", "kept", "not_modified"].map(|word| stats.count(&format!("{STAT_PREFIX}{word}")));
    let files: Vec<_> = files_of(feeds, FeedContent::Changes).map(Feed::to_string).collect();
    let place = if files.is_empty() { String::new() } else { format!(", in {}", files.join(" and ")) };
    let [new, changed, gone] = [new, changed, gone].map(HumanCount);
    let lines = [
        (stats.all().contains_key(&format!("{STAT_PREFIX}new")) && report.reason != Reason::Failed)
            .then(|| format!("since the last good run: {new} new, {changed} changed, {gone} gone{place}")),
        (kept > 0).then(|| format!("{} not seen, but not gone: a page on the way was not read", counted(kept, "item"))),
        (not_modified > 0).then(|| format!("{} not modified, and so not downloaded", counted(not_modified, "page"))),
    ];
    lines.into_iter().flatten().collect()
}

fn headline(stats: &Stats, report: &Report, feeds: &[Feed], elapsed: Duration) -> Option<String> {
    let verb = match report.reason {
        Reason::PipeClosed => return None,
        Reason::Finished => "finished".into(),
        Reason::Incomplete => "ended incomplete".into(),
        Reason::Limit(name) if name.starts_with("closespider_") => format!("reached {}", name.to_ascii_uppercase()),
        Reason::Limit(reason) => format!("closed by the spider ({reason})"),
        Reason::Shutdown => "stopped".into(),
        Reason::Failed => "failed".into(),
    };
    let items = stats.items();
    let holder = |feed: &Feed| {
        let (name, Some(withheld)) = (feed.to_string(), &report.withheld) else {
            return (!feed.replace).then(|| feed.to_string());
        };
        withheld.iter().find(|withheld| withheld.feed == name).map_or(Some(name), |withheld| withheld.aside.clone())
    };
    let files: Vec<_> = files_of(feeds, FeedContent::Items).filter_map(holder).collect();
    Some(format!(
        "{verb} after {:.1} s: {} ({}), {}{}",
        elapsed.as_secs_f64(),
        counted(stats.pages(), "page"),
        HumanBytes(stats.count("downloader/response_bytes")),
        counted(items, "item"),
        if files.is_empty() || items == 0 { String::new() } else { format!(" in {}", files.join(" and ")) },
    ))
}

fn details(crawler: &Crawler, report: &Report, feeds: &[Feed]) -> Vec<String> {
    let (stats, items) = (&crawler.stats, crawler.stats.items());
    let mut lines = history_lines(stats, report, feeds);
    let errors =
        [("callback", "failed and gave nothing"), ("item", "failed in a pipeline"), ("call", "to a component failed")];
    for (stat, (noun, what)) in Stats::ERRORS.into_iter().zip(errors).filter(|(stat, _)| stats.count(stat) > 0) {
        lines.push(format!("{} {what}; the log has each cause", counted(stats.count(stat), noun)));
    }
    for (key, count) in stats.all() {
        if let Some((pipeline, count)) = key.strip_prefix("item_dropped_reasons_count/").zip(count.as_u64()) {
            lines.push(format!("{} dropped by {pipeline}", counted(count, "item")));
        }
    }
    for omission in Omission::ALL.into_iter().filter(|omission| stats.count(omission.stat()) > 0) {
        let pages = counted(stats.count(omission.stat()), "page");
        lines.push(format!("{pages} left out: {} (see TRAP_FILTER_ENABLED)", omission.words()));
    }
    for (stat, words) in super::scrape::SKIPPED.into_iter().filter(|(stat, _)| stats.count(stat) > 0) {
        lines.push(format!("{} left out: {words}", counted(stats.count(stat), "page")));
    }
    match stats.count("file_status_count/failed") {
        0 => {}
        failed => lines.push(format!("{} not saved; each item's `files` says why", counted(failed, "file"))),
    }
    let filled = stats
        .all()
        .into_iter()
        .filter_map(|(key, count)| Some((count.as_u64()?, key.strip_prefix(Stats::FIELD_PREFIX)?.to_owned())));
    let mut filled: Vec<_> = filled.collect();
    filled.sort();
    let named = feeds.iter().flat_map(|feed| &feed.fields).filter(|name| *name != CHANGE_FIELD);
    let named = named.chain(&crawler.settings.dedupe_fields).chain(&crawler.settings.history_ignore_fields);
    let absent: BTreeSet<_> =
        named.filter(|&name| items > 0 && filled.iter().all(|(_, known)| known != name)).map(String::as_str).collect();
    if !absent.is_empty() {
        lines.push(format!("IN NO ITEM, but named in the settings: {}", Vec::from_iter(absent).join(", ")));
    }
    let (mut never, sometimes): (Vec<_>, Vec<_>) = filled.into_iter().partition(|(count, _)| *count == 0);
    never.retain(|(_, name)| crawler.name != SCRAPE_SPIDER || !OPTIONAL_FIELDS.contains(&name.as_str()));
    if !never.is_empty() {
        lines.push(format!("NEVER FILLED: {}", never.into_iter().map(|(_, name)| name).collect::<Vec<_>>().join(", ")));
    }
    if !sometimes.is_empty() {
        // Rounded down, so that only every item makes 100%.
        let share = |(count, name): (u64, String)| {
            format!(
                "{name} {}",
                Some(100 * count / items.max(1))
                    .filter(|&share| share > 0)
                    .map_or("<1%".into(), |share| format!("{share}%"))
            )
        };
        lines.push(format!("fields filled: {}", sometimes.into_iter().map(share).collect::<Vec<_>>().join(", ")));
    }
    for (cause, missed) in &report.missed {
        let about = cause.about();
        let cure = if about.cure.is_empty() { String::new() } else { format!(" (see {})", about.cure) };
        lines.push(format!(
            "{} not fetched: {}, such as {}{cure}",
            HumanCount(missed.count),
            about.words,
            missed.example
        ));
    }

    let total = |key| stats.all().get(&format!("job/{key}")).and_then(|count| count.as_u64());
    if let Some(requests) = total("scheduler/dequeued") {
        lines.push(format!(
            "all workers together: {}, {}",
            counted(requests, "request"),
            counted(total(Stats::SCRAPED).unwrap_or(0), "item")
        ));
    }
    if crawler.settings.is_job() && report.reason != Reason::Finished {
        lines.push(if report.reason == Reason::Incomplete && report.is_whole {
            "no request is left in the job; use --retry-failed, relax the EXPECT_* check, or begin again with --restart"
                .into()
        } else {
            "the same command goes on from here".into()
        });
    }
    lines
}

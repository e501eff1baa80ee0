//! The closing summary: what was got, and what was not and why.

use std::collections::BTreeSet;
use std::time::Duration;

use clap::builder::styling::Style;
use indicatif::{HumanBytes, HumanCount};

use super::console;
use crate::context::{Crawler, Printable, Stats};
use crate::engine::{Reason, Report};
use crate::feeds::Feed;

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn show(crawler: &Crawler, report: &Report, feeds: &[Feed], elapsed: Duration) {
    let Crawler { name, stats, .. } = crawler;
    let verb = match report.reason {
        Reason::PipeClosed => return,
        Reason::Finished => "finished".into(),
        Reason::Incomplete => "ended incomplete".into(),
        Reason::Limit(name) => format!("reached {}", name.to_ascii_uppercase()),
        Reason::Shutdown => "stopped".into(),
        Reason::Failed => "failed".into(),
    };
    let items = stats.count(Stats::SCRAPED);
    let holder = |feed: &Feed| {
        let (name, Some(withheld)) = (feed.to_string(), &report.withheld) else {
            return (!feed.replace).then(|| feed.to_string());
        };
        withheld.iter().find(|withheld| withheld.feed == name).map_or(Some(name), |withheld| withheld.aside.clone())
    };
    let files: Vec<_> = feeds.iter().filter(|feed| !feed.is_standard_output()).filter_map(holder).collect();
    let headline = format!(
        "{verb} after {:.1} s: {} ({}), {}{}",
        elapsed.as_secs_f64(),
        counted(stats.pages(), "page"),
        HumanBytes(stats.count("downloader/response_bytes")),
        counted(items, "item"),
        if files.is_empty() || items == 0 { String::new() } else { format!(" in {}", files.join(" and ")) },
    );

    let mut lines = Vec::new();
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
    let named = feeds.iter().flat_map(|feed| &feed.fields).chain(&crawler.settings.dedupe_fields);
    let absent: BTreeSet<_> =
        named.filter(|&name| items > 0 && filled.iter().all(|(_, known)| known != name)).map(String::as_str).collect();
    if !absent.is_empty() {
        lines.push(format!("IN NO ITEM, but named in the settings: {}", Vec::from_iter(absent).join(", ")));
    }
    let (never, sometimes): (Vec<_>, Vec<_>) = filled.into_iter().partition(|(count, _)| *count == 0);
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
    if (crawler.settings.jobdir.is_some() || crawler.settings.redis_url.is_some()) && report.reason != Reason::Finished
    {
        lines.push("the same command goes on from here".into());
    }

    if !console::logs_to_terminal(name) {
        std::iter::once(&headline).chain(&lines).for_each(|line| crawler.log.info(format_args!("{line}")));
    }
    if console::is_terminal() {
        let bold = console::colour(Style::new().bold());
        console::line(&format!("\n{bold}{name} {}{bold:#}", Printable(headline)));
        lines.iter().for_each(|line| console::line(&format!("  {}", Printable(line))));
    }
}

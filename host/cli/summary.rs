//! The closing summary: what was got, and what was not and why.

use std::time::Duration;

use clap::builder::styling::Style;
use indicatif::{HumanBytes, HumanCount};

use super::console;
use crate::crawler::{Crawler, Printable};
use crate::engine::{Reason, Report};
use crate::items::{Feed, fields};

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn show(name: &str, crawler: &Crawler, report: &Report, feeds: &[Feed], elapsed: Duration) {
    let stats = &crawler.stats;
    let verb = match report.reason {
        Reason::PipeClosed => return,
        Reason::Finished => "finished".into(),
        Reason::Limit(name) => format!("reached {}", name.to_ascii_uppercase()),
        Reason::Shutdown => "stopped".into(),
        Reason::Failed => "failed".into(),
    };
    let items = stats.count("item_scraped_count");
    let files: Vec<_> = feeds.iter().filter_map(|feed| Some(feed.path.as_ref()?.display().to_string())).collect();
    let headline = format!(
        "{verb} after {:.1} s: {} ({}), {}{}",
        elapsed.as_secs_f64(),
        counted(stats.pages(), "page"),
        HumanBytes(stats.count("downloader/response_bytes")),
        counted(items, "item"),
        if files.is_empty() || items == 0 { String::new() } else { format!(" in {}", files.join(" and ")) },
    );

    let mut lines = Vec::new();
    match stats.count("spider_exceptions/count") {
        0 => {}
        failed => {
            lines.push(format!("{} failed and gave nothing; the log has each cause", counted(failed, "callback")))
        }
    }
    let filled = stats
        .all()
        .into_iter()
        .filter_map(|(key, count)| Some((count.as_u64()?, key.strip_prefix(fields::STAT_PREFIX)?.to_owned())));
    let mut filled: Vec<_> = filled.collect();
    filled.sort();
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

    if !console::logs_to_terminal() {
        std::iter::once(&headline).chain(&lines).for_each(|line| crawler.log.info(format_args!("{line}")));
    }
    if console::is_terminal() {
        let bold = console::colour(Style::new().bold());
        console::line(&format!("\n{bold}{name} {}{bold:#}", Printable(headline)));
        lines.iter().for_each(|line| console::line(&format!("  {}", Printable(line))));
    }
}

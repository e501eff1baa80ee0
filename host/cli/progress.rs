//! Progress while a crawl runs: a live line on a terminal, and now and then a line in any other log.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::builder::styling::Style;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use wasmcrawl::runner::CrawlSummary;
use wasmcrawl::text::Printable;
use wasmcrawl::{Crawler, Stats};

use super::console;

const REDRAW: Duration = Duration::from_millis(100);

/// A guard that removes the progress line, however the crawl ends.
struct ProgressGuard;

impl Drop for ProgressGuard {
    fn drop(&mut self) {
        console::set_progress(None);
    }
}

/// Draws one progress line for all the crawls. It runs until it is dropped.
pub async fn live(crawlers: &[Arc<Crawler>]) -> Infallible {
    if !console::is_terminal() {
        return std::future::pending().await;
    }
    let (began, name) =
        (Instant::now(), if let [only] = crawlers { only.name.clone() } else { format!("{} spiders", crawlers.len()) });
    let style = ProgressStyle::with_template("{spinner} {elapsed_precise} {wide_msg}").expect("a valid template");
    let bar = ProgressBar::new_spinner().with_style(style);
    console::set_progress(Some(bar.clone()));
    let (_guard, pages_before) = (ProgressGuard, sum(crawlers, Stats::pages));
    loop {
        bar.set_message(format!("{name}: {}", status(crawlers, began, pages_before)));
        bar.tick();
        tokio::time::sleep(REDRAW).await;
    }
}

/// Logs a crawl's progress every `LOGSTATS_INTERVAL`. It runs until it is dropped.
pub async fn logged(crawler: &Arc<Crawler>) -> Infallible {
    let (began, interval, pages_before) = (Instant::now(), crawler.settings.logstats_interval, crawler.stats.pages());
    while !interval.is_zero() && !console::logs_to_terminal(&crawler.name) {
        tokio::time::sleep(interval).await;
        crawler.log.info(format_args!("{}", status(std::slice::from_ref(crawler), began, pages_before)));
    }
    std::future::pending().await
}

/// Shows a crawl's closing summary on the terminal, and in its log if that goes elsewhere.
pub fn show_summary(crawler: &Crawler, CrawlSummary { headline, details, .. }: &CrawlSummary) {
    if !console::logs_to_terminal(&crawler.name) {
        std::iter::once(headline).chain(details).for_each(|line| crawler.log.info(format_args!("{line}")));
    }
    if console::is_terminal() {
        let bold = console::colour(Style::new().bold());
        console::line(&format!("\n{bold}{} {}{bold:#}", crawler.name, Printable(headline)));
        details.iter().for_each(|line| console::line(&format!("  {}", Printable(line))));
    }
}

fn sum(crawlers: &[Arc<Crawler>], count: impl Fn(&Stats) -> u64) -> u64 {
    crawlers.iter().map(|crawler| count(&crawler.stats)).sum()
}

/// Returns the text of a progress line. The rate leaves out the pages that a job had before this run.
fn status(crawlers: &[Arc<Crawler>], began: Instant, pages_before: u64) -> String {
    let pages = sum(crawlers, Stats::pages);
    format!(
        "{} pages ({:.1} a second), {} items, {} to go",
        HumanCount(pages),
        pages.saturating_sub(pages_before) as f64 / began.elapsed().as_secs_f64(),
        HumanCount(sum(crawlers, Stats::items)),
        HumanCount(sum(crawlers, |stats| stats
            .count("scheduler/enqueued")
            .saturating_sub(stats.count("scheduler/dequeued")))),
    )
}

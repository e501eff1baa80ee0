//! Progress while a crawl runs: a live line on a terminal, and now and then a line in any other log.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::console;
use crate::context::{Crawler, Stats};

const REDRAW: Duration = Duration::from_millis(100);

/// Takes the live line away, however the crawl ends.
struct Shown;

impl Drop for Shown {
    fn drop(&mut self) {
        console::set_progress(None);
    }
}

/// One line for all the crawls. It runs until it is dropped.
pub async fn live(crawlers: &[Arc<Crawler>]) -> Infallible {
    if !console::is_terminal() {
        return std::future::pending().await;
    }
    let (began, name) =
        (Instant::now(), if let [only] = crawlers { only.name.clone() } else { format!("{} spiders", crawlers.len()) });
    let style = ProgressStyle::with_template("{spinner} {elapsed_precise} {wide_msg}").expect("a valid template");
    let bar = ProgressBar::new_spinner().with_style(style);
    console::set_progress(Some(bar.clone()));
    let (_shown, pages_before) = (Shown, sum(crawlers, Stats::pages));
    loop {
        bar.set_message(format!("{name}: {}", status(crawlers, began, pages_before)));
        bar.tick();
        tokio::time::sleep(REDRAW).await;
    }
}

/// Runs until it is dropped.
pub async fn logged(crawler: &Arc<Crawler>) -> Infallible {
    let (began, interval, pages_before) = (Instant::now(), crawler.settings.logstats_interval, crawler.stats.pages());
    while !interval.is_zero() && !console::logs_to_terminal(&crawler.name) {
        tokio::time::sleep(interval).await;
        crawler.log.info(format_args!("{}", status(std::slice::from_ref(crawler), began, pages_before)));
    }
    std::future::pending().await
}

fn sum(crawlers: &[Arc<Crawler>], count: impl Fn(&Stats) -> u64) -> u64 {
    crawlers.iter().map(|crawler| count(&crawler.stats)).sum()
}

/// A job may have had pages before this run.
fn status(crawlers: &[Arc<Crawler>], began: Instant, pages_before: u64) -> String {
    let pages = sum(crawlers, Stats::pages);
    format!(
        "{} pages ({:.1} a second), {} items, {} to go",
        HumanCount(pages),
        pages.saturating_sub(pages_before) as f64 / began.elapsed().as_secs_f64(),
        HumanCount(sum(crawlers, |stats| stats.count(Stats::SCRAPED))),
        HumanCount(sum(crawlers, |stats| stats
            .count("scheduler/enqueued")
            .saturating_sub(stats.count("scheduler/dequeued")))),
    )
}

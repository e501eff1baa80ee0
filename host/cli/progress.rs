//! Progress while a crawl runs: a live line on a terminal, and now and then a line in any other log.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::console;
use crate::crawler::Crawler;

const REDRAW: Duration = Duration::from_millis(100);

/// Takes the live line away, however the crawl ends.
struct Shown;

impl Drop for Shown {
    fn drop(&mut self) {
        console::set_progress(None);
    }
}

/// Runs until it is dropped.
pub async fn show(name: &str, crawler: &Crawler) -> Infallible {
    let began = Instant::now();
    let live = async {
        if console::is_terminal() {
            let style =
                ProgressStyle::with_template("{spinner} {elapsed_precise} {wide_msg}").expect("a valid template");
            let bar = ProgressBar::new_spinner().with_style(style);
            console::set_progress(Some(bar.clone()));
            let _shown = Shown;
            loop {
                bar.set_message(format!("{name}: {}", status(crawler, began)));
                bar.tick();
                tokio::time::sleep(REDRAW).await;
            }
        }
    };
    let logged = async {
        let interval = crawler.settings.logstats_interval;
        while !interval.is_zero() && !console::logs_to_terminal() {
            tokio::time::sleep(interval).await;
            crawler.log.info(format_args!("{}", status(crawler, began)));
        }
    };
    tokio::join!(live, logged);
    std::future::pending().await
}

fn status(Crawler { stats, .. }: &Crawler, began: Instant) -> String {
    let pages = stats.pages();
    format!(
        "{} pages ({:.1} a second), {} items, {} to go",
        HumanCount(pages),
        pages as f64 / began.elapsed().as_secs_f64(),
        HumanCount(stats.count("item_scraped_count")),
        HumanCount(stats.count("scheduler/enqueued").saturating_sub(stats.count("scheduler/dequeued"))),
    )
}

//! Shutdown: why a crawl ends, its last signals, and closing its feeds and its job.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::{Engine, Missed, expect};
use crate::context::{Signal, Stats, Stop};
use crate::feeds::set::{Closing, Withheld};
use crate::feeds::writer::Closed;
use crate::frontier::Leaving;
use crate::job::SignalAnswer;
use crate::model::Cause;

/// The reason why a crawl ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    Finished,
    /// The crawl ran to its end, but its result is not good. [`Report::shortfalls`] says why.
    Incomplete,
    /// A `CLOSESPIDER_*` limit was reached, and the text is that setting's name in lower case. Or a Scrapy project closed
    /// its spider, and the text is its reason.
    Limit(&'static str),
    Shutdown,
    /// The reader of the items went away.
    PipeClosed,
    Failed,
}

impl Reason {
    /// Returns the value of the stat `finish_reason`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Incomplete => "incomplete",
            Self::Limit(name) => name,
            Self::Shutdown => "shutdown",
            Self::PipeClosed => "pipe_closed",
            Self::Failed => "failed",
        }
    }
}

/// The report of how a crawl ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    pub reason: Reason,
    /// The counts as they stood at the end.
    pub stats: Arc<Stats>,
    /// No request is left for a later run of the job.
    pub(crate) is_whole: bool,
    /// The error that failed the crawl, if one did.
    pub(crate) error: Option<anyhow::Error>,
    /// The requests that were not fetched, by cause.
    pub missed: BTreeMap<Cause, Missed>,
    /// A line for each way in which the result is incomplete, or below what was expected.
    pub shortfalls: Vec<String>,
    /// The feeds that were withheld. It is `None` if the feeds were not closed in good order.
    pub(crate) withheld: Option<Vec<Withheld>>,
}

impl Report {
    pub(crate) fn of(reason: Reason, stats: Arc<Stats>) -> Self {
        stats.finish(reason.name());
        Self {
            reason,
            stats,
            is_whole: false,
            error: None,
            missed: BTreeMap::new(),
            shortfalls: Vec::new(),
            withheld: None,
        }
    }
}

impl Engine {
    pub(super) fn fail(&mut self, error: anyhow::Error) {
        self.ending = Some(Reason::Failed);
        self.error.get_or_insert(error);
    }

    /// Returns how many requests were not waited for any longer.
    fn postponed(&self) -> u64 {
        self.frontier.all_postponed().unwrap_or_else(|| self.failures.postponed())
    }

    /// Returns whether the crawl has run out of requests, with none left for a later run.
    fn is_whole(&self) -> bool {
        self.ending.is_none()
            && self.frontier.waiting() == 0
            && self.frontier.progress().starts_done
            && self.postponed() == 0
    }

    fn reason(&self) -> Reason {
        match self.ending {
            None | Some(Reason::Limit(_)) if self.postponed() > 0 => Reason::Incomplete,
            ending => ending.unwrap_or(Reason::Finished),
        }
    }

    /// Does the part of the shutdown that calls a plugin. A forced stop skips it.
    pub(super) async fn close_spider(&mut self, stop: &Stop) -> Result<()> {
        let progress = self.frontier.progress();
        // A spider may give all its items as it starts, and need no page.
        let stats = &self.components.crawler.stats;
        let is_usable = progress.any_usable
            || stats.count("scheduler/enqueued") == 0 && self.failures.failed() == 0 && self.closespider.items > 0;
        if matches!(self.reason(), Reason::Finished | Reason::Limit(_)) && !is_usable {
            self.fail(match (self.ending, progress.start_cursor) {
                (Some(limit), _) => anyhow!(
                    "{} was reached before any start request got a usable response",
                    limit.name().to_ascii_uppercase()
                ),
                (None, 0) => anyhow!("the spider has no start requests; give it a URL to start from"),
                (None, _) => anyhow!("no start request got a usable response"),
            });
        }
        let answer = if self.is_whole() { SignalAnswer::Due } else { SignalAnswer::Early };
        self.has_closed = true;
        self.frontier.offer(0);
        self.release_parked_items().await?;
        for signal in [Signal::SpiderClosed(self.reason().name()), Signal::EngineStopped] {
            self.wait_until_settled().await?;
            self.announce(signal, answer).await?;
            self.wait_until_settled().await?;
            // Its items may wait for files, and a Redis job may have been given more.
            if self.ending.is_none() && self.frontier.waiting() > 0 {
                self.work(stop).await?;
                self.frontier.offer(0);
            }
            self.release_parked_items().await?;
        }
        self.wait_until_settled().await
    }

    /// Lets the items that wait for downloads go on without them, unless a job keeps those items.
    async fn release_parked_items(&mut self) -> Result<()> {
        let components = self.components.clone();
        if self.ending.is_none() || components.crawler.settings.is_job() || components.pipelines.is_empty() {
            return Ok(());
        }
        loop {
            let mut parked = Vec::new();
            self.frontier.drain(&mut |request| parked.extend(request.is_for_item().then_some(request)))?;
            if parked.is_empty() {
                break;
            }
            for request in parked {
                self.commit(None, components.unpark(&request, Err(&Cause::Stopped.into())).await)?;
            }
        }
        Ok(())
    }

    /// Returns a line for each way in which the result is not good.
    fn shortfalls(&self) -> Vec<String> {
        let crawler = &self.components.crawler;
        let (settings, mut lines) = (&crawler.settings, Vec::new());
        if let postponed @ 1.. = self.postponed() {
            lines.push(format!(
                "{postponed} of the requests were not fetched, since their hosts stayed unreachable or asked for a wait past DOWNLOAD_MAX_WAIT, which is {} s",
                settings.download_max_wait.as_secs_f64()
            ));
        }
        lines.extend(self.job.shortfall(&*self.frontier).filter(|_| self.ending.is_none()));
        if self.job.sees_all_items() {
            lines.extend(expect::of_items(settings, &crawler.stats));
        }
        let (failed, delivered) = (self.failures.failed(), self.frontier.progress().delivered);
        lines.extend(expect::of_requests(settings, expect::Requests { failed, total: failed + delivered }));
        lines
    }

    pub(super) async fn close(mut self) -> Report {
        self.tasks.shutdown().await;
        self.frontier.offer(0);
        self.flush().await;
        let (crawler, reason, is_whole) = (self.components.crawler.clone(), self.reason(), self.is_whole());
        crawler.signals.disconnect_all();
        let has_run_its_course = matches!(reason, Reason::Finished | Reason::Incomplete | Reason::Limit(_));
        if has_run_its_course {
            self.writer.sync().await;
            match self.frontier.all_failures().await {
                Ok(all) => all.iter().for_each(|all| self.failures.replace_listed(all)),
                Err(error) => crawler.log.warn(format_args!("only this worker's failures are counted: {error:#}")),
            }
        }
        let mut shortfalls = if has_run_its_course { self.shortfalls() } else { Vec::new() };
        let passes = has_run_its_course && shortfalls.is_empty();
        // Start requests that failed part of the way leave pages out, as do callbacks that all failed.
        let is_broken = self.ending.is_none() && !is_whole
            || crawler.stats.errors() > 0 && crawler.stats.count(Stats::SCRAPED) == 0;
        let closing = Closing { is_good: passes && !is_broken, finishes_job: passes && is_whole };
        let (mut reason, error, withheld) = match self.writer.close(closing).await {
            Closed::Whole(withheld) => (reason, self.error, Some(withheld)),
            Closed::ReaderGone => (Reason::PipeClosed, None, None),
            Closed::Failed(error) => (Reason::Failed, Some(error), None),
        };
        if closing.is_good || passes && crawler.stats.count(Stats::SCRAPED) == 0 {
            let kept = |Withheld { feed, .. }: &Withheld| format!("no item came, so {feed} keeps its old content");
            shortfalls.extend(withheld.iter().flatten().map(kept));
        }
        if matches!(reason, Reason::Finished | Reason::Limit(_)) && !shortfalls.is_empty() {
            reason = Reason::Incomplete;
        }
        let leaving = if is_whole && reason == Reason::Finished { Leaving::Delivered } else { Leaving::Unfinished };
        self.job.leave(&mut *self.frontier, leaving, &crawler.stats).await;
        shortfalls.iter().for_each(|line| crawler.log.error(format_args!("{line}")));
        Report {
            is_whole,
            error,
            shortfalls,
            withheld,
            missed: self.failures.by_cause(),
            ..Report::of(reason, crawler.stats.clone())
        }
    }

    async fn wait_until_settled(&mut self) -> Result<()> {
        while self.frontier.is_unsettled() {
            let news = self.frontier.news().await?;
            self.settle(news)?;
            if self.writer.is_due(tokio::time::Instant::now()) {
                self.flush().await;
            }
        }
        Ok(())
    }
}

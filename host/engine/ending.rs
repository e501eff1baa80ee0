//! How a crawl ends.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio_util::sync::CancellationToken;

use super::outlet::Closing;
use super::writer::Closed;
use super::{Engine, Keeping, Missed, Withheld, expect};
use crate::crawler::{Signal, Stats};
use crate::frontier::Frontier;
use crate::frontier::job::Job;
use crate::http::Cause;

const LEAVING: Duration = Duration::from_secs(5);

/// Ends a crawl from outside.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    pub(crate) gently: CancellationToken,
    pub(crate) now: CancellationToken,
}

impl Stop {
    /// Finishes what is in flight, and starts nothing more.
    pub fn gently(&self) {
        self.gently.cancel();
    }

    /// Drops what is in flight too. What was committed is still written.
    pub fn now(&self) {
        self.now.cancel();
    }

    /// One that stops when this does, but not the other way round.
    pub(crate) fn child(&self) -> Self {
        Self { gently: self.gently.child_token(), now: self.now.child_token() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    Finished,
    /// It ran to its end, but its result is not good. [`Report::shortfalls`] says why.
    Incomplete,
    /// A `CLOSESPIDER_*` setting, named in lower case.
    Limit(&'static str),
    Shutdown,
    /// The reader of the items went away.
    PipeClosed,
    Failed,
}

impl Reason {
    /// The value of the stat `finish_reason`.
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

/// How a crawl ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    pub reason: Reason,
    /// The counts as they stood at the end.
    pub stats: Arc<Stats>,
    /// Why the crawl failed, if it did.
    pub(crate) error: Option<anyhow::Error>,
    /// What was not fetched.
    pub missed: BTreeMap<Cause, Missed>,
    /// A line for each way in which the result is incomplete, or below what was expected.
    pub shortfalls: Vec<String>,
    pub(crate) withheld: Vec<Withheld>,
}

impl Report {
    pub(crate) fn of(reason: Reason, stats: Arc<Stats>) -> Self {
        stats.finish(reason.name());
        Self { reason, stats, error: None, missed: BTreeMap::new(), shortfalls: Vec::new(), withheld: Vec::new() }
    }
}

impl Engine {
    pub(super) fn fail(&mut self, error: anyhow::Error) {
        self.ending = Some(Reason::Failed);
        self.error.get_or_insert(error);
    }

    /// `in_haste` skips whatever would call a plugin.
    pub(super) async fn close(mut self, in_haste: bool) -> Report {
        self.tasks.shutdown().await;
        self.frontier.offer(0);
        let progress = self.frontier.progress();
        let is_whole = self.ending.is_none() && self.frontier.waiting() == 0 && progress.starts_done;
        if matches!(self.ending, None | Some(Reason::Limit(_))) && !progress.any_usable {
            self.fail(match (self.ending, progress.start_cursor) {
                (Some(limit), _) => anyhow!(
                    "{} was reached before any start request got a usable response",
                    limit.name().to_ascii_uppercase()
                ),
                (None, 0) => anyhow!("the spider has no start requests; give it a URL to start from"),
                (None, _) => anyhow!("no start request got a usable response"),
            });
        }
        if !in_haste && let Err(error) = self.last_words().await {
            self.fail(error);
        }
        self.flush().await;
        let (crawler, reason) = (&self.parts.crawler, self.ending.unwrap_or(Reason::Finished));
        crawler.signals.disconnect_all();
        let has_run_its_course = matches!(reason, Reason::Finished | Reason::Limit(_));
        let mut shortfalls = Vec::new();
        if has_run_its_course {
            self.writer.sync().await;
            shortfalls.extend(expect::of_items(&crawler.settings, &crawler.stats));
            shortfalls.extend(expect::of_requests(&crawler.settings, expect::Requests::default()));
        }
        let gave_only_errors = self.tally.items == 0 && crawler.stats.errors() > 0;
        let passes = has_run_its_course && shortfalls.is_empty();
        let closing = Closing { is_good: passes && !gave_only_errors, finishes_job: passes && is_whole };
        let (mut reason, error, withheld) = match self.writer.close(closing).await {
            Closed::Whole(withheld) => (reason, self.error, withheld),
            Closed::ReaderGone => (Reason::PipeClosed, None, Vec::new()),
            Closed::Failed(error) => (Reason::Failed, Some(error), Vec::new()),
        };
        if closing.is_good {
            shortfalls.extend(
                withheld.iter().map(|Withheld { feed, .. }| format!("no item came, so {feed} keeps its old content")),
            );
        }
        if matches!(reason, Reason::Finished | Reason::Limit(_)) && !shortfalls.is_empty() {
            reason = Reason::Incomplete;
        }
        if let Frontier::Shared(shared) = &mut self.frontier {
            let has_delivered = is_whole && reason == Reason::Finished;
            // A worker that cannot say that it leaves is missed when its leases run out.
            if let Ok(Ok(totals)) = tokio::time::timeout(LEAVING, shared.leave(has_delivered)).await {
                totals.into_iter().for_each(|(key, count)| crawler.stats.set(&format!("job/{key}"), count));
                if let (Keeping::Collector(folder), true) = (&self.keeping, has_delivered) {
                    Job::remove(folder);
                }
            }
        }
        shortfalls.iter().for_each(|line| crawler.log.error(format_args!("{line}")));
        Report {
            error,
            shortfalls,
            withheld,
            missed: self.misses.by_cause,
            ..Report::of(reason, crawler.stats.clone())
        }
    }

    async fn last_words(&mut self) -> Result<()> {
        let (parts, reason) = (self.parts.clone(), self.ending.unwrap_or(Reason::Finished));
        // Without a job to keep them, items that wait for downloads go on without.
        if self.frontier.journal().is_none() && !parts.pipelines.is_empty() {
            while let Frontier::Local(local) = &mut self.frontier {
                let mut parked = Vec::new();
                local.drain(|request| parked.extend(request.is_for_item().then_some(request)))?;
                if parked.is_empty() {
                    break;
                }
                for request in parked {
                    self.commit(None, parts.unpark(&request, Err(&Cause::Stopped.into())).await)?;
                }
            }
        }
        for signal in [Signal::SpiderClosed(reason.name()), Signal::EngineStopped] {
            self.wait_until_settled().await?;
            parts.crawler.signals.announce(signal);
            let mut outcome = parts.deliver_signals().await;
            outcome.commit.requests.clear();
            self.commit(None, outcome)?;
        }
        self.wait_until_settled().await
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

//! The requests that were not fetched: their stats, their log lines, and their count by cause for the summary.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use log::Level;
use url::Url;

use crate::context::{Crawler, Event};
use crate::job::folder::JobFolder;
use crate::model::{Cause, FailedRequest, Failure, Refusal};
use crate::secrets::{Redacted, redacted_link};

/// A request that was refused or failed for good.
pub struct RequestFailure {
    /// The request's URL, or the text of a link that is not a URL.
    pub url: Result<Url, String>,
    pub failure: Failure,
    /// The request is a start request. Without it the crawl may have nothing to do, so its failure is always logged.
    pub is_start: bool,
    pub disposition: Disposition,
}

/// The ways in which a job treats a request that was not fetched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disposition {
    /// The job only counts the request.
    Final,
    /// The job lists the request among its failures, which can be retried.
    Listed,
    /// The job keeps the request for its next run, and the crawl is incomplete.
    Postponed,
}

/// The requests that were not fetched for one cause.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Missed {
    pub count: u64,
    pub example: String,
}

pub struct FailureLog {
    crawler: Arc<Crawler>,
    counts: BTreeMap<(Cause, Disposition), Missed>,
    /// The hashes of the causes and hosts that have had their one log line.
    reported: HashSet<u64>,
}

impl FailureLog {
    pub fn new(crawler: Arc<Crawler>) -> Self {
        Self { crawler, counts: BTreeMap::new(), reported: HashSet::default() }
    }

    fn count(&mut self, cause: Cause, disposition: Disposition, count: u64, example: impl FnOnce() -> String) {
        self.counts.entry((cause, disposition)).or_insert_with(|| Missed { count: 0, example: example() }).count +=
            count;
    }

    /// Returns what a job must keep beside its list of failures, for its summary.
    pub fn unlisted(&self) -> Vec<(Cause, u64, String)> {
        let unlisted = self.counts.iter().filter(|((_, disposition), _)| *disposition == Disposition::Final);
        unlisted.map(|((cause, _), missed)| (*cause, missed.count, missed.example.clone())).collect()
    }

    /// Restores the counts of what the earlier runs of a job did not fetch.
    pub fn restore(&mut self, job: &JobFolder) -> anyhow::Result<()> {
        for (cause, count, example) in &job.progress.missed {
            self.count(*cause, Disposition::Final, *count, || example.clone());
        }
        job.each_failure(|failure| {
            self.restore_listed(&failure);
            Ok(())
        })
    }

    /// Counts one of the failures that a job lists. Those of callbacks are counted in the stats.
    fn restore_listed(&mut self, failure: &FailedRequest) {
        if let Some(cause) = Cause::from_stored(&failure.cause, &failure.message) {
            self.count(cause, Disposition::Listed, 1, || Redacted(&failure.request.url).to_string());
        }
    }

    /// Takes the failures of all a job's workers in place of this one's.
    pub fn replace_listed(&mut self, failures: &[FailedRequest]) {
        self.counts.retain(|(_, disposition), _| *disposition != Disposition::Listed);
        failures.iter().for_each(|failure| self.restore_listed(failure));
    }

    fn total(&self, is_counted: impl Fn(Cause, Disposition) -> bool) -> u64 {
        self.counts
            .iter()
            .filter(|((cause, disposition), _)| is_counted(*cause, *disposition))
            .map(|(_, missed)| missed.count)
            .sum()
    }

    pub fn postponed(&self) -> u64 {
        self.total(|_, disposition| disposition == Disposition::Postponed)
    }

    /// Returns how many requests were wanted and allowed, but brought no page.
    pub fn failed(&self) -> u64 {
        use Cause::{Dropped, RedirectedToSeen, Refused, RobotsForbidden, Stopped};
        self.total(|cause, _| !matches!(cause, Refused(_) | RobotsForbidden | RedirectedToSeen | Dropped | Stopped))
    }

    pub fn by_cause(self) -> BTreeMap<Cause, Missed> {
        let mut all = BTreeMap::<Cause, Missed>::new();
        for ((cause, _), missed) in self.counts {
            all.entry(cause).and_modify(|known| known.count += missed.count).or_insert(missed);
        }
        all
    }

    fn is_first(&mut self, stat: &str, host_and_port: (&str, Option<u16>)) -> bool {
        let hash = self.reported.hasher().hash_one((stat, host_and_port));
        self.reported.insert(hash)
    }

    pub fn record(&mut self, RequestFailure { url, failure, is_start, disposition }: RequestFailure) {
        let about = failure.cause.about();
        let shown = || match &url {
            Ok(url) => Redacted(url).to_string(),
            Err(link) => format!("\"{:.200}\"", redacted_link(link)),
        };
        self.crawler.stats.increment(about.stat);
        self.count(failure.cause, disposition, 1, shown);

        let host = url.as_ref().ok().and_then(Url::host_str).unwrap_or_default().trim_end_matches('.');
        let port = url.as_ref().ok().and_then(Url::port_or_known_default);
        let (level, advice) = match failure.cause {
            Cause::Refused(Refusal::Offsite | Refusal::Fenced) if self.is_first(about.stat, (host, None)) => {
                self.crawler.stats.increment("offsite/domains");
                (Level::Info, format!("; {host} is not in {}", about.cure))
            }
            Cause::Refused(Refusal::Private) if self.is_first(about.stat, (host, port)) => {
                (Level::Warn, format!("; to allow it, add {host}:{} to {}", port.unwrap_or_default(), about.cure))
            }
            Cause::Refused(Refusal::Offsite | Refusal::Fenced | Refusal::Private) if !is_start => return,
            Cause::Refused(_)
            | Cause::RobotsForbidden
            | Cause::HostDown
            | Cause::NotCached
            | Cause::RedirectedToSeen
            | Cause::Dropped => (Level::Debug, String::new()),
            Cause::RobotsUnreachable | Cause::LongWait if !self.is_first(about.stat, (host, port)) => {
                (Level::Debug, String::new())
            }
            Cause::Status(..500) => (Level::Info, String::new()),
            Cause::Status(_)
            | Cause::Timeout
            | Cause::Dns
            | Cause::Connect
            | Cause::Tls
            | Cause::Handshake
            | Cause::Proxy
            | Cause::BrokenReply
            | Cause::Undecodable
            | Cause::TooLarge
            | Cause::FileTooLarge
            | Cause::TooManyRedirects
            | Cause::LongWait
            | Cause::RobotsUnreachable
            | Cause::Stopped
            | Cause::Render
            | Cause::Step
            | Cause::NoBrowser
            | Cause::Machine => (Level::Warn, String::new()),
        };
        let level = if is_start { level.min(Level::Warn) } else { level };
        let verb = if matches!(failure.cause, Cause::Refused(_)) { "refused" } else { "did not get" };
        let shown = std::fmt::from_fn(|out| out.write_str(&shown()));
        self.crawler.log.event(
            Event::Missed(url.as_ref().ok(), &failure),
            level,
            format_args!("{verb} {shown}: {failure}{advice}"),
        );
    }
}

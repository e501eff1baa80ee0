//! What was not fetched: its stats, its log lines, and its count by cause for the summary.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use log::Level;
use url::Url;

use crate::context::{Crawler, Event};
use crate::job::folder::JobFolder;
use crate::model::link::Redacted;
use crate::model::{Cause, FailedRequest, Failure, Refusal};

/// A request that was refused or failed for good.
pub struct Miss {
    /// A link that is not a URL is kept as text.
    pub url: Result<Url, String>,
    pub failure: Failure,
    /// Without it the crawl may have nothing to do, so it is never passed over in silence.
    pub is_start: bool,
    pub fate: Fate,
}

/// What a job does with a request that was missed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// It only counts it.
    Final,
    /// It lists it among its failures, which can be tried again.
    Listed,
    /// It keeps it for its next run, and the crawl is incomplete.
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
    tallies: BTreeMap<(Cause, Fate), Missed>,
    /// Hashes of what has had its one log line.
    reported: HashSet<u64>,
}

impl FailureLog {
    pub fn new(crawler: Arc<Crawler>) -> Self {
        Self { crawler, tallies: BTreeMap::new(), reported: HashSet::default() }
    }

    fn count(&mut self, cause: Cause, fate: Fate, count: u64, example: impl FnOnce() -> String) {
        self.tallies.entry((cause, fate)).or_insert_with(|| Missed { count: 0, example: example() }).count += count;
    }

    /// Returns what a job must keep beside its list of failures, for its summary.
    pub fn unlisted(&self) -> Vec<(Cause, u64, String)> {
        let unlisted = self.tallies.iter().filter(|((_, fate), _)| *fate == Fate::Final);
        unlisted.map(|((cause, _), missed)| (*cause, missed.count, missed.example.clone())).collect()
    }

    /// Takes on what the earlier runs of a job have missed.
    pub fn restore(&mut self, job: &JobFolder) -> anyhow::Result<()> {
        for (cause, count, example) in &job.progress.missed {
            self.count(*cause, Fate::Final, *count, || example.clone());
        }
        job.each_failure(|failure| {
            self.restore_listed(&failure);
            Ok(())
        })
    }

    /// Counts one of the failures that a job lists. Those of callbacks are counted in the stats.
    fn restore_listed(&mut self, failure: &FailedRequest) {
        if let Some(cause) = Cause::from_stored(&failure.cause, &failure.message) {
            self.count(cause, Fate::Listed, 1, || Redacted(&failure.request.url).to_string());
        }
    }

    /// Takes the failures of all a job's workers in place of this one's.
    pub fn replace_listed(&mut self, failures: &[FailedRequest]) {
        self.tallies.retain(|(_, fate), _| *fate != Fate::Listed);
        failures.iter().for_each(|failure| self.restore_listed(failure));
    }

    fn total(&self, is_counted: impl Fn(Cause, Fate) -> bool) -> u64 {
        self.tallies.iter().filter(|((cause, fate), _)| is_counted(*cause, *fate)).map(|(_, missed)| missed.count).sum()
    }

    pub fn postponed(&self) -> u64 {
        self.total(|_, fate| fate == Fate::Postponed)
    }

    /// Returns how many requests were wanted and allowed, but brought no page.
    pub fn failed(&self) -> u64 {
        use Cause::{Dropped, RedirectedToSeen, Refused, RobotsForbidden, Stopped};
        self.total(|cause, _| !matches!(cause, Refused(_) | RobotsForbidden | RedirectedToSeen | Dropped | Stopped))
    }

    pub fn by_cause(self) -> BTreeMap<Cause, Missed> {
        let mut all = BTreeMap::<Cause, Missed>::new();
        for ((cause, _), missed) in self.tallies {
            all.entry(cause).and_modify(|known| known.count += missed.count).or_insert(missed);
        }
        all
    }

    fn is_first(&mut self, stat: &str, place: (&str, Option<u16>)) -> bool {
        let hash = self.reported.hasher().hash_one((stat, place));
        self.reported.insert(hash)
    }

    pub fn record(&mut self, Miss { url, failure, is_start, fate }: Miss) {
        let about = failure.cause.about();
        let shown = || match &url {
            Ok(url) => Redacted(url).to_string(),
            // Only what lies between a password and a query is sure to hold no secret.
            Err(link) => format!(
                "\"{:.200}\"",
                link.rsplit('@').next().and_then(|rest| rest.split(['?', ';']).next()).unwrap_or_default()
            ),
        };
        self.crawler.stats.increment(about.stat);
        self.count(failure.cause, fate, 1, shown);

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
            _ => (Level::Warn, String::new()),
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

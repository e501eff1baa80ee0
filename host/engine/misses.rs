//! What was not fetched: its stats, its log lines, and its count by cause for the summary.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use log::Level;
use url::Url;

use crate::crawler::{Crawler, Event};
use crate::http::link::Shown;
use crate::http::{Cause, Failure, Refusal};

/// A request that was refused or failed for good.
pub struct Miss {
    /// A link that is not a URL is kept as text.
    pub url: Result<Url, String>,
    pub failure: Failure,
    /// Without it the crawl may have nothing to do, so it is never passed over in silence.
    pub is_start: bool,
}

/// The requests that were not fetched for one cause.
#[derive(Debug)]
#[non_exhaustive]
pub struct Missed {
    pub count: u64,
    pub example: String,
}

pub struct Misses {
    crawler: Arc<Crawler>,
    pub by_cause: BTreeMap<Cause, Missed>,
    /// Hashes of what has had its one log line.
    reported: HashSet<u64>,
}

impl Misses {
    pub fn new(crawler: Arc<Crawler>) -> Self {
        Self { crawler, by_cause: BTreeMap::new(), reported: HashSet::default() }
    }

    fn is_first(&mut self, stat: &str, place: (&str, Option<u16>)) -> bool {
        let hash = self.reported.hasher().hash_one((stat, place));
        self.reported.insert(hash)
    }

    pub fn record(&mut self, Miss { url, failure, is_start }: Miss) {
        let about = failure.cause.about();
        let shown = || match &url {
            Ok(url) => Shown(url).to_string(),
            // Only what lies between a password and a query is sure to hold no secret.
            Err(link) => format!(
                "\"{:.200}\"",
                link.rsplit('@').next().and_then(|rest| rest.split(['?', ';']).next()).unwrap_or_default()
            ),
        };
        self.crawler.stats.increment(about.stat);
        self.by_cause.entry(failure.cause).or_insert_with(|| Missed { count: 0, example: shown() }).count += 1;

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

//! The frontier holds the requests that have been seen, those that wait and those that are leased.
//!
//! A request leaves the frontier only by a lease, and a lease ends only by one [`Commit`]. Nothing
//! here touches a site or a plugin.

pub mod journal;
mod local;
pub mod redis;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::SystemTime;

use anyhow::Result;
use async_trait::async_trait;

use self::journal::{Failed, Journal, Progress};
pub use self::local::LocalFrontier;
pub use self::local::dupefilter::{DefaultDupeFilter, DupeFilter};
pub use self::local::queue::{Queued, RequestQueue, Spill};
pub use self::local::scheduler::{ByHost, NewQueue, Scheduler};
use crate::context::{Change, Crawler, Signal, SignalKind, Transaction};
use crate::download::pace::DownloadSlot;
use crate::model::{Admitted, FailedRequest, Fingerprint, HostPace, Item, Pacing, Request};

/// A request that is in progress.
#[derive(Debug)]
#[must_use]
pub struct Lease {
    pub request: Arc<Admitted>,
    /// The request is a redirect to a page that has been seen, so no callback is to get that page again.
    pub is_duplicate: bool,
    /// The host's pace as the other workers know it, and later as this one does. It is `None` in a local frontier.
    pace: Option<HostPace>,
    ticket: Ticket,
}

#[derive(Debug)]
enum Ticket {
    Number(u64),
    Token(String),
}

impl Lease {
    /// Records what this worker has learnt of the host's pace, for any others that share the host.
    pub fn report_pace(&mut self, pace_of: impl FnOnce(&str) -> HostPace) {
        self.pace = self.pace.map(|_| pace_of(self.request.host()));
    }

    fn number(&self) -> u64 {
        if let Ticket::Number(number) = self.ticket { number } else { 0 }
    }
}

/// A batch of start requests.
#[derive(Clone, Copy, Debug)]
pub struct Starts {
    /// The number of start requests before this batch. It is `None` if the spider's differ from the job's, as
    /// there is no telling where.
    pub from: Option<u64>,
    pub count: u32,
    /// The digest of all the start requests up to its end.
    pub digest: u64,
    pub are_last: bool,
}

/// A commit is all that the end of a request changes. It takes effect whole or not at all.
#[derive(Debug, Default)]
pub struct Commit {
    /// The same request again, as a retry or as the next hop of a redirect.
    pub next: Option<Admitted>,
    /// The request ended in a page that reached a callback.
    pub delivered: bool,
    /// The reason why the request or its callback failed for good.
    pub failed: Option<Failed>,
    /// The request is left for a later run of the job. Nothing else in the commit counts.
    pub is_postponed: bool,
    pub starts: Option<Starts>,
    /// The signal, of those that begin and end a run, whose answers these are.
    pub answers: Option<SignalKind>,
    pub requests: Vec<Admitted>,
    pub items: Vec<Item>,
    pub stores: Vec<Transaction>,
    /// The changes to cookies and to the hosts' health, for a Redis frontier. Those of a `JOBDIR` job go in
    /// its journal.
    pub learnt: Vec<Change>,
}

impl Commit {
    /// Returns whether the request gave a redirect and no page.
    fn redirects(&self) -> bool {
        !self.delivered && self.next.as_ref().is_some_and(|next| !next.is_retry)
    }
}

/// The results of commits that have taken effect.
#[derive(Default)]
pub struct Settled {
    pub scraped: Vec<Item>,
    /// The items of all the workers, which a Redis job's collector writes instead of its own.
    pub collected: Option<Vec<Item>>,
    /// The cookies that other workers have changed.
    pub cookies: Vec<(String, Option<String>)>,
    /// The health that other workers have learnt, by origin.
    pub health: Vec<(String, String)>,
}

/// Returns what tells a start request from the others, also where it skips the duplicate filter.
pub fn start_key(request: &Request) -> Fingerprint {
    let options = &request.options;
    let rest = serde_json::json!(["start", options.callback, options.state.as_ref().map(|state| state.get())]);
    let hash = blake3::Hasher::new().update(&Fingerprint::of(request).0).update(rest.to_string().as_bytes()).finalize();
    Fingerprint(hash.as_bytes().as_chunks().0[0])
}

/// Returns whether the request is a redirect to a URL that may have been seen.
fn is_filtered_hop(request: &Admitted) -> bool {
    !request.redirects.is_empty() && !request.skips_filter()
}

/// Updates the stats and sends the signals for a commit's requests, each of which comes with whether it was new.
fn count_requests<'a>(
    crawler: &Crawler,
    next: Option<&'a Admitted>,
    requests: impl Iterator<Item = (&'a Admitted, bool)>,
) {
    let Crawler { settings, stats, signals, .. } = crawler;
    let (mut deepest, mut filtered, mut enqueued) = (None, 0, usize::from(next.is_some()));
    next.inspect(|next| signals.send(SignalKind::RequestScheduled, || Signal::RequestScheduled(next.boxed())));
    for (request, is_new) in requests {
        if !is_new {
            filtered += 1;
            crawler.released.add(request);
            signals.send(SignalKind::RequestDropped, || Signal::RequestDropped(request.boxed(), "duplicate"));
            continue;
        }
        signals.send(SignalKind::RequestScheduled, || Signal::RequestScheduled(request.boxed()));
        enqueued += 1;
        deepest = deepest.max(Some(request.depth));
        if settings.depth_stats_verbose {
            stats.increment(&format!("request_depth_count/{}", request.depth));
        }
    }
    deepest.inspect(|&depth| stats.raise_to("request_depth_max", depth.into()));
    stats.add("dupefilter/filtered", filtered);
    stats.add("scheduler/enqueued", enqueued);
}

/// The function that asks for a download slot at a host.
pub type AskForSlot<'a> = &'a mut dyn FnMut(&Arc<str>, Pacing) -> Option<DownloadSlot>;

/// The states in which a run can leave its frontier.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaving {
    /// The crawl has finished, and this run's feeds are whole.
    Delivered,
    /// Requests or items are left for another run.
    Unfinished,
}

/// A frontier holds a crawl's requests, in this process or on a Redis server. Only the Redis frontier has
/// work to do in the methods that have defaults.
#[async_trait]
pub trait Frontier: Send {
    /// Returns how many requests wait. With none, and none in progress here, there is nothing left to do.
    fn waiting(&self) -> usize;

    fn progress(&self) -> Progress;

    /// Returns whether more start requests are wanted now.
    fn takes_starts(&self) -> bool;

    /// Returns when the next request that is backing off may go, unless the news will say.
    fn next_due(&self) -> Option<SystemTime>;

    /// Returns the best request whose host gets a slot from `ask`. A host that does not is passed over until
    /// [`wake`](Self::wake) names it.
    fn lease(&mut self, ask: AskForSlot<'_>) -> Result<Option<(Lease, DownloadSlot)>>;

    fn wake(&mut self, host: &str);

    /// Puts a request back where it was, untried.
    fn release(&mut self, lease: Lease) -> Result<()>;

    /// Ends a lease if there is one. What does not take effect at once comes later from [`poll_news`](Self::poll_news).
    fn commit(&mut self, lease: Option<Lease>, commit: Commit) -> Result<Option<Settled>>;

    /// Passes to `take` every waiting request that would end with this process, whatever its time or its host's pace.
    fn drain(&mut self, take: &mut dyn FnMut(Arc<Admitted>)) -> Result<()>;

    /// Returns what a job's folder has yet to be told, if one keeps this frontier.
    fn journal(&mut self) -> Option<&mut Journal>;

    /// Says how many requests the engine can have in progress.
    fn offer(&mut self, _capacity: usize) {}

    /// Returns whether news of this run's commits is still to come.
    fn is_unsettled(&self) -> bool {
        false
    }

    fn poll_news(&mut self, _context: &mut Context<'_>) -> Poll<Result<Settled>> {
        Poll::Pending
    }

    /// Returns how many requests all the workers have left for a later run, unless this run's own count is the whole.
    fn all_postponed(&self) -> Option<u64> {
        None
    }

    /// Returns the failures of all the workers, unless this run's own are the whole.
    async fn all_failures(&mut self) -> Result<Option<Vec<FailedRequest>>> {
        Ok(None)
    }

    /// Gives back what this run still holds. Returns the counts of all the workers together.
    async fn leave(&mut self, _leaving: Leaving) -> Result<BTreeMap<String, u64>> {
        Ok(BTreeMap::new())
    }
}

impl dyn Frontier {
    /// Waits for the commits that have taken effect since the last call. It loses nothing if it is dropped meanwhile.
    pub async fn news(&mut self) -> Result<Settled> {
        std::future::poll_fn(|context| self.poll_news(context)).await
    }
}

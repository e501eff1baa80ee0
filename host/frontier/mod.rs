//! What has been seen, what waits and what is leased.
//!
//! A request leaves the frontier only by a lease, and a lease ends only by one [`Commit`]. Nothing
//! here touches a site or a plugin.

pub mod journal;
mod local;
pub mod redis;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;

use self::journal::{Failed, Journal, Progress};
pub use self::local::Local;
pub use self::local::dupefilter::{DupeFilter, Seen};
pub use self::local::queue::{Queued, RequestQueue, Spill};
pub use self::local::scheduler::{ByHost, NewQueue, Scheduler};
use self::redis::Shared;
use crate::context::{Change, Crawler, Signal, SignalKind, Transaction};
use crate::model::{Admitted, Fingerprint, HostPace, Item, Request};

/// A request that is in work.
#[derive(Debug)]
#[must_use]
pub struct Lease {
    pub request: Arc<Admitted>,
    /// It is a redirect to a page that has been seen, so no callback is to get that page again.
    pub is_duplicate: bool,
    /// For a shared frontier: what the other workers know of the host, and then what this one does.
    pub pace: HostPace,
    ticket: Ticket,
}

#[derive(Debug)]
enum Ticket {
    Number(u64),
    Token(String),
}

impl Lease {
    fn number(&self) -> u64 {
        if let Ticket::Number(number) = self.ticket { number } else { 0 }
    }
}

/// A batch of start requests.
#[derive(Clone, Copy, Debug)]
pub struct Starts {
    /// How many came before it. There is no telling where the spider's differ from those that the job has.
    pub from: Option<u64>,
    pub count: u32,
    /// The digest of all the start requests up to its end.
    pub digest: u64,
    pub are_last: bool,
}

/// All that the end of a request changes. It takes effect whole or not at all.
#[derive(Debug, Default)]
pub struct Commit {
    /// The same request again, as a retry or as the next hop of a redirect.
    pub next: Option<Admitted>,
    /// The request ended in a page that reached a callback.
    pub delivered: bool,
    /// Why the request or its callback failed for good.
    pub failed: Option<Failed>,
    /// The request is left for a later run of the job. Nothing else in the commit counts.
    pub is_postponed: bool,
    pub starts: Option<Starts>,
    /// The signal, of those that begin and end a run, whose answers these are.
    pub answers: Option<SignalKind>,
    pub requests: Vec<Admitted>,
    pub items: Vec<Item>,
    pub stores: Vec<Transaction>,
    /// The changes to cookies and to the hosts' health, for a shared frontier. A job's go in its journal.
    pub learnt: Vec<Change>,
}

impl Commit {
    /// Returns whether the request gave a redirect and no page.
    fn redirects(&self) -> bool {
        !self.delivered && self.next.as_ref().is_some_and(|next| !next.is_retry)
    }
}

/// What has come to count.
#[derive(Default)]
pub struct Settled {
    pub scraped: Vec<Item>,
    /// For a shared frontier's collector, the items of all the workers, to write in place of its own.
    pub collected: Option<Vec<Item>>,
    /// Those that other workers have changed.
    pub cookies: Vec<(String, Option<String>)>,
    /// What other workers have learnt of each of these origins.
    pub health: Vec<(String, String)>,
}

/// Returns what tells a start request from the others, also where it skips the duplicate filter.
pub fn start_key(request: &Request) -> Fingerprint {
    let options = &request.options;
    let rest = serde_json::json!(["start", options.callback, options.state.as_ref().map(|state| state.get())]);
    let hash = blake3::Hasher::new().update(&Fingerprint::of(request).0).update(rest.to_string().as_bytes()).finalize();
    Fingerprint(hash.as_bytes().as_chunks().0[0])
}

/// Whether the request is a redirect to a URL that may have been seen.
fn is_filtered_hop(request: &Admitted) -> bool {
    !request.redirects.is_empty() && !request.skips_filter()
}

/// The stats and signals for a commit's requests, each with whether it was new.
fn count_requests<'a>(
    crawler: &Crawler,
    next: Option<&'a Admitted>,
    requests: impl Iterator<Item = (&'a Admitted, bool)>,
) {
    let Crawler { settings, stats, signals, .. } = crawler;
    let (mut deepest, mut counts) = (None, [0, usize::from(next.is_some())]);
    next.inspect(|next| signals.send(SignalKind::RequestScheduled, || Signal::RequestScheduled(next.boxed())));
    for (request, is_new) in requests {
        counts[usize::from(is_new)] += 1;
        if !is_new {
            signals.send(SignalKind::RequestDropped, || Signal::RequestDropped(request.boxed(), "duplicate"));
            continue;
        }
        signals.send(SignalKind::RequestScheduled, || Signal::RequestScheduled(request.boxed()));
        deepest = deepest.max(Some(request.depth));
        if settings.depth_stats_verbose {
            stats.increment(&format!("request_depth_count/{}", request.depth));
        }
    }
    deepest.inspect(|&depth| stats.raise_to("request_depth_max", depth.into()));
    stats.add("dupefilter/filtered", counts[0]);
    stats.add("scheduler/enqueued", counts[1]);
}

pub enum Frontier {
    Local(Box<Local>),
    Shared(Box<Shared>),
}

impl Frontier {
    /// How many requests wait. With none, and none in work here, there is nothing left to do.
    pub fn waiting(&self) -> usize {
        match self {
            Self::Local(local) => local.waiting(),
            Self::Shared(shared) => shared.waiting(),
        }
    }

    pub fn progress(&self) -> Progress {
        match self {
            Self::Local(local) => local.progress.clone(),
            Self::Shared(shared) => shared.progress(),
        }
    }

    /// Returns how many requests all the workers have left for a later run, if there are several.
    pub fn postponed(&self) -> Option<u64> {
        match self {
            Self::Local(_) => None,
            Self::Shared(shared) => Some(shared.postponed()),
        }
    }

    pub fn takes_starts(&self) -> bool {
        match self {
            Self::Local(local) => !local.progress.starts_done,
            Self::Shared(shared) => shared.takes_starts(),
        }
    }

    /// When the next request that is backing off may go, unless [`news`](Self::news) will say.
    pub fn next_due(&self) -> Option<SystemTime> {
        if let Self::Local(local) = self { local.next_due() } else { None }
    }

    /// Says how many requests the engine can have in work.
    pub fn offer(&mut self, capacity: usize) {
        if let Self::Shared(shared) = self {
            shared.offer(capacity);
        }
    }

    /// The best request whose host gets a turn from `ask`. A host that does not is passed over until
    /// [`wake`](Self::wake) names it.
    pub fn lease<T>(&mut self, mut ask: impl FnMut(&Arc<str>, Turn) -> Option<T>) -> Result<Option<(Lease, T)>> {
        match self {
            Self::Local(local) => {
                let hosts = local.hosts();
                local.lease(|host| ask(host, Turn::Among(hosts)))
            }
            Self::Shared(shared) => Ok(shared.lease(|host, pace| ask(host, Turn::Given(pace)))),
        }
    }

    pub fn wake(&mut self, host: &str) {
        match self {
            Self::Local(local) => local.wake(host),
            Self::Shared(shared) => shared.wake(host),
        }
    }

    /// Puts a request back in its old place, untried.
    pub fn release(&mut self, lease: Lease) -> Result<()> {
        match self {
            Self::Local(local) => local.release(lease)?,
            Self::Shared(shared) => shared.release(lease),
        }
        Ok(())
    }

    /// Ends a lease if there is one. What does not count at once comes as [`news`](Self::news).
    pub fn commit(&mut self, lease: Option<Lease>, commit: Commit) -> Result<Option<Settled>> {
        match self {
            Self::Local(local) => return local.commit(lease, commit).map(Some),
            Self::Shared(shared) => shared.commit(lease, commit),
        }
        Ok(None)
    }

    pub fn is_unsettled(&self) -> bool {
        matches!(self, Self::Shared(shared) if shared.is_unsettled())
    }

    pub async fn news(&mut self) -> Result<Settled> {
        if let Self::Shared(shared) = self { shared.news().await } else { std::future::pending().await }
    }

    /// What a job has yet to be told, if the frontier is a job's.
    pub fn journal(&mut self) -> Option<&mut Journal> {
        if let Self::Local(local) = self { local.journal.as_mut() } else { None }
    }
}

/// How a host's turn is decided.
pub enum Turn {
    /// By the pace in this process, where this many hosts have requests.
    Among(usize),
    /// The server has given it.
    Given(HostPace),
}

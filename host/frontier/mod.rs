//! What has been seen, what waits and what is leased.
//!
//! A request leaves the frontier only by a lease, and a lease ends only by one [`Commit`]. Nothing
//! here touches the network or a plugin.

mod queue;
#[cfg(test)]
mod tests;

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};

use self::queue::Queue;
use crate::crawler::{Crawler, Transaction};
use crate::http::{Admitted, Fingerprint, Item};

/// A request that is in work.
#[derive(Debug)]
#[must_use]
pub struct Lease {
    pub request: Arc<Admitted>,
    /// It is a redirect to a page that has been seen, so no callback is to get that page again.
    pub is_duplicate: bool,
    turn: u64,
}

/// All that the end of a request changes. It takes effect whole or not at all.
#[derive(Debug, Default)]
pub struct Commit {
    /// The same request again, as a retry or as the next hop of a redirect.
    pub next: Option<Admitted>,
    /// The request ended in a page that reached a callback.
    pub delivered: bool,
    pub requests: Vec<Admitted>,
    pub items: Vec<Item>,
    pub store: Option<Transaction>,
}

pub struct Frontier {
    crawler: Arc<Crawler>,
    seen: HashSet<Fingerprint>,
    /// What is seen but gave a redirect, not a page. A hop may come back to it, as one does after a
    /// cookie is set or a login made.
    redirected: HashSet<Fingerprint>,
    /// The redirect hops that are leased, each with the hops to the same URL that wait for its end.
    ///
    /// A hop counts as seen only when it turns out to be a page. Many pages may redirect through
    /// one URL, such as one that sets a cookie, and each must get through; but two that redirect
    /// to one page must yield it once.
    hops: HashMap<Fingerprint, Vec<Lease>>,
    queue: Queue,
    start_cursor: u64,
}

/// Whether the request is a redirect to a URL that may have been seen.
fn is_filtered_hop(request: &Admitted) -> bool {
    !request.redirects.is_empty() && !request.options.dont_filter
}

impl Frontier {
    pub fn new(crawler: Arc<Crawler>) -> Self {
        Self {
            crawler,
            seen: HashSet::default(),
            redirected: HashSet::default(),
            hops: HashMap::default(),
            queue: Queue::default(),
            start_cursor: 0,
        }
    }

    /// How many requests wait.
    pub fn waiting(&self) -> usize {
        self.queue.len()
    }

    /// How many hosts have requests that wait or are leased.
    pub fn hosts(&self) -> usize {
        self.queue.hosts()
    }

    /// How many start requests have been committed.
    pub fn start_cursor(&self) -> u64 {
        self.start_cursor
    }

    /// When the next request that is backing off may go.
    pub fn next_due(&self) -> Option<SystemTime> {
        self.queue.next_due()
    }

    /// The best request whose host gets a turn from `ask`. A host that does not is passed over
    /// until [`wake`](Self::wake) names it.
    pub fn lease<T>(&mut self, mut ask: impl FnMut(&Arc<str>) -> Option<T>) -> Option<(Lease, T)> {
        loop {
            let (mut lease, turn) = self.queue.pop(&mut ask)?;
            if is_filtered_hop(&lease.request) {
                let fingerprint = lease.request.fingerprint();
                lease.is_duplicate = self.seen.contains(&fingerprint) && !self.redirected.contains(&fingerprint);
                match self.hops.entry(fingerprint) {
                    Entry::Vacant(first) => _ = first.insert(Vec::new()),
                    Entry::Occupied(mut leased) => {
                        leased.get_mut().push(lease);
                        continue;
                    }
                }
            }
            return Some((lease, turn));
        }
    }

    pub fn wake(&mut self, host: &str) {
        self.queue.wake(host);
    }

    /// Puts a request back in its old place, untried.
    pub fn release(&mut self, lease: Lease) {
        self.end_hop(&lease.request);
        self.queue.put_back(lease);
    }

    /// Ends a lease, and returns the items that may now be written.
    pub fn commit(&mut self, lease: Lease, mut commit: Commit) -> Vec<Item> {
        let redirected = commit.next.as_ref().is_some_and(|next| !next.is_retry);
        let (fingerprint, was_hop) = (lease.request.fingerprint(), self.end_hop(&lease.request));
        if redirected && !lease.is_duplicate && !lease.request.options.dont_filter && self.seen.contains(&fingerprint) {
            self.redirected.insert(fingerprint);
        } else if was_hop && commit.delivered {
            self.seen.insert(fingerprint);
            self.redirected.remove(&fingerprint);
        }
        if let Some(next) = commit.next.take() {
            self.crawler.stats.increment("scheduler/enqueued");
            self.queue.push(next);
        }
        let items = self.apply(commit);
        self.crawler.stats.increment("scheduler/dequeued");
        self.queue.finish(&lease);
        items
    }

    /// Commits the next `count` start requests.
    pub fn commit_starts(&mut self, count: u32, commit: Commit) -> Vec<Item> {
        self.start_cursor += u64::from(count);
        self.apply(commit)
    }

    fn end_hop(&mut self, request: &Admitted) -> bool {
        let waiting = is_filtered_hop(request).then(|| self.hops.remove(&request.fingerprint())).flatten();
        waiting.map(|waiting| waiting.into_iter().for_each(|lease| self.queue.put_back(lease))).is_some()
    }

    fn apply(&mut self, commit: Commit) -> Vec<Item> {
        let (offered, before) = (commit.requests.len(), self.queue.len());
        let mut deepest = None;
        for request in commit.requests {
            let fingerprint = request.fingerprint();
            if request.options.dont_filter || !self.hops.contains_key(&fingerprint) && self.seen.insert(fingerprint) {
                deepest = deepest.max(Some(request.depth));
                if self.crawler.settings.depth_stats_verbose {
                    self.crawler.stats.increment(&format!("request_depth_count/{}", request.depth));
                }
                self.queue.push(request);
            }
        }
        if let Some(depth) = deepest {
            self.crawler.stats.raise_to("request_depth_max", depth.into());
        }
        let enqueued = self.queue.len() - before;
        self.crawler.stats.add("scheduler/enqueued", enqueued);
        self.crawler.stats.add("dupefilter/filtered", offered - enqueued);
        if let Some(transaction) = commit.store {
            transaction.commit();
        }
        commit.items
    }
}

//! The frontier of a crawl in one process. A job keeps a journal of it.

pub mod dupefilter;
pub mod queue;
pub mod scheduler;

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::journal::{Journal, Mark, Progress};
use super::{
    AskForSlot, Commit, DupeFilter, Frontier, Lease, Queued, Scheduler, Settled, Starts, Ticket, count_requests,
    is_filtered_hop, start_key,
};
use crate::context::{Crawler, Transaction};
use crate::download::pace::DownloadSlot;
use crate::model::{Admitted, Fingerprint, Pacing};

pub struct LocalFrontier {
    crawler: Arc<Crawler>,
    dupefilter: Box<dyn DupeFilter>,
    /// The URLs that were seen but gave a redirect, not a page. A hop may come back to it, as one does after a
    /// cookie is set or a login made.
    redirected: HashSet<Fingerprint>,
    /// The redirect hops that are leased, each with the hops to the same URL that wait for its end.
    ///
    /// A hop counts as seen only when it turns out to be a page. Many pages may redirect through
    /// one URL, such as one that sets a cookie, and each must get through; but two that redirect
    /// to one page must yield it once.
    hops: HashMap<Fingerprint, Vec<Queued>>,
    scheduler: Box<dyn Scheduler>,
    /// The requests that may not go before a time.
    later: BTreeMap<(SystemTime, u64), Queued>,
    /// The number of each host's requests that wait or are leased.
    hosts: HashMap<Box<str>, usize>,
    waiting: usize,
    last_number: u64,
    pub progress: Progress,
    /// The changes since a job's store last took them.
    pub journal: Option<Journal>,
}

impl LocalFrontier {
    pub fn new(crawler: Arc<Crawler>, dupefilter: Box<dyn DupeFilter>, scheduler: Box<dyn Scheduler>) -> Self {
        let (redirected, hops, later, hosts) = Default::default();
        Self {
            crawler,
            dupefilter,
            redirected,
            hops,
            scheduler,
            later,
            hosts,
            waiting: 0,
            last_number: 0,
            progress: Progress::default(),
            journal: None,
        }
    }

    fn end(&mut self, lease: &Lease, commit: &Commit) -> Result<()> {
        let request = &lease.request;
        let (fingerprint, was_hop) = (self.dupefilter.fingerprint(request), self.end_hop(request)?);
        if commit.redirects()
            && !lease.is_duplicate
            && !request.skips_filter()
            && self.dupefilter.contains(fingerprint)?
        {
            self.mark(Mark::Redirected, fingerprint)?;
        } else if was_hop && commit.delivered {
            self.mark(Mark::Page, fingerprint)?;
        }
        self.crawler.stats.add("scheduler/dequeued", usize::from(!commit.is_postponed));
        if self.hosts.get_mut(request.host()).is_some_and(|count| std::mem::replace(count, *count - 1) == 1) {
            self.hosts.remove(request.host());
        }
        Ok(())
    }

    fn end_hop(&mut self, request: &Admitted) -> Result<bool> {
        let waiting =
            is_filtered_hop(request).then(|| self.hops.remove(&self.dupefilter.fingerprint(request))).flatten();
        Ok(waiting
            .map(|waiting| waiting.into_iter().try_for_each(|queued| self.scheduler.put_back(queued)))
            .transpose()?
            .is_some())
    }

    /// Notes what is known of a URL, and returns whether that is news.
    pub fn mark(&mut self, mark: Mark, fingerprint: Fingerprint) -> Result<bool> {
        let is_news = match mark {
            Mark::Seen => self.dupefilter.insert(fingerprint)?,
            Mark::Redirected => self.redirected.insert(fingerprint),
            Mark::Page => self.dupefilter.insert(fingerprint)? | self.redirected.remove(&fingerprint),
        };
        self.journal.iter_mut().filter(|_| is_news).for_each(|journal| journal.mark(mark, fingerprint));
        Ok(is_news)
    }

    fn enqueue(&mut self, request: Admitted) -> Result<()> {
        let (request, number) = (Arc::new(request), self.last_number + 1);
        self.journal.iter_mut().for_each(|journal| journal.add(number, request.clone()));
        self.restore(number, request)
    }

    /// Adds a request that a job already holds.
    pub fn restore(&mut self, number: u64, request: Arc<Admitted>) -> Result<()> {
        self.last_number = self.last_number.max(number);
        self.waiting += 1;
        match self.hosts.get_mut(request.host()) {
            Some(count) => *count += 1,
            None => _ = self.hosts.insert(request.host().into(), 1),
        }
        match request.not_before {
            Some(time) => _ = self.later.insert((time, number), Queued { request, number }),
            None => self.scheduler.push(Queued { request, number })?,
        }
        Ok(())
    }
}

impl Frontier for LocalFrontier {
    fn waiting(&self) -> usize {
        self.waiting
    }

    fn progress(&self) -> Progress {
        self.progress.clone()
    }

    fn takes_starts(&self) -> bool {
        !self.progress.starts_done
    }

    fn journal(&mut self) -> Option<&mut Journal> {
        self.journal.as_mut()
    }

    fn next_due(&self) -> Option<SystemTime> {
        self.later.keys().next().map(|(time, _)| *time)
    }

    fn lease(&mut self, ask: AskForSlot<'_>) -> Result<Option<(Lease, DownloadSlot)>> {
        let pacing = Pacing::AmongHosts(self.hosts.len());
        while let Some(due) = self.later.first_entry().filter(|first| first.key().0 <= SystemTime::now()) {
            self.scheduler.push(due.remove())?;
        }
        loop {
            let mut slot = None;
            let popped = self.scheduler.pop(&mut |host| ask(host, pacing).map(|given| slot = Some(given)).is_some())?;
            let Some(queued) = popped else { return Ok(None) };
            let slot = slot.ok_or_else(|| {
                anyhow::anyhow!("the scheduler gave a request without taking its host's download slot")
            })?;
            let mut is_duplicate = false;
            if is_filtered_hop(&queued.request) {
                let fingerprint = self.dupefilter.fingerprint(&queued.request);
                is_duplicate = self.dupefilter.contains(fingerprint)? && !self.redirected.contains(&fingerprint);
                match self.hops.entry(fingerprint) {
                    Entry::Vacant(first) => _ = first.insert(Vec::new()),
                    Entry::Occupied(mut leased) => {
                        leased.get_mut().push(queued);
                        continue;
                    }
                }
            }
            self.waiting -= 1;
            return Ok(Some((
                Lease { request: queued.request, is_duplicate, pace: None, ticket: Ticket::Number(queued.number) },
                slot,
            )));
        }
    }

    fn wake(&mut self, host: &str) {
        self.scheduler.wake(host);
    }

    fn drain(&mut self, take: &mut dyn FnMut(Arc<Admitted>)) -> Result<()> {
        self.hosts.drain().for_each(|(host, _)| self.scheduler.wake(&host));
        std::mem::take(&mut self.later).into_values().for_each(|queued| take(queued.request));
        while let Some(queued) = self.scheduler.pop(&mut |_| true)? {
            take(queued.request);
        }
        Ok(())
    }

    fn release(&mut self, lease: Lease) -> Result<()> {
        self.end_hop(&lease.request)?;
        self.waiting += 1;
        self.scheduler.put_back(Queued { number: lease.number(), request: lease.request })
    }

    fn commit(&mut self, lease: Option<Lease>, commit: Commit) -> Result<Option<Settled>> {
        self.progress.any_usable |= commit.delivered;
        self.progress.delivered += u64::from(commit.delivered);
        self.progress.answered.extend(commit.answers.map(|kind| kind.name().into()));
        if let Some(lease) = lease {
            self.end(&lease, &commit)?;
            if let Some(journal) = self.journal.as_mut().filter(|_| !commit.is_postponed) {
                journal.end(lease.number(), &lease.request, commit.failed.clone());
            }
        }
        if let Some(Starts { from, count, digest, are_last }) = commit.starts {
            let progress = &mut self.progress;
            match from {
                Some(from) => (progress.start_cursor, progress.start_digest) = (from + u64::from(count), Some(digest)),
                None => progress.starts_differ = true,
            }
            progress.starts_done = are_last;
        }
        let mut are_new = Vec::with_capacity(commit.requests.len());
        for request in &commit.requests {
            are_new.push(if !request.skips_filter() {
                let fingerprint = self.dupefilter.fingerprint(request);
                !self.hops.contains_key(&fingerprint) && self.mark(Mark::Seen, fingerprint)?
            } else if commit.starts.is_some() && self.journal.is_some() {
                self.mark(Mark::Seen, start_key(request))? || !self.progress.starts_differ
            } else {
                true
            });
        }
        count_requests(&self.crawler, commit.next.as_ref(), commit.requests.iter().zip(are_new.iter().copied()));
        let new = commit.requests.into_iter().zip(are_new).filter(|(_, is_new)| *is_new).map(|(request, _)| request);
        commit.next.into_iter().chain(new).try_for_each(|request| self.enqueue(request))?;
        commit.stores.into_iter().for_each(Transaction::commit);
        Ok(Some(Settled { scraped: commit.items, ..Settled::default() }))
    }
}

//! Starting work: which leases the engine takes, and what it does with each before any download.

use std::cmp::Reverse;

use anyhow::Result;

use super::{Ended, Engine};
use crate::download::health::Clearance;
use crate::download::pace::Permit;
use crate::frontier::{Frontier, Lease, Turn};
use crate::model::Failure;

/// More start requests are taken while there is room for work, in case they are for other hosts,
/// until this many requests wait.
const START_AHEAD: usize = 50_000;
/// With this many signals undelivered, no more work is started.
const SIGNALS_BEHIND: usize = 256;

impl Engine {
    /// Returns how many requests may be in work, the stalled ones included.
    fn capacity(&self) -> usize {
        let (crawler, stalls) = (&self.parts.crawler, &self.parts.downloader.stalls);
        let is_open = self.ending.is_none() && crawler.signals.queued() < SIGNALS_BEHIND;
        if is_open { (stalls.slots() + stalls.count()).min(self.tally.pages_left(&crawler.settings)) } else { 0 }
    }

    pub(super) fn has_room(&self) -> bool {
        self.tasks.len() - usize::from(self.signals_in_work) < self.capacity()
    }

    pub(super) fn start_signals(&mut self) {
        // Signals hold bodies, whose room the last downloads of a crawl that is ending may be waiting for.
        let is_wanted = self.ending.is_none() || !self.tasks.is_empty();
        if !self.signals_in_work && is_wanted && self.parts.crawler.signals.queued() > 0 {
            self.signals_in_work = true;
            let parts = self.parts.clone();
            self.tasks.spawn(async move { Ended::Signals(parts.deliver_signals(&[]).await) });
        }
    }

    pub(super) fn start_work(&mut self) -> Result<()> {
        self.frontier.offer(self.capacity());
        while self.has_room() {
            let (settings, downloader) = (&self.parts.crawler.settings, &self.parts.downloader);
            let leased = self.frontier.lease(|host, turn| {
                let turn = match turn {
                    // No host gets more than its share, so slow ones cannot take every slot.
                    Turn::Among(hosts) => {
                        let active = hosts.saturating_sub(downloader.health.down() + downloader.stalls.count());
                        let share = (downloader.stalls.slots() / active.max(1)).max(1);
                        self.pace.ask(host, share, None, settings, &self.waker)
                    }
                    Turn::Given(pace) => self.pace.ask(host, 1, Some(pace), settings, &self.waker),
                };
                turn.map_err(|time| self.alarms.extend(time.map(|time| Reverse((time, host.clone()))))).ok()
            });
            match leased? {
                Some((lease, permit)) => self.dispatch(lease, permit)?,
                None if self.frontier.takes_starts() && self.frontier.waiting() < START_AHEAD => {
                    let Some(mut reader) = self.starts.take() else { break };
                    let (parts, progress) = (self.parts.clone(), self.frontier.progress());
                    self.tasks.spawn(async move {
                        Ended::Starts(reader.next(&parts, &progress).await.map(|outcome| (reader, outcome)))
                    });
                }
                None => break,
            }
        }
        Ok(())
    }

    /// A request goes only if its host is up, and robots.txt allows it.
    fn dispatch(&mut self, lease: Lease, mut permit: Permit) -> Result<()> {
        self.has_idled = false;
        let (parts, url, began) = (self.parts.clone(), &lease.request.url, permit.began);
        // Another worker's gate may have admitted it.
        if matches!(self.frontier, Frontier::Shared(_))
            && let Some(refusal) = parts.gate.check(&lease.request)
        {
            self.start_visit(lease, began, Err(refusal.into()));
            return Ok(());
        }
        match parts.downloader.health.clearance(&lease.request) {
            Clearance::Send => {}
            Clearance::Trial => permit.make_trial(),
            Clearance::Wait(time) => {
                permit.pause_host(time);
                drop(permit);
                return self.end(Ok(Ended::Untried(lease, began)));
            }
            Clearance::Probe => {
                permit.hold_host();
                self.tasks.spawn(async move {
                    parts.downloader.probe_outage(&lease.request.url, permit, &|probe| parts.admit_probe(probe)).await;
                    Ended::Untried(lease, began)
                });
                return Ok(());
            }
            Clearance::GivenUp(failure) => {
                drop(permit);
                self.tasks.spawn(async move {
                    let outcome = parts.postpone(&lease.request, failure).await;
                    Ended::Visit(lease, began, outcome)
                });
                return Ok(());
            }
        }
        let robots = parts.robots.as_ref().filter(|_| url.scheme().starts_with("http"));
        let turn = match robots.map(|robots| robots.known(url)) {
            None => Ok(permit),
            Some(Some(rules)) => {
                permit.obey_crawl_delay(rules.crawl_delay());
                rules.judge(url).map(|()| permit)
            }
            Some(None) => {
                permit.hold_host();
                self.tasks.spawn(async move {
                    if let Some(robots) = &parts.robots {
                        let gate = |hop| Ok(parts.gate.admit_robots(hop)?);
                        robots.learn(&lease.request.url, &parts.downloader, &gate, permit).await;
                    }
                    Ended::Untried(lease, began)
                });
                return Ok(());
            }
        };
        self.start_visit(lease, began, turn);
        Ok(())
    }

    fn start_visit(&mut self, lease: Lease, began: tokio::time::Instant, turn: Result<Permit, Failure>) {
        let parts = self.parts.clone();
        self.tasks.spawn(async move {
            let outcome = parts.visit(&lease, turn).await;
            Ended::Visit(lease, began, outcome)
        });
    }
}

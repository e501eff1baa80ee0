//! Starting work: visits, batches of start requests, and the delivery of signals.

use std::cmp::Reverse;

use anyhow::Result;
use tokio::time::Instant;

use super::starts::StartReader;
use super::{Engine, TaskEnd};
use crate::download::pace::DownloadSlot;
use crate::frontier::Lease;

/// More start requests are taken while there is room for work, in case they are for other hosts,
/// until this many requests wait.
const START_AHEAD: usize = 50_000;
/// No more work is started while this many signals are undelivered.
const SIGNALS_BEHIND: usize = 256;

impl Engine {
    /// Returns how many requests may be in progress, the stalled ones included.
    fn capacity(&self) -> usize {
        let (crawler, fetcher) = (&self.components.crawler, &self.components.fetcher);
        let is_open = self.ending.is_none() && crawler.signals.queued() < SIGNALS_BEHIND;
        if is_open { fetcher.capacity().min(self.closespider.pages_left(&crawler.settings)) } else { 0 }
    }

    pub(super) fn has_room(&self) -> bool {
        self.tasks.len() - usize::from(self.is_delivering_signals) < self.capacity()
    }

    pub(super) fn wants_starts(&self) -> bool {
        self.frontier.takes_starts() && self.frontier.waiting() < START_AHEAD && !self.has_closed
    }

    pub(super) fn start_signals(&mut self) {
        // Signals hold bodies, whose room the last downloads of a crawl that is ending may be waiting for.
        let is_wanted = self.ending.is_none() || !self.tasks.is_empty();
        if !self.is_delivering_signals && is_wanted && self.components.crawler.signals.queued() > 0 {
            self.is_delivering_signals = true;
            let components = self.components.clone();
            self.tasks.spawn(async move { TaskEnd::Signals(components.deliver_signals(&[]).await) });
        }
    }

    pub(super) fn start_work(&mut self) -> Result<()> {
        self.frontier.offer(self.capacity());
        while self.has_room() {
            let leased = self.frontier.lease(&mut |host, pacing| {
                let slot = self.components.fetcher.slot(host, pacing, &self.waker);
                slot.map_err(|time| self.alarms.extend(time.map(|time| Reverse((time, host.clone()))))).ok()
            });
            match leased? {
                Some((lease, slot)) => self.start_visit(lease, slot),
                None if self.wants_starts() => {
                    let is_due = |reader: &mut StartReader| reader.due.is_none_or(|due| due <= Instant::now());
                    let Some(mut reader) = self.starts.take_if(is_due) else { break };
                    let (components, progress) = (self.components.clone(), self.frontier.progress());
                    self.tasks.spawn(async move {
                        TaskEnd::Starts(reader.next(&components, &progress).await.map(|outcomes| (reader, outcomes)))
                    });
                }
                None => break,
            }
        }
        Ok(())
    }

    fn start_visit(&mut self, lease: Lease, slot: DownloadSlot) {
        (self.has_idled, self.open_until) = (false, None);
        let (components, began) = (self.components.clone(), slot.began);
        let reservation = components.fetcher.reserve(&lease.request, slot);
        self.tasks.spawn(async move {
            // The future is large, and a task would copy it several times.
            let outcome = Box::pin(components.visit(&lease, reservation)).await;
            TaskEnd::Visit(lease, began, outcome)
        });
    }
}

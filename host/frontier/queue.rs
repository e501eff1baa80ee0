//! The order of requests: by priority, then first in, first out, in one queue for each host.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;

use super::Lease;
use crate::http::Admitted;

/// The least goes first.
type Rank = (Reverse<i32>, u64);

#[derive(Default)]
pub struct Queue {
    hosts: HashMap<Arc<str>, Host>,
    /// The hosts that have a request and are not parked, by the rank of their best one.
    ready: BTreeMap<Rank, Arc<str>>,
    /// Requests that may not go before a time.
    later: BTreeMap<(SystemTime, u64), Lease>,
    turns: u64,
    len: usize,
}

#[derive(Default)]
struct Host {
    by_priority: BTreeMap<Reverse<i32>, VecDeque<Lease>>,
    parked: bool,
    leased: usize,
}

impl Host {
    /// Its key in `ready`, if it belongs there.
    fn rank(&self) -> Option<Rank> {
        let (priority, requests) = self.by_priority.first_key_value().filter(|_| !self.parked)?;
        Some((*priority, requests.front()?.turn))
    }
}

impl Queue {
    pub fn len(&self) -> usize {
        self.len + self.later.len()
    }

    pub fn hosts(&self) -> usize {
        self.hosts.len()
    }

    pub fn next_due(&self) -> Option<SystemTime> {
        self.later.keys().next().map(|(time, _)| *time)
    }

    /// Changes a host's queue, and keeps `ready` and `hosts` in step with it.
    fn change<T>(&mut self, name: &str, act: impl FnOnce(&mut Host) -> T) -> T {
        let host = match self.hosts.get_mut(name) {
            Some(host) => host,
            None => self.hosts.entry(name.into()).or_default(),
        };
        let before = host.rank();
        let result = act(host);
        let (after, idle) = (host.rank(), host.leased == 0 && host.by_priority.is_empty());
        if before != after {
            let key = before.and_then(|rank| self.ready.remove(&rank));
            self.ready.extend(after.map(|rank| (rank, key.unwrap_or_else(|| name.into()))));
        }
        if idle {
            self.hosts.remove(name);
        }
        result
    }

    pub fn push(&mut self, request: Admitted) {
        self.turns += 1;
        let entry = Lease { request: Arc::new(request), is_duplicate: false, turn: self.turns };
        match entry.request.not_before {
            Some(time) => _ = self.later.insert((time, entry.turn), entry),
            None => self.enqueue(entry, VecDeque::push_back),
        }
    }

    fn enqueue(&mut self, entry: Lease, add: impl FnOnce(&mut VecDeque<Lease>, Lease)) {
        self.len += 1;
        let request = entry.request.clone();
        self.change(request.host(), |host| add(host.by_priority.entry(Reverse(request.priority)).or_default(), entry));
    }

    pub fn pop<T>(&mut self, mut ask: impl FnMut(&Arc<str>) -> Option<T>) -> Option<(Lease, T)> {
        while let Some(due) = self.later.first_entry().filter(|first| first.key().0 <= SystemTime::now()) {
            let entry = due.remove();
            self.enqueue(entry, VecDeque::push_back);
        }
        loop {
            let name = self.ready.values().next()?.clone();
            let Some(turn) = ask(&name) else {
                self.change(&name, |host| host.parked = true);
                continue;
            };
            self.len -= 1;
            return self.change(&name, |host| {
                host.leased += 1;
                let mut best = host.by_priority.first_entry()?;
                let lease = best.get_mut().pop_front()?;
                if best.get().is_empty() {
                    best.remove();
                }
                Some((lease, turn))
            });
        }
    }

    pub fn wake(&mut self, name: &str) {
        self.change(name, |host| host.parked = false);
    }

    pub fn finish(&mut self, lease: &Lease) {
        self.change(lease.request.host(), |host| host.leased -= 1);
    }

    pub fn put_back(&mut self, lease: Lease) {
        self.finish(&lease);
        self.enqueue(lease, VecDeque::push_front);
    }
}

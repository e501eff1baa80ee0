//! The scheduler orders requests by priority, then first in, first out, with a queue for each host and priority.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::queue::{Queued, RequestQueue};

/// A scheduler holds the requests that wait, and says which goes next.
pub trait Scheduler: Send {
    fn push(&mut self, request: Queued) -> anyhow::Result<()>;

    /// Takes back a request that was popped but not tried.
    fn put_back(&mut self, request: Queued) -> anyhow::Result<()> {
        self.push(request)
    }

    /// Returns the next request whose host `take_slot` says yes to. After a yes, one for that host must be
    /// returned. After a no, the host need not be asked about again until `wake` names it.
    fn pop(&mut self, take_slot: &mut dyn FnMut(&Arc<str>) -> bool) -> anyhow::Result<Option<Queued>>;

    fn wake(&mut self, _host: &str) {}
}

pub type NewQueue = Box<dyn FnMut() -> Box<dyn RequestQueue> + Send>;

/// A request's rank. The least goes first.
type Rank = (Reverse<i32>, u64);

pub struct ByHost {
    new_queue: NewQueue,
    hosts: HashMap<Arc<str>, Host>,
    /// The hosts that have a request and are not parked, by the rank of their best one.
    ready: BTreeMap<Rank, Arc<str>>,
}

#[derive(Default)]
struct Host {
    /// The queue of each priority. None of them is empty, and the highest priority is last.
    queues: Vec<(i32, Box<dyn RequestQueue>)>,
    parked: bool,
}

impl Host {
    /// Returns the host's key in `ready`, if it belongs there.
    fn rank(&self) -> Option<Rank> {
        let (priority, queue) = self.queues.last().filter(|_| !self.parked)?;
        Some((Reverse(*priority), queue.next_number()?))
    }

    fn queue(&mut self, priority: i32, new_queue: &mut NewQueue) -> &mut dyn RequestQueue {
        let index = self.queues.binary_search_by_key(&priority, |(priority, _)| *priority).unwrap_or_else(|index| {
            self.queues.reserve_exact(usize::from(self.queues.is_empty()));
            self.queues.insert(index, (priority, new_queue()));
            index
        });
        &mut *self.queues[index].1
    }
}

impl ByHost {
    pub fn new(new_queue: NewQueue) -> Self {
        Self { new_queue, hosts: HashMap::default(), ready: BTreeMap::new() }
    }

    /// Changes a host's queues, and keeps `ready` and `hosts` in step with them.
    fn change<T>(&mut self, name: &str, act: impl FnOnce(&mut Host, &mut NewQueue) -> T) -> T {
        let host = match self.hosts.get_mut(name) {
            Some(host) => host,
            None => self.hosts.entry(name.into()).or_default(),
        };
        let before = host.rank();
        let result = act(host, &mut self.new_queue);
        host.queues.pop_if(|(_, queue)| queue.next_number().is_none());
        let (after, idle) = (host.rank(), host.queues.is_empty());
        if before != after {
            let key = before.and_then(|rank| self.ready.remove(&rank));
            self.ready.extend(after.map(|rank| (rank, key.unwrap_or_else(|| name.into()))));
        }
        if idle {
            self.hosts.remove(name);
        }
        result
    }
}

impl Scheduler for ByHost {
    fn push(&mut self, queued: Queued) -> anyhow::Result<()> {
        let request = queued.request.clone();
        self.change(request.host(), |host, new_queue| host.queue(request.priority, new_queue).push(queued))
    }

    fn put_back(&mut self, queued: Queued) -> anyhow::Result<()> {
        let request = queued.request.clone();
        self.change(request.host(), |host, new_queue| host.queue(request.priority, new_queue).put_back(queued))
    }

    fn pop(&mut self, take_slot: &mut dyn FnMut(&Arc<str>) -> bool) -> anyhow::Result<Option<Queued>> {
        while let Some(name) = self.ready.values().next().cloned() {
            if take_slot(&name) {
                return self.change(&name, |host, _| host.queues.last_mut().map_or(Ok(None), |(_, queue)| queue.pop()));
            }
            self.change(&name, |host, _| host.parked = true);
        }
        Ok(None)
    }

    fn wake(&mut self, name: &str) {
        if self.hosts.get(name).is_some_and(|host| host.parked) {
            self.change(name, |host, _| host.parked = false);
        }
    }
}

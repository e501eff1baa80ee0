//! Download slots and each host's pace: how many requests are open to it, and when the next may start.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::Instant;

use super::autothrottle;
use crate::model::{Failure, HostPace, Request};
use crate::settings::Settings;

/// A host that has been quiet this long is forgotten.
const REMEMBERED: Duration = Duration::from_secs(60);

/// A waker is sent the name of a host that was refused a download slot, when it is worth asking again.
pub type Waker = UnboundedSender<Arc<str>>;

#[derive(Default)]
pub struct Pace(Mutex<Hosts>);

#[derive(Default)]
struct Hosts {
    states: HashMap<Arc<str>, HostState>,
    sweep_at: usize,
}

#[derive(Default)]
struct HostState {
    open: usize,
    /// The number of download slots that hold the host. While any does, no other starts.
    holds: usize,
    last_start: Option<Instant>,
    /// The last download slot was for robots.txt. A browser would not ask for that, so autothrottle lets the
    /// first page follow at once.
    after_robots: bool,
    /// Autothrottle's delay, once the host has answered.
    throttle: Option<Duration>,
    crawl_delay: Duration,
    paused_until: Option<Instant>,
    /// The time at which autothrottle last slowed the host for a fault. The requests that were open then say
    /// nothing new.
    slowed: Option<Instant>,
    jitter: f64,
    waiting: Vec<Waker>,
}

impl HostState {
    fn throttle(&self, settings: &Settings) -> Duration {
        if settings.autothrottle_enabled {
            self.throttle.unwrap_or(settings.autothrottle_start_delay)
        } else {
            Duration::ZERO
        }
    }

    /// Returns when the next request may start. That is worked out on each call, so that a new delay applies at once.
    fn next_start(&self, settings: &Settings) -> Option<Instant> {
        let own = if self.after_robots { Duration::ZERO } else { self.throttle(settings) }.max(settings.download_delay);
        let own = if settings.randomize_download_delay { own.mul_f64(self.jitter) } else { own };
        self.last_start.map(|last| last + own.max(self.crawl_delay)).max(self.paused_until)
    }
}

impl Pace {
    fn hosts(&self) -> MutexGuard<'_, Hosts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns a download slot at the host, if fewer than `share` are open and its delay has passed. If not, `waker`
    /// hears when a slot ends, and the error is the time to ask again, where a time would help.
    ///
    /// A slot that a Redis server has `given` waits only for this worker's robots.txt, probes and pauses.
    pub fn ask(
        self: &Arc<Self>,
        host: &Arc<str>,
        share: usize,
        given: Option<HostPace>,
        settings: &Settings,
        waker: &Waker,
    ) -> Result<DownloadSlot, Option<Instant>> {
        let now = Instant::now();
        let mut hosts = self.hosts();
        if hosts.states.len() > hosts.sweep_at {
            hosts.states.retain(|_, state| {
                state.open > 0
                    || state.holds > 0
                    || state.next_start(settings).is_some_and(|next| now < next + REMEMBERED)
            });
            hosts.sweep_at = 2 * hosts.states.len() + 1024;
        }
        let state = hosts.states.entry(host.clone()).or_default();
        state.throttle = given.and_then(|given| given.throttle).or(state.throttle);
        let busy = state.holds > 0
            || given.is_none() && state.open >= share.min(settings.concurrent_requests_per_domain.get());
        let later =
            if given.is_some() { state.paused_until } else { state.next_start(settings) }.filter(|&next| next > now);
        if busy || later.is_some() {
            if !state.waiting.iter().any(|known| known.same_channel(waker)) {
                state.waiting.push(waker.clone());
            }
            return Err(later.filter(|_| !busy));
        }
        state.open += 1;
        state.after_robots = false;
        state.jitter = 0.5 + fastrand::f64();
        Ok(DownloadSlot {
            pace: self.clone(),
            host: host.clone(),
            began: now,
            unused: Some(state.last_start.replace(now)),
            is_open: true,
            holds: false,
            is_trial: false,
        })
    }

    /// Returns a host's pace, after a download slot that began at `since`.
    pub fn of(&self, host: &str, since: Instant) -> HostPace {
        let of = |state: &HostState| HostPace {
            has_sent: state.last_start >= Some(since),
            throttle: state.throttle,
            crawl_delay: state.crawl_delay,
            pause: state.paused_until.map(|until| until.saturating_duration_since(Instant::now())).unwrap_or_default(),
        };
        self.hosts().states.get(host).map(of).unwrap_or_default()
    }
}

/// A download slot is the right to make one request to a host. One that sends nothing does not delay the next.
pub struct DownloadSlot {
    pace: Arc<Pace>,
    host: Arc<str>,
    pub began: Instant,
    /// The host's last start before this one, until this one has sent something.
    unused: Option<Option<Instant>>,
    is_open: bool,
    holds: bool,
    is_trial: bool,
}

impl DownloadSlot {
    fn with_state<T>(&self, act: impl FnOnce(&mut HostState) -> T) -> T {
        let states = &mut self.pace.hosts().states;
        match states.get_mut(&self.host) {
            Some(state) => act(state),
            None => act(states.entry(self.host.clone()).or_default()),
        }
    }

    /// Keeps the host's other slots from starting until this one ends. It is for robots.txt and for probes.
    pub fn hold_host(&mut self) {
        let is_new = !std::mem::replace(&mut self.holds, true);
        self.with_state(|state| (state.holds, state.after_robots) = (state.holds + usize::from(is_new), true));
    }

    pub fn obey_crawl_delay(&self, delay: Duration) {
        if !delay.is_zero() {
            self.with_state(|state| state.crawl_delay = state.crawl_delay.max(delay));
        }
    }

    pub fn pause_host(&self, wait: Duration) {
        self.with_state(|state| state.paused_until = state.paused_until.max(Some(Instant::now() + wait)));
    }

    /// Marks the slot as one at a host that is known to be down, whose failure is no reason to slow it.
    pub fn make_trial(&mut self) {
        self.is_trial = true;
    }

    pub(super) fn is_trial(&self) -> bool {
        self.is_trial
    }

    pub(super) fn has_sent(&self) -> bool {
        self.unused.is_none()
    }

    pub(super) fn mark_sent(&mut self) {
        self.unused = None;
    }

    /// Returns the soonest time at which the host's next slot may start.
    pub(super) fn next_start(&self, settings: &Settings) -> Instant {
        self.with_state(|state| state.next_start(settings)).map_or_else(Instant::now, |next| next.max(Instant::now()))
    }

    /// Returns a slot for another host, which has yet to be opened.
    pub(super) fn for_host(&self, host: &str) -> Self {
        let (pace, host, began) = (self.pace.clone(), host.into(), Instant::now());
        Self { pace, host, began, unused: None, is_open: false, holds: false, is_trial: false }
    }

    /// Waits until the host's delay has passed, and begins the next. It is for a page that a rendered page goes on to.
    pub(super) async fn wait_for_delay(&self, settings: &Settings) {
        let begin = |state: &mut HostState| {
            let later = state.next_start(settings).filter(|&next| next > Instant::now());
            state.last_start = if later.is_none() { Some(Instant::now()) } else { state.last_start };
            later
        };
        while let Some(next) = self.with_state(begin) {
            tokio::time::sleep_until(next).await;
        }
    }

    /// Waits for the host's next slot, ahead of all requests, and holds the host for it.
    pub(super) async fn wait_to_probe(&mut self, settings: &Settings) {
        self.hold_host();
        let (waker, mut woken) = unbounded_channel();
        loop {
            let wait = self.with_state(|state| {
                let (others, now) = (state.open - usize::from(self.is_open), Instant::now());
                if let Some(next) = state.next_start(settings).filter(|&next| next > now) {
                    return Err(Some(next));
                } else if others >= settings.concurrent_requests_per_domain.get() {
                    state.waiting.push(waker.clone());
                    return Err(None);
                }
                (state.open, state.last_start) = (others + 1, Some(now));
                // A Redis server that paces workers has not seen this slot, but is told of a pause.
                state.paused_until = Some(now + state.crawl_delay);
                Ok(())
            });
            match wait {
                Ok(()) => break,
                Err(Some(next)) => tokio::time::sleep_until(next).await,
                Err(None) => _ = woken.recv().await,
            }
        }
        self.is_open = true;
    }

    /// Tells how a request went: its status and how long its head took, or its failure.
    pub(super) fn report(&mut self, result: Result<(u16, Duration), &Failure>, request: &Request, settings: &Settings) {
        self.mark_sent();
        let is_fault = matches!(result, Ok((429 | 500.., _)) | Err(_));
        if settings.autothrottle_enabled && !(is_fault && self.is_trial) {
            self.with_state(|state| {
                if !is_fault || state.slowed < Some(self.began) {
                    state.throttle =
                        Some(autothrottle::next_delay(state.throttle(settings), result, request, settings));
                    state.slowed = state.slowed.max(is_fault.then(Instant::now));
                }
            });
        }
    }

    /// Stops counting among the host's open downloads.
    pub(super) fn close_download(&mut self) {
        self.release(0);
    }

    fn release(&mut self, holds: usize) {
        let was_open = std::mem::take(&mut self.is_open);
        self.with_state(|state| {
            state.open -= usize::from(was_open);
            state.holds -= holds;
            if let Some(earlier) = self.unused.filter(|_| state.last_start == Some(self.began)) {
                state.last_start = earlier;
            }
            // A crawl that has ended no longer listens.
            state.waiting.drain(..).for_each(|waker| _ = waker.send(self.host.clone()));
        });
    }
}

impl Drop for DownloadSlot {
    fn drop(&mut self) {
        self.release(usize::from(self.holds));
    }
}

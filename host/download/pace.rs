//! Each host's pace: how many requests are open to it, and when the next may start.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use super::autothrottle;
use crate::http::{Failure, HostPace, Request};
use crate::settings::Settings;

/// A host that has been quiet this long is forgotten.
const REMEMBERED: Duration = Duration::from_secs(60);

/// Is sent the name of a host that was refused a turn, when it is worth asking again.
pub type Waker = UnboundedSender<Arc<str>>;

#[derive(Default)]
pub struct Pace(Mutex<Hosts>);

#[derive(Default)]
struct Hosts {
    slots: HashMap<Arc<str>, Slot>,
    sweep_at: usize,
}

#[derive(Default)]
struct Slot {
    open: usize,
    /// One permit has the host to itself.
    held: bool,
    last_start: Option<Instant>,
    /// The last turn was for robots.txt. A browser would not ask for that, so autothrottle lets the first page follow at once.
    after_robots: bool,
    /// Autothrottle's delay, once the host has answered.
    throttle: Option<Duration>,
    crawl_delay: Duration,
    paused_until: Option<Instant>,
    /// Until then its requests fail unsent: it asked for a longer pause than is waited for.
    shut_until: Option<Instant>,
    jitter: f64,
    waiting: Vec<Waker>,
}

impl Slot {
    fn throttle(&self, settings: &Settings) -> Duration {
        if settings.autothrottle_enabled {
            self.throttle.unwrap_or(settings.autothrottle_start_delay)
        } else {
            Duration::ZERO
        }
    }

    /// Worked out on each asking, so that a new delay applies at once.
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

    /// A turn at the host, if fewer than `share` are open and its delay has passed. If not, `waker`
    /// hears when a turn ends, and the error is the time to ask again, where a time would help.
    ///
    /// A turn that a server has `given` waits only for this worker's robots.txt.
    pub fn ask(
        self: &Arc<Self>,
        host: &Arc<str>,
        share: usize,
        given: Option<HostPace>,
        settings: &Settings,
        waker: &Waker,
    ) -> Result<Permit, Option<Instant>> {
        let now = Instant::now();
        let mut hosts = self.hosts();
        if hosts.slots.len() > hosts.sweep_at {
            hosts.slots.retain(|_, slot| {
                slot.open > 0
                    || slot.shut_until > Some(now)
                    || slot.next_start(settings).is_some_and(|next| now < next + REMEMBERED)
            });
            hosts.sweep_at = 2 * hosts.slots.len() + 1024;
        }
        let slot = hosts.slots.entry(host.clone()).or_default();
        slot.throttle = given.and_then(|given| given.throttle).or(slot.throttle);
        let busy =
            slot.held || given.is_none() && slot.open >= share.min(settings.concurrent_requests_per_domain.get());
        let later = slot.next_start(settings).filter(|&next| next > now && given.is_none());
        if busy || later.is_some() {
            if !slot.waiting.iter().any(|known| known.same_channel(waker)) {
                slot.waiting.push(waker.clone());
            }
            return Err(later.filter(|_| !busy));
        }
        slot.open += 1;
        slot.after_robots = false;
        slot.jitter = 0.5 + fastrand::f64();
        Ok(Permit {
            pace: self.clone(),
            host: host.clone(),
            began: now,
            unused: Some(slot.last_start.replace(now)),
            holds: false,
        })
    }

    /// What is known of a host, after a turn that began at `since`.
    pub fn of(&self, host: &str, since: Instant) -> HostPace {
        let of = |slot: &Slot| HostPace {
            has_sent: slot.last_start >= Some(since),
            throttle: slot.throttle,
            crawl_delay: slot.crawl_delay,
            pause: slot.paused_until.map(|until| until.saturating_duration_since(Instant::now())).unwrap_or_default(),
        };
        self.hosts().slots.get(host).map(of).unwrap_or_default()
    }
}

/// One turn at a host. A turn that sends nothing does not delay the next.
pub struct Permit {
    pace: Arc<Pace>,
    host: Arc<str>,
    pub began: Instant,
    /// The host's last start before this one, until this one has sent something.
    unused: Option<Option<Instant>>,
    holds: bool,
}

impl Permit {
    fn with_slot(&self, act: impl FnOnce(&mut Slot)) {
        self.pace.hosts().slots.get_mut(&self.host).map(act);
    }

    /// For robots.txt: keeps further turns from starting until this one ends.
    pub fn hold_host(&mut self) {
        self.holds = true;
        self.with_slot(|slot| (slot.held, slot.after_robots) = (true, true));
    }

    pub fn obey_crawl_delay(&self, delay: Duration) {
        if !delay.is_zero() {
            self.with_slot(|slot| slot.crawl_delay = slot.crawl_delay.max(delay));
        }
    }

    pub(super) fn pause_host(&self, wait: Duration) {
        self.with_slot(|slot| slot.paused_until = slot.paused_until.max(Some(Instant::now() + wait)));
    }

    pub(super) fn shut_host(&self, wait: Duration) {
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        self.with_slot(|slot| slot.shut_until = Some(Instant::now() + wait.min(LONGEST)));
    }

    pub(super) fn is_host_shut(&self) -> bool {
        self.pace
            .hosts()
            .slots
            .get(&self.host)
            .and_then(|slot| slot.shut_until)
            .is_some_and(|until| until > Instant::now())
    }

    /// Tells how a request went: its status and how long its head took, or its failure.
    pub(super) fn report(&mut self, result: Result<(u16, Duration), &Failure>, request: &Request, settings: &Settings) {
        self.unused = None;
        if settings.autothrottle_enabled {
            self.with_slot(|slot| {
                slot.throttle = Some(autothrottle::next_delay(slot.throttle(settings), result, request, settings))
            });
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.with_slot(|slot| {
            slot.open -= 1;
            slot.held &= !self.holds;
            if let Some(earlier) = self.unused.filter(|_| slot.last_start == Some(self.began)) {
                slot.last_start = earlier;
            }
            // A crawl that has ended no longer listens.
            slot.waiting.drain(..).for_each(|waker| _ = waker.send(self.host.clone()));
        });
    }
}

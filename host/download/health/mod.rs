//! Each origin's health: what has worked there, and whether it is down. A job and a Redis server keep it.
//!
//! This file keeps the outages. `record.rs` notes each try, `diagnosis.rs` decides whose fault a failure is,
//! and `probe.rs` asks the host.

mod diagnosis;
mod probe;
mod rate_limit;
mod record;
mod stored;
mod symptom;

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use foldhash::{HashMap, HashSet};
use log::Level;
use lru::LruCache;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use url::{Position, Url};

pub use self::diagnosis::Attempt;
use self::record::{OriginRecord, RobotsTries};
pub use self::stored::HEALTH_STORE;
use self::symptom::Symptom;
use crate::clock::Deadline;
use crate::context::Crawler;
use crate::model::{Cause, Failure, Request};

const MAX_ORIGINS: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();
/// The wait between two probes is a quarter of the outage so far, within these bounds.
const SHORTEST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// One probe in this many is a waiting request, in case only the page that is used as a probe has broken.
const TRIAL_EVERY: u32 = 3;
/// A reply is waited for at least this many times as long as its origin's slowest page took.
const SLOW_MARGIN: u32 = 3;
/// While more origins than this are down, the next are logged only at the level DEBUG.
const LOGGED_OUTAGES: usize = 10;

/// Returns the scheme, host and port.
pub fn origin(url: &Url) -> Cow<'_, str> {
    match &url[Position::BeforeUsername..Position::BeforeHost] {
        "" => url[..Position::AfterPort].into(),
        _ => format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]).into(),
    }
}

pub struct Health {
    crawler: Arc<Crawler>,
    state: Mutex<State>,
    /// The number of origins that are down, so that a healthy crawl need not look each up.
    down: AtomicUsize,
    has_slow_origins: AtomicBool,
    has_rate_limits: AtomicBool,
    /// Only one probe of the network runs at a time.
    network_probe: tokio::sync::Mutex<()>,
    closing: CancellationToken,
}

struct State {
    origins: LruCache<String, OriginRecord>,
    outages: HashMap<Box<str>, Outage>,
    /// The origins that have changed since a job last asked, if there is a job.
    changed: Option<HashSet<Box<str>>>,
    /// The time of sending of the latest request that got a reply, from any host.
    last_reply: Option<Instant>,
    /// The time at which this machine's network went down, and at which it was last found to be so. It is
    /// `None` while the network is up.
    network_down: Option<(Deadline, Instant)>,
}

/// The kinds of request that find out whether a host works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Probe {
    Page,
    Robots,
    /// The origin's robots.txt is what fails, so the probe is the next try to fetch its rules.
    Rules,
    /// Nothing has worked at this origin, and no other can be reached either.
    Network,
}

/// The facts that all the runs and workers of a job know of an outage.
#[derive(Clone, Serialize, Deserialize)]
struct Evidence {
    symptom: Symptom,
    probe: Probe,
    reason: String,
    /// The end of the wait that the host has asked for.
    not_before: Option<SystemTime>,
}

/// An outage of one origin. Each run and worker times its own wait for it.
struct Outage {
    evidence: Evidence,
    began: Deadline,
    next_probe: Instant,
    probes: u32,
    /// The trials in a row that have worked.
    good_trials: u32,
    has_had_last_probe: bool,
    is_given_up: bool,
    level: Level,
}

/// The decision on a request whose host has a download slot.
pub enum Clearance {
    Send,
    /// The host is down, and this request finds out whether it is back.
    Trial,
    /// The host is down, and is due to be probed.
    Probe,
    Wait(Duration),
    GivenUp(Failure),
}

impl Outage {
    fn asked_wait(&self) -> Duration {
        self.evidence.not_before.and_then(|time| time.duration_since(SystemTime::now()).ok()).unwrap_or_default()
    }

    fn length(&self) -> Duration {
        self.began.instant().elapsed()
    }

    /// Sets the time of the next probe. The last one comes just as `max_wait` ends.
    fn schedule_probe(&mut self, max_wait: Duration) {
        let wait = (self.length() / 4).clamp(SHORTEST_WAIT, LONGEST_WAIT).min(max_wait.saturating_sub(self.length()));
        self.next_probe = Instant::now() + if self.is_given_up { LONGEST_WAIT } else { wait };
    }

    fn failure(&self) -> Failure {
        match self.asked_wait().as_secs_f64().ceil() {
            0.0 => Failure::new(Cause::HostDown, &self.evidence.reason),
            seconds => Failure::new(Cause::LongWait, format_args!("{seconds} s of its Retry-After are left")),
        }
    }
}

impl State {
    fn origin(&mut self, origin: &str) -> &mut OriginRecord {
        self.origins.get_or_insert_mut_ref(origin, OriginRecord::default)
    }

    fn mark_changed(&mut self, origin: &str) {
        self.changed.iter_mut().for_each(|changed| _ = changed.insert(origin.into()));
    }
}

impl Health {
    pub fn new(crawler: Arc<Crawler>) -> Self {
        let state = State {
            origins: LruCache::sparse(MAX_ORIGINS),
            outages: HashMap::default(),
            changed: crawler.settings.is_job().then(HashSet::default),
            last_reply: None,
            network_down: None,
        };
        let (down, has_slow_origins, has_rate_limits, network_probe, closing) = Default::default();
        Self { crawler, state: Mutex::new(state), down, has_slow_origins, has_rate_limits, network_probe, closing }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns how many origins are down.
    pub fn down(&self) -> usize {
        self.down.load(Ordering::Relaxed)
    }

    /// Ends every wait for a host, as the crawl is ending.
    pub fn close(&self) {
        self.closing.cancel();
    }

    /// Gives a request for an origin's robots.txt the counts of its tries so far.
    pub(super) fn resume_robots(&self, origin: &str, request: Request) -> Request {
        let counts = self.state().origins.peek_mut(origin).map(|known| std::mem::take(&mut known.robots_tries));
        let RobotsTries { retries, interruptions } = counts.unwrap_or_default();
        Request { retries, interruptions, ..request }
    }

    pub(super) fn suspend_robots(&self, origin: &str, again: &Request) {
        self.state().origin(origin).robots_tries =
            RobotsTries { retries: again.retries, interruptions: again.interruptions };
    }

    /// Notes that a page has come from this URL's origin, in an earlier run.
    pub fn note_earlier_page(&self, url: &Url) {
        self.state().origin(&origin(url)).has_worked = true;
    }

    /// Returns the time beyond which a page makes its origin a slow one.
    fn slow(&self) -> Duration {
        self.crawler.settings.download_first_byte_timeout.seconds() / SLOW_MARGIN
    }

    fn note_slow_origin(&self) {
        self.has_slow_origins.store(true, Ordering::Relaxed);
    }

    /// Returns `DOWNLOAD_FIRST_BYTE_TIMEOUT`, or more for an origin whose pages have come near it.
    pub(super) fn first_byte_timeout(&self, url: &Url) -> Duration {
        let slowest = || self.state().origins.peek(&*origin(url)).map(|known| known.slowest);
        let slowest = self.has_slow_origins.load(Ordering::Relaxed).then(slowest).flatten().unwrap_or_default();
        self.crawler.settings.download_first_byte_timeout.seconds().max(SLOW_MARGIN * slowest)
    }

    /// Returns the least time between two requests to an origin that limits their rate.
    pub fn spacing(&self, url: &Url) -> Option<Duration> {
        let spacing = || self.state().origins.peek(&*origin(url)).map(|known| known.rate_limit.spacing);
        self.has_rate_limits.load(Ordering::Relaxed).then(spacing).flatten().filter(|spacing| spacing.as_millis() > 0)
    }

    pub fn clearance(&self, request: &Request) -> Clearance {
        if self.down() == 0 {
            return Clearance::Send;
        }
        let (mut state, max_wait) = (self.state(), self.crawler.settings.download_max_wait);
        let origin = origin(&request.url);
        let Some(outage) = state.outages.get_mut(&*origin) else { return Clearance::Send };
        let asked = outage.asked_wait();
        let is_hopeless = outage.has_had_last_probe || asked > max_wait.saturating_sub(outage.length()) + SHORTEST_WAIT;
        if is_hopeless && !outage.is_given_up {
            self.give_up(&origin, outage);
        }
        let wait = asked.max(outage.next_probe.saturating_duration_since(Instant::now()));
        // A host that was given up is still probed now and then, for the links to it that a long crawl finds later.
        if !wait.is_zero() {
            return if outage.is_given_up { Clearance::GivenUp(outage.failure()) } else { Clearance::Wait(wait) };
        }
        outage.probes += 1;
        outage.schedule_probe(max_wait);
        outage.has_had_last_probe = outage.length() >= max_wait;
        let may_be_trial =
            request.options.method.is_safe() && !request.options.dont_retry && !outage.has_had_last_probe;
        let is_trial_due = outage.good_trials > 0 || outage.probes.is_multiple_of(TRIAL_EVERY);
        let is_trial = outage.evidence.probe == Probe::Rules || may_be_trial && is_trial_due;
        if is_trial { Clearance::Trial } else { Clearance::Probe }
    }

    /// Parks an origin, or brings the evidence of its outage up to date.
    fn park(&self, state: &mut State, origin: &str, evidence: Evidence) {
        let Crawler { settings, stats, log, .. } = &*self.crawler;
        state.mark_changed(origin);
        if let Some(outage) = state.outages.get_mut(origin) {
            outage.evidence.not_before = outage.evidence.not_before.max(evidence.not_before);
            return;
        }
        let network_down = state.network_down.filter(|_| evidence.probe == Probe::Network);
        let waited_for = state.outages.values().take(1000).filter(|outage| !outage.is_given_up).count();
        let level = if network_down.is_none() && waited_for < LOGGED_OUTAGES { Level::Warn } else { Level::Debug };
        let patience = settings.download_max_wait.as_secs_f64();
        log.write(
            level,
            format_args!("{origin} is unavailable ({}); waiting for at most {patience} s", evidence.reason),
        );
        if level == Level::Warn && waited_for + 1 == LOGGED_OUTAGES {
            log.warn(format_args!("{LOGGED_OUTAGES} hosts are unavailable at once; more are logged only at DEBUG"));
        }
        stats.increment("outage/count");
        let now = Instant::now();
        if evidence.probe != Probe::Network {
            let limit = &mut state.origin(origin).rate_limit;
            let was_known = limit.is_known();
            limit.note_outage(now);
            if limit.is_known() && !was_known {
                self.has_rate_limits.store(true, Ordering::Relaxed);
                log.write(
                    level,
                    format_args!("{origin} seems to limit the rate of requests, so it is asked more slowly"),
                );
            }
        }
        let began = network_down.map_or(now.into(), |(began, _)| began);
        let mut outage = Outage {
            evidence,
            began,
            next_probe: now,
            probes: 0,
            good_trials: 0,
            has_had_last_probe: false,
            is_given_up: false,
            level,
        };
        outage.schedule_probe(settings.download_max_wait);
        state.outages.insert(origin.into(), outage);
        self.down.store(state.outages.len(), Ordering::Relaxed);
        state.origin(origin).announce();
    }

    fn unpark(&self, state: &mut State, origin: &str) {
        let Some(outage) = state.outages.remove(origin) else { return };
        self.down.store(state.outages.len(), Ordering::Relaxed);
        state.mark_changed(origin);
        if state.network_down.take_if(|_| outage.evidence.probe == Probe::Network).is_some() {
            self.crawler.log.info(format_args!("the network is back"));
        }
        let known = state.origin(origin);
        (known.recovered, known.streak, known.false_alarms, known.flakiness) = (Some(Instant::now()), 0, 0, 0);
        let seconds = outage.length().as_secs_f64();
        self.crawler.log.write(outage.level.max(Level::Info), format_args!("{origin} is back after {seconds:.0} s"));
    }

    fn give_up(&self, origin: &str, outage: &mut Outage) {
        (outage.is_given_up, outage.next_probe) = (true, Instant::now() + LONGEST_WAIT);
        self.crawler.stats.increment("outage/given_up");
        self.crawler.log.write(outage.level, format_args!("giving up on {origin}: {}", outage.failure()));
    }
}

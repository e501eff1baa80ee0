//! The fetcher takes a request past the gate, the pace, its host's health, robots.txt and the
//! downloader middlewares to a backend, and decides whether it is to be tried again.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use tokio::time::Instant;
use url::Url;

use super::cookies::Cookies;
use super::dns::Dns;
use super::downloader::{Downloader, DownloaderConfig};
use super::gate::Gate;
use super::health::{Attempt, Clearance, Health, origin};
use super::middleware::Obtained;
use super::pace::{DownloadSlot, Pace, Waker};
use super::render::Renderer;
use super::retry::{self, RetryDecision};
use super::robots::{self, Robots};
use super::stalls::Stalls;
use super::timer::Timeouts;
use super::{Purpose, Scope};
use crate::context::{Change, Crawler, DownloaderMiddleware, Fault};
use crate::model::{Admitted, Cause, Failure, HostPace, Pacing, Refusal, Render, Request, Response};
use crate::secrets::Redacted;

const LONGEST_TRY: Duration = Duration::from_secs(24 * 3600);

/// The parts that a fetcher is given beyond its settings.
pub struct FetcherConfig {
    pub scope: Scope,
    /// The operator's `USER_AGENT`, whose rules in robots.txt a spider cannot shed.
    pub operators_agent: HeaderValue,
    pub middlewares: Vec<Box<dyn DownloaderMiddleware>>,
    pub downloader: DownloaderConfig,
}

pub struct Fetcher {
    pub(super) crawler: Arc<Crawler>,
    pub(super) gate: Arc<Gate>,
    pace: Arc<Pace>,
    pub(super) stalls: Arc<Stalls>,
    pub(super) health: Health,
    pub(super) robots: Option<Robots>,
    pub(super) middlewares: Vec<Box<dyn DownloaderMiddleware>>,
    pub(super) downloader: Downloader,
    pub(super) dns: Arc<Dns>,
    pub(super) renderer: Renderer,
}

/// A download slot, with the decision on what it is used for.
pub struct Reservation {
    pub(super) slot: DownloadSlot,
    pub(super) slot_use: SlotUse,
}

/// The uses that a download slot can be put to.
pub(super) enum SlotUse {
    /// The request is sent.
    Page,
    /// The request is for robots.txt, and is sent.
    Robots,
    /// The request is for a newer robots.txt. The old rules stand if it fails, so nothing waits for its host.
    NewerRobots,
    /// The gate or robots.txt rules the request out.
    Refuse(Failure),
    /// The slot goes to the robots.txt of the request's origin.
    LearnRobots,
    /// The slot goes to a probe of the request's host, which is down.
    Probe,
    /// The request's host is down, and has been paused.
    Wait,
    /// The request's host is not waited for any longer.
    Postpone(Failure),
}

impl Reservation {
    /// Returns whether the request's host is up and its robots.txt known, so that a fetch settles the request itself.
    pub fn is_for_request(&self) -> bool {
        match self.slot_use {
            SlotUse::Page | SlotUse::Robots | SlotUse::NewerRobots | SlotUse::Refuse(_) => true,
            SlotUse::LearnRobots | SlotUse::Probe | SlotUse::Wait | SlotUse::Postpone(_) => false,
        }
    }
}

/// The result of a fetch.
pub enum Fetched {
    /// The server replied with a status that is not to be retried. It may be a redirect or an error.
    Response(Response),
    Failed(Failure),
    /// This retry is to be scheduled instead of the request.
    Retry(Box<Request>),
    /// A middleware wants this request scheduled instead.
    Rescheduled(Box<Request>),
    /// A middleware has made new requests, and has ended this one or put it back.
    Replaced(Option<Box<Request>>, Vec<Request>),
    /// The request was not sent, and is to wait as it is. Its slot went to robots.txt or to a probe, or its
    /// host is down.
    NotSent,
    /// The request's host is not waited for any longer.
    Postponed(Failure),
    MiddlewareFailed(Fault),
}

impl From<Result<Response, Failure>> for Fetched {
    fn from(result: Result<Response, Failure>) -> Self {
        result.map_or_else(Self::Failed, Self::Response)
    }
}

impl Fetcher {
    pub fn new(crawler: Arc<Crawler>, config: FetcherConfig) -> anyhow::Result<Self> {
        let FetcherConfig { scope, operators_agent, middlewares, downloader } = config;
        let settings = &crawler.settings;
        let schemes = downloader.handlers.iter().map(|(scheme, _)| scheme.clone()).collect();
        let gate = Arc::new(Gate::new(scope, schemes, settings));
        let stalls = Arc::new(Stalls::new(settings.concurrent_requests.get(), crate::os::open_files_limit()));
        Ok(Self {
            pace: downloader.network.pace.clone(),
            dns: downloader.network.transport.dns.clone(),
            downloader: Downloader::new(crawler.clone(), downloader, gate.clone(), stalls.clone())?,
            health: Health::new(crawler.clone()),
            robots: settings.robotstxt_obey.then(|| Robots::new(settings, &operators_agent)),
            renderer: Renderer::new(settings)?,
            gate,
            stalls,
            middlewares,
            crawler,
        })
    }

    /// Admits a spider's request to the frontier, or gives it back with the reason why not.
    pub fn admit(&self, request: Request) -> Result<Admitted, (Refusal, Box<Request>)> {
        self.gate.admit(request, Purpose::Page)
    }

    /// Returns a download slot at a host. If it has none, `waker` hears when one ends, and the error is
    /// the time to ask again, where a time would help.
    pub fn slot(&self, host: &Arc<str>, pacing: Pacing, waker: &Waker) -> Result<DownloadSlot, Option<Instant>> {
        let settings = &self.crawler.settings;
        match pacing {
            // No host gets more than its share, so slow ones cannot take every concurrency slot.
            Pacing::AmongHosts(hosts) => {
                let active = hosts.saturating_sub(self.health.down() + self.stalls.count());
                self.pace.ask(host, (self.stalls.slots() / active.max(1)).max(1), None, settings, waker)
            }
            Pacing::Given(pace) => self.pace.ask(host, 1, Some(pace), settings, waker),
        }
    }

    /// Decides what a request's slot is used for. It must be called before the host is asked for
    /// another slot, since it may hold, pause or slow the host.
    pub fn reserve(&self, request: &Admitted, mut slot: DownloadSlot) -> Reservation {
        // Another worker's gate may have admitted the request.
        let slot_use = match self.gate.refusal(request, Purpose::Page).ok_or_else(|| self.health.clearance(request)) {
            Ok(refusal) => SlotUse::Refuse(refusal.into()),
            Err(Clearance::Send) => {
                self.health.spacing(&request.url).into_iter().for_each(|spacing| slot.pause_host(spacing));
                self.by_robots(request, &slot)
            }
            Err(Clearance::Trial) => {
                slot.make_trial();
                self.by_robots(request, &slot)
            }
            Err(Clearance::Probe) => SlotUse::Probe,
            Err(Clearance::Wait(time)) => {
                slot.pause_host(time);
                SlotUse::Wait
            }
            Err(Clearance::GivenUp(failure)) => SlotUse::Postpone(failure),
        };
        match slot_use {
            SlotUse::Page | SlotUse::Robots | SlotUse::NewerRobots => {}
            SlotUse::LearnRobots | SlotUse::Probe => slot.hold_host(),
            SlotUse::Refuse(_) | SlotUse::Wait | SlotUse::Postpone(_) => slot.close_download(),
        }
        Reservation { slot, slot_use }
    }

    fn by_robots(&self, Request { url, options, .. }: &Request, slot: &DownloadSlot) -> SlotUse {
        let applies = url.scheme().starts_with("http") && !options.dont_obey_robotstxt;
        let Some(robots) = self.robots.as_ref().filter(|_| applies) else {
            return SlotUse::Page;
        };
        let Some(rules) = robots.known(url) else { return SlotUse::LearnRobots };
        slot.obey_crawl_delay(rules.crawl_delay());
        rules.judge(url).map_or_else(SlotUse::Refuse, |()| SlotUse::Page)
    }

    /// Makes one try of a request, or does what must come before that.
    pub async fn fetch(&self, request: &Arc<Admitted>, reservation: &mut Reservation) -> Fetched {
        self.downloader.backends.note_proxy(request);
        let purpose = match &reservation.slot_use {
            SlotUse::Page => Purpose::Page,
            SlotUse::Robots | SlotUse::NewerRobots => Purpose::Robots,
            SlotUse::Refuse(failure) => return Fetched::Failed(failure.clone()),
            SlotUse::Postpone(failure) => return Fetched::Postponed(failure.clone()),
            SlotUse::Wait => return Fetched::NotSent,
            SlotUse::Probe => {
                Box::pin(self.probe_outage(&request.url, &mut reservation.slot)).await;
                return Fetched::NotSent;
            }
            SlotUse::LearnRobots => {
                self.learn_robots(&request.url, reservation).await;
                return Fetched::NotSent;
            }
        };
        let (slot, sent) = (&mut reservation.slot, std::time::Instant::now().into());
        let (result, changed) = if self.middlewares.is_empty() {
            (self.download(request, purpose, slot).await, None)
        } else if purpose == Purpose::Robots {
            (Box::pin(self.robots_through_middlewares(request, slot)).await, None)
        } else {
            match Box::pin(self.through_middlewares(request, slot)).await {
                Ok(Obtained::Result(result, changed)) => (result, changed),
                Ok(Obtained::Instead(other)) => return Fetched::Rescheduled(other),
                Ok(Obtained::New(again, others)) => return Fetched::Replaced(again, others),
                Err(fault) if request.is_for_item() => (Err(Failure::new(Cause::Dropped, fault)), None),
                Err(fault) => return Fetched::MiddlewareFailed(fault),
            }
        };
        let request = changed.as_deref().unwrap_or(request);
        let is_unreachable = || result.as_ref().map_or(true, |response| robots::is_error(response.status));
        if matches!(reservation.slot_use, SlotUse::NewerRobots) && is_unreachable() {
            return result.into();
        }
        // A redirect of robots.txt may lead to another origin, but speaks for the one whose rules are wanted.
        let asked = request.redirects.first().filter(|_| purpose == Purpose::Robots).unwrap_or(&request.url);
        let decision =
            self.judge(Attempt { origin: &origin(asked), request, purpose, result: &result, sent }, slot).await;
        if purpose == Purpose::Page {
            self.count_retry(&decision, request, &result);
        }
        match decision {
            RetryDecision::Keep | RetryDecision::GiveUp => result.into(),
            RetryDecision::Again(again) | RetryDecision::PutBack(again) => Fetched::Retry(again.into()),
            RetryDecision::Postpone(failure) => Fetched::Postponed(failure),
            RetryDecision::Fatal(failure) => Fetched::Failed(failure),
        }
    }

    fn count_retry(&self, decision: &RetryDecision, request: &Request, result: &Result<Response, Failure>) {
        let Crawler { stats, log, .. } = &*self.crawler;
        match decision {
            RetryDecision::Keep | RetryDecision::Postpone(_) | RetryDecision::Fatal(_) => {}
            RetryDecision::GiveUp => stats.increment("retry/max_reached"),
            RetryDecision::PutBack(_) => stats.increment("retry/put_back"),
            RetryDecision::Again(_) => {
                let failure =
                    result.as_ref().map_or_else(Failure::clone, |response| Cause::Status(response.status).into());
                log.debug(format_args!("will try {} again: {failure}", Redacted(&request.url)));
                stats.increment("retry/count");
            }
        }
    }

    pub(super) async fn download(
        &self,
        request: &Arc<Admitted>,
        purpose: Purpose,
        slot: &mut DownloadSlot,
    ) -> Result<Response, Failure> {
        let (settings, options) = (&self.crawler.settings, &request.options);
        let usual = settings.download_timeout.seconds();
        let total =
            options.timeout.map_or(usual, |own| own.min(if options.extends_timeout { LONGEST_TRY } else { usual }));
        // A page that is slow to start gets all its time on a later try, so it must have one.
        // A trial gets all its time at once, as its host may be down only in that it has become slow.
        let is_cut_short = purpose != Purpose::Page
            || request.retries == 0
                && !slot.is_trial()
                && options.method.is_safe()
                && options.timeout.is_none()
                && retry::is_allowed(request, settings)
                && retry::times(request, settings) > 0;
        let first_byte = if is_cut_short { self.health.first_byte_timeout(&request.url) } else { total };
        self.check_steps(request)?;
        let response = self.downloader.download(request, purpose, Timeouts { first_byte, total }, slot).await?;
        if purpose != Purpose::Page || request.render(settings.render) == Render::Off {
            return Ok(response);
        }
        self.render(response, total, slot).await
    }

    /// Notes a request that failed for good. A redirect that led to a transient fault, such as to a
    /// notice of maintenance, must not be replayed from the cache once the fault has passed.
    pub fn note_failure(&self, request: &Request, cause: Cause) {
        if let (Some(cache), Cause::Status(429 | 500..) | Cause::Timeout | Cause::Connect | Cause::BrokenReply) =
            (self.downloader.backends.cache(), cause)
        {
            cache.forget_redirects_to(request);
        }
    }

    /// Returns `CONCURRENT_REQUESTS`, or fewer if the limit on open files calls for that.
    pub fn concurrency(&self) -> usize {
        self.stalls.slots()
    }

    /// Returns how many requests may be in progress, the stalled ones included.
    pub fn capacity(&self) -> usize {
        self.stalls.slots() + self.stalls.count()
    }

    /// Resolves when the capacity has grown, because a download has stalled.
    pub async fn capacity_grown(&self) {
        self.stalls.begun().await;
    }

    /// Ends every wait for a host that is down, as the crawl is ending.
    pub fn stop_waiting(&self) {
        self.health.close();
    }

    /// Returns what is known of a host's pace, after a slot that began at `since`.
    pub fn pace_of(&self, host: &str, since: Instant) -> HostPace {
        self.pace.of(host, since)
    }

    /// Returns the cookies and the hosts' health that have changed since this was last asked, for a job to keep.
    pub fn changes(&self) -> Vec<Change> {
        self.downloader.cookies.iter().flat_map(Cookies::changes).chain(self.health.changes()).collect()
    }

    /// Takes the cookies that other workers have changed.
    pub fn learn_cookies(&self, changes: Vec<(String, Option<String>)>) -> anyhow::Result<()> {
        self.downloader
            .cookies
            .as_ref()
            .filter(|_| !changes.is_empty())
            .map_or(Ok(()), |cookies| cookies.apply(changes))
    }

    /// Takes what another run or worker has stored of an origin's health.
    pub fn learn_health(&self, origin: &str, json: &str) -> anyhow::Result<()> {
        Ok(self.health.learn(origin, json)?)
    }

    /// Notes that a page has come from this URL's origin, in an earlier run.
    pub fn note_earlier_page(&self, url: &Url) {
        self.health.note_earlier_page(url);
    }
}

//! robots.txt: fetching it for each origin, keeping it, and judging requests by it.

pub(crate) mod rules;
mod store;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::HeaderValue;
use url::Url;

use self::store::{RobotsEntry, RobotsStore};
use super::fetcher::SlotUse;
use super::health::origin;
use super::pace::DownloadSlot;
use super::{Fetched, Fetcher, Purpose, Reservation, redirect};
use crate::model::{Cause, Failure, Refusal, Request, Response};
use crate::settings::{Settings, Size};

/// RFC 9309 asks for at least 500 KiB, five redirects, and a fresh copy each day.
pub(super) const MAX_SIZE: Size = Size(1 << 20);
const MAX_REDIRECTS: usize = 10;
pub(super) const KEPT: Duration = Duration::from_secs(24 * 3600);
const KEPT_IF_UNREACHABLE: Duration = Duration::from_secs(60);

pub struct Robots {
    /// The names whose rules are obeyed. A spider's own `USER_AGENT` adds a name to obey, but cannot shed the
    /// operator's.
    agents: Vec<HeaderValue>,
    /// The settings for fetching robots.txt. What a spider says of its own requests has no bearing on them.
    settings: Settings,
    store: Mutex<RobotsStore>,
}

impl RobotsEntry {
    pub fn judge(&self, url: &Url) -> Result<(), Failure> {
        let allows = self.rules.as_ref().map_err(Failure::clone)?.iter().all(|rules| rules.allow(url));
        if allows { Ok(()) } else { Err(Cause::RobotsForbidden.into()) }
    }

    pub fn crawl_delay(&self) -> Duration {
        self.rules.iter().flatten().map(|rules| rules.crawl_delay).max().unwrap_or_default()
    }
}

impl Robots {
    pub fn new(settings: &Settings, operators_agent: &HeaderValue) -> Self {
        let mut agents = match &settings.robotstxt_user_agent {
            Some(agent) => vec![agent.clone()],
            None => vec![operators_agent.clone(), settings.user_agent.clone()],
        };
        agents.dedup();
        Self {
            agents,
            settings: Settings {
                redirect_enabled: true,
                metarefresh_enabled: false,
                redirect_max_times: MAX_REDIRECTS,
                httperror_allowed_codes: Vec::new(),
                ..settings.clone()
            },
            store: Mutex::default(),
        }
    }

    fn store(&self) -> MutexGuard<'_, RobotsStore> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the rules of a URL's origin, unless its robots.txt must be fetched first.
    pub fn known(&self, url: &Url) -> Option<Arc<RobotsEntry>> {
        self.store().get(&origin(url), &self.agents).filter(|entry| entry.expires > Instant::now())
    }

    /// Fetches the robots.txt of a URL's origin, and keeps what it says. After a transient fault it is still unknown.
    async fn learn(&self, url: &Url, fetcher: &Fetcher, reservation: &mut Reservation) {
        let (origin, log) = (origin(url), &fetcher.crawler.log);
        let old = self.store().get(&origin, &self.agents).filter(|old| old.rules.is_ok());
        reservation.slot_use = if old.is_some() { SlotUse::NewerRobots } else { SlotUse::Robots };
        let Some(fetched) = self.fetch_text(&origin, fetcher, reservation).await.transpose() else { return };
        let expires = Instant::now() + if fetched.is_ok() { KEPT } else { KEPT_IF_UNREACHABLE };
        let forbidding = |failure| RobotsEntry { rules: Err(failure), text: Bytes::new(), expires };
        let mut entry = fetched
            .or_else(|failure| old.map(|old| old.text.clone()).ok_or(failure))
            .map_or_else(forbidding, |text| RobotsEntry::parse(text, &self.agents, expires));
        let delay = entry.crawl_delay();
        if delay > self.settings.download_max_wait {
            entry = forbidding(Failure::new(Cause::LongWait, format_args!("Crawl-delay is {} s", delay.as_secs())));
        } else if !delay.is_zero() {
            log.info(format_args!("{origin}/robots.txt asks for {} s between requests", delay.as_secs_f64()));
            reservation.slot.obey_crawl_delay(delay);
        }
        self.store().put(origin.into(), Arc::new(entry));
    }

    /// Returns the text, which is empty if the origin has none, or nothing if it is to be tried again. A
    /// failure forbids the whole origin.
    async fn fetch_text(
        &self,
        origin: &str,
        fetcher: &Fetcher,
        reservation: &mut Reservation,
    ) -> Result<Option<Bytes>, Failure> {
        let crawler = &fetcher.crawler;
        let admit = |hop: Request| fetcher.gate.admit(hop, Purpose::Robots).map_err(|(refusal, _)| refusal.into());
        let url: Url = format!("{origin}/robots.txt").parse().map_err(|_| Refusal::BadUrl)?;
        let mut request = Arc::new(admit(fetcher.health.resume_robots(origin, url.into()))?);
        loop {
            crawler.stats.increment("robotstxt/request_count");
            let response = match fetcher.fetch(&request, reservation).await {
                Fetched::Response(response) => response,
                Fetched::Retry(again) => {
                    reservation.slot.pause_host(again.time_to_wait());
                    fetcher.health.suspend_robots(origin, &again);
                    return Ok(None);
                }
                // Without the network no request can trouble the site.
                Fetched::Failed(Failure { cause: Cause::NotCached, .. }) => return Ok(Some(Bytes::new())),
                Fetched::Postponed(failure)
                | Fetched::Failed(failure @ Failure { cause: Cause::Refused(_) | Cause::Machine, .. }) => {
                    return Err(failure);
                }
                Fetched::Failed(Failure { cause, detail, .. }) => {
                    return Err(Failure::new(cause, format_args!("{detail} (while fetching robots.txt)")));
                }
                // These come only of a page, since robots.txt has its slot and no middleware can replace it.
                Fetched::NotSent | Fetched::Rescheduled(_) | Fetched::Replaced(..) | Fetched::MiddlewareFailed(_) => {
                    return Ok(None);
                }
            };
            // With no page to compare, this is the only sign that a crawl has begun during maintenance.
            if redirect::is_to_maintenance_page(&response, &self.settings) {
                return Err(Failure::new(Cause::RobotsUnreachable, "it redirects to a maintenance page"));
            }
            match redirect::next(&request, &response, &self.settings).map(|hop| hop.request.and_then(admit)) {
                Some(Ok(hop)) => request = Arc::new(hop),
                Some(Err(failure)) => {
                    crawler.log.warn(format_args!(
                        "{origin}/robots.txt counts as missing, because its redirect is not followed: {failure}"
                    ));
                    return Ok(Some(Bytes::new()));
                }
                None => {
                    crawler.stats.increment("response_received_count");
                    crawler.stats.increment("robotstxt/response_count");
                    return text(response).map(Some);
                }
            }
        }
    }
}

impl Fetcher {
    /// Spends a reservation on the robots.txt of a URL's origin. The future is boxed, since it calls `fetch` in turn.
    pub(super) fn learn_robots<'a>(&'a self, url: &'a Url, reservation: &'a mut Reservation) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if let Some(robots) = &self.robots {
                robots.learn(url, self, reservation).await;
            }
        })
    }

    /// Judges a navigation within a rendered page, which has no slot of its own in which to wait for robots.txt.
    pub(super) async fn consult_robots(&self, request: &Request, page_slot: &DownloadSlot) -> Result<(), Failure> {
        let Some(robots) = self.robots.as_ref().filter(|_| !request.options.dont_obey_robotstxt) else { return Ok(()) };
        if robots.known(&request.url).is_none() {
            let slot = page_slot.for_host(request.host());
            self.learn_robots(&request.url, &mut Reservation { slot, slot_use: SlotUse::LearnRobots }).await;
        }
        let unknown = || Failure::new(Cause::Connect, "its robots.txt did not come");
        robots.known(&request.url).ok_or_else(unknown)?.judge(&request.url)
    }
}

pub(super) fn is_error(status: u16) -> bool {
    matches!(status, 429 | 500..)
}

fn text(Response { status, body, .. }: Response) -> Result<Bytes, Failure> {
    match status {
        // A line that the size limit cut in two could allow what it was meant to forbid.
        200..300 if body.len() > MAX_SIZE.0 => {
            Ok(body.slice(..memchr::memrchr2(b'\n', b'\r', &body[..MAX_SIZE.0]).unwrap_or(0)))
        }
        200..300 => Ok(body),
        _ if is_error(status) => Err(Failure::new(Cause::RobotsUnreachable, format_args!("HTTP status {status}"))),
        _ => Ok(Default::default()),
    }
}

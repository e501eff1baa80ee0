//! robots.txt: fetching it for each origin, keeping it, and judging requests by it.

pub(crate) mod rules;
mod store;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::HeaderValue;
use url::Url;

use self::store::{Entry, Store};
use super::health::{Attempt, origin};
use super::pace::Permit;
use super::retry::Verdict;
use super::{Downloader, Gate, Purpose, redirect};
use crate::model::{Cause, Failure, Refusal, Response};
use crate::settings::{Settings, Size};

/// RFC 9309 asks for at least 500 KiB, five redirects, and a fresh copy each day.
pub(super) const MAX_SIZE: Size = Size(1 << 20);
const MAX_REDIRECTS: usize = 10;
pub(super) const KEPT: Duration = Duration::from_secs(24 * 3600);
const KEPT_IF_UNREACHABLE: Duration = Duration::from_secs(60);

pub struct Robots {
    /// A spider's own `USER_AGENT` adds a name to obey, but cannot shed the operator's.
    agents: Vec<HeaderValue>,
    /// What a spider says of its own requests has no bearing on these.
    settings: Settings,
    store: Mutex<Store>,
}

impl Entry {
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
        let mut agents = vec![operators_agent.clone(), settings.user_agent.clone()];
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

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` means that the origin's robots.txt must be fetched first.
    pub fn known(&self, url: &Url) -> Option<Arc<Entry>> {
        self.store().get(&origin(url), &self.agents).filter(|entry| entry.expires > Instant::now())
    }

    /// Fetches the robots.txt of a URL's origin, and keeps what it says. After a fault that may pass it is still unknown.
    pub async fn learn(&self, url: &Url, downloader: &Downloader, gate: Gate<'_>, mut permit: Permit) {
        let (origin, log) = (origin(url), &downloader.crawler.log);
        let old = self.store().get(&origin, &self.agents).filter(|old| old.rules.is_ok());
        let fetch = Fetch { origin: &origin, has_old_rules: old.is_some(), settings: &self.settings, downloader, gate };
        let Some(fetched) = fetch.run(&mut permit).await.transpose() else { return };
        let expires = Instant::now() + if fetched.is_ok() { KEPT } else { KEPT_IF_UNREACHABLE };
        let forbidding = |failure| Entry { rules: Err(failure), text: Bytes::new(), expires };
        let mut entry = fetched
            .or_else(|failure| old.map(|old| old.text.clone()).ok_or(failure))
            .map_or_else(forbidding, |text| Entry::parse(text, &self.agents, expires));
        let delay = entry.crawl_delay();
        if delay > self.settings.download_max_wait {
            entry = forbidding(Failure::new(Cause::LongWait, format_args!("Crawl-delay is {} s", delay.as_secs())));
        } else if !delay.is_zero() {
            log.info(format_args!("{origin}/robots.txt asks for {} s between requests", delay.as_secs_f64()));
            permit.obey_crawl_delay(delay);
        }
        self.store().put(origin.into(), Arc::new(entry));
    }
}

struct Fetch<'a> {
    origin: &'a str,
    /// They stand while new ones cannot be had, so nothing need wait for those.
    has_old_rules: bool,
    settings: &'a Settings,
    downloader: &'a Downloader,
    gate: Gate<'a>,
}

impl Fetch<'_> {
    /// Returns the text, which is empty if the origin has none, or nothing if it is to be tried again. A failure forbids the whole origin.
    async fn run(self, permit: &mut Permit) -> Result<Option<Bytes>, Failure> {
        let Self { origin, settings, downloader, gate, .. } = self;
        let crawler = &downloader.crawler;
        let url: Url = format!("{origin}/robots.txt").parse().map_err(|_| Refusal::BadUrl)?;
        let mut request = Arc::new(gate(downloader.health.resume_robots(origin, url.into()))?);
        loop {
            crawler.stats.increment("robotstxt/request_count");
            let sent = Instant::now().into();
            let result = downloader.get(&request, Purpose::Robots, permit).await;
            let attempt = Attempt { origin, request: &request, purpose: Purpose::Robots, result: &result, sent };
            let is_unreachable = result.as_ref().is_ok_and(|response| is_error(response.status)) || result.is_err();
            if !(self.has_old_rules && is_unreachable) {
                match downloader.judge(attempt, permit, gate).await {
                    Verdict::Keep | Verdict::GiveUp => {}
                    Verdict::Postpone(failure) | Verdict::Fatal(failure) => return Err(failure),
                    Verdict::Again(again) | Verdict::PutBack(again) => {
                        permit.pause_host(again.time_to_wait());
                        downloader.health.suspend_robots(origin, &again);
                        return Ok(None);
                    }
                }
            }
            let response = match result {
                Ok(response) => response,
                // Without the network no request can trouble the site.
                Err(Failure { cause: Cause::NotCached, .. }) => return Ok(Some(Bytes::new())),
                Err(failure @ Failure { cause: Cause::Refused(_), .. }) => return Err(failure),
                Err(Failure { cause, detail, .. }) => {
                    return Err(Failure::new(cause, format_args!("{detail} (while fetching robots.txt)")));
                }
            };
            match redirect::next(&request, &response, settings).map(|hop| hop.request.and_then(gate)) {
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

fn is_error(status: u16) -> bool {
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

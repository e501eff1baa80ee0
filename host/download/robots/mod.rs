//! robots.txt: fetching it for each origin, keeping it, and judging requests by it.

mod rules;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use http::HeaderValue;
use lru::LruCache;
use url::Url;

use self::rules::Rules;
use super::pace::Permit;
use super::retry::{self, Verdict};
use super::{Downloader, Purpose, redirect};
use crate::http::{Admitted, Cause, Failure, Refusal, Request, Response};
use crate::settings::{Settings, Size};

/// RFC 9309 asks for at least 500 KiB, five redirects, and a fresh copy each day.
pub(super) const MAX_SIZE: Size = Size(1 << 20);
const MAX_REDIRECTS: usize = 10;
pub(super) const KEPT: Duration = Duration::from_secs(24 * 3600);
const KEPT_IF_UNREACHABLE: Duration = Duration::from_secs(60);
/// Past about this much for all origins, the one that is longest unused is forgotten.
const MAX_BYTES: usize = 48 << 20;

/// The gate, as it applies to the hops of a robots.txt.
pub type Gate<'a> = &'a (dyn Fn(Request) -> Result<Admitted, Refusal> + Sync);

pub struct Robots {
    /// A spider's own `USER_AGENT` adds a name to obey, but cannot shed the operator's.
    agents: Vec<HeaderValue>,
    /// What a spider says of its own requests has no bearing on these.
    settings: Settings,
    origins: Mutex<Origins>,
    /// The next try for each origin whose last one failed. The host's pace decides when it goes.
    retries: Mutex<foldhash::HashMap<String, Request>>,
}

pub struct Entry {
    rules: Result<Arc<[Rules]>, Failure>,
    expires: Instant,
}

struct Origins {
    entries: LruCache<String, Arc<Entry>>,
    bytes: usize,
}

impl Origins {
    fn put(&mut self, origin: String, entry: Arc<Entry>) {
        self.bytes += entry.bytes();
        self.bytes -= self.entries.put(origin, entry).map_or(0, |old| old.bytes());
        while self.bytes > MAX_BYTES
            && let Some((_, oldest)) = self.entries.pop_lru()
        {
            self.bytes -= oldest.bytes();
        }
    }
}

impl Entry {
    fn bytes(&self) -> usize {
        320 + self.rules.iter().flat_map(|all| all.iter()).map(Rules::bytes).sum::<usize>()
    }

    pub fn judge(&self, url: &Url, permit: &Permit) -> Result<(), Failure> {
        for rules in self.rules.as_deref().map_err(Failure::clone)? {
            permit.obey_crawl_delay(rules.crawl_delay);
            if !rules.allow(url) {
                return Err(Cause::RobotsForbidden.into());
            }
        }
        Ok(())
    }
}

fn origin(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPort])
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
            retries: Mutex::default(),
            origins: Mutex::new(Origins { entries: LruCache::unbounded(), bytes: 0 }),
        }
    }

    fn origins(&self) -> MutexGuard<'_, Origins> {
        self.origins.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` means that the origin's robots.txt must be fetched first.
    pub fn known(&self, url: &Url) -> Option<Arc<Entry>> {
        self.origins().entries.get(&origin(url)).filter(|entry| entry.expires > Instant::now()).cloned()
    }

    /// Fetches the robots.txt of a URL's origin, and keeps what it says. After a fault that may pass it is still unknown.
    pub async fn learn(&self, url: &Url, downloader: &Downloader, gate: Gate<'_>, mut permit: Permit) {
        let origin = origin(url);
        let retries = || self.retries.lock().unwrap_or_else(PoisonError::into_inner);
        let retry = retries().remove(&origin);
        let fetched = match fetch(&origin, retry, &self.settings, downloader, gate, &mut permit).await {
            Ok(Fetched::Text(text)) => Ok(text),
            Ok(Fetched::TryAgain(again)) => {
                permit.pause_host(
                    again.not_before.and_then(|time| time.duration_since(SystemTime::now()).ok()).unwrap_or_default(),
                );
                retries().insert(origin, *again);
                return;
            }
            Err(failure) => Err(failure),
        };
        let kept = if fetched.is_ok() { KEPT } else { KEPT_IF_UNREACHABLE };
        let rules = fetched.map(|text| {
            self.agents.iter().map(|agent| Rules::parse(&text, agent.as_bytes())).collect::<Arc<[Rules]>>()
        });
        let rules = rules.or_else(|failure| {
            self.origins().entries.peek(&origin).and_then(|old| old.rules.clone().ok()).ok_or(failure)
        });
        let delay = rules.iter().flat_map(|all| all.iter()).map(|rules| rules.crawl_delay).max().unwrap_or_default();
        let too_slow = delay > downloader.crawler.settings.download_max_wait;
        let rules = if too_slow {
            Err(Failure::new(Cause::LongWait, format_args!("Crawl-delay is {} s", delay.as_secs())))
        } else {
            rules
        };
        if !delay.is_zero() && !too_slow {
            downloader
                .crawler
                .log
                .info(format_args!("{origin}/robots.txt asks for {} s between requests", delay.as_secs_f64()));
            permit.obey_crawl_delay(delay);
        }
        self.origins().put(origin, Arc::new(Entry { rules, expires: Instant::now() + kept }));
    }
}

enum Fetched {
    /// Empty if the origin has none.
    Text(bytes::Bytes),
    TryAgain(Box<Request>),
}

/// A failure forbids the whole origin.
async fn fetch(
    origin: &str,
    retry: Option<Request>,
    settings: &Settings,
    downloader: &Downloader,
    gate: Gate<'_>,
    permit: &mut Permit,
) -> Result<Fetched, Failure> {
    let crawler = &downloader.crawler;
    let url = format!("{origin}/robots.txt").parse().map_err(|_| Refusal::BadUrl)?;
    let mut request = Arc::new(gate(retry.unwrap_or_else(|| Request::new(url, Arc::default())))?);
    loop {
        crawler.stats.increment("robotstxt/request_count");
        let result = downloader.get(&request, Purpose::Robots, permit).await;
        match retry::judge(&request, &result, settings) {
            Verdict::Keep | Verdict::GiveUp => {}
            Verdict::TooLong(failure) => return Err(failure),
            Verdict::Again(again) => return Ok(Fetched::TryAgain(again.into())),
        }
        let response = match result {
            Ok(response) => response,
            // Without the network no request can trouble the site.
            Err(Failure { cause: Cause::NotCached, .. }) => return Ok(Fetched::Text(Default::default())),
            Err(failure @ Failure { cause: Cause::Refused(_), .. }) => return Err(failure),
            Err(Failure { cause, detail, .. }) => {
                return Err(Failure::new(cause, format_args!("{detail} (while fetching robots.txt)")));
            }
        };
        match redirect::next(&response, settings).map(|hop| hop.request.and_then(|hop| Ok(gate(hop)?))) {
            Some(Ok(hop)) => request = Arc::new(hop),
            Some(Err(failure)) => {
                crawler.log.warn(format_args!(
                    "{origin}/robots.txt counts as missing, because its redirect is not followed: {failure}"
                ));
                return Ok(Fetched::Text(Default::default()));
            }
            None => {
                crawler.stats.increment("response_received_count");
                crawler.stats.increment("robotstxt/response_count");
                return text(response).map(Fetched::Text);
            }
        }
    }
}

fn text(Response { status, body, .. }: Response) -> Result<bytes::Bytes, Failure> {
    match status {
        // A line that the size limit cut in two could allow what it was meant to forbid.
        200..300 if body.len() > MAX_SIZE.0 => {
            Ok(body.slice(..memchr::memrchr2(b'\n', b'\r', &body[..MAX_SIZE.0]).unwrap_or(0)))
        }
        200..300 => Ok(body),
        429 | 500.. => Err(Failure::new(Cause::RobotsUnreachable, format_args!("HTTP status {status}"))),
        _ => Ok(Default::default()),
    }
}

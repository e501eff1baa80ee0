//! Getting one response. Each policy has its own file; `transport` only carries the bytes.
//!
//! Nothing here follows a redirect or retries by itself: it says what should be requested next,
//! and the engine takes that through the gate.

pub mod auth;
mod autothrottle;
mod body;
mod cookies;
pub mod dns;
mod exchange;
pub mod gate;
mod headers;
pub mod health;
mod httpcache;
mod issuer;
mod machine;
pub mod middleware;
mod network;
pub mod pace;
mod proxy;
pub mod redirect;
mod refresh;
pub mod retry;
pub mod robots;
mod spool;
mod stalls;
#[cfg(test)]
mod tests;
mod timer;
mod tls;
mod transport;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;

use self::auth::Credentials;
use self::body::Bodies;
pub use self::cookies::COOKIE_STORE;
use self::cookies::Cookies;
use self::health::Health;
use self::httpcache::Cache;
pub use self::network::{DownloadHandler, Network};
use self::pace::Permit;
use self::proxy::Proxies;
use self::stalls::Stalls;
use self::timer::Timeouts;
use self::tls::Trust;
pub use self::transport::Transport;
use crate::context::{Change, Crawler, Event};
use crate::model::link::Shown;
use crate::model::{Admitted, Cause, Failure, Grants, Request, Response};

/// The gate, as it applies to the requests that the downloader makes of its own accord.
pub type Gate<'a> = &'a (dyn Fn(Request) -> Result<Admitted, Failure> + Sync);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Page,
    Robots,
}

pub struct Downloader {
    crawler: Arc<Crawler>,
    transport: Arc<Transport>,
    bodies: Bodies,
    pub stalls: Stalls,
    pub health: Health,
    cache: Option<Cache>,
    cookies: Option<Cookies>,
    credentials: Credentials,
    grants: Grants,
    proxies: Proxies,
    trust: Arc<Trust>,
    handlers: Vec<(String, Box<dyn DownloadHandler>)>,
}

/// What a downloader is given beyond its settings.
pub struct Surroundings {
    pub transport: Arc<Transport>,
    pub credentials: Credentials,
    /// Where this spider's responses are kept if the cache is on.
    pub cache_folder: PathBuf,
    pub environment: fn(&str) -> Option<String>,
    /// If the crawl is a job, what it has kept of its cookies.
    pub cookies: Option<BTreeMap<String, String>>,
    /// Each with its scheme.
    pub handlers: Vec<(String, Box<dyn DownloadHandler>)>,
}

/// Finds what is wrong with the proxies or the certificates that a crawl would use.
pub fn check_surroundings(settings: &crate::settings::Settings) -> anyhow::Result<()> {
    Proxies::new(&settings.proxies, |name| std::env::var(name).ok()).and(Trust::new(settings)).map(drop)
}

impl Downloader {
    pub fn new(crawler: Arc<Crawler>, surroundings: Surroundings) -> anyhow::Result<Self> {
        let Surroundings { transport, credentials, cache_folder, environment, cookies, handlers } = surroundings;
        let settings = &crawler.settings;
        Ok(Self {
            transport,
            credentials,
            bodies: Bodies::new(settings),
            health: Health::new(crawler.clone()),
            stalls: Stalls::new(settings.concurrent_requests.get(), transport::open_files_limit()),
            cache: settings.httpcache_enabled.then(|| Cache::open(crawler.clone(), cache_folder)).transpose()?,
            cookies: settings
                .cookies_enabled
                .then(|| cookies.map_or_else(|| Ok(Cookies::new()), Cookies::of_a_job))
                .transpose()?,
            handlers,
            grants: Grants::new(&settings.allow_private_hosts),
            proxies: Proxies::new(&settings.proxies, environment)?,
            trust: Arc::new(Trust::new(settings)?),
            crawler,
        })
    }

    /// One try of a spider's request. Any status is a response.
    pub async fn fetch(&self, request: &Arc<Admitted>, permit: &mut Permit) -> Result<Response, Failure> {
        self.get(request, Purpose::Page, permit).await
    }

    /// Returns the cookies and the hosts' health that have changed since this was last asked, for a job to keep.
    pub fn changes(&self) -> Vec<Change> {
        self.cookies.iter().flat_map(Cookies::changes).chain(self.health.changes()).collect()
    }

    /// Takes the cookies that other workers have changed.
    pub fn take_cookies(&self, changes: Vec<(String, Option<String>)>) -> anyhow::Result<()> {
        self.cookies.as_ref().filter(|_| !changes.is_empty()).map_or(Ok(()), |cookies| cookies.apply(changes))
    }

    /// Tells of a request that failed for good. A redirect that led to a passing fault, such as to a
    /// notice of maintenance, must not be replayed once the fault has passed.
    pub fn gave_up(&self, request: &Request, cause: Cause) {
        if let (Some(cache), Cause::Status(429 | 500..) | Cause::Timeout | Cause::Connect | Cause::BrokenReply) =
            (&self.cache, cause)
        {
            cache.forget_redirects_to(request);
        }
    }

    async fn get(&self, request: &Arc<Admitted>, purpose: Purpose, permit: &mut Permit) -> Result<Response, Failure> {
        let Crawler { stats, log, .. } = &*self.crawler;
        stats.increment("downloader/request_count");
        let headers = self.headers(request);
        let response = match &self.cache {
            Some(cache) => {
                Box::pin(
                    cache.answer(request, headers, purpose, |headers| self.download(request, headers, purpose, permit)),
                )
                .await
            }
            None => self.download(request, headers, purpose, permit).await,
        }
        .inspect_err(|_| stats.increment("downloader/exception_count"))?;
        self.cookies.iter().for_each(|cookies| cookies.take_from(&response));
        stats.increment("downloader/response_count");
        stats.increment(&format!("downloader/response_status_count/{}", response.status));
        log.event(
            Event::Crawled(&response),
            log::Level::Debug,
            format_args!("{} from {} {}", response.status, request.options.method, Shown(&request.url)),
        );
        Ok(response)
    }

    /// Returns all the headers that a request is sent with.
    fn headers(&self, request: &Request) -> HeaderMap {
        let mut headers = headers::of(request, &self.crawler.settings);
        self.cookies.iter().for_each(|cookies| cookies.add_to(&mut headers, request));
        self.credentials.add_to(&mut headers, request);
        headers
    }

    async fn download(
        &self,
        request: &Arc<Admitted>,
        headers: HeaderMap,
        purpose: Purpose,
        permit: &mut Permit,
    ) -> Result<Response, Failure> {
        let Crawler { settings, log, .. } = &*self.crawler;
        let mut timeouts = self.timeouts(request, purpose);
        // The host may be down only in that it has become slow.
        if permit.is_trial() && purpose == Purpose::Page {
            timeouts.first_byte = timeouts.total;
        }
        let result = self.exchange(request, headers, purpose, timeouts).await;
        permit.report(result.as_ref().map(|(response, latency)| (response.status, *latency)), request, settings);
        let (response, _) = result?;
        let is_obeyed = |wait: &Duration| !wait.is_zero() && *wait <= settings.download_max_wait;
        if let Some(wait) = retry::asked_wait(&response).filter(is_obeyed) {
            log.info(format_args!("{} asks for a pause of {} s", request.host(), wait.as_secs_f64().ceil()));
            permit.pause_host(wait);
        }
        Ok(response)
    }

    /// Waits for something other than a download. After a while that gives up the concurrency slot too.
    async fn idle<T>(&self, wait: impl Future<Output = T>) -> T {
        let mut wait = std::pin::pin!(wait);
        if let Ok(value) = tokio::time::timeout(self.stalls.threshold(), &mut wait).await {
            return value;
        }
        let _stall = self.stalls.begin();
        wait.await
    }

    fn timeouts(&self, request: &Request, purpose: Purpose) -> Timeouts {
        let (settings, options) = (&self.crawler.settings, &request.options);
        let total = settings.download_timeout.seconds().min(options.timeout.unwrap_or(Duration::MAX));
        // A page that is slow to start gets all its time on a later try, so it must have one.
        let is_cut_short = purpose != Purpose::Page
            || request.retries == 0
                && options.method.is_safe()
                && options.timeout.is_none()
                && retry::is_allowed(request, settings)
                && settings.retry_times > 0;
        Timeouts { first_byte: if is_cut_short { self.health.first_byte_timeout(&request.url) } else { total }, total }
    }
}

//! The backends that can answer a request, and the choice of one for each request.

mod handler;
mod issuer;
mod network;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::{HeaderMap, HeaderName};

pub use self::handler::{DownloadHandler, HandlerBackend};
pub use self::network::NetworkBackend;
use super::httpcache::Cache;
use super::pace::DownloadSlot;
use super::timer::Timeouts;
use super::{Purpose, retry, robots};
use crate::context::Crawler;
use crate::model::{Admitted, Failure, Request, Response};
use crate::secrets::Vault;

/// This header shows the cache whose secrets a request carries. It is never sent.
const IDENTITY: HeaderName = HeaderName::from_static("wasmcrawl-secret");

/// One try of a request that has passed the gate and has a download slot.
pub struct Download<'a> {
    pub request: &'a Arc<Admitted>,
    /// All the headers to send, cookies and credentials included.
    pub headers: HeaderMap,
    pub purpose: Purpose,
    pub timeouts: Timeouts,
}

#[async_trait]
pub trait Backend: Send + Sync {
    /// Returns the response, whatever its status. A backend that asks the site passes its result through [`paced`].
    async fn download(&self, download: Download<'_>, slot: &mut DownloadSlot) -> Result<Response, Failure>;
}

/// The backends that ask the site itself.
struct LiveBackends {
    network: NetworkBackend,
    handlers: Vec<HandlerBackend>,
    vault: Vault,
}

#[async_trait]
impl Backend for LiveBackends {
    /// Sends the request with its secrets' values. The response has the tokens again, and the request that had them.
    async fn download(&self, download: Download<'_>, slot: &mut DownloadSlot) -> Result<Response, Failure> {
        let Download { request, headers, purpose, timeouts } = download;
        let limit = self.network.crawler.settings.download_maxsize.0;
        let mut revealed = self.vault.reveal(request, headers, limit)?;
        // The gate has admitted the request, and the vault keeps its origin.
        let sent = Arc::new(Admitted::unchecked(revealed.request.clone()));
        let download = Download { request: &sent, headers: std::mem::take(&mut revealed.headers), purpose, timeouts };
        let mut result = self.plain(request).download(download, slot).await;
        self.vault.conceal(&revealed, &mut result, limit);
        result.map(|response| Response { request: request.clone(), ..response })
    }
}

impl LiveBackends {
    fn choose(&self, request: &Request) -> &dyn Backend {
        if self.vault.is_empty() { self.plain(request) } else { self }
    }

    fn plain(&self, request: &Request) -> &dyn Backend {
        match self.handlers.iter().find(|handler| handler.scheme == request.url.scheme()) {
            Some(handler) => handler,
            None => &self.network,
        }
    }
}

/// The HTTP cache, with the backends that it asks for what it lacks.
struct CacheBackend {
    cache: Cache,
    live: Arc<LiveBackends>,
}

#[async_trait]
impl Backend for CacheBackend {
    async fn download(&self, download: Download<'_>, slot: &mut DownloadSlot) -> Result<Response, Failure> {
        let Download { request, mut headers, purpose, timeouts } = download;
        let live = self.live.choose(request);
        // The cache keeps users apart by their credentials, and every user has the same tokens.
        let identity = self.live.vault.identity(request, &headers)?;
        headers.extend(identity.map(|hash| (IDENTITY, hash.to_hex().parse().expect("hex is fit for a header"))));
        self.cache
            .answer(request, headers, purpose, |mut headers| {
                headers.remove(IDENTITY);
                live.download(Download { request, headers, purpose, timeouts }, slot)
            })
            .await
    }
}

pub struct Backends {
    live: Arc<LiveBackends>,
    cached: Option<CacheBackend>,
}

impl Backends {
    pub fn new(network: NetworkBackend, handlers: Vec<HandlerBackend>, cache: Option<Cache>, vault: Vault) -> Self {
        let live = Arc::new(LiveBackends { network, handlers, vault });
        Self { cached: cache.map(|cache| CacheBackend { cache, live: live.clone() }), live }
    }

    pub fn choose(&self, request: &Request, purpose: Purpose) -> &dyn Backend {
        match (&self.cached, purpose) {
            (Some(cached), Purpose::Page | Purpose::Resource | Purpose::Robots) => cached,
            (None, _) | (Some(_), Purpose::Probe | Purpose::Issuer) => self.live.choose(request),
        }
    }

    /// Notes the proxy that a request has chosen, if it has, for the requests that the host makes on its behalf.
    pub fn note_proxy(&self, request: &Request) {
        self.live.network.proxies.note_choice(request);
    }

    pub fn cache(&self) -> Option<&Cache> {
        self.cached.as_ref().map(|cached| &cached.cache)
    }
}

/// Tells the host's pace how a try went: how long the head of its reply took, and any pause that it asks for.
fn paced(
    result: Result<(Response, Duration), Failure>,
    download: &Download<'_>,
    slot: &mut DownloadSlot,
    crawler: &Crawler,
) -> Result<Response, Failure> {
    let (Crawler { settings, log, .. }, request) = (crawler, download.request);
    // The waits between probes are the outage's own.
    if download.purpose == Purpose::Probe {
        return result.map(|(response, _)| response);
    }
    // A page's scripts and styles come faster than pages do, so only their faults say how hard the host may be asked.
    if download.purpose != Purpose::Resource
        || result.as_ref().is_ok_and(|(response, _)| robots::is_error(response.status))
    {
        slot.report(result.as_ref().map(|(response, latency)| (response.status, *latency)), request, settings);
    }
    let (mut response, latency) = result?;
    response.exchange.latency = Some(latency);
    let is_obeyed = |wait: &Duration| !wait.is_zero() && *wait <= settings.download_max_wait;
    if let Some(wait) = retry::asked_wait(&response).filter(is_obeyed) {
        log.info(format_args!("{} asks for a pause of {} s", request.host(), wait.as_secs_f64().ceil()));
        slot.pause_host(wait);
    }
    Ok(response)
}

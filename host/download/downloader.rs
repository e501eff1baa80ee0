//! One try of a request: its headers, cookies and credentials go on, and a backend answers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Once};

use http::header::{AUTHORIZATION, COOKIE};

use super::auth::Credentials;
use super::backend::{Backends, Download, DownloadHandler, HandlerBackend, NetworkBackend};
use super::body::Bodies;
use super::cookies::Cookies;
use super::gate::Gate;
use super::httpcache::Cache;
use super::pace::DownloadSlot;
use super::proxy::Proxies;
use super::stalls::Stalls;
use super::timer::Timeouts;
use super::tls::Trust;
use super::{Network, Purpose, headers};
use crate::context::{Crawler, Event};
use crate::model::{Admitted, Cause, Extent, Failure, Refusal, Response};
use crate::secrets::Redacted;
use crate::secrets::Vault;

/// The parts that a downloader is given beyond its settings.
pub struct DownloaderConfig {
    pub network: Network,
    pub credentials: Credentials,
    pub vault: Vault,
    /// The folder that this spider's responses are kept in if the HTTP cache is on.
    pub cache_folder: PathBuf,
    /// The lookup of an environment variable, for the proxies.
    pub environment: fn(&str) -> Option<String>,
    /// The cookies that the crawl's job has kept, if there is a job.
    pub cookies: Option<BTreeMap<String, String>>,
    /// The download handlers, each with its scheme.
    pub handlers: Vec<(String, Box<dyn DownloadHandler>)>,
}

pub struct Downloader {
    crawler: Arc<Crawler>,
    pub backends: Backends,
    pub cookies: Option<Cookies>,
    credentials: Credentials,
    secret_warning: Once,
}

impl Downloader {
    pub fn new(
        crawler: Arc<Crawler>,
        config: DownloaderConfig,
        gate: Arc<Gate>,
        stalls: Arc<Stalls>,
    ) -> anyhow::Result<Self> {
        let DownloaderConfig { network, credentials, vault, cache_folder, environment, cookies, handlers } = config;
        let settings = &crawler.settings;
        let cache = settings.httpcache_enabled.then(|| Cache::open(crawler.clone(), cache_folder)).transpose()?;
        let cookies = settings
            .cookies_enabled
            .then(|| cookies.map_or_else(|| Ok(Cookies::new()), Cookies::of_a_job))
            .transpose()?;
        let handlers = handlers
            .into_iter()
            .map(|(scheme, handler)| HandlerBackend {
                scheme,
                handler,
                crawler: crawler.clone(),
                stalls: stalls.clone(),
            })
            .collect();
        let network = NetworkBackend {
            crawler: crawler.clone(),
            transport: network.transport,
            gate,
            stalls,
            bodies: Bodies::new(settings),
            proxies: Proxies::new(&settings.proxies, environment)?,
            trust: Trust::new(settings)?,
        };
        Ok(Self {
            crawler,
            backends: Backends::new(network, handlers, cache, vault),
            cookies,
            credentials,
            secret_warning: Once::new(),
        })
    }

    /// Makes one try. Any status is a response. A probe is not counted or logged, and sets no cookie.
    pub async fn download(
        &self,
        request: &Arc<Admitted>,
        purpose: Purpose,
        timeouts: Timeouts,
        slot: &mut DownloadSlot,
    ) -> Result<Response, Failure> {
        let Crawler { settings, stats, log, .. } = &*self.crawler;
        let mut headers = headers::of(request, settings);
        let jars = self.cookies.as_ref().filter(|_| !request.options.dont_merge_cookies);
        jars.inspect(|jars| jars.add_to(&mut headers, request));
        let cookie = headers.get(COOKIE).cloned();
        if !request.options.without_headers.iter().any(|name| name == AUTHORIZATION.as_str()) {
            self.credentials.add_to(&mut headers, request);
        }
        let download =
            self.backends.choose(request, purpose).download(Download { request, headers, purpose, timeouts }, slot);
        if purpose == Purpose::Probe {
            return download.await;
        }
        stats.increment("downloader/request_count");
        let mut response = download.await.inspect_err(|failure| {
            stats.increment("downloader/exception_count");
            if failure.cause == Cause::Refused(Refusal::Secret) {
                self.secret_warning
                    .call_once(|| log.warn(format_args!("refused {}: {failure}", Redacted(&request.url))));
            }
        })?;
        if let Extent::CutShort = response.extent {
            log.debug(format_args!("the body of {} was cut short", Redacted(&request.url)));
        }
        response.exchange.cookie = cookie;
        jars.inspect(|jars| jars.take_from(&response));
        stats.increment("downloader/response_count");
        stats.increment(&format!("downloader/response_status_count/{}", response.status));
        log.event(
            Event::Crawled(&response),
            log::Level::Debug,
            format_args!("{} from {} {}", response.status, request.options.method, Redacted(&request.url)),
        );
        Ok(response)
    }
}

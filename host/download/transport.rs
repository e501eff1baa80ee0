//! reqwest, set up to carry bytes and decide nothing.

use std::error::Error;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use http::HeaderMap;
use reqwest::Client;

use super::dns::{Carried, Dns, Guarded};
use super::tls::Trust;
use crate::http::{Admitted, Cause, Failure, ProxyUrl, Reach, Refusal, Response, is_localhost};
use crate::settings::Settings;

/// hyper's own limit on an HTTP/1 head is about this many bytes too.
const MAX_HEADER_BYTES: u32 = 400 << 10;
const MAX_HEADERS: usize = 2000;

/// reqwest's resolver sees neither the port nor the spider, and a pooled connection skips it. So
/// each route has a client, and a pool, of its own.
pub struct Transport {
    pub(super) dns: Arc<Dns>,
    clients: Mutex<HashMap<Route, Client>>,
    /// The connections made since the clients were, and how many there may be. A pool has no limit
    /// over all its hosts, so then the clients are dropped, and their idle connections with them.
    connections: Arc<AtomicUsize>,
    max_connections: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    reach: Reach,
    proxy: Option<ProxyUrl>,
    /// Reading the system's roots takes longer than a small crawl, so plain HTTP goes without.
    trust: Option<Arc<Trust>>,
}

/// How one request is to be sent.
pub struct Way<'a> {
    pub reach: &'a Reach,
    pub proxy: Option<&'a ProxyUrl>,
    pub trust: &'a Arc<Trust>,
}

pub fn open_files_limit() -> usize {
    #[cfg(unix)]
    if let Ok((limit, _)) = rlimit::Resource::NOFILE.get() {
        return limit.try_into().unwrap_or(usize::MAX);
    }
    usize::MAX
}

impl Transport {
    pub fn new(dns: Dns, settings: &Settings) -> Self {
        let max_connections =
            settings.concurrent_requests.get().saturating_mul(4).max(1024).min(open_files_limit() / 3);
        Self { dns: Arc::new(dns), clients: Mutex::default(), connections: Arc::default(), max_connections }
    }

    fn client(&self, route: Route) -> reqwest::Result<Client> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if self.connections.load(Ordering::Relaxed) > self.max_connections {
            self.connections.store(0, Ordering::Relaxed);
            clients.clear();
        }
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let connections = self.connections.clone();
        let count = move |destination| {
            connections.fetch_add(1, Ordering::Relaxed);
            destination
        };
        // reqwest's own retries stay on. They resend only what an HTTP/2 server has declined unread.
        let mut builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connector_layer(tower::util::MapRequestLayer::new(count))
            .referer(false)
            .no_decompression()
            .no_proxy()
            .http1_title_case_headers()
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .http1_max_headers(MAX_HEADERS)
            .http2_max_header_list_size(MAX_HEADER_BYTES)
            .dns_resolver(Guarded { dns: self.dns.clone(), reach: route.reach.clone() });
        if let Some(proxy) = &route.proxy {
            builder = builder.proxy(reqwest::Proxy::all(proxy.0.as_str())?);
        }
        let client = match &route.trust {
            Some(trust) => trust.apply(builder)?,
            None => builder.tls_certs_only([]),
        };
        Ok(clients.entry(route).or_insert(client.build()?).clone())
    }

    /// Sends a request and waits for the head of its reply.
    pub(super) async fn send(
        &self,
        request: &Admitted,
        headers: HeaderMap,
        way: Way<'_>,
    ) -> Result<reqwest::Response, Failure> {
        let url = &request.url;
        // The gate has already judged addresses and `localhost`.
        if let Some(name) = url
            .domain()
            .filter(|name| way.proxy.is_some_and(|proxy| !proxy.hides_lookups()) && is_localhost(name).is_none())
        {
            Box::pin(self.dns.check_for_proxy(name, way.reach)).await?;
        }
        let needs_tls = url.scheme() == "https" || way.proxy.is_some_and(|proxy| proxy.0.scheme() == "https");
        let route = Route {
            // The operator chose the proxy, so it may be at any address.
            reach: if way.proxy.is_some() { Reach::anywhere() } else { way.reach.clone() },
            proxy: way.proxy.cloned(),
            trust: needs_tls.then(|| way.trust.clone()),
        };
        let client = self.client(route).map_err(|error| Failure::new(Cause::Tls, root_cause(&error)))?;
        let options = &request.options;
        let mut outgoing = client.request(options.method.clone(), url.clone()).headers(headers);
        if !options.body.is_empty() {
            outgoing = outgoing.body(options.body.clone());
        } else if matches!(options.method.as_str(), "POST" | "PUT" | "PATCH") {
            outgoing = outgoing.header(http::header::CONTENT_LENGTH, 0);
        }
        match (outgoing.send().await.map_err(|error| failure(&error)), way.proxy) {
            (Err(failure), Some(proxy)) if failure.detail.ends_with("unsuccessful") => Err(Failure::new(
                Cause::Proxy,
                format_args!("{proxy} answers, but could not or would not connect to the site"),
            )),
            (Err(failure), Some(proxy)) if matches!(failure.cause, Cause::Connect | Cause::Dns) => {
                Err(Failure::new(Cause::Proxy, format_args!("{proxy}: {failure}")))
            }
            (Ok(reply), Some(proxy)) if reply.status() == 407 => {
                Err(Failure::new(Cause::Proxy, format_args!("{proxy} wants a user and password")))
            }
            (result, _) => result,
        }
    }
}

/// The response without its body, and what to read the body from.
pub fn split(request: Arc<Admitted>, mut reply: reqwest::Response) -> (Response, reqwest::Response) {
    let headers = std::mem::take(reply.headers_mut());
    (
        Response {
            request,
            status: reply.status().as_u16(),
            headers,
            body: Default::default(),
            extent: Default::default(),
        },
        reply,
    )
}

/// An error and all that caused it. `io::Error::source` skips the error that it wraps.
fn causes<'a>(error: &'a reqwest::Error) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(error.source(), |&error: &&'a (dyn Error + 'static)| {
        match error.downcast_ref::<io::Error>() {
            Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
            None => error.source(),
        }
    })
}

/// reqwest's own message is left out, because it holds the whole URL.
fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

/// Whether the server closed the connection in good order, but without ending TLS first.
pub fn is_unannounced_close(error: &reqwest::Error) -> bool {
    causes(error)
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|io| io.kind() == io::ErrorKind::UnexpectedEof)
}

pub fn failure(error: &reqwest::Error) -> Failure {
    if let Some(Carried(failure)) = causes(error).find_map(|cause| cause.downcast_ref()) {
        return failure.clone();
    }
    let cause = if error.is_builder() {
        Cause::Refused(Refusal::BadUrl)
    } else if !error.is_connect() {
        Cause::BrokenReply
    } else if causes(error).any(|cause| cause.is::<rustls::Error>()) {
        Cause::Tls
    } else {
        Cause::Connect
    };
    Failure::new(cause, root_cause(error))
}

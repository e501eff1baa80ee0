//! Carrying a request to its server and the reply back, over connections that are used again.
//!
//! A request is sent a second time here only if its server cannot have acted on it, or its method is safe.

mod connect;
mod framing;
mod http1;
mod http2;
mod pool;

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{
    ACCEPT, AUTHORIZATION, CONTENT_LENGTH, HeaderMap, HeaderValue, PROXY_AUTHORIZATION, TRANSFER_ENCODING,
};
use lru::LruCache;
use tokio::io::{AsyncRead, AsyncWrite};
use url::{Position, Url};

use self::connect::Connector;
use self::pool::ConnectionPool;
use super::dns::Dns;
use super::tls::Trust;
use crate::model::{Admitted, Cause, Failure, ProxyUrl, Reach, is_localhost};
use crate::settings::Settings;

/// A request gets at most this many new connections in one try.
const MAX_RESENDS: usize = 3;
const ROUTES_WITH_QUIRKS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

pub struct Transport {
    pub(super) dns: Arc<Dns>,
    pool: ConnectionPool,
    quirks: Mutex<LruCache<PoolKey, Quirks>>,
}

/// The route by which one request is sent.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub reach: &'a Reach,
    pub proxy: Option<&'a ProxyUrl>,
    pub trust: &'a Trust,
    pub connect_timeout: Duration,
}

/// The key holds all that requests must have in common to share a connection. The address and the certificate are
/// checked only when it is made, so the grants and the trust are part of it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct PoolKey {
    origin: String,
    reach: Reach,
    proxy: Option<ProxyUrl>,
    trust: u128,
}

impl PoolKey {
    fn new(url: &Url, route: Route<'_>) -> Self {
        let origin = [url.scheme(), "://", host_and_port(url)].concat();
        Self { origin, reach: route.reach.clone(), proxy: route.proxy.cloned(), trust: route.trust.digest }
    }
}

/// The facts that have been found out about a server that cannot take the usual connection.
#[derive(Clone, Copy, Default, PartialEq)]
struct Quirks {
    needs_http1: bool,
    has_old_tls: bool,
}

enum Connection {
    Http1(Stream),
    Http2(http2::Http2Connection),
}

/// The reasons why a request got no reply.
pub enum TransportError {
    Failed(Failure),
    /// The proxy works, but gave no tunnel to the site. Either may be at fault, and nothing was sent.
    NoTunnel(Failure),
    /// The server left out a certificate, which is said to be at this URL. Nothing was sent.
    MissingIssuer(Box<Url>),
}

impl From<Failure> for TransportError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// The ways in which a request can fail on one connection. They decide whether it may go on another.
enum Setback {
    /// The server has not acted on the request.
    Unread(Failure),
    /// The connection ended with no reply.
    Dropped(Failure),
    /// The server declines HTTP/2, or breaks its rules.
    NeedsHttp1(Failure),
    Malformed(Failure),
}

impl From<Setback> for Failure {
    fn from(setback: Setback) -> Self {
        use Setback::*;
        let (Unread(failure) | Dropped(failure) | NeedsHttp1(failure) | Malformed(failure)) = setback;
        failure
    }
}

fn broken(problem: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::BrokenReply, problem)
}

fn host_and_port(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::BeforePath]
}

/// Returns the user and the password that are written in a URL.
fn credentials(url: &Url) -> Option<[Vec<u8>; 2]> {
    let written = [url.username(), url.password().unwrap_or_default()];
    (written != ["", ""]).then(|| written.map(|part| percent_encoding::percent_decode_str(part).collect()))
}

fn basic_authorization(url: &Url) -> Option<HeaderValue> {
    let mut value =
        HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(credentials(url)?.join(&b':')))).ok()?;
    value.set_sensitive(true);
    Some(value)
}

impl Route<'_> {
    /// Returns the proxy if it is asked for the page itself, and not for a tunnel.
    fn forwarding_proxy(&self, url: &Url) -> Option<&ProxyUrl> {
        self.proxy.filter(|proxy| url.scheme() == "http" && proxy.0.scheme().starts_with("http"))
    }

    /// Adds the headers that follow from the request's URL, its body and its proxy.
    fn complete(&self, headers: &mut HeaderMap, request: &Admitted) {
        let (url, options) = (&request.url, &request.options);
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        if let Some(value) = basic_authorization(url) {
            headers.entry(AUTHORIZATION).or_insert(value);
        }
        if let Some(value) = self.forwarding_proxy(url).and_then(|proxy| basic_authorization(&proxy.0)) {
            headers.insert(PROXY_AUTHORIZATION, value);
        }
        [TRANSFER_ENCODING, CONTENT_LENGTH].iter().for_each(|name| _ = headers.remove(name));
        if !options.body.is_empty() || matches!(options.method.as_str(), "POST" | "PUT" | "PATCH") {
            headers.insert(CONTENT_LENGTH, options.body.len().into());
        }
    }
}

impl Transport {
    pub fn new(dns: Dns, settings: &Settings) -> Self {
        let most_idle =
            settings.concurrent_requests.get().saturating_mul(4).max(1024).min(crate::os::open_files_limit() / 3);
        Self {
            dns: Arc::new(dns),
            pool: ConnectionPool::new(most_idle),
            quirks: Mutex::new(LruCache::sparse(ROUTES_WITH_QUIRKS)),
        }
    }

    fn quirks(&self) -> MutexGuard<'_, LruCache<PoolKey, Quirks>> {
        self.quirks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends a request and waits for the head of its reply.
    pub(super) async fn send(
        &self,
        request: &Admitted,
        mut headers: HeaderMap,
        route: Route<'_>,
    ) -> Result<(u16, HeaderMap, Incoming<'_>), TransportError> {
        let url = &request.url;
        // The gate has already judged addresses and `localhost`.
        if let Some(name) = url
            .domain()
            .filter(|name| route.proxy.is_some_and(|proxy| !proxy.hides_lookups()) && is_localhost(name).is_none())
        {
            Box::pin(self.dns.check_for_proxy(name, route.reach)).await?;
        }
        route.complete(&mut headers, request);
        let (key, is_safe) = (PoolKey::new(url, route), request.options.method.is_safe());
        let (mut pooled, mut resends) = (self.pool.take(&key), 0..MAX_RESENDS);
        let (status, headers, source) = loop {
            let is_new = pooled.is_none();
            let connection = match pooled.take() {
                Some(connection) => connection,
                None => Box::pin(self.connect(url, &key, route)).await?,
            };
            let sent = match connection {
                Connection::Http1(stream) => send_by_http1(stream, request, &headers, route).await,
                Connection::Http2(handle) => {
                    self.send_by_http2(handle, request, &headers, is_new.then_some(&key)).await
                }
            };
            let setback = match sent {
                Ok(reply) => break reply,
                Err(setback) => self.learn_from(setback, &key),
            };
            let may_resend = match setback {
                Setback::Unread(_) => true,
                // The server may have closed an idle connection while the request was in transit.
                Setback::Dropped(_) => is_safe && !is_new,
                Setback::NeedsHttp1(_) => is_safe,
                Setback::Malformed(_) => false,
            };
            if !may_resend || resends.next().is_none() {
                return Err(Failure::from(setback).into());
            }
        };
        match route.forwarding_proxy(url) {
            Some(proxy) if status == 407 => Err(connect::wants_password(proxy)),
            _ => Ok((status, headers, Incoming { transport: self, key, source })),
        }
    }

    /// Sends a request on an HTTP/2 connection. A new connection comes with its route. It is shared only once
    /// this request is on it, so that a server which takes few requests on each connection takes this one.
    async fn send_by_http2(
        &self,
        handle: http2::Http2Connection,
        request: &Admitted,
        headers: &HeaderMap,
        new_on: Option<&PoolKey>,
    ) -> Result<(u16, HeaderMap, BodySource), Setback> {
        let to_share = new_on.map(|key| (key.clone(), Connection::Http2(handle.clone())));
        let sent = http2::send(handle, request, headers).await?;
        to_share.into_iter().for_each(|(key, connection)| self.pool.put(key, connection));
        sent.reply().await.map(|(status, headers, body)| (status, headers, BodySource::Http2(body)))
    }

    async fn connect(&self, url: &Url, key: &PoolKey, route: Route<'_>) -> Result<Connection, TransportError> {
        let known = self.quirks().get(key).copied().unwrap_or_default();
        let mut quirks = known;
        let opened = Connector::new(self, route).open(url, &mut quirks).await;
        if quirks != known {
            self.quirks().put(key.clone(), quirks);
        }
        if let Err(TransportError::Failed(Failure { cause: Cause::Machine, .. })) = opened {
            self.pool.close_all();
        }
        opened
    }

    fn learn_from(&self, setback: Setback, key: &PoolKey) -> Setback {
        if let Setback::NeedsHttp1(_) = setback {
            self.quirks().get_or_insert_mut(key.clone(), Quirks::default).needs_http1 = true;
            self.pool.close(key);
        }
        setback
    }

    /// Gives no more requests to the connections that there are for a URL, because one of them has hung.
    pub(super) fn abandon(&self, url: &Url, route: Route<'_>) {
        self.pool.close(&PoolKey::new(url, route));
    }
}

async fn send_by_http1(
    stream: Stream,
    request: &Admitted,
    headers: &HeaderMap,
    route: Route<'_>,
) -> Result<(u16, HeaderMap, BodySource), Setback> {
    let (url, options) = (&request.url, &request.options);
    let (host, path) = (host_and_port(url), &url[Position::BeforePath..Position::AfterQuery]);
    let whole = route.forwarding_proxy(url).map(|_| format!("http://{host}{path}"));
    let target = whole.as_deref().unwrap_or(path);
    let message = http1::Http1Request { method: &options.method, target, host, headers, body: &options.body };
    http1::send(stream, message).await.map(|(head, body)| (head.status, head.headers, BodySource::Http1(body)))
}

/// A body that is being received. If it is dropped and not closed, its connection is not used again.
pub struct Incoming<'a> {
    transport: &'a Transport,
    key: PoolKey,
    source: BodySource,
}

enum BodySource {
    Http1(http1::Http1Body),
    Http2(http2::Http2Body),
}

#[derive(Clone, Copy, PartialEq)]
pub enum BodyProgress {
    More,
    /// The body has ended where its length or its framing says.
    Ended,
    /// The body has ended with its connection, so nothing shows that it is whole.
    Closed,
}

impl Incoming<'_> {
    /// Returns the length that the reply declares. Ask before any of the body is read.
    pub fn length(&self) -> Option<u64> {
        match &self.source {
            BodySource::Http1(body) => body.length(),
            BodySource::Http2(body) => body.length,
        }
    }

    /// Adds what comes next to `body`. Nothing is lost if the future is dropped.
    pub async fn read(&mut self, body: &mut Vec<u8>) -> Result<BodyProgress, Failure> {
        match &mut self.source {
            BodySource::Http1(source) => source.read(body).await,
            BodySource::Http2(source) => {
                source.read(body).await.map_err(|setback| self.transport.learn_from(setback, &self.key).into())
            }
        }
    }

    /// Gives the connection back for another request, if it can take one.
    pub fn close(self) {
        if let BodySource::Http1(body) = self.source
            && let Some(stream) = body.into_idle()
        {
            self.transport.pool.put(self.key, Connection::Http1(stream));
        }
    }
}

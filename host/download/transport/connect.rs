//! Making a connection: to an address in reach, through a proxy if there is one, and with TLS.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::header::{HeaderMap, PROXY_AUTHORIZATION};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpSocket, TcpStream};
use tokio_socks::TargetAddr;
use tokio_socks::tcp::Socks5Stream;
use url::{Host, Url};

use super::{
    Connection, Quirks, Route, Stream, Transport, TransportError, basic_authorization, credentials, http1, http2,
};
use crate::clock::Deadline;
use crate::download::machine;
use crate::download::tls::{Offer, Refused};
use crate::model::{Cause, Failure, ProxyUrl, Reach};

/// An address gets this long before the next is tried beside it, as RFC 8305 advises.
const HEAD_START: Duration = Duration::from_millis(250);
/// A router forgets a connection that is quiet, as one is while a slow page is being made.
const KEEPALIVE: Duration = Duration::from_secs(15);
const SOCKS_PORT: u16 = 1080;

fn port(url: &Url) -> u16 {
    url.port_or_known_default().unwrap_or(SOCKS_PORT)
}

/// Returns the URL's host if that is an address. A SOCKS URL has an IPv4 address as a name.
fn literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(name) => name.parse().ok(),
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
    }
}

/// Names the proxy as the one at fault, unless this machine is.
fn of_proxy(proxy: &ProxyUrl, failure: Failure) -> Failure {
    if failure.cause == Cause::Machine {
        failure
    } else {
        Failure::new(Cause::Proxy, format_args!("{proxy}: {failure}"))
    }
}

pub fn wants_password(proxy: &ProxyUrl) -> TransportError {
    Failure::new(Cause::Proxy, format_args!("{proxy} wants a user and password")).into()
}

fn no_tunnel(proxy: &ProxyUrl, why: impl std::fmt::Display) -> TransportError {
    TransportError::NoTunnel(Failure::new(
        Cause::Connect,
        format_args!("{proxy} could not or would not reach the site: {why}"),
    ))
}

/// The making of one connection, within `DOWNLOAD_CONNECT_TIMEOUT`.
pub struct Connector<'a> {
    transport: &'a Transport,
    route: Route<'a>,
    deadline: Deadline,
}

impl<'a> Connector<'a> {
    pub fn new(transport: &'a Transport, route: Route<'a>) -> Self {
        Self { transport, route, deadline: Deadline::from(Instant::now()) + route.connect_timeout }
    }

    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let mut work = std::pin::pin!(work);
        while !self.deadline.has_passed() {
            if let Ok(value) = tokio::time::timeout_at(self.deadline.instant().into(), &mut work).await {
                return Ok(value);
            }
        }
        let seconds = self.route.connect_timeout.as_secs_f64();
        Err(Failure::new(Cause::Connect, format_args!("no connection in the {seconds} s of DOWNLOAD_CONNECT_TIMEOUT")))
    }

    /// Opens a connection, and adds to `quirks` what it finds out about the server.
    pub async fn open(&self, url: &Url, quirks: &mut Quirks) -> Result<Connection, TransportError> {
        let stream = self.reach(url).await?;
        if url.scheme() != "https" {
            return Ok(Connection::Http1(stream));
        }
        let offer = match quirks {
            Quirks { has_old_tls: true, .. } => Offer::OldCiphers,
            Quirks { needs_http1: true, .. } => Offer::Http1,
            Quirks { .. } => Offer::Http2,
        };
        let secured = match self.in_time(self.route.trust.secure(stream, url, offer)).await? {
            Err(Refused::Handshake(first)) if offer != Offer::OldCiphers => {
                let stream = self.reach(url).await?;
                let second = self.in_time(self.route.trust.secure(stream, url, Offer::OldCiphers)).await?;
                // A reset may have been the network's doing, so only a refusal in TLS itself is remembered.
                quirks.has_old_tls = second.is_ok() && first.cause == Cause::Handshake;
                second.map_err(
                    |second| if let Refused::Handshake(_) = second { Refused::Handshake(first) } else { second },
                )
            }
            secured => secured,
        };
        match secured {
            Ok((stream, http::Version::HTTP_2)) => Ok(Connection::Http2(self.in_time(http2::start(stream)).await??)),
            Ok((stream, _)) => Ok(Connection::Http1(stream)),
            Err(Refused::MissingIssuer(issuer)) => Err(TransportError::MissingIssuer(issuer)),
            Err(refused) => Err(Failure::from(refused).into()),
        }
    }

    /// Returns a stream that leads to the site, or to the proxy if that is to be asked for the page itself.
    async fn reach(&self, url: &Url) -> Result<Stream, TransportError> {
        let Some(proxy) = self.route.proxy else {
            return Ok(Box::new(self.in_time(self.dial(url, self.route.reach)).await??));
        };
        let stream =
            self.in_time(self.dial_proxy(proxy)).await.flatten().map_err(|failure| of_proxy(proxy, failure))?;
        let late = |failure: Failure| no_tunnel(proxy, failure.detail);
        match (proxy.0.scheme(), url.scheme()) {
            ("http" | "https", "http") => Ok(stream),
            ("http" | "https", _) => self.in_time(tunnel(stream, proxy, url)).await.map_err(late)?,
            _ => self.in_time(self.socks(stream, proxy, url)).await.map_err(late)?,
        }
    }

    /// Connects to a proxy. The operator chose the proxy, so it may be at any address.
    async fn dial_proxy(&self, proxy: &ProxyUrl) -> Result<Stream, Failure> {
        let stream = Box::new(self.dial(&proxy.0, &Reach::anywhere()).await?);
        Ok(if proxy.0.scheme() == "https" {
            self.route.trust.secure(stream, &proxy.0, Offer::Http1).await?.0
        } else {
            stream
        })
    }

    /// Returns at least one address. The gate has judged a host that is an address already.
    async fn addresses(&self, url: &Url, reach: &Reach) -> Result<Vec<IpAddr>, Failure> {
        if let Some(address) = literal(url) {
            return Ok(vec![address]);
        }
        let found = self.transport.dns.in_reach(url.host_str().unwrap_or_default(), reach).await;
        // A resolver that could not open a socket says only that it found nothing.
        found.map_err(|failure| TcpSocket::new_v4().err().as_ref().and_then(machine::shortage).unwrap_or(failure))
    }

    /// Connects to whichever address in reach answers first, so the address that was checked is the one used.
    async fn dial(&self, url: &Url, reach: &Reach) -> Result<TcpStream, Failure> {
        let mut waiting = in_alternating_families(self.addresses(url, reach).await?).into_iter();
        let (mut attempts, mut first_failure) = (FuturesUnordered::new(), None);
        loop {
            attempts.extend(waiting.next().map(|address| dial(SocketAddr::new(address, port(url)))));
            let ended = match waiting.len() {
                0 => Ok(attempts.next().await),
                _ => tokio::time::timeout(HEAD_START, attempts.next()).await,
            };
            match ended {
                Ok(Some(Ok(stream))) => return Ok(stream),
                Ok(Some(Err(failure))) => _ = first_failure.get_or_insert(failure),
                Ok(None) => return Err(first_failure.unwrap_or(Cause::Dns.into())),
                Err(_) => {}
            }
        }
    }

    async fn socks(&self, stream: Stream, proxy: &ProxyUrl, url: &Url) -> Result<Stream, TransportError> {
        use tokio_socks::Error::*;
        let target = match url.domain().filter(|_| proxy.hides_lookups()) {
            Some(name) => TargetAddr::Domain(name.into(), port(url)),
            None => TargetAddr::Ip((self.addresses(url, self.route.reach).await?[0], port(url)).into()),
        };
        let connected = match credentials(&proxy.0) {
            Some([user, password]) => {
                let [user, password] = [&user, &password].map(|part| String::from_utf8_lossy(part));
                Socks5Stream::connect_with_password_and_socket(stream, target, &user, &password).await
            }
            None => Socks5Stream::connect_with_socket(stream, target).await,
        };
        connected.map(Socks5Stream::into_inner).map_err(|error| match error {
            NoAcceptableAuthMethods | AuthorizationRequired | PasswordAuthFailure(_) => wants_password(proxy),
            InvalidResponseVersion | UnknownAuthMethod | InvalidAuthValues(_) => {
                Failure::new(Cause::Proxy, format_args!("{proxy}: {error}")).into()
            }
            error => no_tunnel(proxy, error),
        })
    }
}

/// Takes IPv4 and IPv6 in turn, so that a family which does not work here costs one wait.
fn in_alternating_families(mut addresses: Vec<IpAddr>) -> Vec<IpAddr> {
    let (mut v4, mut v6) = (0.., 0..);
    let mut ranked: Vec<_> =
        addresses.drain(..).map(|address| (if address.is_ipv4() { v4.next() } else { v6.next() }, address)).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    addresses.extend(ranked.into_iter().map(|(_, address)| address));
    addresses
}

async fn dial(address: SocketAddr) -> Result<TcpStream, Failure> {
    let stream = TcpStream::connect(address).await.and_then(|stream| {
        stream.set_nodelay(true)?;
        let keepalive = TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE);
        SockRef::from(&stream).set_tcp_keepalive(&keepalive).map(|()| stream)
    });
    stream.map_err(|error| match error.kind() {
        // For IPv6 this mostly means that the machine has no such address.
        io::ErrorKind::AddrNotAvailable if address.is_ipv4() => machine::no_ports(&error),
        _ => machine::shortage(&error).unwrap_or_else(|| Failure::new(Cause::Connect, error)),
    })
}

async fn tunnel(stream: Stream, proxy: &ProxyUrl, url: &Url) -> Result<Stream, TransportError> {
    let target = &format!("{}:{}", url.host_str().unwrap_or_default(), port(url));
    let headers = &HeaderMap::from_iter(basic_authorization(&proxy.0).map(|value| (PROXY_AUTHORIZATION, value)));
    let message = http1::Http1Request { method: &http::Method::CONNECT, target, host: target, headers, body: &[] };
    let (head, rest) =
        http1::send(stream, message).await.map_err(|setback| no_tunnel(proxy, Failure::from(setback).detail))?;
    match head.status {
        200..300 => Ok(rest.into_tunnel()),
        407 => Err(wants_password(proxy)),
        status => Err(no_tunnel(proxy, Failure::from(Cause::Status(status)))),
    }
}

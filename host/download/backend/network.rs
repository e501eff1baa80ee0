//! The backend that asks a site over HTTP, directly or through proxies.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use url::Url;

use super::{Backend, Download, issuer, paced};
use crate::context::Crawler;
use crate::download::body::{Bodies, BodyKind};
use crate::download::gate::Gate;
use crate::download::pace::DownloadSlot;
use crate::download::proxy::Proxies;
use crate::download::stalls::Stalls;
use crate::download::timer::Timer;
use crate::download::tls::{Refused, Trust};
use crate::download::transport::{Route, Transport, TransportError};
use crate::download::{Purpose, redirect, robots};
use crate::model::{Cause, Extent, Failure, ProxyChoice, ProxyUrl, Request, Response};
use crate::pipelines::files;
use crate::secrets::Redacted;

/// A site that this many proxies cannot reach is taken to be down.
const MAX_TUNNELS: usize = 3;
/// A server may leave out this many certificates.
const MAX_ISSUERS: usize = 4;

fn wanted(request: &Request, purpose: Purpose) -> BodyKind {
    match purpose {
        Purpose::Page if files::is_for_file(request) => BodyKind::File,
        Purpose::Page | Purpose::Resource => BodyKind::Page,
        // A host may fail after the head of each reply, so a probe reads as much of the body as robots.txt has.
        Purpose::Robots | Purpose::Probe => BodyKind::Start(robots::MAX_SIZE),
        Purpose::Issuer => BodyKind::Start(issuer::MAX_SIZE),
    }
}

pub struct NetworkBackend {
    pub crawler: Arc<Crawler>,
    pub transport: Arc<Transport>,
    pub gate: Arc<Gate>,
    pub stalls: Arc<Stalls>,
    pub bodies: Bodies,
    pub proxies: Proxies,
    pub trust: Trust,
}

#[async_trait]
impl Backend for NetworkBackend {
    async fn download(&self, download: Download<'_>, slot: &mut DownloadSlot) -> Result<Response, Failure> {
        paced(self.exchange(&download).await, &download, slot, &self.crawler)
    }
}

impl NetworkBackend {
    /// Returns the response, and how long its head took to come.
    async fn exchange(&self, download: &Download<'_>) -> Result<(Response, Duration), Failure> {
        let mut issuers = 0..MAX_ISSUERS;
        loop {
            let issuer = match self.through_proxies(download).await {
                Ok(reply) => return Ok(reply),
                Err(TransportError::MissingIssuer(issuer)) if issuers.next().is_some() => issuer,
                Err(error) => return Err(error.into()),
            };
            let learned = self.trust.issuers.learn(&issuer, self.fetch_issuer(&issuer, download.timeouts));
            Box::pin(self.stalls.idle(learned)).await.map_err(|failure| without_issuer(&issuer, failure))?;
        }
    }

    /// Tries the proxies in turn, for as long as the site has not seen the request.
    pub(super) async fn through_proxies(
        &self,
        download: &Download<'_>,
    ) -> Result<(Response, Duration), TransportError> {
        let request = download.request;
        if let Some(ProxyChoice(proxy)) = self.proxies.choice(request, download.purpose) {
            return Box::pin(self.send(proxy.as_ref(), download)).await;
        }
        let (mut proxies, mut tunnels) = (self.proxies.for_url(&request.url).into_iter(), 1..MAX_TUNNELS);
        loop {
            let proxy = proxies.next();
            let result = self.send(proxy.map(|proxy| &proxy.url), download).await;
            let Some(proxy) = proxy else { return result };
            for (proxy, rest) in
                self.proxies.report(proxy, request.host(), result.as_ref().map(|(reply, _)| reply.status))
            {
                self.crawler.log.warn(format_args!("the proxy {proxy} failed, and rests for {} s", rest.as_secs()));
            }
            let goes_on = match &result {
                Err(TransportError::Failed(failure)) => failure.cause == Cause::Proxy,
                Err(TransportError::NoTunnel(_)) => tunnels.next().is_some(),
                Err(TransportError::MissingIssuer(_)) | Ok(_) => false,
            };
            if !goes_on || proxies.len() == 0 {
                return result;
            }
        }
    }

    async fn send(
        &self,
        proxy: Option<&ProxyUrl>,
        download: &Download<'_>,
    ) -> Result<(Response, Duration), TransportError> {
        let Download { request, ref headers, purpose, timeouts } = *download;
        let wanted = wanted(request, purpose);
        let Crawler { settings, stats, .. } = &*self.crawler;
        let connect_timeout = settings.download_connect_timeout.seconds();
        let route = Route { reach: &self.gate.grants.reach(&request.url), proxy, trust: &self.trust, connect_timeout };
        let abandon_if_hung = |failure: &Failure| {
            if failure.cause == Cause::Timeout {
                self.transport.abandon(&request.url, route);
            }
        };
        let new_timer = || Timer::start(timeouts, &self.stalls);
        let mut timer = new_timer();
        let (status, headers, incoming) =
            timer.head(self.transport.send(request, headers.clone(), route)).await.inspect_err(abandon_if_hung)??;
        let latency = timer.elapsed();
        let mut received: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum();
        let mut response = Response::new(request.clone(), status, headers, Default::default());

        // A redirect counts whatever becomes of its body.
        if !redirect::is_followed(&response, settings) {
            let kind =
                if matches!(wanted, BodyKind::File) && !(200..300).contains(&status) { BodyKind::Page } else { wanted };
            let mut reader = self.bodies.reader(&response, kind);
            let read = reader.read(incoming, &mut timer, new_timer).await.inspect_err(abandon_if_hung);
            received += reader.received;
            // An error's status and headers count whatever becomes of its body too.
            let is_error = status >= 400 && !redirect::is_asked_for(&response, settings);
            (response.body, response.extent) = if is_error { read.unwrap_or_default() } else { read? };
        } else {
            incoming.close();
        }
        if let Extent::CutShort = response.extent {
            stats.increment("downloader/response_dataloss_count");
        }
        stats.add("downloader/response_bytes", received);
        Ok((response, latency))
    }
}

fn without_issuer(issuer: &Url, failure: Failure) -> Failure {
    let cause = match failure.cause {
        Cause::Machine => return failure,
        // These are transient, so the request is retried.
        Cause::Timeout | Cause::BrokenReply | Cause::Status(429 | 500..) => Cause::Connect,
        Cause::Status(_)
        | Cause::Dns
        | Cause::Connect
        | Cause::Tls
        | Cause::Handshake
        | Cause::Proxy
        | Cause::Undecodable
        | Cause::TooLarge
        | Cause::FileTooLarge
        | Cause::TooManyRedirects
        | Cause::LongWait
        | Cause::NotCached
        | Cause::RedirectedToSeen
        | Cause::RobotsUnreachable
        | Cause::RobotsForbidden
        | Cause::Dropped
        | Cause::Stopped
        | Cause::HostDown
        | Cause::Render
        | Cause::Step
        | Cause::NoBrowser
        | Cause::Refused(_) => Cause::Tls,
    };
    Failure::new(
        cause,
        format_args!("the certificate's issuer is not known, and {} did not give it: {failure}", Redacted(issuer)),
    )
}

impl From<TransportError> for Failure {
    fn from(error: TransportError) -> Self {
        match error {
            TransportError::Failed(failure) | TransportError::NoTunnel(failure) => failure,
            TransportError::MissingIssuer(issuer) => Refused::MissingIssuer(issuer).into(),
        }
    }
}

//! One request and its reply, over the network or through a handler.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use url::Url;

use super::body::Kind;
use super::timer::{Timeouts, Timer};
use super::tls::Refused;
use super::transport::{Error, Way};
use super::{Downloader, Purpose, redirect, robots};
use crate::context::{Crawler, Reply};
use crate::model::link::Shown;
use crate::model::{Admitted, Cause, Extent, Failure, ProxyUrl, Request, Response};
use crate::pipelines::files;

/// A site that this many proxies cannot reach is taken to be down.
const MAX_TUNNELS: usize = 3;
/// A server may leave out this many certificates.
const MAX_ISSUERS: usize = 4;

fn wanted(request: &Request, purpose: Purpose) -> Kind {
    match purpose {
        Purpose::Page if files::is_for_file(request) => Kind::File,
        Purpose::Page => Kind::Page,
        Purpose::Robots => Kind::Start(robots::MAX_SIZE),
    }
}

impl Downloader {
    /// Returns the response, and how long its head took to come.
    pub(super) async fn exchange(
        &self,
        request: &Arc<Admitted>,
        headers: HeaderMap,
        purpose: Purpose,
        timeouts: Timeouts,
    ) -> Result<(Response, Duration), Failure> {
        if let Some((_, handler)) = self.handlers.iter().find(|(scheme, _)| scheme == request.url.scheme()) {
            let mut timer = Timer::start(timeouts, &self.stalls);
            let Reply { status, headers, body } = timer.limit(handler.download(request, headers)).await??;
            self.crawler.stats.add("downloader/response_bytes", body.len());
            let response = Response { request: request.clone(), status, headers, body, extent: Extent::Whole };
            return Ok((response, timer.elapsed()));
        }
        let mut issuers = 0..MAX_ISSUERS;
        loop {
            let issuer = match self.through_proxies(request, &headers, wanted(request, purpose), timeouts).await {
                Ok(reply) => return Ok(reply),
                Err(Error::MissingIssuer(issuer)) if issuers.next().is_some() => issuer,
                Err(error) => return Err(error.into()),
            };
            let learned = self.trust.issuers.learn(&issuer, self.fetch_issuer(&issuer, timeouts));
            Box::pin(self.idle(learned)).await.map_err(|failure| without_issuer(&issuer, failure))?;
        }
    }

    /// Tries the proxies in turn, for as long as the site has not seen the request.
    pub(super) async fn through_proxies(
        &self,
        request: &Arc<Admitted>,
        headers: &HeaderMap,
        wanted: Kind,
        timeouts: Timeouts,
    ) -> Result<(Response, Duration), Error> {
        let (mut proxies, mut tunnels) = (self.proxies.for_url(&request.url).into_iter(), 1..MAX_TUNNELS);
        loop {
            let proxy = proxies.next();
            let result = self.by(proxy.map(|proxy| &proxy.url), request, headers, wanted, timeouts).await;
            let Some(proxy) = proxy else { return result };
            for (proxy, rest) in
                self.proxies.report(proxy, request.host(), result.as_ref().map(|(reply, _)| reply.status))
            {
                self.crawler.log.warn(format_args!("the proxy {proxy} failed, and rests for {} s", rest.as_secs()));
            }
            let goes_on = match &result {
                Err(Error::Failed(failure)) => failure.cause == Cause::Proxy,
                Err(Error::NoTunnel(_)) => tunnels.next().is_some(),
                Err(Error::MissingIssuer(_)) | Ok(_) => false,
            };
            if !goes_on || proxies.len() == 0 {
                return result;
            }
        }
    }

    async fn by(
        &self,
        proxy: Option<&ProxyUrl>,
        request: &Arc<Admitted>,
        headers: &HeaderMap,
        wanted: Kind,
        timeouts: Timeouts,
    ) -> Result<(Response, Duration), Error> {
        let Crawler { settings, stats, log, .. } = &*self.crawler;
        let connect_timeout = settings.download_connect_timeout.seconds();
        let way = Way { reach: &self.grants.reach(&request.url), proxy, trust: &self.trust, connect_timeout };
        let abandon_if_hung = |failure: &Failure| {
            if failure.cause == Cause::Timeout {
                self.transport.abandon(&request.url, way);
            }
        };
        let new_timer = || Timer::start(timeouts, &self.stalls);
        let mut timer = new_timer();
        let (status, headers, incoming) =
            timer.head(self.transport.send(request, headers.clone(), way)).await.inspect_err(abandon_if_hung)??;
        let latency = timer.elapsed();
        let mut received: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum();
        let mut response =
            Response { request: request.clone(), status, headers, body: Default::default(), extent: Extent::Whole };

        // A redirect counts whatever becomes of its body.
        if !redirect::is_followed(&response, settings) {
            let kind = if matches!(wanted, Kind::File) && !(200..300).contains(&status) { Kind::Page } else { wanted };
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
            log.debug(format_args!("the body of {} was cut short", Shown(&request.url)));
        }
        stats.add("downloader/response_bytes", received);
        Ok((response, latency))
    }
}

fn without_issuer(issuer: &Url, failure: Failure) -> Failure {
    let cause = match failure.cause {
        Cause::Machine => return failure,
        // These may pass, so the request is tried again.
        Cause::Timeout | Cause::BrokenReply | Cause::Status(429 | 500..) => Cause::Connect,
        _ => Cause::Tls,
    };
    Failure::new(
        cause,
        format_args!("the certificate's issuer is not known, and {} did not give it: {failure}", Shown(issuer)),
    )
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Failed(failure) | Error::NoTunnel(failure) => failure,
            Error::MissingIssuer(issuer) => Refused::MissingIssuer(issuer).into(),
        }
    }
}

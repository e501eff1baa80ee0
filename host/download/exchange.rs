//! One request and its reply, over the network or through a handler.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;

use super::body::Limit;
use super::timer::{Timeouts, Timer};
use super::transport::{self, Way};
use super::{Downloader, Purpose, redirect, robots};
use crate::crawler::{Crawler, Reply};
use crate::http::{Admitted, Cause, Failure, Response};

impl Downloader {
    /// Returns the response, and how long its head took to come. Each proxy is tried in turn.
    pub(super) async fn exchange(
        &self,
        request: &Arc<Admitted>,
        mut headers: HeaderMap,
        purpose: Purpose,
        timeouts: Timeouts,
    ) -> Result<(Response, Duration), Failure> {
        let Crawler { settings, log, .. } = &*self.crawler;
        let reach = self.grants.reach(&request.url);
        let mut proxies = self.proxies.for_url(&request.url).into_iter();
        loop {
            let proxy = proxies.next();
            let way = Way { reach: &reach, proxy: proxy.map(|proxy| &proxy.url), trust: &self.trust };
            let sent = if proxies.len() > 0 { headers.clone() } else { std::mem::take(&mut headers) };
            let result = self.exchange_by(way, request, sent, purpose, timeouts).await;
            let Some(proxy) = proxy else { break result };
            let outcome = result.as_ref().map(|(response, _)| response.status).map_err(|failure| failure.cause);
            if !matches!(outcome, Ok(502..=504) | Err(Cause::Proxy | Cause::Timeout | Cause::BrokenReply)) {
                proxy.worked();
            } else if let Some(rest) = proxy.failed().filter(|_| settings.proxies.len() > 1) {
                log.warn(format_args!("the proxy {} failed, and rests for {} s", proxy.url, rest.as_secs()));
            }
            // The site has not seen the request, so another proxy's try is not a retry.
            if outcome != Err(Cause::Proxy) || proxies.len() == 0 {
                break result;
            }
        }
    }

    async fn exchange_by(
        &self,
        way: Way<'_>,
        request: &Arc<Admitted>,
        headers: HeaderMap,
        purpose: Purpose,
        timeouts: Timeouts,
    ) -> Result<(Response, Duration), Failure> {
        let Crawler { settings, stats, .. } = &*self.crawler;
        let mut timer = Timer::start(timeouts, &self.stalls);
        if let Some((_, handler)) = self.handlers.iter().find(|(scheme, _)| scheme == request.url.scheme()) {
            let Reply { status, headers, body } = timer.limit(handler.download(request, headers)).await??;
            stats.add("downloader/response_bytes", body.len());
            return Ok((
                Response { request: request.clone(), status, headers, body, extent: Default::default() },
                timer.elapsed(),
            ));
        }
        let reply = timer.head(self.transport.send(request, headers, way)).await??;
        let latency = timer.elapsed();
        let (mut response, body) = transport::split(request.clone(), reply);
        let limit = if purpose == Purpose::Robots {
            Limit::Truncate(robots::MAX_SIZE)
        } else {
            Limit::Refuse(settings.download_maxsize)
        };
        let mut received: usize =
            response.headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum();
        // A redirect counts whatever becomes of its body.
        if purpose != Purpose::Probe && !redirect::is_followed(&response, settings) {
            // An error's status and headers count whatever becomes of its body too.
            let is_error = response.status >= 400 && !redirect::is_asked_for(&response, settings);
            let read = self.bodies.read(&response, body, limit, &mut timer, &mut received).await;
            response.body = if is_error { read.unwrap_or_default() } else { read? };
        }
        stats.add("downloader/response_bytes", received);
        Ok((response, latency))
    }
}

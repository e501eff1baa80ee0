//! Getting one response. Each policy has its own file; reqwest only carries the bytes.
//!
//! Nothing here follows a redirect or retries by itself: it says what should be requested next,
//! and the engine takes that through the gate.

mod autothrottle;
mod body;
mod compression;
pub mod dns;
mod headers;
pub mod pace;
pub mod redirect;
pub mod retry;
pub mod robots;
mod transport;

use std::sync::Arc;

use self::body::{Bodies, Limit};
use self::pace::Permit;
pub use self::transport::Transport;
use crate::crawler::Crawler;
use crate::http::link::Shown;
use crate::http::{Admitted, Failure, Reach, Response};

pub struct Downloader {
    crawler: Arc<Crawler>,
    transport: Arc<Transport>,
    bodies: Bodies,
}

impl Downloader {
    pub fn new(crawler: Arc<Crawler>, transport: Arc<Transport>) -> Self {
        Self { bodies: Bodies::new(&crawler.settings), crawler, transport }
    }

    /// One try of a spider's request. Any status is a response.
    pub async fn fetch(&self, request: Arc<Admitted>, permit: &mut Permit) -> Result<Response, Failure> {
        let limit = Limit::Refuse(self.crawler.settings.download_maxsize);
        let result = self.exchange(request, limit, permit).await;
        self.crawler.stats.increment("downloader/request_count");
        self.count(&result);
        result
    }

    async fn exchange(&self, request: Arc<Admitted>, limit: Limit, permit: &mut Permit) -> Result<Response, Failure> {
        let settings = &self.crawler.settings;
        let timeout =
            settings.download_timeout.seconds().min(request.options.timeout.unwrap_or(std::time::Duration::MAX));
        let reach = Reach::of(&request.url, &settings.allow_private_hosts);
        let mut clock = body::Clock::start(timeout);
        let result = async {
            let reply = clock.limit(self.transport.send(&request, headers::of(&request, settings), reach)).await??;
            let latency = clock.elapsed();
            let (mut response, body) = transport::split(request.clone(), reply);
            if !redirect::is_followed(&response, settings) {
                response.body = self.bodies.read(&response, body, limit, &mut clock).await?;
            }
            Ok((response, latency))
        }
        .await;
        permit.report(result.as_ref().map(|(response, latency)| (response.status, *latency)), &request, settings);
        result.map(|(response, _)| response)
    }

    fn count(&self, result: &Result<Response, Failure>) {
        let Crawler { stats, log, .. } = &*self.crawler;
        match result {
            Ok(response) => {
                stats.increment("downloader/response_count");
                stats.increment(&format!("downloader/response_status_count/{}", response.status));
                stats.add("downloader/response_bytes", response.body.len());
                log.debug(format_args!(
                    "{} from {} {}",
                    response.status,
                    response.request.options.method,
                    Shown(response.url())
                ));
            }
            Err(_) => stats.increment("downloader/exception_count"),
        }
    }
}

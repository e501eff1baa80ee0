//! The backend for a scheme whose URLs the embedding program downloads.

use std::sync::Arc;

use async_trait::async_trait;
use http::HeaderMap;

use super::{Backend, Download, paced};
use crate::context::{Crawler, Reply};
use crate::download::pace::DownloadSlot;
use crate::download::stalls::Stalls;
use crate::download::timer::Timer;
use crate::model::{Failure, Request, Response};

/// A download handler downloads the URLs of one scheme. Pace, retries, redirects, cookies and the cache still apply.
#[async_trait]
pub trait DownloadHandler: Send + Sync {
    /// Returns the reply to a request. `headers` are all that would be sent.
    async fn download(&self, request: &Request, headers: HeaderMap) -> Result<Reply, Failure>;
}

pub struct HandlerBackend {
    pub scheme: String,
    pub handler: Box<dyn DownloadHandler>,
    pub crawler: Arc<Crawler>,
    pub stalls: Arc<Stalls>,
}

#[async_trait]
impl Backend for HandlerBackend {
    async fn download(&self, mut download: Download<'_>, slot: &mut DownloadSlot) -> Result<Response, Failure> {
        let (request, mut timer) = (download.request, Timer::start(download.timeouts, &self.stalls));
        let reply = timer.limit(self.handler.download(request, std::mem::take(&mut download.headers))).await.flatten();
        let result = reply.map(|Reply { status, headers, body }| {
            self.crawler.stats.add("downloader/response_bytes", body.len());
            (Response::new(request.clone(), status, headers, body), timer.elapsed())
        });
        paced(result, &download, slot, &self.crawler)
    }
}

//! Answers a page's requests. Each passes the gate and the downloader, and a navigation passes robots.txt too.

use std::sync::Arc;

use http::header::ACCESS_CONTROL_ALLOW_ORIGIN;
use serde::de::IgnoredAny;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::activity::{Patience, steady_fingerprint};
use super::is_web_page;
use super::messages::{ResourceKind, Responder};
use super::page::PageLoad;
use crate::document::decode_body;
use crate::download::timer::Timeouts;
use crate::download::{Purpose, redirect, retry};
use crate::model::link::same_origin;
use crate::model::{Cause, Failure, Fingerprint, JsonReply, Response};
use crate::secrets::Redacted;

use super::traffic::{MAX_WAITING, Missing, SubRequest};

/// A page may have this many downloads open to one host, as in a browser.
const AT_ONCE_A_HOST: usize = 6;

impl PageLoad<'_> {
    /// Downloads a request and answers it. It is the page's failure if that of a navigation of the tab itself.
    pub(super) async fn answer(&self, wanted: SubRequest, at_once: &Semaphore) -> Result<(), Failure> {
        let SubRequest { id, network_id, kind, request, .. } = &wanted;
        let (responder, settings) = (Responder { session: self.session, id }, &self.fetcher.crawler.settings);
        // The permits are kept until the browser can take the body, which bounds the bodies that wait for it.
        let _permits = (self.host_permit(request.host()).await, at_once.acquire().await);
        let result = self.download(&wanted).await;
        self.session.room_to_send().await;
        self.note(|traffic| {
            traffic.activity.note_answered(network_id, wanted.patience);
            traffic.is_navigating &= *kind != ResourceKind::Page;
            traffic.waiting_bytes -= request.options.body.len();
        });
        if matches!(kind, ResourceKind::Code | ResourceKind::Data) {
            self.note_resource(&wanted, &result);
        }
        match result {
            Err(failure) if failure.cause == Cause::Machine => return Err(failure),
            Err(failure) if *kind == ResourceKind::Page => {
                let is_steps = self.traffic.borrow().has_acted && !retry::is_transient(failure.cause);
                let cause = if is_steps { Cause::Step } else { Cause::Render };
                let url = Redacted(&request.url);
                return Err(Failure::new(cause, format_args!("the page went on to {url}: {failure}")));
            }
            Err(_) => responder.abort(),
            Ok(response) if *kind != ResourceKind::Page || redirect::target(&response, settings).is_some() => {
                responder.fulfil(response.status, &response.headers, &response.body);
            }
            Ok(response) if is_web_page(&response) => self.show(&responder, response, network_id.clone()),
            Ok(response) => {
                responder.abort();
                self.note(|traffic| traffic.file = Some(response).filter(|file| !matches!(file.status, 204 | 205)));
            }
        }
        Ok(())
    }

    async fn download(&self, wanted: &SubRequest) -> Result<Response, Failure> {
        let (fetcher, &SubRequest { kind, repeats, .. }) = (self.fetcher, wanted);
        let is_navigation = matches!(kind, ResourceKind::Page | ResourceKind::Frame);
        let purpose = if is_navigation { Purpose::Page } else { Purpose::Resource };
        let mut request = wanted.request.clone();
        // A request that is repeated may get another answer each time, so the cache keeps each apart.
        request.after = (repeats > 0).then(|| Fingerprint(u128::from(repeats).to_le_bytes()));
        let request = Arc::new(fetcher.gate.admit(request, purpose).map_err(|(refusal, _)| refusal)?);
        let download = async {
            let mut slot = self.slot.for_host(request.host());
            if is_navigation {
                fetcher.consult_robots(&request, self.slot).await?;
            }
            if kind == ResourceKind::Page {
                slot.wait_for_delay(&fetcher.crawler.settings).await;
            }
            fetcher.crawler.stats.increment("render/request_count");
            let timeouts = Timeouts { first_byte: self.time_limit, total: self.time_limit };
            fetcher.downloader.download(&request, purpose, timeouts, &mut slot).await
        };
        if is_navigation {
            download.await
        } else {
            fetcher.renderer.shared.get_or_download(&request, kind, download).await
        }
    }

    async fn host_permit(&self, host: &str) -> Option<OwnedSemaphorePermit> {
        let new = || Arc::new(Semaphore::new(AT_ONCE_A_HOST));
        self.note(|traffic| traffic.hosts.entry(host.into()).or_insert_with(new).clone()).acquire_owned().await.ok()
    }

    /// Notes how the request for a script or for data went.
    fn note_resource(&self, wanted: &SubRequest, result: &Result<Response, Failure>) {
        let (settings, request) = (&self.fetcher.crawler.settings, &wanted.request);
        let failure = match result {
            Ok(Response { status: status @ 400.., .. }) => {
                Some((Cause::Status(*status).into(), settings.retry_http_codes.contains(status)))
            }
            Ok(_) => None,
            Err(failure) => Some((failure.clone(), retry::is_transient(failure.cause))),
        };
        let data = result.as_ref().ok().filter(|_| wanted.kind == ResourceKind::Data);
        let reply = data.and_then(|response| self.json_reply(response));
        self.note(|traffic| {
            traffic.missing.remove(&steady_fingerprint(request));
            if let Some((failure, is_transient)) =
                failure.filter(|_| wanted.patience == Patience::UntilAnswered && traffic.missing.len() < MAX_WAITING)
            {
                self.fetcher.crawler.stats.increment("render/failed_request_count");
                traffic
                    .missing
                    .insert(steady_fingerprint(request), Missing { url: request.url.clone(), failure, is_transient });
            }
            if let Some(response) = data {
                traffic.activity.note_data(request, response);
                self.fetcher.renderer.long_polls.note_answer(&request.url);
            }
            traffic.reply_bytes += reply.as_ref().map_or(0, |reply| reply.body.len() + reply.url.as_str().len());
            if traffic.reply_bytes <= settings.download_maxsize.0 {
                traffic.replies.extend(reply.map(|reply| (wanted.number, reply)));
            } else if reply.is_some() {
                self.warn_once(
                    "replies",
                    format_args!("the spider gets only DOWNLOAD_MAXSIZE of the JSON that it fetched"),
                );
            }
        });
    }

    /// Returns a reply if it is JSON that the spider may see: from its own domains, or open to the page by CORS.
    fn json_reply(&self, response: &Response) -> Option<JsonReply> {
        let (url, origin) = (response.url(), self.first.url().origin().ascii_serialization());
        let is_open = response.headers.get(ACCESS_CONTROL_ALLOW_ORIGIN).is_some_and(|to| to == "*" || *to == *origin);
        let may_see = same_origin(url, self.first.url())
            || is_open
            || self.fetcher.gate.refusal(&response.request, Purpose::Page).is_none();
        let body = may_see.then(|| decode_body(response)).filter(|body| body.trim_start().starts_with(['{', '[']))?;
        serde_json::from_str::<IgnoredAny>(&body).ok()?;
        let method = response.request.options.method.to_string();
        Some(JsonReply { url: url.clone(), method, status: response.status, body: body.into_owned() })
    }
}

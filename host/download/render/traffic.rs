//! Answers a page's requests. Each passes the gate and the downloader, and a navigation passes robots.txt too.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CONTENT_DISPOSITION, SET_COOKIE};
use serde::de::IgnoredAny;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::{Position, Url};

use super::activity::{Activity, Patience, steady_fingerprint};
use super::browser::{PageEvent, PausedRequest};
use super::messages::{self, Asker, ResourceKind, Responder};
use super::page::PageLoad;
use super::{is_web_page, labelled};
use crate::document::{Page, decode_body};
use crate::download::cookies::is_same_site;
use crate::download::timer::Timeouts;
use crate::download::{Purpose, redirect, retry};
use crate::model::link::{Redacted, same_origin};
use crate::model::{Cause, Failure, Fingerprint, JsonReply, Request, Response};

/// A page may have this many downloads open to one host, as in a browser, and this many in all.
const AT_ONCE_A_HOST: usize = 6;
const AT_ONCE: usize = 32;
/// A page may have this many requests that wait, with this many bytes of body between them.
const MAX_WAITING: usize = 5000;
const MAX_WAITING_BYTES: usize = 64 << 20;

/// The id under which a navigation is waited for until the browser asks for its document.
const COMING_NAVIGATION: &str = "navigation";

/// What a page's requests have come to so far.
#[derive(Default)]
pub struct Traffic {
    pub activity: Activity,
    /// The response of the tab's document, once the browser has been given one, and the id of its request.
    pub document: Option<Response>,
    document_id: Option<String>,
    /// The browser has begun to show the page.
    pub is_shown: bool,
    /// A navigation led to this, which is not a web page.
    pub file: Option<Response>,
    /// The index of the latest step that has begun.
    pub step: Option<usize>,
    /// A step has acted on the page, so a navigation is no longer a mere redirect.
    pub has_acted: bool,
    /// The number of navigations since the last step.
    pub navigations: usize,
    /// The page has sent something that is not safe to send twice.
    pub has_posted: bool,
    /// It has done so since a step first acted.
    pub has_posted_by_step: bool,
    /// The tab waits for its next document, and meanwhile does not answer the host.
    pub is_navigating: bool,
    pub has_opened_window: bool,
    /// The JSON replies, by the order of their requests.
    pub replies: BTreeMap<u64, JsonReply>,
    reply_bytes: usize,
    /// The scripts and data that the page asked for and has not got.
    pub missing: HashMap<Fingerprint, Missing>,
    hosts: HashMap<String, Arc<Semaphore>>,
    waiting_bytes: usize,
    repeats: HashMap<Fingerprint, u32>,
}

pub struct Missing {
    pub url: Url,
    pub failure: Failure,
    pub is_transient: bool,
}

/// The ways in which a page's traffic ends it early.
pub enum Interruption {
    /// The page's script sends the browser here before any step has acted.
    Redirect(Url),
    Failed(Failure),
}

/// One request of a page, on its way to the downloader.
struct SubRequest {
    id: String,
    network_id: String,
    number: u64,
    kind: ResourceKind,
    request: Request,
    patience: Patience,
    /// The page has made the same request this often before.
    repeats: u32,
}

impl PageLoad<'_> {
    /// Answers the page's requests for as long as it is polled.
    pub(super) async fn serve(&self, events: &mut UnboundedReceiver<PageEvent>) -> Interruption {
        let at_once = Semaphore::new(AT_ONCE);
        let (mut downloads, mut count) = (FuturesUnordered::new(), 0);
        loop {
            let crash = |what| Interruption::Failed(Failure::new(Cause::Render, what));
            let event = tokio::select! {
                Some(result) = downloads.next() => match result {
                    Ok(()) => continue,
                    Err(failure) => return Interruption::Failed(failure),
                },
                event = events.recv() => event,
            };
            match event {
                None => return crash("the browser has ended"),
                Some(PageEvent::Crashed) => return crash("its tab has crashed"),
                Some(PageEvent::Announced(id)) => self.note(|traffic| traffic.activity.note_announced(id)),
                Some(PageEvent::Finished(id)) => self.note(|traffic| traffic.activity.note_finished(&id)),
                Some(PageEvent::OpenedWindow) => self.note(|traffic| traffic.has_opened_window = true),
                Some(PageEvent::WillNavigate(frame)) if frame == self.frame => {
                    self.note(|traffic| traffic.activity.note_announced(COMING_NAVIGATION.into()));
                }
                Some(PageEvent::Navigated(frame)) if frame == self.frame => self.note(|traffic| {
                    traffic.is_shown = traffic.document.is_some();
                    traffic.activity.note_document(traffic.document_id.as_deref());
                }),
                Some(PageEvent::WillNavigate(_) | PageEvent::Navigated(_)) => {}
                Some(PageEvent::Paused(paused)) => {
                    count += 1;
                    match self.triage(*paused, count, downloads.len()) {
                        Ok(wanted) => downloads.extend(wanted.map(|wanted| self.answer(wanted, &at_once))),
                        Err(interruption) => return interruption,
                    }
                }
            }
        }
    }

    /// Answers a request at once, or returns it to be downloaded.
    fn triage(&self, paused: PausedRequest, number: u64, waiting: usize) -> Result<Option<SubRequest>, Interruption> {
        let (settings, stats) = (&self.fetcher.crawler.settings, &self.fetcher.crawler.stats);
        let (responder, kind) =
            (Responder { session: self.session, id: &paused.request_id }, ResourceKind::of(&paused, self.frame));
        let network_id = paused.network_id.clone().unwrap_or_else(|| paused.request_id.clone());
        let current = self.traffic.borrow().document.as_ref().map(|document| document.url().clone());
        let Some(current) = current else {
            // Anything else is from the tab's last page.
            if kind == ResourceKind::Page && paused.request.url.parse().is_ok_and(|url| self.is_first_url(&url)) {
                let mut first = self.first.clone();
                first.headers.remove(SET_COOKIE);
                self.show(&responder, first, network_id);
            } else {
                responder.abort();
            }
            return Ok(None);
        };
        let is_wanted = match kind {
            ResourceKind::Page | ResourceKind::Code | ResourceKind::Data => true,
            ResourceKind::Frame => {
                self.loads_media || paused.request.url.parse().is_ok_and(|url| is_same_site(&url, &current))
            }
            ResourceKind::Picture | ResourceKind::Media => self.loads_media,
            ResourceKind::Needless => false,
        };
        let asker = Asker { first: self.first, document: &current, is_in_frame: paused.frame_id != self.frame, kind };
        let Some(request) = is_wanted.then(|| messages::request_of(&paused, &asker, settings)).flatten() else {
            stats.increment("render/skipped_count");
            if kind == ResourceKind::Picture {
                responder.give_blank_picture()
            } else {
                responder.abort()
            }
            return Ok(None);
        };
        let is_redirect = kind == ResourceKind::Page
            && !self.traffic.borrow().has_acted
            && request.options.method.is_safe()
            && !self.is_reload(&request.url, &current);
        if is_redirect {
            responder.abort();
            return Err(Interruption::Redirect(request.url_with_route()));
        }
        let (id, patience) = (paused.request_id, Patience::UntilAnswered);
        let mut wanted = SubRequest { id, network_id, number, kind, request, patience, repeats: 0 };
        self.note(|traffic| self.admit(traffic, &mut wanted, waiting)).map_err(Interruption::Failed)?;
        Ok(Some(wanted))
    }

    fn is_first_url(&self, url: &Url) -> bool {
        // The browser escapes a few characters that the host does not.
        let unescaped = |url: &Url| {
            percent_encoding::percent_decode_str(&url[Position::BeforeHost..Position::AfterQuery]).collect::<Vec<_>>()
        };
        unescaped(url) == unescaped(self.first.url())
    }

    /// Returns whether a navigation asks for the same document again, as after a script has set a cookie.
    fn is_reload(&self, to: &Url, current: &Url) -> bool {
        to == current || self.is_first_url(to)
    }

    /// Counts a request against the page's bounds, and decides how long the page is held for it.
    fn admit(&self, traffic: &mut Traffic, wanted: &mut SubRequest, waiting: usize) -> Result<(), Failure> {
        let SubRequest { network_id, kind, request, patience, repeats, .. } = wanted;
        traffic.waiting_bytes += request.options.body.len();
        if waiting >= MAX_WAITING || traffic.waiting_bytes > MAX_WAITING_BYTES {
            return Err(Failure::new(Cause::TooLarge, "the page makes more requests at once than are allowed"));
        }
        traffic.has_posted |= !request.options.method.is_safe();
        traffic.has_posted_by_step |= !request.options.method.is_safe() && traffic.has_acted;
        if *kind == ResourceKind::Page {
            traffic.activity.note_finished(COMING_NAVIGATION);
            (traffic.navigations, traffic.is_navigating) = (traffic.navigations + 1, true);
            if traffic.navigations > self.fetcher.crawler.settings.redirect_max_times {
                return Err(Cause::TooManyRedirects.into());
            }
        }
        if *kind == ResourceKind::Data {
            *patience = traffic.activity.patience_for(request, &self.fetcher.renderer.long_polls);
        }
        let times = traffic.repeats.entry(Fingerprint::of(request)).or_default();
        *repeats = std::mem::replace(times, *times + 1);
        traffic.activity.note_download(network_id.clone(), &request.url, *patience);
        Ok(())
    }

    /// Gives the tab a document, which it is to decode as the host would.
    fn show(&self, responder: &Responder<'_>, document: Response, id: String) {
        let mut headers = labelled(&document, Page::new(document.clone(), document.body.len()).encoding());
        headers.remove(CONTENT_DISPOSITION);
        responder.fulfil(document.status, &headers, &document.body);
        self.note(|traffic| {
            (traffic.document, traffic.document_id, traffic.file) = (Some(document), Some(id), None);
            traffic.missing.clear();
        });
    }

    /// Downloads a request and answers it. It is the page's failure if that of a navigation of the tab itself.
    async fn answer(&self, wanted: SubRequest, at_once: &Semaphore) -> Result<(), Failure> {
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

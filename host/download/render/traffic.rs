//! Follows a page's events, and decides which of its requests are downloaded, skipped or taken for a redirect.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::header::{CONTENT_DISPOSITION, SET_COOKIE};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedReceiver;
use url::{Position, Url};

use super::activity::{Activity, Patience};
use super::browser::{PageEvent, PausedRequest};
use super::labelled;
use super::messages::{self, Asker, ResourceKind, Responder};
use super::page::PageLoad;
use crate::document::Page;
use crate::download::cookies::is_same_site;
use crate::model::{Cause, Failure, Fingerprint, JsonReply, Request, Response};

/// A page may have this many downloads open.
const AT_ONCE: usize = 32;
/// A page may have this many requests that wait, with this many bytes of body between them.
pub const MAX_WAITING: usize = 5000;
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
    /// The page was still busy when it was no longer waited for.
    pub is_incomplete: bool,
    pub has_opened_window: bool,
    /// The JSON replies, by the order of their requests.
    pub replies: BTreeMap<u64, JsonReply>,
    pub reply_bytes: usize,
    /// The scripts and data that the page asked for and has not got.
    pub missing: HashMap<Fingerprint, Missing>,
    pub hosts: HashMap<String, Arc<Semaphore>>,
    pub waiting_bytes: usize,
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
pub struct SubRequest {
    pub id: String,
    pub network_id: String,
    pub number: u64,
    pub kind: ResourceKind,
    pub request: Request,
    pub patience: Patience,
    /// The page has made the same request this often before.
    pub repeats: u32,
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
    pub(super) fn show(&self, responder: &Responder<'_>, document: Response, id: String) {
        let mut headers = labelled(&document, Page::new(document.clone(), document.body.len()).encoding());
        headers.remove(CONTENT_DISPOSITION);
        responder.fulfil(document.status, &headers, &document.body);
        self.note(|traffic| {
            (traffic.document, traffic.document_id, traffic.file) = (Some(document), Some(id), None);
            traffic.missing.clear();
        });
    }
}

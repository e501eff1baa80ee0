//! The trap filter ends a crawl of a site that never ends, and lets a page under several URLs give its items once.
//!
//! It knows no site. It asks whether the URLs of one shape keep bringing lines of text that the crawl has not seen.
//! All that it learns is in a store, so it is committed with the page, kept by a job and shared by workers.

mod content;
mod duplicates;
mod hash;
mod items;
mod lines;
mod novelty;
mod sessions;
mod shape;
mod tokens;
mod views;

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashSet;
use log::Level;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::content::{canonical_url, open_page, with_article};
use self::lines::PageLines;
use self::novelty::Finding;
use self::shape::UrlShape;
use crate::context::{Crawler, FromCrawler, Output, Store, Transaction};
use crate::model::{Request, Response, Role, Trail};
use crate::secrets::Redacted;

/// This many traps, and this many pages of each kind that is left out, are logged above the level DEBUG.
const LOGGED: usize = 10;

/// The reason for which a page's items are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omission {
    Duplicate,
    View,
}

impl Omission {
    pub const ALL: [Self; 2] = [Self::Duplicate, Self::View];

    /// Returns the stat that counts such pages.
    pub fn stat(self) -> &'static str {
        match self {
            Self::Duplicate => "trap_filter/duplicate_pages",
            Self::View => "trap_filter/noindex_pages",
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Duplicate => "the same content as an earlier page",
            Self::View => "marked noindex, unlike the start page",
        }
    }
}

pub struct TrapFilter {
    crawler: Arc<Crawler>,
    store: Store,
    /// The shapes whose trap has had its log line in this run.
    reported: Mutex<HashSet<u64>>,
}

impl FromCrawler for TrapFilter {
    fn from_crawler(crawler: &Arc<Crawler>) -> anyhow::Result<Option<Self>> {
        let new =
            || Self { crawler: crawler.clone(), store: crawler.store("built-in/traps"), reported: Mutex::default() };
        Ok(crawler.settings.trap_filter_enabled.then(new))
    }
}

impl TrapFilter {
    /// Returns why a request is not worth sending, if it leads into a trap.
    ///
    /// It is asked just before the download, when the most is known of the request's shape.
    pub async fn refusal(&self, request: &Request) -> Option<String> {
        let is_plain = request.redirects.is_empty() && request.options.method.is_safe() && !request.options.dont_filter;
        let trail = request.trail.filter(|_| is_plain)?;
        let shape = UrlShape::of(&request.url);
        let reason = if shape::has_looping_path(&request.url) {
            "its path repeats a segment".to_owned()
        } else {
            let memory = TrapMemory(self.store.begin().await);
            let patience = self.crawler.settings.trap_patience.get();
            sessions::refusal(&memory, &request.url, trail)
                .or_else(|| novelty::refusal(&memory, &shape, trail, patience))?
        };
        let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
        if reported.len() < LOGGED && reported.insert(shape.hash) {
            self.crawler
                .log
                .info(format_args!("not following {} and others like it: {reason}", Redacted(&request.url)));
        }
        Some(reason)
    }

    /// Learns from a page, marks its links with their trail, and takes out its items if it is not a page of its own.
    pub async fn judge(&self, response: &Response, output: &mut Output) {
        let request = &*response.request;
        // A page that asks for itself again is judged when it comes.
        let comes_again = output.requests.iter().any(|next| next.request.unfiltered && next.request.url == request.url);
        if request.options.role == Some(Role::Sitemap) || comes_again {
            return;
        }
        let (mut memory, finding) = if (200..300).contains(&response.status) {
            self.examine(response, output).await
        } else {
            (TrapMemory(self.store.begin().await), Finding::Missing)
        };
        let shape = UrlShape::of(request.redirects.first().unwrap_or(&request.url));
        let stale_pages = match finding {
            Finding::New(_) => 0,
            Finding::Stale | Finding::Missing | Finding::Omitted(_) => {
                request.trail.map_or(0, |trail| trail.stale_pages).saturating_add(1)
            }
        };
        if let Finding::Omitted(omission) = finding
            && !std::mem::take(&mut output.items).is_empty()
        {
            self.report(omission, request);
        }
        novelty::learn(&mut memory, &shape, request.trail, finding);
        output.stores.push(memory.0);
        for outgoing in &mut output.requests {
            outgoing.request.trail = Some(Trail { shape: shape.hash, stale_pages });
            // The links of pages with new content go first, so that a page is met before its copies.
            outgoing.request.priority = outgoing.request.priority.saturating_sub((stale_pages > 0).into());
        }
    }

    /// Compares a page with the earlier ones. The store is locked only once the page has been read.
    async fn examine(&self, response: &Response, output: &mut Output) -> (TrapMemory, Finding) {
        let request = &*response.request;
        let extract = || content::with_items(response, &output.items, &self.crawler.settings);
        let content = output.content.take().map_or_else(extract, |own| *own);
        let lines = PageLines::of(&content, &request.url);

        let mut memory = TrapMemory(self.store.begin().await);
        sessions::learn(&mut memory, &request.url, lines.stable());
        let unseen = novelty::unseen(&memory, &lines);
        let is_view = views::is_view(&mut memory, request, &content, &unseen);
        let finding = if is_view && !duplicates::is_variant(&memory, &lines) {
            Finding::Omitted(Omission::View)
        } else if duplicates::is_duplicate(&mut memory, &request.url, &content, &lines) {
            Finding::Omitted(Omission::Duplicate)
        } else if unseen.is_empty() {
            Finding::Stale
        } else {
            Finding::New(unseen)
        };
        (memory, finding)
    }

    fn report(&self, omission: Omission, request: &Request) {
        let Crawler { stats, log, .. } = &*self.crawler;
        stats.increment(omission.stat());
        let level = if stats.count(omission.stat()) <= LOGGED as u64 { Level::Info } else { Level::Debug };
        log.write(level, format_args!("left out {}: {}", Redacted(&request.url), omission.words()));
    }
}

/// The tables of the filter's store. Each value is the first character of its keys, so it must not change.
#[derive(Clone, Copy)]
#[repr(u8)]
enum TrapTable {
    Lines = b'l',
    Contents = b'c',
    Canonicals = b'u',
    Shapes = b's',
    Hosts = b'h',
    StartPages = b'i',
    Tokens = b't',
    TokenPages = b'p',
    TokenValues = b'v',
    MainContents = b'm',
}

/// The filter's store while it is locked, as tables of typed values under hashes.
struct TrapMemory(Transaction);

impl TrapMemory {
    fn key(table: TrapTable, hash: u64) -> String {
        format!("{}{hash:x}", char::from(table as u8))
    }

    fn get<T: DeserializeOwned>(&self, table: TrapTable, hash: u64) -> Option<T> {
        serde_json::from_str(self.0.get(&Self::key(table, hash))?).ok()
    }

    fn set(&mut self, table: TrapTable, hash: u64, value: impl Serialize) {
        self.0.set(Self::key(table, hash), serde_json::to_string(&value).ok());
    }

    fn has(&self, table: TrapTable, hash: u64) -> bool {
        self.0.get(&Self::key(table, hash)).is_some()
    }

    fn insert(&mut self, table: TrapTable, hash: u64) {
        self.0.set(Self::key(table, hash), Some(String::new()));
    }
}

//! Conditional requests, as the last downloader middleware. A page that has not changed is answered from the copy that
//! the history keeps, so every other middleware and the spider see it as if it had been downloaded.
//!
//! Callbacks therefore always run, and an edited or stateful spider needs no care. A copy is right whenever its server
//! says so, whatever became of the run that stored it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use http::header::{
    DATE, ETAG, HeaderMap, HeaderName, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, RANGE, SET_COOKIE,
    VARY,
};
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use super::STAT_PREFIX;
use crate::batch_queue::BatchQueue;
use crate::context::{Action, Crawler, DownloaderMiddleware, Fault, Reply};
use crate::job::visit_record::{PageId, page_id};
use crate::model::{Admitted, Extent, Fingerprint, Render, Request, Response};

const CONDITIONS: [HeaderName; 2] = [IF_NONE_MATCH, IF_MODIFIED_SINCE];
const ZSTD_LEVEL: i32 = 1;

/// All that is stored of a response but its body.
#[derive(Serialize, Deserialize)]
struct StoredHead {
    /// The request's whole fingerprint, with any session in its URL.
    request: Fingerprint,
    /// A page that was stored as it came may have to be rendered under another setting.
    render: Render,
    /// The values are bytes, written as Latin-1.
    headers: Vec<(String, String)>,
}

impl StoredHead {
    fn headers(&self) -> HeaderMap {
        let header = |(name, value): &(String, String)| {
            Some((name.parse::<HeaderName>().ok()?, HeaderValue::from_bytes(&encode_latin1_lossy(value)).ok()?))
        };
        self.headers.iter().filter_map(header).collect()
    }
}

/// A response that is about to be stored.
struct PageCopy {
    page: PageId,
    head: StoredHead,
    body: Bytes,
}

/// Returns the conditions under which a response with these headers need not be sent again. They are marked as
/// sensitive, which tells them from a spider's own.
fn conditions(headers: &HeaderMap) -> HeaderMap {
    let varies = headers.get_all(VARY).iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    let has_variants = varies.into_iter().any(|name| !name.trim_ascii().eq_ignore_ascii_case(b"accept-encoding"));
    // A date does not tell one variant from another, nor two versions that were made in one second.
    let date = headers.get(LAST_MODIFIED).filter(|&date| !has_variants && Some(date) != headers.get(DATE));
    let marked = |(name, value): (HeaderName, Option<&HeaderValue>)| {
        let mut value = value?.clone();
        value.set_sensitive(true);
        Some((name, value))
    };
    CONDITIONS.into_iter().zip([headers.get(ETAG), date]).filter_map(marked).collect()
}

fn has_our_conditions(request: &Request) -> bool {
    CONDITIONS.iter().any(|name| request.options.headers.0.get(name).is_some_and(HeaderValue::is_sensitive))
}

/// Takes the conditions off a response's request, so that no spider copies them to another.
pub fn without_conditions(mut response: Response) -> Response {
    if has_our_conditions(&response.request) {
        let mut request = Request::clone(&response.request);
        let headers = &mut Arc::make_mut(&mut request.options).headers.0;
        CONDITIONS.iter().for_each(|name| _ = headers.remove(name));
        response.request = Arc::new(Admitted::unchecked(request));
    }
    response
}

pub struct Revalidator {
    crawler: Arc<Crawler>,
    connection: Arc<Mutex<Connection>>,
    new_copies: BatchQueue<PageCopy, Result<(), Arc<anyhow::Error>>>,
    has_warned: AtomicBool,
}

impl Revalidator {
    pub(super) fn new(crawler: Arc<Crawler>, connection: Connection) -> Self {
        let connection = Arc::new(connection.into());
        Self { crawler, connection, new_copies: BatchQueue::new(), has_warned: AtomicBool::new(false) }
    }

    fn render(&self, request: &Request) -> Render {
        request.render(self.crawler.settings.render)
    }

    /// Returns whether a request is a plain one for a page, whose answer may be kept.
    fn applies_to(&self, request: &Request) -> bool {
        let (options, defaults) = (&request.options, &self.crawler.settings.default_request_headers.0);
        let is_own =
            |name| defaults.contains_key(name) || options.headers.0.get(name).is_some_and(|own| !own.is_sensitive());
        options.method == http::Method::GET
            && !(options.dont_cache || options.for_files_store || request.is_for_item())
            && self.render(request) != Render::Always
            && ![RANGE, IF_NONE_MATCH, IF_MODIFIED_SINCE].iter().any(is_own)
    }

    /// Reads from the database. That is quicker than handing it to another thread, unless a write holds the connection.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Mutex<Connection>) -> Result<Option<T>> + Send + 'static,
    ) -> Option<T> {
        let is_free = self.connection.try_lock().is_ok();
        if is_free { self.checked(work(&self.connection)) } else { self.off_thread(work).await }
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Mutex<Connection>) -> Result<Option<T>> + Send + 'static,
    ) -> Option<T> {
        let connection = self.connection.clone();
        self.checked(
            tokio::task::spawn_blocking(move || work(&connection)).await.unwrap_or_else(|panic| Err(panic.into())),
        )
    }

    fn checked<T>(&self, result: Result<Option<T>>) -> Option<T> {
        result.inspect_err(|error| self.warn(error)).ok().flatten()
    }

    /// Warns of the first failure. It only has pages downloaded again.
    fn warn(&self, error: &anyhow::Error) {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            self.crawler.log.warn(format_args!("the history's copies of pages cannot all be used: {error:#}"));
        }
    }

    async fn store(&self, response: &Response) {
        let header =
            |(name, value): (&HeaderName, &HeaderValue)| (name.to_string(), decode_latin1(value.as_bytes()).into());
        let head = StoredHead {
            request: Fingerprint::with_session(&response.request),
            render: self.render(&response.request),
            headers: response.headers.iter().map(header).collect(),
        };
        let copy = PageCopy { page: page_id(response.request.fingerprint()), head, body: response.body.clone() };
        let connection = self.connection.clone();
        let store = move |copies: Vec<PageCopy>| vec![store_all(&connection, &copies).map_err(Arc::new); copies.len()];
        if let Some(Err(error)) = self.new_copies.run(copy, store).await {
            self.warn(&error);
        }
    }

    /// Returns whether the copy is no longer there.
    async fn forget(&self, page: PageId) -> bool {
        let forget = move |connection: &Mutex<Connection>| {
            Ok(Some(locked(connection).prepare_cached("DELETE FROM bodies WHERE page = ?")?.execute([page])?))
        };
        self.off_thread(forget).await.is_some()
    }

    /// Returns the stored response, with the headers of the 304 but for those about the body.
    async fn replay(&self, unchanged: &Response) -> Option<Reply> {
        let (page, limit) = (page_id(unchanged.request.fingerprint()), self.crawler.settings.download_maxsize.0);
        let limit = limit.min(unchanged.request.options.maxsize.unwrap_or(limit));
        let read = move |connection: &Mutex<Connection>| {
            let row = locked(connection)
                .prepare_cached("SELECT head, zstd FROM bodies WHERE page = ?")?
                .query_row([page], |row| <(String, Vec<u8>)>::try_from(row));
            let Some((head, packed)) = row.optional()? else { return Ok(None) };
            let size =
                zstd::zstd_safe::get_frame_content_size(&packed).ok().flatten().filter(|&size| size <= limit as u64);
            let Some(size) = size else { return Ok(None) };
            Ok(Some((serde_json::from_str::<StoredHead>(&head)?, zstd::bulk::decompress(&packed, size as usize)?)))
        };
        let (head, body) = self.read(read).await?;
        let (mut headers, sent) = (head.headers(), &unchanged.request.options.headers.0);
        // Another request for the URL may have replaced the copy with its own variant meanwhile.
        let stored = conditions(&headers);
        if CONDITIONS.iter().any(|name| stored.get(name) != sent.get(name)) {
            return None;
        }
        let news = unchanged.headers.iter().filter(|(name, _)| !name.as_str().starts_with("content-"));
        headers.extend(HeaderMap::from_iter(news.map(|(name, value)| (name.clone(), value.clone()))));
        Some(Reply { status: 200, headers, body: body.into() })
    }
}

/// Stores copies in one transaction. They are compressed first, so that readers need not wait for that.
fn store_all(connection: &Mutex<Connection>, copies: &[PageCopy]) -> Result<()> {
    let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
    let row = |copy: &PageCopy| Ok((copy.page, serde_json::to_string(&copy.head)?, compressor.compress(&copy.body)?));
    let rows = copies.iter().map(row).collect::<Result<Vec<_>>>()?;
    let mut connection = locked(connection);
    let transaction = connection.transaction()?;
    for row in rows {
        transaction.prepare_cached("INSERT OR REPLACE INTO bodies VALUES (?, ?, ?)")?.execute(row)?;
    }
    Ok(transaction.commit()?)
}

fn locked(connection: &Mutex<Connection>) -> std::sync::MutexGuard<'_, Connection> {
    connection.lock().unwrap_or_else(PoisonError::into_inner)
}

#[async_trait]
impl DownloaderMiddleware for Revalidator {
    async fn process_request(&self, request: &mut Request) -> Result<Action, Fault> {
        if self.applies_to(request) {
            let page = page_id(Fingerprint::of(request));
            let read = move |connection: &Mutex<Connection>| {
                let head = locked(connection)
                    .prepare_cached("SELECT head FROM bodies WHERE page = ?")?
                    .query_row([page], |row| row.get::<_, String>(0));
                Ok(head.optional()?.map(|head| serde_json::from_str::<StoredHead>(&head)).transpose()?)
            };
            let asked = (Fingerprint::with_session(request), self.render(request));
            if let Some(head) = self.read(read).await.filter(|head| (head.request, head.render) == asked) {
                Arc::make_mut(&mut request.options).headers.0.extend(conditions(&head.headers()));
            }
        }
        Ok(Action::Continue)
    }

    async fn process_response(&self, response: &Response) -> Result<Action, Fault> {
        let (page, has_copy) = (page_id(response.request.fingerprint()), has_our_conditions(&response.request));
        // A server may set its cookie only with the page itself, and the pages after it may need that.
        let is_worth_keeping = || {
            matches!(response.extent, Extent::Whole)
                && !response.headers.contains_key(SET_COOKIE)
                && !conditions(&response.headers).is_empty()
        };
        match response.status {
            304 if has_copy => {
                if let Some(reply) = self.replay(response).await {
                    self.crawler.stats.increment(&format!("{STAT_PREFIX}not_modified"));
                    return Ok(Action::Respond(reply));
                } else if self.forget(page).await {
                    return Ok(Action::Wait(Duration::ZERO, Vec::new()));
                }
            }
            200 if self.applies_to(&response.request) && is_worth_keeping() => self.store(response).await,
            200 | 404 | 410 if has_copy => _ = self.forget(page).await,
            _ => {}
        }
        Ok(Action::Continue)
    }
}

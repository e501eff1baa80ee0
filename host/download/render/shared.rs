//! The scripts, styles and data that a crawl's pages share. Each is downloaded once, even if several tabs ask together.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{
    AUTHORIZATION, CACHE_CONTROL, COOKIE, ETAG, HeaderMap, LAST_MODIFIED, ORIGIN, RANGE, SET_COOKIE, VARY,
};
use lru::LruCache;

use super::messages::ResourceKind;
use crate::model::{Failure, Request, Response};

const MAX_BYTES: usize = 64 << 20;
/// Each entry counts this much beside its body.
const ENTRY_BYTES: usize = 4096;
/// A static file is kept at least this long, whatever its server says. Many say to ask again each time.
const STATIC_LIFETIME: Duration = Duration::from_secs(3600);

/// A kept response, and when it expires. The entry is locked while it is downloaded.
type SharedEntry = Arc<tokio::sync::Mutex<Kept>>;

#[derive(Default)]
enum Kept {
    #[default]
    Unknown,
    Until(Box<Response>, Instant),
    /// The last reply could not be shared, so no request waits for another.
    Never,
}

pub struct SharedResources(Mutex<SharedEntries>);

struct SharedEntries {
    entries: LruCache<blake3::Hash, (SharedEntry, usize)>,
    bytes: usize,
}

/// Returns the key of a request that may be shared. Data is shared only between requests with equal headers.
fn key(request: &Request, kind: ResourceKind) -> Option<blake3::Hash> {
    let (options, mut hash) = (&request.options, blake3::Hasher::new());
    let counted = options.headers.0.iter().filter(|(name, _)| match kind {
        ResourceKind::Data => *name != http::header::REFERER,
        _ => *name == ORIGIN || *name == AUTHORIZATION,
    });
    let headers = counted.flat_map(|(name, value)| [name.as_str().as_bytes(), value.as_bytes()]);
    for part in [request.url.as_str().as_bytes(), options.cookie_jar().as_bytes()].into_iter().chain(headers) {
        hash.update(&part.len().to_le_bytes()).update(part);
    }
    (options.method == http::Method::GET && !options.headers.0.contains_key(RANGE)).then(|| hash.finalize())
}

fn words(headers: &HeaderMap, name: http::HeaderName) -> Vec<String> {
    let lines = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(|word| word.trim().to_ascii_lowercase()).collect()
}

/// Returns how long a response may be used again.
fn lifetime(Response { status, headers, .. }: &Response, kind: ResourceKind) -> Option<Duration> {
    let control = words(headers, CACHE_CONTROL);
    let says = |word: &str| control.iter().any(|said| said == word);
    let max_age = control.iter().find_map(|word| word.strip_prefix("max-age=")?.parse::<u32>().ok());
    let stated =
        max_age.filter(|&seconds| seconds > 0 && !says("no-cache")).map(|seconds| Duration::from_secs(seconds.into()));
    let is_personal =
        words(headers, VARY).iter().any(|name| name == "*" || name == COOKIE.as_str() || name == "referer");
    let is_static = kind != ResourceKind::Data
        && !says("private")
        && (stated.is_some()
            || control.is_empty()
                && !headers.contains_key(http::header::PRAGMA)
                && !headers.contains_key(http::header::EXPIRES)
            || [ETAG, LAST_MODIFIED].iter().any(|name| headers.contains_key(name)));
    stated.max(is_static.then_some(STATIC_LIFETIME)).filter(|_| *status == 200 && !says("no-store") && !is_personal)
}

/// Returns whether a kept response is right for a request. One that says nothing of caching may be made for each user.
fn suits(kept: &Response, request: &Request) -> bool {
    [CACHE_CONTROL, ETAG, LAST_MODIFIED].iter().any(|name| kept.headers.contains_key(name))
        || kept.request.options.headers.0.get(COOKIE) == request.options.headers.0.get(COOKIE)
}

impl Default for SharedResources {
    fn default() -> Self {
        Self(Mutex::new(SharedEntries { entries: LruCache::unbounded(), bytes: 0 }))
    }
}

impl SharedResources {
    fn entries(&self) -> MutexGuard<'_, SharedEntries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes an entry the latest, with this size if one is given, and drops the oldest beyond the bound.
    fn touch(&self, key: blake3::Hash, size: Option<usize>) -> SharedEntry {
        let SharedEntries { entries, bytes } = &mut *self.entries();
        let (entry, counted) = entries.get_or_insert_mut(key, Default::default);
        let (entry, size) = (entry.clone(), size.map_or((*counted).max(ENTRY_BYTES), |size| size + ENTRY_BYTES));
        *bytes = *bytes + size - std::mem::replace(counted, size);
        while *bytes > MAX_BYTES
            && let Some((_, (_, size))) = entries.pop_lru()
        {
            *bytes -= size;
        }
        entry
    }

    /// Returns the kept response to a request, or else that of `download`.
    pub async fn get_or_download(
        &self,
        request: &Request,
        kind: ResourceKind,
        download: impl Future<Output = Result<Response, Failure>>,
    ) -> Result<Response, Failure> {
        let Some(key) = key(request, kind) else { return download.await };
        let entry = self.touch(key, None);
        let mut lock = Some(entry.lock().await);
        match lock.as_deref() {
            Some(Kept::Until(response, end)) if *end > Instant::now() && suits(response, request) => {
                return Ok(Response::clone(response));
            }
            // Data may be a long poll, for which no other page should wait.
            Some(Kept::Until(..) | Kept::Unknown) if kind != ResourceKind::Data => {}
            _ => lock = None,
        }
        let response = download.await?;
        let kept = lifetime(&response, kind).map_or(Kept::Never, |lifetime| {
            // The body is copied, since a large one holds room in the pool of all downloads.
            let mut copy = Response { body: Bytes::copy_from_slice(&response.body), ..response.clone() };
            copy.headers.remove(SET_COOKIE);
            self.touch(key, Some(copy.body.len()));
            Kept::Until(copy.into(), Instant::now() + lifetime)
        });
        *match lock {
            Some(lock) => lock,
            None => entry.lock().await,
        } = kept;
        Ok(response)
    }
}

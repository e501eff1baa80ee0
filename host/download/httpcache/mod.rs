//! The HTTP cache (httpcache): what is kept, when it answers, and when it asks the server whether it still may.

mod entry;
mod sessions;
mod variant;
mod variant_files;

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use http::header::{ETAG, HeaderMap, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, RANGE, SET_COOKIE};
use lru::LruCache;

use self::entry::CacheEntry;
use self::sessions::{CrawlId, SessionIdentity, Sessions};
use self::variant::Asking;
use self::variant_files::VariantFiles;
use super::{Purpose, redirect, robots};
use crate::batch_queue::BatchQueue;
use crate::context::Crawler;
use crate::model::{Admitted, Cause, Extent, Failure, Fingerprint, Request, Response};
use crate::secrets::Redacted;

const MAX_REDIRECTING_URLS: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();

type PendingWrite = Box<dyn FnOnce() -> io::Result<()> + Send>;

pub struct Cache {
    crawler: Arc<Crawler>,
    folder: PathBuf,
    /// The folder was made by this crawl. Looking for a file in it then does not wait for the disk, and needs no thread.
    is_new: bool,
    writes: BatchQueue<PendingWrite, io::Result<()>>,
    /// The number of times that each request has been redirected in this crawl, which is part of its key. A page
    /// may redirect until a cookie is set and then answer; one entry would replay as a loop.
    redirected: Mutex<LruCache<Fingerprint, u32>>,
    crawl: CrawlId,
    opened: SystemTime,
    sessions: Mutex<Sessions>,
    warned: AtomicBool,
}

impl Cache {
    pub fn open(crawler: Arc<Crawler>, folder: PathBuf) -> anyhow::Result<Self> {
        let is_new = !folder.exists();
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make the cache folder {}", folder.display()))?;
        // Responses can hold cookies, which must not end up in a repository.
        _ = std::fs::write(folder.join(".gitignore"), "*\n");
        Ok(Self {
            crawler,
            folder,
            is_new,
            writes: BatchQueue::new(),
            redirected: Mutex::new(LruCache::sparse(MAX_REDIRECTING_URLS)),
            crawl: CrawlId(fastrand::u64(1..)),
            opened: SystemTime::now(),
            sessions: Mutex::new(Sessions::new()),
            warned: AtomicBool::new(false),
        })
    }

    fn redirected(&self) -> MutexGuard<'_, LruCache<Fingerprint, u32>> {
        self.redirected.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sessions(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn files(&self, key: Fingerprint, round: u32, purpose: Purpose) -> VariantFiles {
        let name = format!("{:032x}", u128::from_be_bytes(key.0));
        let kind = if purpose == Purpose::Robots { "robots" } else { "page" };
        VariantFiles { first: self.folder.join(&name[..2]).join(format!("{name}-{round}.{kind}")) }
    }

    pub fn forget_redirects_to(&self, request: &Request) {
        for url in &request.redirects {
            let key = Fingerprint::with_session(&Request { url: url.clone(), ..request.clone() });
            let rounds = self.redirected().peek(&key).copied().unwrap_or(0);
            (0..rounds).for_each(|round| self.files(key, round, Purpose::Page).remove());
        }
    }

    /// Answers from the cache, or else by `download`, which is given `headers` with any conditions added.
    pub async fn answer<F>(
        &self,
        request: &Arc<Admitted>,
        headers: HeaderMap,
        purpose: Purpose,
        download: impl FnOnce(HeaderMap) -> F,
    ) -> Result<Response, Failure>
    where
        F: Future<Output = Result<Response, Failure>>,
    {
        let is_offline = self.crawler.settings.httpcache_ignore_missing;
        let asks_for_less = [RANGE, IF_NONE_MATCH, IF_MODIFIED_SINCE].iter().any(|name| headers.contains_key(name));
        let (response, crawl) = if !request.options.dont_cache && !asks_for_less {
            // A site's rules are the same for all its users.
            let identity = if purpose == Purpose::Robots {
                SessionIdentity::default()
            } else {
                self.sessions().identify(request, &headers)
            };
            let asking = Asking { crawl: self.crawl, headers: headers.clone(), identity, is_offline };
            let key = Fingerprint::with_session(request);
            let round = self.redirected().get(&key).copied().unwrap_or(0);
            let (response, crawl) =
                self.answer_from(self.files(key, round, purpose), request, asking.into(), purpose, download).await?;
            if (300..400).contains(&response.status) {
                self.redirected().put(key, round + 1);
            }
            (response, crawl)
        } else if is_offline {
            return Err(Cause::NotCached.into());
        } else {
            (download(headers.clone()).await?, self.crawl)
        };
        self.sessions().learn(&headers, &response, crawl);
        Ok(response)
    }

    /// Returns the response, and the crawl that downloaded it.
    async fn answer_from<F>(
        &self,
        files: VariantFiles,
        request: &Arc<Admitted>,
        asking: Arc<Asking>,
        purpose: Purpose,
        download: impl FnOnce(HeaderMap) -> F,
    ) -> Result<(Response, CrawlId), Failure>
    where
        F: Future<Output = Result<Response, Failure>>,
    {
        let Crawler { settings, stats, .. } = &*self.crawler;
        let (stored, asked, limit) = (files.clone(), asking.clone(), settings.download_maxsize.0);
        let mut kept = if self.is_new && !files.first.exists() {
            None
        } else {
            tokio::task::spawn_blocking(move || stored.read(&asked, limit)).await.ok().flatten()
        };
        // All users share robots.txt, so it must not hand one's session to another.
        if let (Some(entry), Purpose::Robots) = (&mut kept, purpose) {
            entry.headers.remove(SET_COOKIE);
        }
        let replay = |CacheEntry { status, headers, body, variant, .. }| {
            (Response::new(request.clone(), status, headers, body), variant.map_or(CrawlId(0), |variant| variant.crawl))
        };
        let kept = match kept {
            Some(entry) if settings.httpcache_ignore_missing || self.is_fresh(&entry, purpose) => {
                stats.increment("httpcache/hit");
                return Ok(replay(entry));
            }
            kept => kept,
        };
        if settings.httpcache_ignore_missing {
            stats.increment("httpcache/miss");
            return Err(Cause::NotCached.into());
        }

        let is_get = request.options.method == http::Method::GET;
        let validators = kept.iter().filter(|entry| is_get && entry.status == 200).flat_map(|entry| {
            let pairs = [(ETAG, IF_NONE_MATCH), (LAST_MODIFIED, IF_MODIFIED_SINCE)];
            pairs.into_iter().filter_map(|(mark, condition)| Some((condition, entry.headers.get(mark)?.clone())))
        });
        let mut headers = asking.headers.clone();
        headers.extend(validators);
        let response = match (download(headers).await, kept) {
            (Ok(unchanged @ Response { status: 304, .. }), Some(entry)) => {
                stats.increment("httpcache/revalidate");
                let (response, _) = replay(updated(entry, &unchanged.headers));
                response
            }
            // RFC 9309 lets the last rules stand while the file cannot be had.
            (Err(_) | Ok(Response { status: 500.., .. }), Some(entry)) if purpose == Purpose::Robots => {
                return Ok(replay(entry));
            }
            (result, _) => {
                stats.increment("httpcache/miss");
                result?
            }
        };
        // That a site has no robots.txt is an answer, and a crawl without a network needs it.
        let is_answer = matches!((response.status, purpose), (200..=205 | 301..=303 | 307 | 308, _) | (404 | 410 | 401 | 403, Purpose::Robots));
        if is_answer
            && matches!(response.extent, Extent::Whole)
            && !redirect::is_to_maintenance_page(&response, settings)
            && !settings.retry_http_codes.contains(&response.status)
        {
            self.store(files, asking, &response).await;
        }
        Ok((response, self.crawl))
    }

    fn is_fresh(&self, entry: &CacheEntry, purpose: Purpose) -> bool {
        let settings = &self.crawler.settings;
        let age = entry.stored.elapsed().unwrap_or_default();
        !settings.httpcache_revalidate
            && (settings.httpcache_expiration_secs.is_zero() || age < settings.httpcache_expiration_secs)
            && (purpose != Purpose::Robots || age < robots::KEPT)
    }

    async fn store(&self, files: VariantFiles, asking: Arc<Asking>, response: &Response) {
        let settings = &self.crawler.settings;
        let stale_before = match settings.httpcache_expiration_secs {
            _ if settings.httpcache_revalidate => Some(self.opened),
            Duration::ZERO => None,
            lifetime => self.opened.checked_sub(lifetime),
        };
        let stale_before = stale_before.unwrap_or(SystemTime::UNIX_EPOCH);
        let entry = CacheEntry {
            stored: SystemTime::now(),
            status: response.status,
            headers: response.headers.clone(),
            body: response.body.clone(),
            variant: Some(asking.variant(&response.headers)),
        };
        let request = format!("{} {}", response.request.options.method, Redacted(response.url()));
        let write: PendingWrite = Box::new(move || files.write(&entry, request, &asking, stale_before));
        let written = self.writes.run(write, |writes| writes.into_iter().map(|write| write()).collect()).await;
        match written.unwrap_or_else(|| Err(io::Error::other("the write has panicked"))) {
            Ok(()) => self.crawler.stats.increment("httpcache/store"),
            Err(_) if self.warned.swap(true, Ordering::Relaxed) => {}
            Err(error) => {
                self.crawler.log.warn(format_args!("cannot write to the cache in {}: {error}", self.folder.display()))
            }
        }
    }
}

/// Returns an entry as a 304 updates it. A 304's headers replace the kept ones, but for those about the body.
/// Old cookies are not set again.
fn updated(mut entry: CacheEntry, news: &HeaderMap) -> CacheEntry {
    let mut news = news.clone();
    entry.headers.keys().filter(|name| name.as_str().starts_with("content-")).for_each(|name| _ = news.remove(name));
    entry.headers.remove(SET_COOKIE);
    entry.headers.extend(news);
    entry
}

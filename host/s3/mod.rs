//! Objects in S3, or on any server that speaks its protocol, for feeds and for stores of files.
//!
//! Only the operator names a bucket, so nothing here passes the gate. Every call blocks, and waits out an outage.

mod access;
mod address;

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::multipart::MultipartStore;
use object_store::path::Path as ObjectPath;
use object_store::{Attribute, Attributes, Error, GetOptions, ObjectStore};

pub use self::access::S3Access;
pub use self::address::S3Address;
use crate::context::Log;

/// A larger object is sent and read in parts.
const PART_BYTES: u64 = 8 << 20;
const MAX_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;
/// An upload that the server has forgotten is begun again this often.
const RESTARTS: usize = 3;
/// Before a crawl has begun, a server that does not answer is waited for no longer than this.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The name of the metadata in which an object keeps the note that it was stored with.
const NOTE: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("wasmcrawl"));
/// These types cannot run in a browser, whoever has made the file. Any other object gets none.
const CONTENT_TYPES: [(&str, &str); 8] = [
    (".jpg", "image/jpeg"),
    (".jpeg", "image/jpeg"),
    (".png", "image/png"),
    (".gif", "image/gif"),
    (".webp", "image/webp"),
    (".pdf", "application/pdf"),
    (".json", "application/json"),
    (".csv", "text/csv"),
];

/// Requests run here, so that a caller may block whether or not it is in a runtime of its own.
static RUNTIME: LazyLock<std::io::Result<tokio::runtime::Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("s3").enable_all().build()
});

/// What is known of an object without its content.
#[derive(Clone, PartialEq)]
pub struct ObjectFacts {
    pub bytes: u64,
    pub etag: Option<String>,
    pub modified: SystemTime,
    pub note: Option<String>,
}

/// A client of one bucket.
#[derive(Clone)]
pub struct Bucket {
    client: AmazonS3,
    patience: Duration,
    log: Log,
    /// The log has been told of an outage, and nothing has worked since.
    is_down: Arc<AtomicBool>,
}

fn is_transient(error: &Error) -> bool {
    // The library gives the status of most replies only in its message.
    let status = error.to_string().split_once("status code: ").and_then(|(_, rest)| rest.get(..3)?.parse::<u16>().ok());
    matches!(error, Error::Generic { .. }) && status.is_none_or(|status| matches!(status, 408 | 429 | 500..))
}

/// Returns an error with the server's own words alone. The rest of its reply may repeat the request's keys.
fn explained(error: Error) -> anyhow::Error {
    let text = error.to_string();
    let element = |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let deepest = || anyhow::Chain::new(&error).last().map(ToString::to_string).unwrap_or_default();
    match element("Code") {
        Some(code) => anyhow!("S3 says {code}: {}", element("Message").unwrap_or_default()),
        None => anyhow!("S3 failed: {:.300}", deepest()),
    }
}

fn attributes(key: &ObjectPath, note: &str) -> Attributes {
    let kind = CONTENT_TYPES.iter().find(|(suffix, _)| key.as_ref().ends_with(suffix));
    let kind = kind.map(|(_, kind)| (Attribute::ContentType, kind.to_string()));
    kind.into_iter().chain((!note.is_empty()).then(|| (NOTE, note.to_owned()))).collect()
}

impl Bucket {
    /// Connects, and finds whatever would keep an object from being written at this address. It leaves nothing there.
    pub fn open(access: &S3Access, address: &S3Address, log: &Log) -> Result<Self> {
        let (builder, key) = (access.builder(&address.bucket)?, address.key.clone());
        let client = builder.build().map_err(explained)?;
        let bucket =
            Self { client, patience: access.patience.min(FIRST_PATIENCE), log: log.clone(), is_down: Arc::default() };
        bucket.run(|own| async move {
            let upload = own.patiently(|| own.client.create_multipart(&key)).await.map_err(explained)?;
            _ = own.client.abort_multipart(&key, &upload).await;
            Ok(())
        })?;
        Ok(Self { patience: access.patience, ..bucket })
    }

    fn run<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> F,
    ) -> Result<T> {
        let ((sender, result), work) = (mpsc::channel(), work(self.clone()));
        RUNTIME.as_ref().map_err(|error| anyhow!("{error}"))?.spawn(async move { sender.send(work.await).is_ok() });
        result.recv().context("the thread that talks to S3 has died")?
    }

    /// Makes a request until it works, is refused, or has failed for `DOWNLOAD_MAX_WAIT`.
    async fn patiently<T, F: Future<Output = Result<T, Error>>>(&self, request: impl Fn() -> F) -> Result<T, Error> {
        let (mut since, mut pause) = (None, Duration::from_millis(200));
        loop {
            match request().await {
                Err(error)
                    if is_transient(&error) && since.get_or_insert_with(Instant::now).elapsed() < self.patience =>
                {
                    if !self.is_down.swap(true, Ordering::Relaxed) {
                        let seconds = self.patience.as_secs_f64();
                        self.log.warn(format_args!("{}; it is tried again for up to {seconds} s", explained(error)));
                    }
                }
                result => return result.inspect(|_| self.is_down.store(false, Ordering::Relaxed)),
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// Returns what is known of an object, if there is one. The error is a [`NotReadable`] if the keys may not ask.
    pub fn head(&self, address: &S3Address) -> Result<Option<ObjectFacts>> {
        let key = address.key.clone();
        self.run(|own| async move {
            match own.patiently(|| own.client.get_opts(&key, GetOptions { head: true, ..GetOptions::default() })).await
            {
                Ok(found) => Ok(Some(ObjectFacts {
                    bytes: found.meta.size,
                    etag: found.meta.e_tag,
                    modified: found.meta.last_modified.into(),
                    note: found.attributes.get(&NOTE).map(|note| note.to_string()),
                })),
                Err(Error::NotFound { .. }) => Ok(None),
                Err(Error::PermissionDenied { .. }) => Err(NotReadable.into()),
                Err(error) => Err(explained(error)),
            }
        })
    }

    /// Copies an object to a file, and fails if it is no longer the one that `facts` describes.
    pub fn download(&self, address: &S3Address, facts: &ObjectFacts, to: &mut File) -> Result<()> {
        for start in (0..facts.bytes).step_by(PART_BYTES as usize) {
            let (key, range) = (address.key.clone(), Some((start..facts.bytes.min(start + PART_BYTES)).into()));
            let options = GetOptions { range, if_match: facts.etag.clone(), ..GetOptions::default() };
            to.write_all(&self.run(|own| async move {
                let read = || async { own.client.get_opts(&key, options.clone()).await?.bytes().await };
                own.patiently(read).await.map_err(explained)
            })?)?;
        }
        Ok(())
    }

    /// Stores an object, which appears whole or not at all.
    pub fn put(&self, address: &S3Address, content: Bytes, note: &str) -> Result<()> {
        let (key, attributes) = (address.key.clone(), attributes(&address.key, note));
        self.run(|own| async move {
            let put = || own.client.put_opts(&key, content.clone().into(), attributes.clone().into());
            own.patiently(put).await.map(drop).map_err(explained)
        })
    }

    /// Does the same with the content of a file, of any size.
    pub fn upload(&self, address: &S3Address, file: &File, note: &str) -> Result<()> {
        let (mut file, bytes) = (file.try_clone()?, file.metadata()?.len());
        if bytes <= PART_BYTES {
            file.rewind()?;
            return self.put(address, next_part(&file, PART_BYTES)?, note);
        }
        let (key, attributes) = (address.key.clone(), attributes(&address.key, note));
        self.run(|own| async move {
            let mut restarts = 0..RESTARTS;
            loop {
                let begin = || own.client.create_multipart_opts(&key, attributes.clone().into());
                let upload = own.patiently(begin).await.map_err(explained)?;
                file.rewind()?;
                let Err(error) = own.send_parts(&key, &upload, &file, bytes).await else { return Ok(()) };
                _ = own.client.abort_multipart(&key, &upload).await;
                // A server that has restarted may have lost the upload, or some of its parts.
                let error = error.downcast::<Error>()?;
                if is_transient(&error) || restarts.next().is_none() {
                    return Err(explained(error));
                }
            }
        })
    }

    async fn send_parts(&self, key: &ObjectPath, upload: &String, file: &File, bytes: u64) -> Result<()> {
        let size = PART_BYTES.max(bytes.div_ceil(MAX_PARTS));
        let send = |number| {
            let part = next_part(file, size);
            async move {
                let part = part?;
                anyhow::Ok(self.patiently(|| self.client.put_part(key, upload, number, part.clone().into())).await?)
            }
        };
        let parts = stream::iter(0..bytes.div_ceil(size) as usize).map(send).buffered(PARTS_AT_ONCE);
        let parts: Vec<_> = parts.try_collect().await?;
        Ok(self.patiently(|| self.client.complete_multipart(key, upload, parts.clone())).await.map(drop)?)
    }
}

fn next_part(file: &File, size: u64) -> std::io::Result<Bytes> {
    let mut part = Vec::new();
    file.take(size).read_to_end(&mut part).map(|_| part.into())
}

/// The error of keys that may write an object, but not ask whether it is there.
#[derive(Debug, thiserror::Error)]
#[error("the keys may not read it, or may not list its bucket")]
pub struct NotReadable;

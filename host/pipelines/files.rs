//! The files pipeline downloads the URLs in an item's `file_urls` into `FILES_STORE`, and says how that went
//! in `files`.
//!
//! An item travels with the request for each of its files in turn. With many files that would cost
//! their number squared, so such an item waits in a store, and a batch of its URLs travels in its place.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tempfile::NamedTempFile;
use url::Url;

use super::s3_store::{self, FileContent, S3Store};
use crate::context::{Crawler, Fault, FromCrawler, ItemContext, ItemPipeline, Log, Stats, Store, Transaction, Verdict};
use crate::model::{Extent, Failure, Item, Request, Response};
use crate::s3::S3Access;
use crate::secrets::redacted_location;

pub const NAME: &str = "files";
const URLS: &str = "file_urls";
const RESULTS: &str = "files";
/// An item with more files than this waits in the store.
const FEW: usize = 64;
const BATCH_SIZE: usize = 16;
/// The field that makes an item a batch. A spider's item that has it waits in the store too, so it cannot pass for one.
const BATCH: &str = "wasmcrawl:batch";
/// The name of a file that is not yet whole starts with this.
pub(super) const PARTIAL: &str = ".partial-";

type ItemFields = Map<String, Value>;

pub struct Files {
    folder: PathBuf,
    /// The store, if `folder` is an `s3://` URL.
    bucket: Option<S3Store>,
    stats: Arc<Stats>,
    /// The store that holds each waiting item under its id, and under each of its batches' keys the URLs and
    /// then the results.
    waiting: Store,
}

#[derive(Serialize, Deserialize)]
struct Batch {
    item: String,
    number: usize,
}

impl Batch {
    fn key(&self) -> String {
        format!("{}/{}", self.item, self.number)
    }
}

impl FromCrawler for Files {
    fn from_crawler(crawler: &Arc<Crawler>) -> anyhow::Result<Option<Self>> {
        let Some(folder) = crawler.settings.files_store.clone() else { return Ok(None) };
        let bucket =
            open_store(&folder, &S3Access::of(&crawler.settings), &crawler.log).with_context(|| unwritable(&folder))?;
        Ok(Some(Self { folder, bucket, stats: crawler.stats.clone(), waiting: crawler.store("built-in/files") }))
    }
}

fn unwritable(folder: &Path) -> String {
    format!("cannot write to FILES_STORE {}", redacted_location(&folder.to_string_lossy()))
}

/// Returns whether the request's body is to be saved in `FILES_STORE`, by this pipeline or a Scrapy project's.
pub fn is_for_file(request: &Request) -> bool {
    request.options.for_files_store || request.is_for_item() && request.options.callback.as_deref() == Some(NAME)
}

/// Returns whether what this pipeline has parked only stands for an item.
pub fn is_batch(parked: &Item) -> bool {
    parked.fields().contains_key(BATCH)
}

/// Returns an item that has this file and nothing else.
pub fn of_one(url: &Url) -> Item {
    Item::new(&json!({ URLS: [url] })).expect("it is an object")
}

pub fn no_store() -> anyhow::Error {
    anyhow!("the job has files to fetch, and nowhere to save them; set FILES_STORE as it was")
}

/// Makes a file to download into. It is locked while it is open, which tells it from one that a killed crawl left.
/// For a store in S3 it is in the temporary folder.
pub fn partial_in(store: &Path) -> io::Result<NamedTempFile> {
    let folder = if s3_store::is_url(store) { &std::env::temp_dir() } else { store };
    let file = tempfile::Builder::new().prefix(PARTIAL).make_in(folder, |path| File::create_new(path))?;
    // Where there are no locks, nothing is removed either.
    _ = file.as_file().try_lock();
    Ok(file)
}

/// Checks that a store can be written, and returns it if it is in S3.
pub(super) fn open_store(store: &Path, access: &S3Access, log: &Log) -> anyhow::Result<Option<S3Store>> {
    let bucket = S3Store::open(store, access, log)?;
    if bucket.is_none() {
        prepare(store)?;
    }
    Ok(bucket)
}

/// Makes a store's folder, checks that it can be written, and removes the partial files that a killed crawl left.
fn prepare(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    partial_in(folder)?;
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PARTIAL.as_bytes())
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

/// Returns a file's name: a hash of the URL and at most a plain suffix, so that no site chooses where a file goes.
fn name(url: &Url) -> String {
    let suffix = url.path().rsplit_once('.').map(|(_, suffix)| suffix.to_ascii_lowercase());
    let suffix = suffix
        .filter(|suffix| (1..=8).contains(&suffix.len()) && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    format!(
        "{}{}",
        &blake3::hash(url.as_str().as_bytes()).to_hex()[..32],
        suffix.map(|suffix| format!(".{suffix}")).unwrap_or_default()
    )
}

fn list(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(values)) => values,
        None | Some(Value::Null) => &[],
        Some(one) => std::slice::from_ref(one),
    }
}

fn add_result(fields: &mut ItemFields, result: Value) {
    match fields.entry(RESULTS).or_insert(Value::Null) {
        Value::Array(results) => results.push(result),
        none => *none = json!([result]),
    }
}

fn read<T: serde::de::DeserializeOwned>(store: &Transaction, key: &str) -> Option<T> {
    serde_json::from_str(store.get(key)?).ok()
}

/// Puts an item in the store, and returns its first batch.
fn put_aside(store: &mut Transaction, fields: ItemFields) -> ItemFields {
    let item = format!("{:032x}", fastrand::u128(..));
    for (number, urls) in list(fields.get(URLS)).chunks(BATCH_SIZE).enumerate() {
        store.set(Batch { item: item.clone(), number }.key(), Some(json!(urls).to_string()));
    }
    store.set(item.clone(), Some(Value::Object(fields).to_string()));
    let first = Batch { item, number: 0 };
    stand_in(&first, read(store, &first.key()).unwrap_or_default())
}

fn stand_in(batch: &Batch, urls: Vec<Value>) -> ItemFields {
    ItemFields::from_iter([(BATCH.into(), json!(batch)), (URLS.into(), urls.into()), (RESULTS.into(), json!([]))])
}

/// Takes an item out of the store, with the results of all its batches.
fn take_back(store: &mut Transaction, last: &Batch) -> Result<ItemFields, Fault> {
    let mut fields: ItemFields =
        read(store, &last.item).ok_or_else(|| Fault::new("the job has lost the item of these files"))?;
    store.set(last.item.clone(), None);
    for number in 0..=last.number {
        let key = Batch { item: last.item.clone(), number }.key();
        read::<Vec<_>>(store, &key).into_iter().flatten().for_each(|result| add_result(&mut fields, result));
        store.set(key, None);
    }
    Ok(fields)
}

/// Ends the crawl, since the store is at fault and the item is not.
fn fatal(error: anyhow::Error, context: &mut ItemContext) -> Fault {
    Fault::new(context.fatal.insert(error).to_string())
}

impl Files {
    /// Asks for the next file that is not on disk, or keeps the item if there is none.
    async fn go_on(&self, mut fields: ItemFields, context: &mut ItemContext) -> Result<Verdict, Fault> {
        let item = |fields: &ItemFields| Item::new(fields).map_err(Fault::new);
        loop {
            let wanted = self.next_wanted(&mut fields).await.with_context(|| unwritable(&self.folder));
            if let Some(url) = wanted.map_err(|error| fatal(error, context))? {
                return Ok(Verdict::Fetch(item(&fields)?, url));
            }
            let Some(done) = fields.get(BATCH).and_then(|batch| Batch::deserialize(batch).ok()) else {
                return item(&fields).map(Verdict::Keep);
            };
            let store = context.store(&self.waiting).await;
            store.set(done.key(), Some(fields[RESULTS].to_string()));
            let next = Batch { item: done.item.clone(), number: done.number + 1 };
            fields = match read(store, &next.key()) {
                Some(urls) => stand_in(&next, urls),
                None => return item(&take_back(store, &done)?).map(Verdict::Keep),
            };
        }
    }

    /// Adds the results of the next URLs that need no download, and returns the first URL that does. The
    /// results so far are those of the first URLs.
    async fn next_wanted(&self, fields: &mut ItemFields) -> anyhow::Result<Option<Url>> {
        while let Some(written) = list(fields.get(URLS)).get(list(fields.get(RESULTS)).len()) {
            let result = match written.as_str().and_then(|text| Url::parse(text).ok()) {
                Some(url) if self.has(name(&url)).await? => self.result(&url, "uptodate", ("path", name(&url))),
                Some(url) => return Ok(Some(url)),
                None => json!({ "url": written, "status": "failed", "error": "not a valid URL" }),
            };
            add_result(fields, result);
        }
        Ok(None)
    }

    async fn has(&self, name: String) -> anyhow::Result<bool> {
        let Some(bucket) = self.bucket.clone() else { return Ok(self.folder.join(name).is_file()) };
        tokio::task::spawn_blocking(move || Ok(bucket.stat(&bucket.address(&name)?)?.is_some())).await?
    }

    fn result(&self, url: &Url, status: &str, (key, value): (&str, String)) -> Value {
        self.stats.increment(&format!("file_status_count/{status}"));
        json!({ "url": url, "status": status, key: value })
    }

    /// Saves a response's body. The file gets its name only once it is whole.
    async fn save(&self, url: &Url, response: &Response) -> anyhow::Result<()> {
        let (folder, bucket, name) = (self.folder.clone(), self.bucket.clone(), name(url));
        let (extent, body) = (response.extent.clone(), response.body.clone());
        let save = move || match (bucket, extent) {
            (Some(bucket), Extent::OnDisk(file)) => {
                bucket.save(&bucket.address(&name)?, FileContent::OnDisk(file.as_file()), "")
            }
            (Some(bucket), Extent::Whole | Extent::CutShort) => {
                bucket.save(&bucket.address(&name)?, FileContent::InMemory(body), "")
            }
            (None, Extent::OnDisk(file)) => Ok(fs::rename(file.path(), folder.join(name))?),
            (None, Extent::Whole | Extent::CutShort) => {
                let mut file = partial_in(&folder)?;
                file.write_all(&body)?;
                Ok(file.persist(folder.join(name)).map(drop)?)
            }
        };
        tokio::task::spawn_blocking(save).await?
    }
}

#[async_trait]
impl ItemPipeline for Files {
    async fn process_item(&self, item: &Item, context: &mut ItemContext) -> Result<Verdict, Fault> {
        let mut fields = item.fields();
        if !fields.contains_key(URLS) {
            return Ok(Verdict::Keep(item.clone()));
        }
        if !list(fields.get(RESULTS)).is_empty() {
            return Err(Fault::new(format!(
                "the item has both `{URLS}` and a `{RESULTS}` of its own, which would be lost"
            )));
        }
        let absolute = |link: &Value| {
            link.as_str()
                .and_then(|link| context.page.as_ref()?.join(link).ok())
                .map_or_else(|| link.clone(), |url| url.as_str().into())
        };
        fields[URLS] = list(fields.get(URLS)).iter().map(absolute).collect();
        fields.insert(RESULTS.into(), json!([]));
        if list(fields.get(URLS)).len() > FEW || fields.contains_key(BATCH) {
            fields = put_aside(context.store(&self.waiting).await, fields);
        }
        self.go_on(fields, context).await
    }

    async fn fetched(
        &self,
        item: &Item,
        url: &Url,
        result: Result<&Response, &Failure>,
        context: &mut ItemContext,
    ) -> Result<Verdict, Fault> {
        let result = match result {
            Ok(response) => (self.save(url, response).await.with_context(|| unwritable(&self.folder)))
                .map(|()| self.result(url, "downloaded", ("path", name(url)))),
            Err(failure) => Ok(self.result(url, "failed", ("error", failure.to_string()))),
        };
        let result = result.map_err(|error| fatal(error, context))?;
        let mut fields = item.fields();
        add_result(&mut fields, result);
        self.go_on(fields, context).await
    }
}

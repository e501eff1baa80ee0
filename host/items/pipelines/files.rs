//! Downloads the URLs in an item's `file_urls` into `FILES_STORE`, and says how that went in `files`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use serde_json::{Map, Value, json};
use url::Url;

use crate::crawler::{Crawler, Fault, FromCrawler, ItemContext, ItemPipeline, Stats, Verdict};
use crate::http::{Failure, Item, Response};

const URLS: &str = "file_urls";
const RESULTS: &str = "files";

pub struct Files {
    folder: PathBuf,
    stats: Arc<Stats>,
}

impl FromCrawler for Files {
    fn from_crawler(crawler: &Arc<Crawler>) -> anyhow::Result<Option<Self>> {
        let Some(folder) = crawler.settings.files_store.clone() else { return Ok(None) };
        let usable = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        usable.with_context(|| format!("cannot write to FILES_STORE {}", folder.display()))?;
        Ok(Some(Self { folder, stats: crawler.stats.clone() }))
    }
}

/// A hash of the URL and at most a plain suffix, so that no site chooses where a file goes.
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

fn list(value: Option<&Value>) -> Vec<Value> {
    match value {
        Some(Value::Array(values)) => values.clone(),
        None | Some(Value::Null) => Vec::new(),
        Some(one) => vec![one.clone()],
    }
}

impl Files {
    /// `results` has an entry for each of the first URLs. Asks for the next that is not on disk.
    fn go_on(&self, mut fields: Map<String, Value>, mut results: Vec<Value>) -> Result<Verdict, Fault> {
        let mut wanted = None;
        for written in list(fields.get(URLS)).iter().skip(results.len()) {
            match written.as_str().and_then(|text| Url::parse(text).ok()) {
                Some(url) if self.folder.join(name(&url)).is_file() => {
                    results.push(self.result(&url, "uptodate", ("path", name(&url))))
                }
                Some(url) => {
                    wanted = Some(url);
                    break;
                }
                None => results.push(json!({ "url": written, "status": "failed", "error": "not a valid URL" })),
            }
        }
        fields.insert(RESULTS.into(), results.into());
        let item = Item::new(&fields).map_err(Fault::new)?;
        Ok(match wanted {
            Some(url) => Verdict::Fetch(item, url),
            None => Verdict::Keep(item),
        })
    }

    fn result(&self, url: &Url, status: &str, (key, value): (&str, String)) -> Value {
        self.stats.increment(&format!("file_status_count/{status}"));
        json!({ "url": url, "status": status, key: value })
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
        let absolute = |link: Value| {
            link.as_str()
                .and_then(|link| context.page.as_ref()?.join(link).ok())
                .map_or(link.clone(), |url| url.as_str().into())
        };
        fields[URLS] = list(fields.get(URLS)).into_iter().map(absolute).collect();
        self.go_on(fields, Vec::new())
    }

    async fn fetched(
        &self,
        item: &Item,
        url: &Url,
        result: Result<&Response, &Failure>,
        _: &mut ItemContext,
    ) -> Result<Verdict, Fault> {
        let saved = match result {
            Err(failure) => Err(failure.to_string()),
            Ok(response) => {
                let (folder, name, body) = (self.folder.clone(), name(url), response.body.clone());
                let save = move || {
                    let mut file = tempfile::Builder::new().make_in(&folder, |path| std::fs::File::create_new(path))?;
                    file.write_all(&body)?;
                    file.persist(folder.join(&name)).map(|_| name).map_err(|failed| failed.error)
                };
                tokio::task::spawn_blocking(save).await.unwrap_or_else(|panic| Err(panic.into())).map_err(|error| {
                    self.stats.increment("component_errors/count");
                    format!("it could not be saved: {error}")
                })
            }
        };
        let fields = item.fields();
        let mut results = list(fields.get(RESULTS));
        results.push(saved.map_or_else(
            |error| self.result(url, "failed", ("error", error)),
            |name| self.result(url, "downloaded", ("path", name)),
        ));
        self.go_on(fields, results)
    }
}

//! Saving the page of a callback that failed, so that one command runs it again.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{SavedCall, VERSION, read_json, to_json};
use crate::context::{Fault, Output, Spider};
use crate::model::{Failure, Request, Response};
use crate::plugin::Argument;
use crate::secrets::Secrets;

/// Only this many pages are saved. A broken callback fails on every page, and a few are enough to fix it.
const MAX_SAVED: usize = 20;

/// A call of a callback or an errback that failed, saved with its page.
#[derive(Debug, Serialize, Deserialize)]
pub struct SavedFailure {
    version: u32,
    spider: String,
    /// The secret arguments have placeholders for their values.
    pub(crate) arguments: BTreeMap<String, String>,
    pub(crate) call: SavedCall,
    /// The body is kept in a file of its own.
    #[serde(skip)]
    pub(crate) body: Bytes,
}

impl SavedFailure {
    /// Reads the `.json` file that the failure's log line names, and the body beside it.
    pub fn read(path: &Path) -> Result<Self> {
        anyhow::ensure!(
            !path.parent().is_some_and(super::Recording::exists),
            "{} is part of a recording, which `wasmcrawl check` runs",
            path.display()
        );
        let (saved, body) = (read_json(path)?, path.with_extension("body"));
        let body = std::fs::read(&body).with_context(|| format!("cannot read {}", body.display()))?;
        Ok(Self { body: body.into(), ..saved })
    }

    /// Returns the spider's name or file, as [`Runner::spider`](crate::runner::Runner::spider) takes it.
    pub fn spider(&self) -> &str {
        &self.spider
    }

    /// Returns the name of what was called.
    pub fn callback(&self) -> &str {
        self.call.handler()
    }

    /// Returns the URL of the request.
    pub fn url(&self) -> &Url {
        &self.call.url
    }
}

/// A spider that saves the page of each call that fails in another.
pub struct FailureSaver {
    spider: Box<dyn Spider>,
    folder: PathBuf,
    name_or_file: String,
    arguments: BTreeMap<String, String>,
    saved: AtomicUsize,
}

impl FailureSaver {
    /// Wraps a spider that the command line knows as `name_or_file`. Each crawl writes over the last one's files.
    pub fn new(
        spider: Box<dyn Spider>,
        folder: PathBuf,
        name_or_file: String,
        given: &[(String, String)],
        declared: &[Argument],
    ) -> Self {
        Self {
            spider,
            folder,
            name_or_file,
            arguments: Secrets::default().take_arguments(given, &Argument::secret_names(declared)),
            saved: AtomicUsize::new(0),
        }
    }

    fn save(&self, fault: Fault, (call, body): (SavedCall, Bytes)) -> Fault {
        if fault.is_fatal() {
            return fault;
        }
        let number = self.saved.fetch_add(1, Ordering::Relaxed) + 1;
        if number > MAX_SAVED {
            return fault;
        }
        let path = self.folder.join(format!("{number}.json"));
        let write = || {
            std::fs::create_dir_all(&self.folder)?;
            std::fs::write(self.folder.join(".gitignore"), "*\n")?;
            let json = to_json(&SavedFailure {
                version: VERSION,
                spider: self.name_or_file.clone(),
                arguments: self.arguments.clone(),
                call,
                body: Bytes::new(),
            })?;
            // The page is as it came, so like any temporary file it is its owner's alone.
            for (path, content) in [(path.with_extension("body"), &body[..]), (path.clone(), json.as_bytes())] {
                let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
                file.write_all(content)?;
                file.persist(path)?;
            }
            anyhow::Ok(())
        };
        let shown = path.display().to_string();
        fault.reworded(match write() {
            Ok(()) if shown.contains(' ') => format!("{fault}; to run it again: wasmcrawl parse \"{shown}\""),
            Ok(()) => format!("{fault}; to run it again: wasmcrawl parse {shown}"),
            Err(error) => format!("{fault}; the page could not be saved in {}: {error}", self.folder.display()),
        })
    }
}

#[async_trait]
impl Spider for FailureSaver {
    async fn start(&self, skip: u64, limit: u32) -> Result<(u32, Output), Fault> {
        self.spider.start(skip, limit).await
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        self.spider
            .callback(response)
            .await
            .map_err(|fault| self.save(fault, SavedCall::of(&response.request, Some(response), None)))
    }

    async fn errback(&self, request: &Request, failure: &Failure) -> Result<Output, Fault> {
        let result = self.spider.errback(request, failure).await;
        result.map_err(|fault| self.save(fault, SavedCall::of(request, failure.response.as_deref(), Some(failure))))
    }

    async fn should_follow(&self, url: &Url) -> Result<bool, Fault> {
        self.spider.should_follow(url).await
    }
}

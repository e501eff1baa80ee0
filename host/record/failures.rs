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

use super::secrets::Secrets;
use super::{Call, VERSION, read_json, to_json};
use crate::context::{Fault, Output, Spider};
use crate::model::{Failure, Request, Response};
use crate::plugin::Argument;

/// A broken callback fails on every page, and a few of them are enough to mend it.
const MAX_SAVED: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct SavedFailure {
    version: u32,
    /// A name or a file, as `--spider` takes it.
    pub spider: String,
    /// With stand-ins for the secret ones.
    pub arguments: BTreeMap<String, String>,
    pub call: Call,
}

impl SavedFailure {
    /// The failure and its page's body.
    pub fn read(path: &Path) -> Result<(Self, Bytes)> {
        anyhow::ensure!(
            !path.parent().is_some_and(super::Recording::exists),
            "{} is part of a recording, which `wasmcrawl check` runs",
            path.display()
        );
        let (saved, body) = (read_json(path)?, path.with_extension("body"));
        Ok((saved, std::fs::read(&body).with_context(|| format!("cannot read {}", body.display()))?.into()))
    }
}

pub struct FailureSaver {
    spider: Box<dyn Spider>,
    folder: PathBuf,
    word: String,
    arguments: BTreeMap<String, String>,
    saved: AtomicUsize,
}

impl FailureSaver {
    /// `word` is what names the spider on the command line. Each crawl writes over the last one's files.
    pub fn new(
        spider: Box<dyn Spider>,
        folder: PathBuf,
        word: String,
        given: &[(String, String)],
        declared: &[Argument],
    ) -> Self {
        Self {
            spider,
            folder,
            word,
            arguments: Secrets::default().take_arguments(given, declared),
            saved: AtomicUsize::new(0),
        }
    }

    fn save(&self, fault: Fault, (call, body): (Call, Bytes)) -> Fault {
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
                spider: self.word.clone(),
                arguments: self.arguments.clone(),
                call,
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
        Fault::new(match write() {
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
            .map_err(|fault| self.save(fault, Call::of(&response.request, Some(response), None)))
    }

    async fn errback(&self, request: &Request, failure: &Failure) -> Result<Output, Fault> {
        let result = self.spider.errback(request, failure).await;
        result.map_err(|fault| self.save(fault, Call::of(request, failure.response.as_deref(), Some(failure))))
    }

    async fn should_follow(&self, url: &Url) -> Result<bool, Fault> {
        self.spider.should_follow(url).await
    }
}

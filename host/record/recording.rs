//! A recording on disk, and running a spider against it.
//!
//! Its folder holds `recording.json`, and for each call in order `00001.json` with the request and
//! the expected output, and `00001.body`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json::output_as_json;
use super::{SavedCall, VERSION, read_json, to_json};
use crate::context::{Fault, Output, Spider};
use crate::secrets::Redacted;

const HEAD: &str = "recording.json";
/// Of a spider's start requests, only this many are compared.
const STARTS: u32 = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    version: u32,
    #[serde(skip)]
    folder: PathBuf,
    /// The spider is told this time during a check, in milliseconds since the Unix epoch.
    pub time: u64,
    pub arguments: BTreeMap<String, String>,
    /// These are the operator's start URLs. If there were none, the spider's own are used.
    pub start_urls: Vec<String>,
    pub calls: usize,
    /// This is what `start` should give.
    output: Value,
}

#[derive(Serialize, Deserialize)]
struct RecordedCall {
    version: u32,
    call: SavedCall,
    output: Value,
}

/// The action that a check takes on output that differs from the recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDifference {
    /// The difference is reported, and the recording stays as it is.
    Report,
    /// The difference is reported, and the new output replaces the recorded one.
    Accept,
}

/// A call whose output differs from the recorded one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Difference {
    /// This names the callback and its URL, or is `start`.
    pub call: String,
    /// This file holds the recorded output.
    pub file: PathBuf,
    /// This is the recorded output, as indented JSON.
    pub expected: String,
    /// This is the new output, as indented JSON.
    pub found: String,
}

/// The result of running a spider against its recording.
#[derive(Debug, Default)]
pub struct Replay {
    /// This many calls of callbacks and errbacks were recorded.
    pub calls: usize,
    pub differences: Vec<Difference>,
    /// This many calls failed, whether or not that was expected.
    pub failures: usize,
    pub(super) counts: Vec<OutputCounts>,
}

/// The numbers of items and requests that a call gave, unless it failed.
pub(super) type OutputCounts = Option<(usize, usize)>;

pub(super) fn count_output(result: &Result<Output, Fault>) -> OutputCounts {
    result.as_ref().ok().map(|output| (output.items.len(), output.requests.len()))
}

impl Recording {
    pub fn new(folder: PathBuf, start_urls: Vec<String>) -> Self {
        let time = jiff::Timestamp::now().as_millisecond().unsigned_abs();
        Self { version: VERSION, folder, time, arguments: BTreeMap::new(), start_urls, calls: 0, output: Value::Null }
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(HEAD).is_file()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { folder: folder.into(), ..read_json(&folder.join(HEAD))? })
    }

    pub(super) fn file(&self, number: usize, suffix: &str) -> PathBuf {
        self.folder.join(format!("{number:05}.{suffix}"))
    }

    /// Removes the files of an earlier recording, and no others.
    pub(super) fn begin(&self) -> Result<()> {
        let begin = || {
            std::fs::create_dir_all(&self.folder)?;
            for path in self.folder.read_dir()?.map(|entry| entry.map(|entry| entry.path())) {
                let path = path?;
                let is_numbered =
                    path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().iter().all(u8::is_ascii_digit));
                if is_numbered && path.extension().is_some_and(|suffix| suffix == "json" || suffix == "body") {
                    std::fs::remove_file(path)?;
                }
            }
            // Git must not change a page's line ends.
            std::fs::write(self.folder.join(".gitattributes"), "*.body -text\n")?;
            anyhow::Ok(std::fs::write(self.folder.join(HEAD), to_json(self)?)?)
        };
        begin().with_context(|| format!("cannot write the recording in {}", self.folder.display()))
    }

    pub(super) fn write_call(&self, number: usize, call: SavedCall, body: &[u8]) -> Result<()> {
        std::fs::write(self.file(number, "body"), body)?;
        Ok(std::fs::write(
            self.file(number, "json"),
            to_json(&RecordedCall { version: VERSION, call, output: Value::Null })?,
        )?)
    }

    /// Runs every call in order on a fresh spider, and compares its output with the recorded one.
    pub async fn replay(&mut self, spider: &dyn Spider, on_difference: OnDifference) -> Result<Replay> {
        let accept = on_difference == OnDifference::Accept;
        let mut replay = Replay { calls: self.calls, ..Replay::default() };
        let started = output_as_json(spider.start(0, STARTS).await.map(|(_, output)| output));
        if replay.compare("start".into(), self.folder.join(HEAD), &mut self.output, started)? && accept {
            std::fs::write(self.folder.join(HEAD), to_json(self)?)?;
        }
        for number in 1..=self.calls {
            let (file, body) = (self.file(number, "json"), self.file(number, "body"));
            // Calls that were deleted by hand are no longer checked.
            if !file.exists() {
                ensure!(
                    !body.exists(),
                    "{} is missing; delete {} too if that is meant",
                    file.display(),
                    body.display()
                );
                continue;
            }
            let mut entry: RecordedCall = read_json(&file)?;
            let body = std::fs::read(&body).with_context(|| format!("cannot read {}", body.display()))?;
            let found = entry.call.run(spider, body.into()).await;
            replay.counts.push(count_output(&found));
            let call = format!("{} on {}", entry.call.handler(), Redacted(&entry.call.url));
            if replay.compare(call, file.clone(), &mut entry.output, output_as_json(found))? && accept {
                std::fs::write(file, to_json(&entry)?)?;
            }
        }
        Ok(replay)
    }
}

impl Replay {
    /// Replaces the expected output with what was found, and returns whether they differ.
    fn compare(&mut self, call: String, file: PathBuf, output: &mut Value, found: Value) -> Result<bool> {
        self.failures += usize::from(found.get("error").is_some());
        let (expected, found) = (to_json(&std::mem::replace(output, found))?, to_json(output)?);
        let differs = expected != found;
        self.differences.extend(differs.then_some(Difference { call, file, expected, found }));
        Ok(differs)
    }
}

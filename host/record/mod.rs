//! Calls to a spider, saved so that they can be run again with no network: whole crawls for
//! `check`, and single pages whose callback failed.

mod call;
mod failures;
mod json;
mod recorder;
mod recording;

use call::SavedCall;
pub use failures::{FailureSaver, SavedFailure};
pub use json::request_as_json;
pub use recorder::{Recorder, RecordingSpider};
pub use recording::{Difference, OnDifference, Recording, Replay};

/// Every file that this module writes has this version.
const VERSION: u32 = 1;

/// Reads one of this module's files, once its version is known to be one that can be read.
fn read_json<T: serde::de::DeserializeOwned>(path: &std::path::Path) -> anyhow::Result<T> {
    let read = || {
        let value: serde_json::Value = serde_json::from_str(&encoding_rs::UTF_8.decode(&std::fs::read(path)?).0)?;
        anyhow::ensure!(
            value["version"] == VERSION,
            "its version is {}, and this wasmcrawl reads version {VERSION}",
            value["version"]
        );
        Ok(serde_json::from_str(&value.to_string())?)
    };
    anyhow::Context::with_context(read(), || format!("cannot read {}", path.display()))
}

fn to_json(value: &impl serde::Serialize) -> anyhow::Result<String> {
    Ok(crate::model::terminal_safe_json(serde_json::to_string_pretty(value)?) + "\n")
}

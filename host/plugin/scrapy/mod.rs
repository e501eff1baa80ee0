//! This module finds, selects and creates the spiders of a Scrapy project, which is one plugin for all of them.
//!
//! `wasmcrawl/_project/loading.py` in the Python SDK answers its hooks.

mod declared;
mod listing;
mod session;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};

pub(super) use self::declared::Rights;
pub use self::declared::SettingNote;
pub use self::listing::{ListedSpider, SpiderListing};
pub use self::session::{Obstacle, ScrapySession, SpiderInputs};
use super::Plugin;
use super::instance::PluginCode;
use super::manifest_cache::ManifestCache;
use crate::settings::Layer;

/// What a project is told as it starts.
#[derive(Clone, Default, Serialize)]
pub struct ScrapyLaunch {
    /// The project is source in the operator's own folder, so its settings are the operator's.
    pub is_trusted: bool,
    pub environment: BTreeMap<String, String>,
    /// These are the values that it is shown in `.env` files.
    #[serde(skip)]
    pub other_secrets: Vec<String>,
    /// These are the names and values that `-s` gives.
    pub overrides: Vec<(String, String)>,
    /// These are the feeds that `-o` and `-O` name, each with its options.
    pub outputs: Map<String, Value>,
    /// These are the names of the host's settings.
    pub host_names: Vec<&'static str>,
    /// This is `LOG_LEVEL` as `wasmcrawl.toml` and `-s` have it.
    pub log_level: &'static str,
}

/// A Scrapy project's code, with all that its instances are started with.
#[derive(Clone)]
pub struct ScrapyProject {
    /// This is the `.wasm` file, or the `scrapy.cfg` of a project that is run from its source.
    pub path: PathBuf,
    /// Workers have the same one wherever their copies of the source are.
    pub(super) hash: String,
    /// This stands for the rest that a listing depends on: the interpreter, the packages, and the paths of all files.
    pub(super) layout: String,
    pub(super) code: PluginCode,
    pub(super) cache: ManifestCache,
    pub launch: ScrapyLaunch,
}

impl ScrapyProject {
    /// Returns a spider as an index holds it, before it has been selected.
    pub fn indexed(&self, listed: &ListedSpider) -> Plugin {
        let mut plugin = Plugin::indexed(&self.path, &self.hash, listed);
        plugin.manifest.is_trusted = self.launch.is_trusted;
        plugin
    }

    /// Starts an instance, which reads the project's settings. `operators` are the operator's own settings.
    pub async fn start(&self, operators: Vec<Layer>) -> Result<ScrapySession> {
        ScrapySession::start(self, operators).await
    }
}

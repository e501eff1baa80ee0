//! The loader goes from a `.wasm` file to its manifest and its compiled code, through the user's cache.

use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use wasmtime::component::InstancePre;

use super::call::PluginConfig;
use super::instance::{self, Instance, Sandbox};
use super::limits::Limits;
use super::manifest::{Description, Manifest};
use super::manifest_cache::{self, CachedManifest, ManifestCache};
use super::runtime::Runtime;
use crate::context::{Log, Printable, shortened};
use crate::settings::{Settings, Size};

/// Every command waits for a manifest that never comes, so the wait is short.
const MANIFEST_TIME: Duration = Duration::from_secs(5);
/// A plugin of more bytes than this carries an interpreter, and takes seconds to compile.
const LARGE: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Plugin {
    pub path: PathBuf,
    pub manifest: Manifest,
    pub hash: String,
}

pub struct Loader {
    cache: Option<PathBuf>,
    manifests: ManifestCache,
    limits: Limits,
    max_size: Size,
    runtime: OnceLock<Runtime>,
}

impl Loader {
    /// `cache` must be the user's own folder, never a project's: compiled code runs unchecked.
    pub fn new(settings: &Settings, cache: Option<PathBuf>) -> Self {
        Self {
            manifests: ManifestCache::new(cache.as_deref()),
            cache,
            limits: Limits::of(settings),
            max_size: settings.plugin_maxsize,
            runtime: OnceLock::new(),
        }
    }

    /// Reads a plugin's manifest. One that was read before is neither compiled nor run.
    pub async fn load(&self, path: &Path) -> Result<Plugin> {
        let loaded = async {
            let file = self.check(path)?;
            let stamp = manifest_cache::stamp(&file);
            let CachedManifest { hash, description } = match stamp.as_ref().and_then(|stamp| self.manifests.get(stamp))
            {
                Some(entry) => entry,
                None => self
                    .by_content(path)
                    .await
                    .inspect(|entry| stamp.iter().for_each(|stamp| self.manifests.put(stamp, entry)))?,
            };
            anyhow::Ok(Plugin {
                path: path.to_owned(),
                manifest: description.check().map_err(anyhow::Error::msg)?,
                hash,
            })
        };
        loaded.await.map_err(|error| blame(path, &error))
    }

    /// Returns the code of the very bytes that the plugin's manifest came from.
    pub(super) fn code(&self, plugin: &Plugin) -> Result<InstancePre<Sandbox>> {
        let code = self.read(&plugin.path).and_then(|bytes| {
            ensure!(
                blake3::hash(&bytes).to_string() == plugin.hash,
                "it changed while it was being loaded; run the command again"
            );
            self.compile(&plugin.path, &bytes)
        });
        code.map_err(|error| blame(&plugin.path, &error))
    }

    async fn by_content(&self, path: &Path) -> Result<CachedManifest> {
        let bytes = self.read(path)?;
        let hash = blake3::hash(&bytes).to_string();
        if let Some(entry) = self.manifests.get(&hash) {
            return Ok(entry);
        }
        let entry = CachedManifest { description: self.describe(path, &bytes).await?, hash };
        entry.description.check().map_err(anyhow::Error::msg)?;
        self.manifests.put(&entry.hash, &entry);
        Ok(entry)
    }

    fn check(&self, path: &Path) -> Result<Metadata> {
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "it is not a file");
        ensure!(metadata.len() <= self.max_size.0 as u64, "it is larger than {} (PLUGIN_MAXSIZE)", self.max_size);
        Ok(metadata)
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let metadata = self.check(path)?;
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        File::open(path)?.take(metadata.len()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn compile(&self, path: &Path, bytes: &[u8]) -> Result<InstancePre<Sandbox>> {
        let _progress = (bytes.len() > LARGE).then(|| show_progress(path));
        if let Some(runtime) = self.runtime.get() {
            return runtime.compile(bytes);
        }
        let runtime = Runtime::new(self.cache.as_ref().map(|cache| cache.join("compiled")).as_deref())?;
        self.runtime.get_or_init(|| runtime).compile(bytes)
    }

    async fn describe(&self, path: &Path, bytes: &[u8]) -> Result<Description> {
        let code = self.compile(path, bytes)?;
        ensure!(instance::exports(&code, "manifest"), "it is not a wasmcrawl plugin: it exports no manifest");
        let limits = Limits { time: self.limits.time.min(MANIFEST_TIME), ..self.limits };
        let log = Log::of(&Printable(path.file_name().unwrap_or_default().display()).to_string());
        let config = PluginConfig::new(limits, log, Default::default(), Default::default(), Default::default());
        let described = async {
            let mut instance = Instance::new(&code, Arc::new(config)).await?;
            let describe = instance.function("manifest", "describe")?;
            instance.run(describe, ()).await.map(|(description,)| description)
        };
        described.await.context("its manifest could not be read")
    }
}

/// Logs now and then until what it returns is dropped. Code that is in the cache loads before the first line.
fn show_progress(path: &Path) -> mpsc::Sender<()> {
    let ((sender, done), path, began) = (mpsc::channel(), path.to_owned(), Instant::now());
    std::thread::spawn(move || {
        let mut wait = Duration::from_secs(1);
        while done.recv_timeout(std::mem::replace(&mut wait, Duration::from_secs(5))) == Err(RecvTimeoutError::Timeout)
        {
            Log::general().info(format_args!(
                "Compiling {} for this machine, which is done once: {} s",
                path.display(),
                began.elapsed().as_secs()
            ));
        }
    });
    sender
}

fn blame(path: &Path, error: &anyhow::Error) -> anyhow::Error {
    anyhow!("{} cannot be loaded: {}", Printable(path.display()), Printable(shortened(format!("{error:#}"))))
}

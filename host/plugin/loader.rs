//! From a `.wasm` file to its manifest and its compiled code, through the user's cache.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use wasmtime::component::InstancePre;

use super::call::Setup;
use super::instance::{self, Instance, Sandbox};
use super::limits::Limits;
use super::manifest::{Description, Manifest};
use super::runtime::Runtime;
use crate::crawler::{Log, Printable, shortened};
use crate::settings::{Settings, Size};

/// Every command waits for a manifest that never comes, so the wait is short.
const MANIFEST_TIME: Duration = Duration::from_secs(5);
const MANIFEST_FOLDER: &str = "manifests-1";

#[derive(Clone, Debug)]
pub struct Plugin {
    pub path: PathBuf,
    pub manifest: Manifest,
    hash: blake3::Hash,
}

pub struct Loader {
    cache: Option<PathBuf>,
    limits: Limits,
    max_size: Size,
    runtime: OnceLock<Runtime>,
}

impl Loader {
    /// `cache` must be the user's own folder, never a project's: compiled code runs unchecked.
    pub fn new(settings: &Settings, cache: Option<PathBuf>) -> Self {
        Self { cache, limits: Limits::of(settings), max_size: settings.plugin_maxsize, runtime: OnceLock::new() }
    }

    /// Reads a plugin's manifest. One that was read before is neither compiled nor run.
    pub async fn load(&self, path: &Path) -> Result<Plugin> {
        let loaded = async {
            let bytes = self.read(path)?;
            let hash = blake3::hash(&bytes);
            let entry = self.cache.as_ref().map(|cache| cache.join(MANIFEST_FOLDER).join(hash.to_hex().as_str()));
            let cached = entry
                .as_ref()
                .and_then(|entry| serde_json::from_slice::<Description>(&std::fs::read(entry).ok()?).ok());
            let manifest = match cached {
                Some(description) => description.check(),
                None => {
                    let description = self.describe(path, &bytes).await?;
                    // A cache that cannot be written costs only time.
                    description.check().inspect(|_| _ = entry.map(|entry| save(&description, &entry)))
                }
            };
            anyhow::Ok(Plugin { path: path.to_owned(), manifest: manifest.map_err(anyhow::Error::msg)?, hash })
        };
        loaded.await.map_err(|error| blame(path, &error))
    }

    /// The code of the very bytes that the plugin's manifest came from.
    pub(super) fn code(&self, plugin: &Plugin) -> Result<InstancePre<Sandbox>> {
        let code = self.read(&plugin.path).and_then(|bytes| {
            ensure!(blake3::hash(&bytes) == plugin.hash, "it changed while it was being loaded; run the command again");
            self.compile(&bytes)
        });
        code.map_err(|error| blame(&plugin.path, &error))
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "it is not a file");
        ensure!(metadata.len() <= self.max_size.0 as u64, "it is larger than {} (PLUGIN_MAXSIZE)", self.max_size);
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        File::open(path)?.take(metadata.len()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn compile(&self, bytes: &[u8]) -> Result<InstancePre<Sandbox>> {
        if let Some(runtime) = self.runtime.get() {
            return runtime.compile(bytes);
        }
        let runtime = Runtime::new(self.cache.as_ref().map(|cache| cache.join("compiled")).as_deref())?;
        self.runtime.get_or_init(|| runtime).compile(bytes)
    }

    async fn describe(&self, path: &Path, bytes: &[u8]) -> Result<Description> {
        let code = self.compile(bytes)?;
        ensure!(instance::exports(&code, "manifest"), "it is not a wasmcrawl plugin: it exports no manifest");
        let limits = Limits { time: self.limits.time.min(MANIFEST_TIME), ..self.limits };
        let log = Log::of(&Printable(path.file_name().unwrap_or_default().display()).to_string());
        let setup = Setup::new(limits, log, Default::default(), Default::default(), Default::default());
        let described = async {
            let mut instance = Instance::new(&code, Arc::new(setup)).await?;
            let describe = instance.function("manifest", "describe")?;
            instance.run(describe, ()).await.map(|(description,)| description)
        };
        described.await.context("its manifest could not be read")
    }
}

fn blame(path: &Path, error: &anyhow::Error) -> anyhow::Error {
    anyhow!("{} cannot be loaded: {}", Printable(path.display()), Printable(shortened(format!("{error:#}"))))
}

fn save(description: &Description, entry: &Path) -> Result<()> {
    let folder = entry.parent().context("an entry is in a folder")?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(description)?)?;
    file.persist(entry)?;
    Ok(())
}

//! The loader goes from a `.wasm` file to its manifest and its compiled code, through the user's cache.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use wasmtime::component::InstancePre;

use super::bytecode::BytecodeCache;
use super::call::PluginConfig;
use super::files::{Attachment, FileTree, split_sections};
use super::instance::{Instance, PluginCode, PluginFiles, Sandbox};
use super::limits::Limits;
use super::manifest::{Description, Kind, Manifest};
use super::manifest_cache::{CachedManifest, ManifestCache};
use super::parts::{self, PluginParts, unreadable_files};
use super::runtime::Runtime;
use super::scrapy::{ListedSpider, Rights, ScrapyLaunch, ScrapyProject};
use crate::context::{Fault, Log, Printable, Traceback, shortened};
use crate::settings::{Resolved, Settings, Size};

/// Every command waits for a manifest that never comes, so the wait is short. An interpreter must first
/// import its plugin's code, and has the time of any other call.
const MANIFEST_TIME: Duration = Duration::from_secs(5);
/// A plugin of more bytes than this carries an interpreter, and takes seconds to compile.
const LARGE: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Plugin {
    pub path: PathBuf,
    pub manifest: Manifest,
    pub hash: String,
    /// A Scrapy spider is this class of its project.
    pub listed: Option<Arc<ListedSpider>>,
    /// A Scrapy spider has its code from when it is selected. Other plugins have theirs read from the path.
    pub(super) code: Option<PluginCode>,
}

impl Plugin {
    pub(super) fn indexed(path: &Path, hash: &str, listed: &ListedSpider) -> Self {
        let (manifest, listed) = (listed.manifest(), Some(Arc::new(listed.clone())));
        Self { path: path.into(), manifest, hash: hash.into(), listed, code: None }
    }

    /// Returns the spiders of a Scrapy project, or else the plugin itself.
    pub fn into_members(self) -> Vec<Self> {
        if self.manifest.kind != Kind::ScrapyProject {
            return vec![self];
        }
        self.manifest.details.spiders.iter().map(|listed| Self::indexed(&self.path, &self.hash, listed)).collect()
    }
}

pub struct Loader {
    cache: Option<PathBuf>,
    manifests: ManifestCache,
    limits: Limits,
    max_size: Size,
    runtime: OnceLock<Runtime>,
    /// These are the components that came with files, by their hash. Many plugins share one.
    interpreters: Mutex<HashMap<blake3::Hash, InstancePre<Sandbox>>>,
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
            interpreters: Mutex::default(),
        }
    }

    /// Reads a plugin's manifest. One that was read before is neither compiled nor run.
    pub async fn load(&self, path: &Path) -> Result<Plugin> {
        let loaded = async {
            let file = self.check(path)?;
            let stamp = crate::os::change_stamp(&file);
            let CachedManifest { hash, description } = match stamp.as_ref().and_then(|stamp| self.manifests.get(stamp))
            {
                Some(entry) => entry,
                None => self
                    .by_content(path, &self.read(path)?)
                    .await
                    .inspect(|entry| stamp.iter().for_each(|stamp| self.manifests.put(stamp, entry)))?,
            };
            anyhow::Ok(Plugin {
                path: path.to_owned(),
                manifest: description.check().map_err(anyhow::Error::msg)?,
                hash,
                listed: None,
                code: None,
            })
        };
        loaded.await.map_err(|error| blame(path, &error))
    }

    /// Checks that these bytes would load, before they are written to `path`.
    pub async fn verify(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.check_size(bytes.len() as u64)?;
        self.by_content(path, bytes).await.map(drop)
    }

    /// Returns the code of the very bytes that the plugin's manifest came from.
    pub(super) fn code(&self, plugin: &Plugin) -> Result<PluginCode> {
        if let Some(code) = &plugin.code {
            return Ok(code.clone());
        }
        let read_whole = || {
            let bytes = self.read(&plugin.path)?;
            let parts = PluginParts::of(&bytes)?;
            ensure!(parts.hash == plugin.hash, "it changed while it was being loaded; run the command again");
            parts.remember(&self.manifests);
            self.prepare(&plugin.path, &parts)
        };
        self.code_as_before(plugin).unwrap_or_else(read_whole).map_err(|error| blame(&plugin.path, &error))
    }

    /// Returns the code of a plugin that has run before, and reads only its files.
    fn code_as_before(&self, plugin: &Plugin) -> Option<Result<PluginCode>> {
        let (hash, rest) = parts::without_component(&plugin.path, &plugin.hash, &self.manifests)?;
        let (_, sections) = split_sections(&rest).ok()?;
        let compiled = self.machine_code(hash, |runtime| runtime.compiled(hash).context("it is not in the cache")?);
        Some(self.with_sections(compiled.ok()?, hash, &sections, self.limits.memory, None))
    }

    /// Returns the Scrapy project in the `.wasm` file that holds this spider.
    pub fn scrapy_file(&self, spider: &Plugin, launch: ScrapyLaunch) -> Result<ScrapyProject> {
        let Plugin { path, hash, .. } = spider.clone();
        Ok(ScrapyProject {
            path,
            hash,
            layout: String::new(),
            code: self.code(spider)?,
            cache: self.manifests.clone(),
            launch,
        })
    }

    /// Returns the Scrapy project that is an interpreter with files from the operator's own folder.
    pub fn scrapy_source(
        &self,
        path: &Path,
        interpreter: &[u8],
        files: &[(String, Attachment)],
        launch: ScrapyLaunch,
    ) -> Result<ScrapyProject> {
        let parts = PluginParts::of(interpreter)?;
        let (mut build, mut layout) = (blake3::Hasher::new(), blake3::Hasher::new());
        build.update(env!("CARGO_PKG_VERSION").as_bytes());
        layout.update(parts.hash.as_bytes());
        for (path, file) in files {
            match file {
                Attachment::Source(content) => {
                    layout.update(path.as_bytes());
                    let hasher = if path.ends_with(".py") { &mut build } else { &mut layout };
                    hasher.update(&content.len().to_le_bytes()).update(content);
                }
                Attachment::OnDisk(_) => _ = layout.update(path.as_bytes()),
                Attachment::Folder | Attachment::Secret(_) => {}
            }
        }
        let memory = Resolved::new([&Rights::Operator.limits()]).settings().plugin_memory_limit;
        let code = self
            .prepare_within(Path::new("the Python interpreter"), &parts, memory, Some(path))?
            .with_files(files)
            .map_err(unreadable_files)?;
        let [hash, layout] = [build, layout].map(|hasher| hasher.finalize().to_string());
        Ok(ScrapyProject { path: path.into(), hash, layout, code, cache: self.manifests.clone(), launch })
    }

    async fn by_content(&self, path: &Path, bytes: &[u8]) -> Result<CachedManifest> {
        let parts = PluginParts::of(bytes)?;
        if let Some(entry) = self.manifests.get(&parts.hash) {
            return Ok(entry);
        }
        let entry = CachedManifest { description: self.describe(path, &parts).await?, hash: parts.hash };
        entry.description.check().map_err(anyhow::Error::msg)?;
        self.manifests.put(&entry.hash, &entry);
        Ok(entry)
    }

    fn check(&self, path: &Path) -> Result<Metadata> {
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "it is not a file");
        self.check_size(metadata.len())?;
        Ok(metadata)
    }

    fn check_size(&self, bytes: u64) -> Result<()> {
        ensure!(bytes <= self.max_size.0 as u64, "it is larger than {} (PLUGIN_MAXSIZE)", self.max_size);
        Ok(())
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let metadata = self.check(path)?;
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        File::open(path)?.take(metadata.len()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn prepare(&self, path: &Path, parts: &PluginParts<'_>) -> Result<PluginCode> {
        self.prepare_within(path, parts, self.limits.memory, None)
    }

    /// No more than `memory` of the plugin's files will be held. `project` is the path of the operator's own source.
    fn prepare_within(
        &self,
        path: &Path,
        parts: &PluginParts<'_>,
        memory: Size,
        project: Option<&Path>,
    ) -> Result<PluginCode> {
        let PluginParts { component, component_hash: hash, .. } = *parts;
        let compiled = self.machine_code(hash, |runtime| {
            runtime.compiled(hash).unwrap_or_else(|| {
                let _progress = (component.len() > LARGE).then(|| show_progress(path));
                runtime.compile(component, hash)
            })
        });
        self.with_sections(compiled?, hash, &parts.sections, memory, project)
    }

    fn with_sections(
        &self,
        compiled: InstancePre<Sandbox>,
        hash: blake3::Hash,
        sections: &[&[u8]],
        memory: Size,
        project: Option<&Path>,
    ) -> Result<PluginCode> {
        if sections.is_empty() {
            return Ok(PluginCode::without_files(compiled));
        }
        let tree = FileTree::new(sections, memory.0).map_err(unreadable_files)?;
        self.interpreters.lock().unwrap_or_else(PoisonError::into_inner).insert(hash, compiled.clone());
        let bytecode =
            self.cache.as_ref().map(|cache| Arc::new(BytecodeCache::new(cache, hash, compiled.clone(), project)));
        Ok(PluginCode { compiled, files: Some(Arc::new(PluginFiles { tree, bytecode })), startup: None, native: None })
    }

    /// Returns the code of an interpreter that is loaded already, or else what `load` gives.
    fn machine_code(
        &self,
        hash: blake3::Hash,
        load: impl FnOnce(&Runtime) -> Result<InstancePre<Sandbox>>,
    ) -> Result<InstancePre<Sandbox>> {
        if let Some(known) = self.interpreters.lock().unwrap_or_else(PoisonError::into_inner).get(&hash) {
            return Ok(known.clone());
        }
        if let Some(runtime) = self.runtime.get() {
            return load(runtime);
        }
        let runtime = Runtime::new(self.cache.as_deref())?;
        load(self.runtime.get_or_init(|| runtime))
    }

    async fn describe(&self, path: &Path, parts: &PluginParts<'_>) -> Result<Description> {
        let code = self.prepare(path, parts)?;
        ensure!(code.exports("manifest"), "it is not a wasmcrawl plugin: it exports no manifest");
        let (time, failure) = match code.files {
            Some(_) => (self.limits.time, "its code failed to load"),
            None => (self.limits.time.min(MANIFEST_TIME), "its manifest could not be read"),
        };
        let log = Log::of(&Printable(path.file_name().unwrap_or_default().display()).to_string());
        let config = PluginConfig::bare(Limits { time, ..self.limits }, log);
        let described = async {
            let mut instance = Instance::new(&code, Arc::new(config)).await?;
            let describe = instance.function("manifest", "describe")?;
            instance.run(describe, ()).await.map(|(description,)| description).map_err(|fault| instance.traced(fault))
        };
        described.await.context(failure)
    }
}

/// Logs now and then until what it returns is dropped.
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
    let cause = Printable(shortened(format!("{error:#}")));
    let fault = Fault::new(format!("{} cannot be loaded: {cause}", Printable(path.display())));
    fault.with_traceback(Traceback::of(error)).into()
}

//! This module has an interpreter compile its plugin's source files, and keeps the bytecode in the user's cache.
//!
//! Plugins share that cache, so an entry must depend on nothing but its key, which is the interpreter and the source.
//! Each source is therefore compiled by a new instance, which has no files and is asked nothing else.
//!
//! An instance costs more than most sources do. So a large project of the operator's own goes on with one instance, and
//! what that makes is kept under keys that only the same project looks up.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use log::LevelFilter;
use wasmtime::component::{InstancePre, TypedFunc};

use super::cache_file;
use super::call::PluginConfig;
use super::instance::{Instance, PluginCode, Sandbox};
use super::limits::Limits;
use crate::context::{Fault, Log};

const FOLDER: &str = "bytecode-1";
/// The cache holds no more than this for one interpreter. A run that finds it nearly full empties it.
const MAX_STORED_BYTES: usize = 512 << 20;
/// A file takes at least this much of the disk.
const BLOCK_BYTES: usize = 4096;
/// Compiling does not count against a plugin's calls until it has taken this many times their limit in one run.
const UNTIMED_LIMITS: u32 = 4;
/// A project's first sources in a run, which are mostly those of packages, are compiled for every plugin to use.
const SHARED_SOURCES: usize = 500;

/// One plugin's way into the cache. Without a cache, a plugin compiles its sources itself.
pub struct BytecodeCache {
    /// This folder is the interpreter's own.
    folder: PathBuf,
    compiler: PluginCode,
    /// The size of the folder, which is first looked up when something is to be stored.
    stored_bytes: OnceLock<AtomicUsize>,
    spent_micros: AtomicU64,
    /// This stands for the operator's own project, if the plugin is one.
    project: Option<blake3::Hash>,
    compiled_sources: AtomicUsize,
    /// This instance has compiled other sources of that project.
    used_compiler: Mutex<Option<Instance>>,
}

impl BytecodeCache {
    /// `hash` is that of the component that `interpreter` was compiled from, and `project` is the path of the
    /// operator's own source.
    pub fn new(cache: &Path, hash: blake3::Hash, interpreter: InstancePre<Sandbox>, project: Option<&Path>) -> Self {
        Self {
            folder: cache.join(FOLDER).join(hash.to_string()),
            compiler: PluginCode::without_files(interpreter),
            stored_bytes: OnceLock::new(),
            spent_micros: AtomicU64::new(0),
            project: project
                .and_then(|path| path.canonicalize().ok())
                .map(|path| blake3::hash(path.as_os_str().as_encoded_bytes())),
            compiled_sources: AtomicUsize::new(0),
            used_compiler: Mutex::default(),
        }
    }

    fn path(&self, source: &[u8]) -> PathBuf {
        self.folder.join(blake3::hash(source).to_string())
    }

    fn projects_path(&self, source: &[u8]) -> Option<PathBuf> {
        Some(self.folder.join(blake3::keyed_hash(self.project?.as_bytes(), source).to_string()))
    }

    pub fn get(&self, source: &[u8]) -> Option<Vec<u8>> {
        std::fs::read(self.path(source)).ok().or_else(|| std::fs::read(self.projects_path(source)?).ok())
    }

    /// Returns whether the call that needs a source may stop its clock while that is compiled.
    pub fn is_untimed(&self, limits: Limits) -> bool {
        u128::from(self.spent_micros.load(Ordering::Relaxed)) < limits.time.saturating_mul(UNTIMED_LIMITS).as_micros()
    }

    /// Compiles a source and keeps its bytecode. Returns `None` if the interpreter gives none.
    pub async fn compile(&self, source: &[u8], limits: Limits) -> Option<Vec<u8>> {
        let began = Instant::now();
        let is_one_of_many = self.compiled_sources.fetch_add(1, Ordering::Relaxed) >= SHARED_SOURCES;
        let (path, compiled) = match self.projects_path(source).filter(|_| is_one_of_many) {
            Some(path) => (path, self.run_used_compiler(source, limits).await),
            None => (self.path(source), self.run_new_compiler(source, limits).await.map(|(compiled, _)| compiled)),
        };
        self.spent_micros.fetch_add(began.elapsed().as_micros() as u64, Ordering::Relaxed);
        let bytecode = compiled.ok().flatten()?;
        let (stored, bytes) = (self.stored_bytes.get_or_init(|| self.make_room().into()), bytecode.len() + BLOCK_BYTES);
        if stored.fetch_add(bytes, Ordering::Relaxed) + bytes <= MAX_STORED_BYTES {
            cache_file::write(&path, &bytecode);
        }
        Some(bytecode)
    }

    /// Empties the folder if it is nearly full, and returns how much it then holds.
    fn make_room(&self) -> usize {
        let files = self.folder.read_dir().into_iter().flatten().filter_map(|entry| entry.ok()?.metadata().ok());
        let bytes = files.map(|file| file.len() as usize + BLOCK_BYTES).sum();
        if bytes > MAX_STORED_BYTES / 8 * 7 && std::fs::remove_dir_all(&self.folder).is_ok() { 0 } else { bytes }
    }

    async fn run_new_compiler(&self, source: &[u8], limits: Limits) -> Result<(Option<Vec<u8>>, Instance), Fault> {
        let config = PluginConfig::bare(limits, Log::general().down_to(LevelFilter::Off));
        let mut instance = Box::pin(Instance::new(&self.compiler, Arc::new(config))).await?;
        Ok((compile_in(&mut instance, source).await?, instance))
    }

    /// An instance's time and memory are for all of its sources together, so one that fails gives way to a new one.
    async fn run_used_compiler(&self, source: &[u8], limits: Limits) -> Result<Option<Vec<u8>>, Fault> {
        let slot = || self.used_compiler.lock().unwrap_or_else(PoisonError::into_inner);
        let used = slot().take();
        let mut answer = None;
        if let Some(mut instance) = used {
            answer = compile_in(&mut instance, source).await.ok().map(|compiled| (compiled, instance));
        }
        let (compiled, instance) = match answer {
            Some(answer) => answer,
            None => self.run_new_compiler(source, limits).await?,
        };
        *slot() = Some(instance).filter(|instance| !instance.is_half_full());
        Ok(compiled)
    }
}

async fn compile_in(instance: &mut Instance, source: &[u8]) -> Result<Option<Vec<u8>>, Fault> {
    let compile: TypedFunc<(&[u8],), (Option<Vec<u8>>,)> = instance.function("compiler", "compile")?;
    Ok(instance.run(compile, (source,)).await?.0)
}

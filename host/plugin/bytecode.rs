//! This module has an interpreter compile its plugin's source files, and keeps the bytecode in the user's cache.
//!
//! Plugins share that cache, so an entry must depend on nothing but its key, which is the interpreter and the source.
//! Each source is therefore compiled by a new instance, which has no files and is asked nothing else.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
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

/// One plugin's way into the cache. Without a cache, a plugin compiles its sources itself.
pub struct BytecodeCache {
    /// This folder is the interpreter's own.
    folder: PathBuf,
    compiler: PluginCode,
    /// The size of the folder, which is first looked up when something is to be stored.
    stored_bytes: OnceLock<AtomicUsize>,
    spent_micros: AtomicU64,
}

impl BytecodeCache {
    /// `hash` is that of the component that `interpreter` was compiled from.
    pub fn new(cache: &Path, hash: blake3::Hash, interpreter: InstancePre<Sandbox>) -> Self {
        Self {
            folder: cache.join(FOLDER).join(hash.to_string()),
            compiler: PluginCode::without_files(interpreter),
            stored_bytes: OnceLock::new(),
            spent_micros: AtomicU64::new(0),
        }
    }

    fn path(&self, source: &[u8]) -> PathBuf {
        self.folder.join(blake3::hash(source).to_string())
    }

    pub fn get(&self, source: &[u8]) -> Option<Vec<u8>> {
        std::fs::read(self.path(source)).ok()
    }

    /// Returns whether the call that needs a source may stop its clock while that is compiled.
    pub fn is_untimed(&self, limits: Limits) -> bool {
        u128::from(self.spent_micros.load(Ordering::Relaxed)) < limits.time.saturating_mul(UNTIMED_LIMITS).as_micros()
    }

    /// Compiles a source and keeps its bytecode. Returns `None` if the interpreter gives none.
    pub async fn compile(&self, source: &[u8], limits: Limits) -> Option<Vec<u8>> {
        let began = Instant::now();
        let compiled = self.run_compiler(source, limits).await;
        self.spent_micros.fetch_add(began.elapsed().as_micros() as u64, Ordering::Relaxed);
        let bytecode = compiled.ok().flatten()?;
        let (stored, bytes) = (self.stored_bytes.get_or_init(|| self.make_room().into()), bytecode.len() + BLOCK_BYTES);
        if stored.fetch_add(bytes, Ordering::Relaxed) + bytes <= MAX_STORED_BYTES {
            cache_file::write(&self.path(source), &bytecode);
        }
        Some(bytecode)
    }

    /// Empties the folder if it is nearly full, and returns how much it then holds.
    fn make_room(&self) -> usize {
        let files = self.folder.read_dir().into_iter().flatten().filter_map(|entry| entry.ok()?.metadata().ok());
        let bytes = files.map(|file| file.len() as usize + BLOCK_BYTES).sum();
        if bytes > MAX_STORED_BYTES / 8 * 7 && std::fs::remove_dir_all(&self.folder).is_ok() { 0 } else { bytes }
    }

    async fn run_compiler(&self, source: &[u8], limits: Limits) -> Result<Option<Vec<u8>>, Fault> {
        let config = PluginConfig::bare(limits, Log::general().down_to(LevelFilter::Off));
        let mut instance = Box::pin(Instance::new(&self.compiler, Arc::new(config))).await?;
        let compile: TypedFunc<(&[u8],), (Option<Vec<u8>>,)> = instance.function("compiler", "compile")?;
        Ok(instance.run(compile, (source,)).await?.0)
    }
}

//! This module keeps the machine code of plugins in the user's cache, in files that are mapped and not read.
//!
//! So a run touches only the pages that it uses, and all instances and processes share an interpreter's memory until
//! they write to it. A cache that cannot be read or written costs only time.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use wasmtime::Engine;
use wasmtime::component::Component;

use super::cache_file;

const FOLDER: &str = "compiled";
/// Past this size, the files that have gone unused for longest are removed.
const MAX_STORED_BYTES: u64 = 1 << 30;
/// A file's time says when it was last used, to within this.
const TOUCH_EVERY: Duration = Duration::from_secs(3600);

pub struct MachineCodeCache {
    folder: PathBuf,
    engine: Engine,
}

impl MachineCodeCache {
    /// `cache` must be the user's own folder: its code runs unchecked.
    pub fn new(cache: &Path, engine: &Engine) -> Self {
        Self { folder: cache.join(FOLDER), engine: engine.clone() }
    }

    fn path(&self, component: blake3::Hash) -> PathBuf {
        let mut compiler = std::hash::DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut compiler);
        self.folder.join(format!("{component}-{:016x}", compiler.finish()))
    }

    /// Returns the code of the component with this hash.
    pub fn get(&self, component: blake3::Hash) -> Option<Component> {
        let path = self.path(component);
        let file = File::open(&path).ok()?;
        let age = file.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > TOUCH_EVERY) {
            _ = file.set_modified(SystemTime::now());
        }
        // SAFETY: The file is what `put` wrote for this component, in a folder that is as much the user's own as this
        // program is. It gets its name only when it is whole and on the disk, and is never written to again. wasmtime
        // itself refuses the code of another version, configuration or processor.
        unsafe {
            // A file system that is mounted `noexec` refuses the mapping.
            Component::deserialize_file(&self.engine, &path)
                .or_else(|_| Component::deserialize(&self.engine, std::fs::read(&path)?))
                .ok()
        }
    }

    pub fn put(&self, component: blake3::Hash, code: &Component) {
        if let Ok(content) = code.serialize() {
            make_room(&self.folder, MAX_STORED_BYTES.saturating_sub(content.len() as u64));
            cache_file::write_durably(&self.path(component), &content);
        }
    }
}

/// Removes the oldest files in and under a folder, until it holds no more than this.
fn make_room(folder: &Path, mut room: u64) {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let mut files: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.into_path()))).collect();
    files.sort_by_key(|(found, _)| std::cmp::Reverse(found.modified().ok()));
    for (found, path) in files {
        match room.checked_sub(found.len()) {
            Some(left) => room = left,
            None => _ = std::fs::remove_file(path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_that_were_used_last_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        for (name, hours) in [("old", 3), ("new", 1), ("middle", 2)] {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::now() - hours * TOUCH_EVERY).unwrap();
        }
        make_room(folder.path(), 25);
        assert_eq!(["old", "new", "middle"].map(|name| folder.path().join(name).exists()), [false, true, true]);
    }

    #[test]
    fn code_comes_back_unless_its_file_is_cut_short() {
        let (folder, engine, hash) = (tempfile::tempdir().unwrap(), Engine::default(), blake3::hash(b""));
        let cache = MachineCodeCache::new(folder.path(), &engine);
        assert!(cache.get(hash).is_none());
        cache.put(hash, &Component::from_binary(&engine, &wat::parse_str("(component)").unwrap()).unwrap());
        assert!(cache.get(hash).is_some());
        File::options().write(true).open(cache.path(hash)).unwrap().set_len(100).unwrap();
        assert!(cache.get(hash).is_none());
    }
}

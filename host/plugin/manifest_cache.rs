//! This module keeps manifests that have been read before in the user's cache folder.
//!
//! Each is kept under the hash of its plugin's bytes, and under a stamp of its file, which spares
//! reading a file that has not changed. A cache that cannot be read or written costs only time.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cache_file;
use super::manifest::Description;

const FOLDER: &str = "manifests-1";

#[derive(Serialize, Deserialize)]
pub struct CachedManifest {
    /// The hash is of the plugin's bytes, in hexadecimal.
    pub hash: String,
    pub description: Description,
}

#[derive(Clone)]
pub struct ManifestCache(Option<PathBuf>);

/// Returns the hash of a regular file's content. That of a large one is kept in the cache until the file changes.
pub fn file_digest(path: &Path, cache: Option<&Path>) -> Option<String> {
    const LARGE: u64 = 1 << 20;
    let (found, cache) = (path.metadata().ok().filter(Metadata::is_file)?, ManifestCache::new(cache));
    let key = crate::os::change_stamp(&found).filter(|_| found.len() > LARGE).map(|stamp| format!("digest-{stamp}"));
    key.as_ref().and_then(|key| cache.get(key)).or_else(|| {
        let digest = blake3::Hasher::new().update_reader(std::fs::File::open(path).ok()?).ok()?.finalize().to_string();
        key.iter().for_each(|key| cache.put(key, &digest));
        Some(digest)
    })
}

impl ManifestCache {
    pub fn new(cache: Option<&Path>) -> Self {
        Self(cache.map(|cache| cache.join(FOLDER)))
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.0.as_ref()?.join(key)).ok()?).ok()
    }

    pub fn put(&self, key: &str, entry: &impl Serialize) {
        if let (Some(folder), Ok(json)) = (&self.0, serde_json::to_vec(entry)) {
            cache_file::write(&folder.join(key), &json);
        }
    }
}

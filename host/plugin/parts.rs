//! This module takes a plugin's bytes apart, and finds the files in a large plugin without reading its component.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::files::{COMPONENT_HEADER, split_sections};
use super::manifest_cache::{CachedManifest, ManifestCache};
use crate::os::change_stamp;

/// A plugin's bytes, taken apart. Compiled code is kept by the component alone, so other files need none of their own.
pub struct PluginParts<'a> {
    pub component: &'a [u8],
    pub component_hash: blake3::Hash,
    pub sections: Vec<&'a [u8]>,
    /// This hash is of all the bytes, in hexadecimal.
    pub hash: String,
}

/// The place where the component ends in the plugin of some hash.
#[derive(Serialize, Deserialize)]
struct ComponentExtent {
    component_hash: [u8; 32],
    component_bytes: u64,
}

impl<'a> PluginParts<'a> {
    pub fn of(bytes: &'a [u8]) -> Result<Self> {
        let (component, sections) = split_sections(bytes).map_err(unreadable_files)?;
        let mut hasher = blake3::Hasher::new();
        let component_hash = hasher.update(component).finalize();
        let hash = hasher.update(&bytes[component.len()..]).finalize().to_string();
        Ok(Self { component, component_hash, sections, hash })
    }

    /// Keeps what `without_component` needs.
    pub fn remember(&self, cache: &ManifestCache) {
        let (component_hash, component_bytes) = (self.component_hash.into(), self.component.len() as u64);
        cache.put(&outline_key(&self.hash), &ComponentExtent { component_hash, component_bytes });
    }
}

fn outline_key(hash: &str) -> String {
    format!("outline-{hash}")
}

/// Returns the hash of a plugin's component, and the plugin with an empty component in its place. There is no answer
/// unless the file's stamp shows that it still has this hash.
pub fn without_component(path: &Path, hash: &str, cache: &ManifestCache) -> Option<(blake3::Hash, Vec<u8>)> {
    let ComponentExtent { component_hash, component_bytes } = cache.get(&outline_key(hash))?;
    let mut file = File::open(path).ok()?;
    let stamp = change_stamp(&file.metadata().ok()?)?;
    cache.get(&stamp).filter(|known: &CachedManifest| known.hash == hash)?;
    let mut rest = COMPONENT_HEADER.to_vec();
    file.seek(SeekFrom::Start(component_bytes)).and_then(|_| file.read_to_end(&mut rest)).ok()?;
    (change_stamp(&file.metadata().ok()?)? == stamp).then(|| (component_hash.into(), rest))
}

pub fn unreadable_files(problem: String) -> anyhow::Error {
    anyhow!("its files cannot be read: {problem}")
}

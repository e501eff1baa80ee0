//! The SDK and the WIT, carried in the binary so that a spider builds with nothing published.
//!
//! `embedded/` reaches them through symbolic links, and calls each manifest `Cargo.toml.tmpl`,
//! because `cargo package` leaves out any folder that holds a `Cargo.toml`.

use std::path::Path;

use anyhow::Result;
use include_dir::{Dir, DirEntry, include_dir};

use super::{Language, Project, write_file};

static EMBEDDED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/host/project/embedded");

pub fn install(project: &Project, language: Language) -> Result<()> {
    let (scratch, modules) = (project.made_scratch()?, project.plugins().join("node_modules"));
    let beside = |name| write_folder(name, &scratch.join(name));
    beside("wit")?;
    match language {
        Language::Rust => beside("guest-sdk/rust").and_then(|()| beside("guest-sdk/rust-macro")),
        Language::Python => beside("guest-sdk/python"),
        // Both the compiler and editors look for `wasmcrawl` there.
        Language::JavaScript => write_file(&modules.join(".gitignore"), b"*\n")
            .and_then(|()| write_folder("guest-sdk/js", &modules.join("wasmcrawl"))),
    }
}

/// Returns what an embedded folder holds, less what Python may have left in the source.
fn entries(name: impl AsRef<Path>) -> impl Iterator<Item = &'static DirEntry<'static>> {
    EMBEDDED.get_dir(name).into_iter().flat_map(Dir::entries).filter(|entry| !entry.path().ends_with("__pycache__"))
}

pub fn hash_folder(name: impl AsRef<Path>, hasher: &mut blake3::Hasher) {
    for entry in entries(name) {
        hasher.update(entry.path().as_os_str().as_encoded_bytes());
        match entry.as_file() {
            Some(file) => _ = hasher.update(blake3::hash(file.contents()).as_bytes()),
            None => hash_folder(entry.path(), hasher),
        }
    }
}

pub fn write_folder(name: impl AsRef<Path>, to: &Path) -> Result<()> {
    for entry in entries(name) {
        let path = to.join(entry.path().file_name().unwrap_or_default());
        match entry.as_file() {
            Some(file) if path.extension().is_some_and(|suffix| suffix == "tmpl") => {
                write_file(&path.with_extension(""), file.contents())?
            }
            Some(file) => write_file(&path, file.contents())?,
            None => write_folder(entry.path(), &path)?,
        }
    }
    Ok(())
}

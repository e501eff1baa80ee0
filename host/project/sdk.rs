//! The SDKs and the WIT, carried in the binary so that a spider builds with nothing published.
//!
//! Each Rust manifest among them is called `Cargo.toml.tmpl`, because `cargo package` leaves out any folder that holds
//! a `Cargo.toml`.

use std::path::Path;

use anyhow::Result;
use include_dir::{Dir, DirEntry, include_dir};

use super::{Language, Project, write_file};

pub static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/wit");
pub static PYTHON: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/guest-sdk/python");
static RUST: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/guest-sdk/rust");
static RUST_MACRO: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/guest-sdk/rust-macro");
static JAVASCRIPT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/guest-sdk/js");

pub fn install(project: &Project, language: Language) -> Result<()> {
    let (scratch, modules) = (project.made_scratch()?, project.plugins().join("node_modules"));
    let beside = |folder, name| write_folder(folder, &scratch.join(name));
    beside(&WIT, "wit")?;
    match language {
        Language::Rust => beside(&RUST, "guest-sdk/rust").and_then(|()| beside(&RUST_MACRO, "guest-sdk/rust-macro")),
        Language::Python => beside(&PYTHON, "guest-sdk/python"),
        // Both the compiler and editors look for `wasmcrawl` there.
        Language::JavaScript => write_file(&modules.join(".gitignore"), b"*\n")
            .and_then(|()| write_folder(&JAVASCRIPT, &modules.join("wasmcrawl"))),
    }
}

/// Returns what an embedded folder holds, less what Python may have left in the source.
fn entries<'a>(folder: &Dir<'a>) -> impl Iterator<Item = &'a DirEntry<'a>> {
    folder.entries().iter().filter(|entry| !entry.path().ends_with("__pycache__"))
}

pub fn hash_folder(folder: &Dir<'_>, hasher: &mut blake3::Hasher) {
    for entry in entries(folder) {
        hasher.update(entry.path().as_os_str().as_encoded_bytes());
        match entry {
            DirEntry::File(file) => _ = hasher.update(blake3::hash(file.contents()).as_bytes()),
            DirEntry::Dir(inner) => hash_folder(inner, hasher),
        }
    }
}

pub fn write_folder(folder: &Dir<'_>, to: &Path) -> Result<()> {
    for entry in entries(folder) {
        let path = to.join(entry.path().file_name().unwrap_or_default());
        match entry {
            DirEntry::File(file) if path.extension().is_some_and(|suffix| suffix == "tmpl") => {
                write_file(&path.with_extension(""), file.contents())?
            }
            DirEntry::File(file) => write_file(&path, file.contents())?,
            DirEntry::Dir(inner) => write_folder(inner, &path)?,
        }
    }
    Ok(())
}

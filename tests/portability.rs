//! The source can be checked out, packaged and compiled on any system.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use crate::support::*;

/// Returns every file, folder and link of the repository, less what tools have made in it.
fn sources() -> Vec<PathBuf> {
    let is_made = |entry: &walkdir::DirEntry| {
        [".git", ".wasmcrawl", ".venv", "node_modules", "target"].iter().any(|name| entry.file_name() == *name)
            || entry.path().join("pyvenv.cfg").exists()
    };
    let entries = walkdir::WalkDir::new(ROOT).min_depth(1).into_iter().filter_entry(|entry| !is_made(entry));
    entries.map(|entry| entry.unwrap().into_path()).collect()
}

#[test]
fn the_repository_has_no_symbolic_links() {
    let sources = sources();
    assert!(sources.contains(&Path::new(ROOT).join("wit/plugin.wit")));
    assert_eq!(sources.iter().filter(|path| path.is_symlink()).collect::<Vec<_>>(), Vec::<&PathBuf>::new());
}

#[test]
fn only_one_module_of_the_host_names_an_operating_system() {
    let particular =
        regex::Regex::new(r"\b(unix|windows|libc|rustix|os::fd)::|cfg!?\((not\()?(unix|windows|target_os)").unwrap();
    let (host, os) = (Path::new(ROOT).join("host"), Path::new(ROOT).join("host/os"));
    let is_particular = |path: &PathBuf| {
        let text = read_to_string(path).unwrap();
        particular.is_match(text.split("#[cfg(all(test, unix))]").next().unwrap())
    };
    let rust = sources().into_iter().filter(|path| path.starts_with(&host) && path.extension() == Some("rs".as_ref()));
    let (inside, outside): (Vec<_>, Vec<_>) = rust.filter(is_particular).partition(|path| path.starts_with(&os));
    assert!(!inside.is_empty() && outside.is_empty(), "{outside:?}");
}

#[test]
fn a_project_is_given_the_manifests_that_the_workspace_builds_the_sdk_with() {
    for name in ["rust", "rust-macro"] {
        let read = |path: String| read_to_string(Path::new(ROOT).join("guest-sdk").join(path)).unwrap();
        let built = read(format!("{name}-crate/Cargo.toml"));
        let built = built.replace(&format!("path = \"../{name}/src/lib.rs\"\n"), "").replace("-crate\"", "\"");
        let [built, given] = [built, read(format!("{name}/Cargo.toml.tmpl"))].map(|text| text.parse::<toml::Table>());
        assert_eq!(built.unwrap(), given.unwrap());
    }
}

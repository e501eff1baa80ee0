//! Telling the data files that a plugin's code reads from what only lies beside it, such as a feed or a key.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use anyhow::Result;

pub fn is_source(file: &Path) -> bool {
    file.extension().is_some_and(|suffix| suffix == "py")
}

/// Returns the texts by which code would reach a file: its name, its suffix after a wildcard or a
/// placeholder, or a string with the name of a folder that it lies in. `file` is relative.
fn mentions(file: &Path) -> Vec<String> {
    let mut texts = Vec::from_iter(file.file_name().map(|name| name.display().to_string()));
    if let Some(suffix) = file.extension() {
        texts.extend(["*", "}", "%s", "\"", "'"].map(|before| format!("{before}.{}", suffix.display())));
    }
    for folder in file.parent().into_iter().flatten() {
        for before in ['"', '\'', '/', '.'] {
            texts.extend(['"', '\'', '/'].map(|after| format!("{before}{}{after}", folder.display())));
        }
    }
    texts
}

/// Takes out of `files`, and returns, the data files that no source file among them mentions.
/// Every file lies in one of the `roots`, whose own names count for nothing.
pub fn take_unmentioned(files: &mut Vec<PathBuf>, roots: [&Path; 2]) -> Result<Vec<PathBuf>> {
    let of =
        |file: &PathBuf| roots.iter().find_map(|root| file.strip_prefix(root).ok()).map(mentions).unwrap_or_default();
    let wanted: BTreeSet<_> = files.iter().filter(|file| !is_source(file)).flat_map(of).collect();
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let (wanted, mut found) = (Vec::from_iter(wanted), BTreeSet::new());
    let searcher = AhoCorasick::new(&wanted)?;
    for source in files.iter().filter(|file| is_source(file)) {
        // A file that cannot be read is reported when it is packed.
        let text = std::fs::read(source).unwrap_or_default();
        found.extend(searcher.find_overlapping_iter(&text).map(|hit| &wanted[hit.pattern()]));
    }
    Ok(files.extract_if(.., |file| !is_source(file) && !of(file).iter().any(|text| found.contains(text))).collect())
}

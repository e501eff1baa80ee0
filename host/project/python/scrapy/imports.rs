//! Telling which modules a project imports that neither it nor the interpreter has.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use foldhash::HashSet;

use super::ScrapySource;
use super::mentions::{configured_modules, imported_modules};

/// These pure-Python packages come with Scrapy, so projects import them without listing them. Each follows its module.
const SCRAPYS_DEPENDENCIES: [(&str, &str); 11] = [
    ("certifi", "certifi"),
    ("charset_normalizer", "charset-normalizer"),
    ("defusedxml", "defusedxml"),
    ("filelock", "filelock"),
    ("h2", "h2"),
    ("idna", "idna"),
    ("platformdirs", "platformdirs"),
    ("protego", "protego"),
    ("queuelib", "queuelib"),
    ("tldextract", "tldextract"),
    ("zope", "zope.interface"),
];

pub fn never_borrowed() -> impl Iterator<Item = &'static str> {
    include_str!("never_borrowed.txt").lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
}

/// The outermost names of the modules that must come from some package.
pub struct OutsideImports(pub BTreeSet<String>);

/// Returns whether an outermost file or folder is the project's tests or tools, whose imports no crawl needs.
fn is_for_development(top: &Path) -> bool {
    let name = top.file_name().unwrap_or_default().to_string_lossy();
    ["test", "tests", "docs", "conftest.py", "setup.py", "noxfile.py"].contains(&&*name)
}

impl OutsideImports {
    pub fn of<'a>(project: &ScrapySource, sources: impl Iterator<Item = &'a (PathBuf, Bytes)>) -> Self {
        let (settings, mut names) = (memchr::memmem::Finder::new("settings"), HashSet::default());
        let (mut own, mut last_folder, mut top) = (HashSet::default(), None, Path::new(""));
        for (path, text) in sources {
            // Finding the outermost package is slow, and the files of one folder come together.
            if last_folder != path.parent() || top.parent() == last_folder {
                (top, last_folder) = (project.top_of(path), path.parent());
                own.extend(top.file_stem().map(|name| name.as_encoded_bytes()));
            }
            let is_entry = project.script.as_ref() == Some(path) || top.ends_with(project.name());
            if is_for_development(top) && !is_entry {
                continue;
            }
            names.extend(imported_modules(text));
            if settings.find(path.as_os_str().as_encoded_bytes()).or_else(|| settings.find(text)).is_some() {
                names.extend(configured_modules(text));
            }
        }
        never_borrowed().for_each(|name| _ = own.insert(name.as_bytes()));
        let is_name =
            |name: &&str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let outside = names.difference(&own).filter_map(|name| str::from_utf8(name).ok()).filter(is_name);
        Self(outside.map(String::from).collect())
    }

    /// Returns the names, for pip, of those that Scrapy would have brought.
    pub fn scrapys_dependencies(&self) -> Vec<&'static str> {
        SCRAPYS_DEPENDENCIES.iter().filter(|(module, _)| self.0.contains(*module)).map(|(_, name)| *name).collect()
    }
}

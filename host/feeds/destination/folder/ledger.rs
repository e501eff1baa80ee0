//! The files that the feed has written in a folder. It replaces or removes no other, and follows no link.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::context::Log;
use crate::feeds::filesystem::{self, LockedFile};

/// The feed's own files are in this folder. No page's name starts with a dot.
pub const OWN_FOLDER: &str = ".wasmcrawl-feed";

/// A page ledger is a locked file with a line for each version of each page: its hash, and its name.
///
/// The line is written before the page, so a kill leaves no page that the ledger lacks.
pub struct PageLedger {
    root: PathBuf,
    file: LockedFile,
    versions: BTreeMap<String, BTreeSet<String>>,
    log: Log,
}

fn hash(content: &[u8]) -> String {
    blake3::hash(content).to_hex()[..32].into()
}

/// Returns the path of a name below `root`, unless it would lead out of there.
fn within(root: &Path, name: &str) -> Result<PathBuf> {
    let mut path = root.to_owned();
    for part in Path::new(name).components() {
        ensure!(matches!(part, Component::Normal(_)), "{name:?} is not inside the folder");
        ensure!(path == root || !path.is_symlink(), "{} is a link, which the feed does not follow", path.display());
        path.push(part);
    }
    Ok(path)
}

/// Returns the hash of a plain file.
fn hash_of_file(path: &Path) -> Option<String> {
    path.symlink_metadata()
        .ok()
        .filter(fs::Metadata::is_file)
        .and_then(|_| fs::read(path).ok())
        .map(|content| hash(&content))
}

impl PageLedger {
    pub fn open(root: &Path, log: Log) -> Result<Self> {
        let path = within(root, &format!("{OWN_FOLDER}/pages"))?;
        ensure!(!path.is_symlink(), "{} is a link, which the feed does not follow", path.display());
        let (mut file, mut bytes) = (filesystem::open_locked(&path)?, Vec::new());
        file.0.read_to_end(&mut bytes)?;
        if bytes.last().is_some_and(|&last| last != b'\n') {
            file.0.write_all(b"\n")?;
        }
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        for (hash, name) in String::from_utf8_lossy(&bytes).lines().filter_map(|line| line.split_once(' ')) {
            versions.entry(name.to_owned()).or_default().insert(hash.to_owned());
        }
        Ok(Self { root: root.into(), file, versions, log })
    }

    pub fn has_pages(&self) -> bool {
        self.versions.keys().any(|name| self.root.join(name).exists())
    }

    fn is_own(&self, name: &str, found: Option<&String>) -> bool {
        self.versions.get(name).zip(found).is_some_and(|(versions, found)| versions.contains(found))
    }

    /// Writes a page in one step. A file of its name that the feed did not write, or that has been edited, is kept
    /// under another name.
    pub fn write(&mut self, name: &str, content: &[u8]) -> Result<()> {
        let (path, new) = (within(&self.root, name)?, hash(content));
        if !self.is_own(name, Some(&new)) {
            self.file.0.write_all(format!("{new} {name}\n").as_bytes())?;
            self.versions.entry(name.into()).or_default().insert(new.clone());
        }
        let found = hash_of_file(&path);
        if found == Some(new) {
            return Ok(());
        }
        let write = || {
            let draft = self.root.join(OWN_FOLDER).join("draft");
            _ = fs::remove_file(&draft);
            fs::File::create_new(&draft)?.write_all(content)?;
            path.parent().map(fs::create_dir_all).transpose()?;
            if path.symlink_metadata().is_ok() && !self.is_own(name, found.as_ref()) {
                fs::rename(&path, filesystem::earlier_version(&path, &self.log))?;
            }
            fs::rename(draft, &path)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Removes the feed's pages but for these, and the folders that this leaves empty. An edited page stays.
    pub fn keep_only(&mut self, kept: &BTreeSet<String>) -> Result<()> {
        let mut lines = String::new();
        for name in self.versions.keys() {
            let Ok(path) = within(&self.root, name) else { continue };
            let found = hash_of_file(&path);
            match found.as_ref().filter(|_| self.is_own(name, found.as_ref())) {
                None => {}
                Some(hash) if kept.contains(name) => lines.extend([hash, " ", name, "\n"]),
                Some(_) => {
                    fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
                    let mut folders = path.ancestors().skip(1).take(name.matches('/').count());
                    _ = folders.try_for_each(fs::remove_dir);
                }
            }
        }
        let own = self.root.canonicalize()?.join(OWN_FOLDER);
        let mut draft = filesystem::open_beside(&self.file.0, &own.join("draft"))?;
        draft.set_len(0).and_then(|()| draft.write_all(lines.as_bytes())).and_then(|()| draft.sync_data())?;
        filesystem::swap(&own.join("draft"), &self.file.0, &own.join("pages"))?;
        Ok(())
    }

    /// Waits until these pages would outlast a power cut.
    pub fn sync<'a>(&self, mut names: impl Iterator<Item = &'a String>) -> io::Result<()> {
        self.file.0.sync_data()?;
        names.try_for_each(|name| fs::File::options().append(true).open(self.root.join(name))?.sync_data())
    }
}

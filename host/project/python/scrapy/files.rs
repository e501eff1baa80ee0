//! Finding the files of a project that its code may read when it is run where it lies.

use std::collections::VecDeque;
use std::fs::DirEntry;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;

use super::mentions::SourceMentions;
use crate::context::Log;
use crate::project::python::data_files::is_source;
use crate::project::python::selection::{is_a_tools_folder, is_private, stays_inside};

/// A folder with no source and more entries than this is a store of downloads, which every start would pay for.
const MAX_DATA_ENTRIES: usize = 5_000;
/// Past this many data files and folders, only folders with sources are read.
const MAX_DATA: usize = 50_000;
/// Symbolic links can lead in a circle.
const MAX_DEPTH: usize = 32;

/// The files under a project's root, by their absolute paths. Sources are read at once, and data when it is used.
#[derive(Default)]
pub struct ProjectFiles {
    pub sources: Vec<(PathBuf, Bytes)>,
    pub data: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    /// These files have names such as `.env`, so they are not shown as they are.
    pub dotenv: Vec<PathBuf>,
}

pub fn is_dotenv(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b".env.") || name.ends_with(b".env")
}

/// Returns a folder's entries in order, or `None` if it holds too much data and no source.
fn entries(folder: &Path, room: usize) -> std::io::Result<Option<Vec<DirEntry>>> {
    let mut listing = folder.read_dir()?.flatten();
    let mut entries: Vec<_> = listing.by_ref().take(MAX_DATA_ENTRIES + 1).collect();
    let has_source =
        || entries.iter().any(|entry| is_source(entry.file_name().as_ref())) || folder.join("__init__.py").exists();
    if entries.len() > room.min(MAX_DATA_ENTRIES) && !has_source() {
        return Ok(None);
    }
    entries.extend(listing);
    entries.sort_by_cached_key(DirEntry::file_name);
    Ok(Some(entries))
}

impl ProjectFiles {
    pub fn under(root: &Path) -> Result<Self> {
        let mut files = Self::default();
        files.add_folder(root, root).map(|()| files)
    }

    /// Takes in a script, and what its code mentions in these folders. They may be a user's home, so nothing else is.
    pub fn add_script(&mut self, script: &Path, folders: &[&Path]) -> Result<()> {
        let text = std::fs::read(script).with_context(|| format!("cannot read {}", script.display()))?;
        let (mut mentions, mut read) = (SourceMentions::default(), self.sources.len());
        self.sources.push((script.into(), text.into()));
        let beside = folders
            .iter()
            .flat_map(|&folder| folder.read_dir().into_iter().flatten().flatten().map(move |entry| (entry, folder)));
        let mut waiting: Vec<_> = beside.filter(|(entry, _)| entry.path() != script).collect();
        while read < self.sources.len() {
            self.sources[read..].iter().for_each(|(_, text)| mentions.add(text));
            read = self.sources.len();
            let is_wanted = |path: &Path| is_dotenv(path) || mentions.imports(path) || mentions.names(path);
            for (entry, root) in waiting.extract_if(.., |(entry, _)| is_wanted(&entry.path())) {
                self.add(&entry, root)?.map(|folder| self.add_folder(&folder, root)).transpose()?;
            }
        }
        Ok(())
    }

    fn add_folder(&mut self, top: &Path, root: &Path) -> Result<()> {
        let mut waiting = VecDeque::from([(top.to_owned(), 0)]);
        while let Some((folder, depth)) = waiting.pop_front() {
            let room = MAX_DATA.saturating_sub(self.data.len() + self.folders.len());
            let entries = match entries(&folder, room) {
                Ok(Some(entries)) => entries,
                Err(error) if depth == 0 => {
                    return Err(error).with_context(|| format!("cannot read {}", top.display()));
                }
                Ok(None) => {
                    Log::general()
                        .info(format_args!("{} holds too many files, so spiders do not see them", folder.display()));
                    continue;
                }
                // Scrapy could not read it either.
                Err(_) => continue,
            };
            for entry in entries {
                if let Some(inner) = self.add(&entry, root)?.filter(|_| depth < MAX_DEPTH) {
                    waiting.push_back((inner, depth + 1));
                }
            }
        }
        Ok(())
    }

    /// Takes in one entry, and returns it if it is a folder to look into.
    fn add(&mut self, entry: &DirEntry, root: &Path) -> Result<Option<PathBuf>> {
        let (path, Ok(mut kind)) = (entry.path(), entry.file_type()) else { return Ok(None) };
        if is_private(&path) {
            let is_inside = || path.canonicalize().is_ok_and(|target| target.starts_with(root) && target.is_file());
            self.dotenv.extend((is_dotenv(&path) && is_inside()).then(|| path.clone()));
            return Ok(None);
        }
        if kind.is_symlink() {
            let Ok(target) = path.metadata() else { return Ok(None) };
            if !stays_inside(&path, root) {
                if is_source(&path) || path.join("__init__.py").exists() {
                    Log::general().warn(format_args!(
                        "{} is left out: it links to a private file, or out of the project; copy it in",
                        path.display()
                    ));
                }
                return Ok(None);
            }
            kind = target.file_type();
        }
        let is_circle =
            || entry.path().is_symlink() && path.canonicalize().is_ok_and(|target| path.starts_with(target));
        if kind.is_dir() && !is_a_tools_folder(&path) && !is_circle() {
            self.folders.push(path.clone());
            return Ok(Some(path));
        } else if kind.is_file() && is_source(&path) {
            let text = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            self.sources.push((path, text.into()));
        } else if kind.is_file() {
            self.data.push(path);
        }
        Ok(None)
    }
}

/// Returns a path as an absolute one with no `..` in it, as the project will resolve it.
pub fn lexical(path: &Path) -> Option<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::env::current_dir().ok()?.canonicalize().ok()?.join(path).components() {
        if component == Component::ParentDir { _ = resolved.pop() } else { resolved.push(component) }
    }
    Some(resolved)
}

/// Where the machine's files are in the project's tree.
///
/// They are at their own paths, so that a setting made from `__file__` means the same to the host.
pub struct GuestPaths {
    pub root: PathBuf,
    /// The root is where the interpreter keeps its own files, so the project's are under `/project`.
    is_moved: bool,
}

impl GuestPaths {
    pub fn of(root: PathBuf) -> Self {
        let is_taken = ["/python", "/packages"].iter().any(|taken| root.starts_with(taken));
        Self {
            is_moved: is_taken || root.parent().is_none() || !root.as_os_str().as_encoded_bytes().starts_with(b"/"),
            root,
        }
    }

    pub fn moved(root: PathBuf) -> Self {
        Self { root, is_moved: true }
    }

    /// Returns the path in the tree, with no slash at its start, of an absolute path on the machine.
    pub fn of_file(&self, path: &Path) -> Option<String> {
        if !self.is_moved {
            return Some(path.to_str()?.trim_start_matches('/').into());
        }
        let inside = Path::new("project").join(path.strip_prefix(&self.root).ok()?);
        Some(inside.iter().map(|name| name.to_str()).collect::<Option<Vec<_>>>()?.join("/"))
    }
}

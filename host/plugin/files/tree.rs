//! This module joins a plugin's sections of files into one tree, which all of its instances share.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;

use super::section::{MAX_UNPACKED_BYTES, PackedFile, read_files};

/// Folders count as well as files.
const MAX_INODES: usize = 200_000;

/// The number of a file or a folder in its tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inode(usize);

impl Inode {
    pub const ROOT: Self = Self(0);

    pub fn number(self) -> u64 {
        self.0 as u64
    }
}

/// The reasons why a path or a file cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TreeError {
    NotFound,
    NotAFolder,
    IsAFolder,
    Damaged,
    OverMemoryLimit,
}

/// An entry of the tree that comes from the operator's own folder, and not from a section.
#[derive(Clone)]
pub enum Attachment {
    Folder,
    /// This content is part of the plugin's code.
    Source(Bytes),
    /// This content is the machine's, so it is no part of the plugin's hash.
    Secret(Bytes),
    /// This file is read when the plugin first reads it.
    OnDisk(PathBuf),
}

#[derive(Clone)]
enum FileOrigin {
    Packed(PackedFile),
    InMemory(Bytes),
    OnDisk(PathBuf),
}

impl FileOrigin {
    fn size(&self) -> usize {
        match self {
            Self::Packed(file) => file.size,
            Self::InMemory(content) => content.len(),
            Self::OnDisk(path) => path.metadata().map_or(0, |found| found.len().try_into().unwrap_or(usize::MAX)),
        }
    }

    fn content(&self) -> Option<Bytes> {
        match self {
            Self::Packed(file) => file.unpack(),
            Self::InMemory(content) => Some(content.clone()),
            Self::OnDisk(path) => std::fs::read(path).ok().map(Bytes::from),
        }
    }
}

#[derive(Clone)]
enum TreeEntry {
    Folder { parent: Inode, children: BTreeMap<Box<str>, Inode> },
    File { file: FileOrigin, content: OnceLock<Result<Bytes, TreeError>> },
}

/// A file is unpacked when it is first read, and then kept.
pub struct FileTree {
    entries: Vec<TreeEntry>,
    /// This many more bytes may be unpacked.
    room: AtomicUsize,
}

impl FileTree {
    /// Reads the bodies of a plugin's sections. No more than `memory` bytes of their files will be unpacked.
    pub fn new(sections: &[&[u8]], memory: usize) -> Result<Self, String> {
        let root = TreeEntry::Folder { parent: Inode::ROOT, children: BTreeMap::new() };
        let (mut tree, mut total) = (Self { entries: vec![root], room: memory.into() }, 0_usize);
        for section in sections {
            read_files(section, |path, file| {
                total = total.saturating_add(file.size);
                if total > MAX_UNPACKED_BYTES {
                    return Err(format!("they unpack to more than {} MiB", MAX_UNPACKED_BYTES >> 20));
                }
                tree.insert(path, FileOrigin::Packed(file))
            })?;
        }
        Ok(tree)
    }

    /// Returns a tree with more entries, in which each old one has the number and the content that it had.
    pub fn with(&self, attachments: &[(String, Attachment)]) -> Result<Self, String> {
        let mut tree = Self { entries: self.entries.clone(), room: self.room.load(Ordering::Relaxed).into() };
        for (path, attachment) in attachments {
            match attachment {
                _ if tree.find(Inode::ROOT, path).is_ok() => {}
                Attachment::Folder => _ = tree.make_folders(path.split('/'), path)?,
                Attachment::Source(content) | Attachment::Secret(content) => {
                    tree.insert(path, FileOrigin::InMemory(content.clone()))?;
                }
                Attachment::OnDisk(file) => tree.insert(path, FileOrigin::OnDisk(file.clone()))?,
            }
        }
        Ok(tree)
    }

    fn insert(&mut self, path: &str, file: FileOrigin) -> Result<(), String> {
        if path.split('/').any(|name| matches!(name, "" | "." | "..") || name.contains('\0')) {
            return Err(format!("{path:?} is not a plain relative path"));
        }
        let mut names = path.split('/');
        let name = names.next_back().unwrap_or_default();
        let parent = self.make_folders(names, path)?;
        self.attach(parent, name, TreeEntry::File { file, content: OnceLock::new() }, path).map(drop)
    }

    fn make_folders<'a>(&mut self, names: impl Iterator<Item = &'a str>, path: &str) -> Result<Inode, String> {
        let mut parent = Inode::ROOT;
        for name in names {
            parent = match self.children(parent).ok().and_then(|children| children.get(name)) {
                Some(&known) => known,
                None => self.attach(parent, name, TreeEntry::Folder { parent, children: BTreeMap::new() }, path)?,
            };
        }
        Ok(parent)
    }

    fn attach(&mut self, parent: Inode, name: &str, entry: TreeEntry, path: &str) -> Result<Inode, String> {
        let inode = Inode(self.entries.len());
        if inode.0 > MAX_INODES {
            return Err(format!("there are more than {MAX_INODES} files and folders"));
        }
        let TreeEntry::Folder { children, .. } = &mut self.entries[parent.0] else {
            return Err(format!("{path:?} is inside a file"));
        };
        if children.insert(name.into(), inode).is_some() {
            return Err(format!("{path:?} is there twice"));
        }
        self.entries.push(entry);
        Ok(inode)
    }

    fn children(&self, folder: Inode) -> Result<&BTreeMap<Box<str>, Inode>, TreeError> {
        match &self.entries[folder.0] {
            TreeEntry::Folder { children, .. } => Ok(children),
            TreeEntry::File { .. } => Err(TreeError::NotAFolder),
        }
    }

    /// Follows a path from a folder. The root is its own parent.
    pub fn find(&self, from: Inode, path: &str) -> Result<Inode, TreeError> {
        path.split('/').try_fold(from, |at, name| match (&self.entries[at.0], name) {
            (TreeEntry::File { .. }, _) => Err(TreeError::NotAFolder),
            (TreeEntry::Folder { .. }, "" | ".") => Ok(at),
            (TreeEntry::Folder { parent, .. }, "..") => Ok(*parent),
            (TreeEntry::Folder { children, .. }, _) => children.get(name).copied().ok_or(TreeError::NotFound),
        })
    }

    /// Returns the first entry of a folder whose name sorts after this one.
    pub fn entry_after(&self, folder: Inode, name: &str) -> Option<(&str, Inode)> {
        let mut later = self.children(folder).ok()?.range::<str, _>((Bound::Excluded(name), Bound::Unbounded));
        later.next().map(|(name, &inode)| (&**name, inode))
    }

    /// Returns the names in the folder at a path from the root, and none if there is no such folder.
    pub fn names_in(&self, path: &str) -> impl Iterator<Item = &str> {
        let children = self.find(Inode::ROOT, path).and_then(|folder| self.children(folder));
        children.into_iter().flat_map(BTreeMap::keys).map(|name| &**name)
    }

    /// Returns a file's size, or `None` for a folder.
    pub fn size(&self, inode: Inode) -> Option<usize> {
        match &self.entries[inode.0] {
            TreeEntry::Folder { .. } => None,
            TreeEntry::File { file, content } => {
                Some(content.get().and_then(|read| read.as_ref().ok()).map_or_else(|| file.size(), Bytes::len))
            }
        }
    }

    pub fn content(&self, inode: Inode) -> Result<Bytes, TreeError> {
        let TreeEntry::File { file, content } = &self.entries[inode.0] else { return Err(TreeError::IsAFolder) };
        let unpack = || {
            self.room
                .try_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(file.size()))
                .map_err(|_| TreeError::OverMemoryLimit)?;
            file.content().ok_or(TreeError::Damaged)
        };
        content.get_or_init(unpack).clone()
    }

    /// Returns the content of the file at a path from the root.
    pub fn read(&self, path: &str) -> Result<Bytes, TreeError> {
        self.content(self.find(Inode::ROOT, path)?)
    }
}

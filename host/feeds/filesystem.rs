//! The operations that the files of feeds have in common: locks, owners and permissions, and replacing one
//! with another.

use std::fs::{File, TryLockError};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::context::Log;
use crate::os;

pub fn lock(file: &File) -> io::Result<()> {
    // A file system without locks is no reason not to crawl.
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::other(
            "another crawl or feed is writing to it; %(name)s in its name gives each spider its own",
        )),
        _ => Ok(()),
    }
}

/// A file that is unlocked when this is dropped. Closing it is not enough, since a child that the
/// embedding program is starting has a copy of it for a moment.
pub struct LockedFile(pub File);

impl Drop for LockedFile {
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

/// Opens or makes a file, to read and to write, and locks it.
pub fn open_locked(path: &Path) -> io::Result<LockedFile> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let open = || {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        lock(&file).map(|()| LockedFile(file))
    };
    let file = open()?;
    // The crawl that last held the lock may have put another file in its place.
    if Handle::from_path(path).ok() == Some(Handle::from_file(file.0.try_clone()?)?) {
        return Ok(file);
    }
    drop(file);
    open()
}

/// Gives a file the permissions of another, and its group and owner as far as this user may.
pub fn copy_access(from: &File, to: &File) -> io::Result<()> {
    let model = from.metadata()?;
    os::copy_owner(&model, to);
    to.set_permissions(model.permissions())
}

/// Opens or makes a file for items that belong in `feed`, which only those who can read that can read.
/// It keeps what an earlier run left there, and never follows a link.
pub fn open_beside(feed: &File, path: &Path) -> io::Result<File> {
    let open = || {
        if path.is_symlink() {
            std::fs::remove_file(path)?;
        }
        let file = os::private_file_options().read(true).write(true).create(true).truncate(false).open(path)?;
        copy_access(feed, &file).map(|()| file)
    };
    open().map_err(|error| io::Error::new(error.kind(), format!("cannot make {} beside it: {error}", path.display())))
}

/// The name of a file where items gather beside a feed. The file is removed if it is left empty.
pub struct Leftover(pub PathBuf);

impl Drop for Leftover {
    fn drop(&mut self) {
        if self.0.metadata().is_ok_and(|found| found.len() == 0) {
            _ = std::fs::remove_file(&self.0);
        }
    }
}

/// Returns the name of a hidden file beside this one.
pub fn hidden(path: &Path, suffix: &str) -> PathBuf {
    path.with_file_name(format!(".{}.{suffix}", path.file_name().unwrap_or_default().display()))
}

/// Returns a free name for a version of the file that holds what the crawl cannot keep in it. The log is told.
pub fn earlier_version(path: &Path, log: &Log) -> PathBuf {
    let mut names =
        (jiff::Timestamp::now().as_second()..).map(|time| path.with_added_extension(format!("before-{time}")));
    let kept = names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
    log.warn(format_args!(
        "{} held what this job did not write; that version is kept as {}",
        path.display(),
        kept.display()
    ));
    kept
}

/// The file that has the name after a swap.
#[derive(PartialEq, Eq)]
pub enum Swapped {
    New,
    OldWithNewContent,
}

/// Replaces `old`, which is open from `path`, with the file `new`, in one step that outlasts a power cut.
pub fn swap(new: &Path, mut old: &File, path: &Path) -> io::Result<Swapped> {
    match std::fs::rename(new, path) {
        // A file that is mounted on its own, as in a container, can only be written over.
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
            // Until that is done, the only whole copy has a name that nothing cleans up.
            let whole = path.with_added_extension("whole");
            std::fs::rename(new, &whole)?;
            let mut write_over = || {
                old.set_len(0)?;
                old.rewind()?;
                io::copy(&mut File::open(&whole)?, &mut old)?;
                old.sync_data()
            };
            write_over()
                .map_err(|error| io::Error::other(format!("{error}; its content is in {}", whole.display())))?;
            std::fs::remove_file(whole).map(|()| Swapped::OldWithNewContent)
        }
        Err(error) => Err(error),
        Ok(()) => {
            sync_name(path);
            Ok(Swapped::New)
        }
    }
}

/// Has a file's name outlast a power cut, on the systems that can sync a folder.
pub fn sync_name(path: &Path) {
    _ = path.parent().map(|folder| File::open(folder.join("."))?.sync_all());
}

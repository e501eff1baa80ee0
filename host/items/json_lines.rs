//! JSON Lines: one item a line.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::Stdout;
use crate::http::Item;

pub enum JsonLines {
    Stream(Stdout),
    File {
        file: File,
        /// The old content is still to go. It stays until there is something to put in its place.
        replace: bool,
    },
}

impl JsonLines {
    pub fn open(path: &Path, replace: bool) -> io::Result<Self> {
        // A device or a named pipe can be neither locked nor cut back.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Ok(Self::Stream(Box::new(File::options().write(true).open(path)?)));
        }
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        // A file system without locks is no reason not to crawl.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another crawl or feed is writing to it"));
        }
        Ok(Self::File { file, replace })
    }

    /// Writes all of the items, or, to a file, none of them.
    pub fn write(&mut self, items: &[Item]) -> io::Result<()> {
        let lines: String = items.iter().flat_map(|item| [item.json(), "\n"]).collect();
        match self {
            Self::Stream(stream) => stream.write_all(lines.as_bytes()).and_then(|()| stream.flush()),
            Self::File { file, replace } => {
                if std::mem::take(replace) {
                    file.set_len(0)?;
                }
                let end = end_of_last_line(file)?;
                file.write_all(lines.as_bytes()).inspect_err(|_| _ = file.set_len(end))
            }
        }
    }

    /// A crawl that `succeeded` without an item leaves an empty feed; one that failed, the old one.
    pub fn close(self, succeeded: bool) -> io::Result<()> {
        match self {
            Self::File { file, replace: true } if succeeded => file.set_len(0),
            _ => Ok(()),
        }
    }
}

/// Moves to the end, and ends the last line if whoever wrote it did not.
fn end_of_last_line(file: &mut File) -> io::Result<u64> {
    if file.seek(SeekFrom::End(0))? > 0 {
        let mut last = [0];
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
    }
    file.stream_position()
}

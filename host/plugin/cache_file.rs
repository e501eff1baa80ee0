//! This module writes one entry of the user's cache.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// Writes a file whole or not at all. A cache that cannot be written costs only time, so a failure is ignored.
pub fn write(path: &Path, content: &[u8]) {
    replace(path, |file| file.write_all(content));
}

/// Does what `write` does, so that the file is whole even after a power cut.
pub fn write_durably(path: &Path, content: &[u8]) {
    replace(path, |file| file.write_all(content).and_then(|()| file.sync_all()));
}

fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) {
    _ = path.parent().map(|folder| {
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        fill(file.as_file_mut())?;
        anyhow::Ok(file.persist(path)?)
    });
}

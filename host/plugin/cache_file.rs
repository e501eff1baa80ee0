//! This module writes one entry of the user's cache.

use std::io::Write;
use std::path::Path;

/// Writes a file whole or not at all. A cache that cannot be written costs only time, so a failure is ignored.
pub fn write(path: &Path, content: &[u8]) {
    _ = path.parent().map(|folder| {
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        anyhow::Ok(file.persist(path)?)
    });
}

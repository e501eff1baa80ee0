//! The owners, modes and inodes of files.

use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

/// Lets only its owner into a folder.
pub fn make_folder_private(folder: &Path) -> io::Result<()> {
    std::fs::set_permissions(folder, Permissions::from_mode(0o700))
}

/// Returns options that make a new file for its owner alone.
pub fn private_file_options() -> OpenOptions {
    File::options().mode(0o600).clone()
}

pub fn is_open_to_others(file: &Metadata) -> bool {
    file.mode() & 0o077 != 0
}

/// Gives a file the group and the owner of another, as far as this user may.
pub fn copy_owner(model: &Metadata, file: &File) {
    _ = fchown(file, None, Some(model.gid()));
    _ = fchown(file, Some(model.uid()), None);
}

/// Returns a stamp that any change to the file alters. No program can set the time of a file's last status change.
/// A file that has only just changed has none, since a further change might get the same time.
pub fn change_stamp(file: &Metadata) -> Option<String> {
    let changed = UNIX_EPOCH + Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    let coarsest_tick = if file.ctime_nsec() == 0 { Duration::from_secs(2) } else { Duration::from_millis(50) };
    (changed.elapsed().ok()? > coarsest_tick).then(|| {
        format!("{:x}-{:x}-{:x}-{:x}.{:x}", file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec())
    })
}

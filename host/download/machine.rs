//! The errors that are this machine's and no site's, each with what is lacking and its cure.

use std::io;
use std::path::Path;

use crate::model::{Cause, Failure};
use crate::os::Shortage;

fn lacks(error: &io::Error, cure: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::Machine, format_args!("{error}; {cure}"))
}

/// Returns the failure for an error that any call on the system can give.
pub fn shortage(error: &io::Error) -> Option<Failure> {
    let cure = match Shortage::of(error)? {
        Shortage::ProcessFiles => "raise the limit on open files with `ulimit -n`, or lower CONCURRENT_REQUESTS",
        Shortage::SystemFiles => "raise the system's limit on open files, or lower CONCURRENT_REQUESTS",
        Shortage::Memory => "free some memory, or lower CONCURRENT_REQUESTS",
    };
    Some(lacks(error, cure))
}

pub fn no_ports(error: &io::Error) -> Failure {
    lacks(error, "no local port is free, so widen their range or lower CONCURRENT_REQUESTS")
}

/// Returns the failure for a folder that cannot be written to. `setting` is what names the folder.
pub fn unwritable(error: &io::Error, folder: &Path, setting: &str) -> Failure {
    shortage(error).unwrap_or_else(|| {
        lacks(error, format_args!("make room to write in {}, or change {setting}", folder.display()))
    })
}

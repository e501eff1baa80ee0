//! This process's limits and standard error, and the programs that it starts.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rlimit::Resource;

use crate::os::Shortage;

pub const PYTHON: &str = "python3";
pub const NPM: &str = "npm";
pub const EDITOR: &str = "vi";
/// Whether compiled WebAssembly must have tables with which the system can unwind its frames.
pub const NEEDS_UNWIND_INFO: bool = false;

/// Returns the limit that `ulimit -v` sets, in bytes.
pub fn address_space_limit() -> Option<u64> {
    Resource::AS.get_soft().ok()
}

/// Returns the limit that `ulimit -n` sets.
pub fn open_files_limit() -> usize {
    Resource::NOFILE.get_soft().ok().and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

impl Shortage {
    pub fn of(error: &io::Error) -> Option<Self> {
        match error.raw_os_error()? {
            libc::EMFILE => Some(Self::ProcessFiles),
            libc::ENFILE => Some(Self::SystemFiles),
            libc::ENOBUFS | libc::ENOMEM => Some(Self::Memory),
            _ => None,
        }
    }
}

/// Keeps a terminal's Ctrl-C from reaching the command's process.
pub fn use_own_process_group(command: &mut Command) {
    command.process_group(0);
}

/// Puts a pipe in the place of standard error, for children too. Returns the real one, and the end to read from.
pub fn capture_stderr() -> io::Result<(File, io::PipeReader)> {
    let (real, (reader, writer)) = (io::stderr().as_fd().try_clone_to_owned()?, io::pipe()?);
    rustix::stdio::dup2_stderr(writer)?;
    Ok((real.into(), reader))
}

/// Undoes [`capture_stderr`].
pub fn restore_stderr(real: &File) {
    _ = rustix::stdio::dup2_stderr(real);
}

//! Windows. This file has been type-checked, and has never run. `docs/install.md` lists what it leaves out.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use tokio::signal::windows::{CtrlC, ctrl_c};

use super::{INTERRUPTED, Shortage};

pub const PYTHON: &str = "python";
pub const NPM: &str = "npm.cmd";
pub const EDITOR: &str = "notepad";
/// Whether compiled WebAssembly must have tables with which the system can unwind its frames.
pub const NEEDS_UNWIND_INFO: bool = true;

/// Does nothing, since a folder inherits its access list.
pub fn make_folder_private(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Returns the usual options, since a file inherits its access list.
pub fn private_file_options() -> OpenOptions {
    File::options()
}

/// Returns `false`. PostgreSQL's own client does not check this on Windows either.
pub fn is_open_to_others(_: &Metadata) -> bool {
    false
}

/// Does nothing, since only an administrator may give a file away.
pub fn copy_owner(_: &Metadata, _: &File) {}

/// Returns `None`, since any program can set the times that the standard library shows. Files are then always read.
pub fn change_stamp(_: &Metadata) -> Option<String> {
    None
}

pub fn address_space_limit() -> Option<u64> {
    None
}

pub fn open_files_limit() -> usize {
    usize::MAX
}

impl Shortage {
    pub fn of(error: &io::Error) -> Option<Self> {
        const ERROR_TOO_MANY_OPEN_FILES: i32 = 4;
        const WSAEMFILE: i32 = 10_024;
        const WSAENOBUFS: i32 = 10_055;
        match error.raw_os_error()? {
            ERROR_TOO_MANY_OPEN_FILES | WSAEMFILE => Some(Self::ProcessFiles),
            code => (code == WSAENOBUFS || error.kind() == io::ErrorKind::OutOfMemory).then_some(Self::Memory),
        }
    }
}

/// Keeps a console's Ctrl-C from reaching the command's process.
pub fn use_own_process_group(command: &mut Command) {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

/// Fails, so what a child prints reaches standard error as it is.
pub fn capture_stderr() -> io::Result<(File, io::PipeReader)> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Does nothing, since standard error is never captured.
pub fn restore_stderr(_: &File) {}

pub struct OsSignals(CtrlC);

impl OsSignals {
    pub fn new() -> io::Result<Self> {
        ctrl_c().map(Self)
    }

    /// Waits for Ctrl-C, and returns the exit code that stands for it.
    pub async fn next(&mut self) -> u8 {
        self.0.recv().await;
        INTERRUPTED
    }
}

/// No browser is started, so there is no channel to one.
pub type BrowserChannel = (tokio::io::Empty, tokio::io::Sink);

#[derive(Clone, Copy, Debug)]
pub struct Isolation {
    pub has_sandbox: bool,
}

impl Isolation {
    pub fn strongest_first() -> impl Iterator<Item = Self> {
        std::iter::once(Self { has_sandbox: true })
    }

    pub fn weaknesses(self) -> impl Iterator<Item = &'static str> {
        std::iter::empty()
    }

    /// Fails, since the browser's pipe is handed over as Unix descriptors.
    pub fn spawn(self, _: &mut Command, _: &Path) -> io::Result<(Child, BrowserChannel)> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "wasmcrawl cannot render pages on Windows; run it in WSL"))
    }
}

pub fn kill_group(child: &mut Child) {
    _ = (child.kill(), child.wait());
}

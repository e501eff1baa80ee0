//! All that differs between operating systems. `unix` and `windows` have the same items, and know nothing of crawls.
//!
//! No other module names a system, or calls one directly.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;

/// A process that Ctrl-C has stopped exits with this code.
const INTERRUPTED: u8 = 130;

/// A resource that the machine has run out of.
#[derive(Clone, Copy, Debug)]
pub enum Shortage {
    /// This process may open no more files.
    ProcessFiles,
    /// No process may open more files.
    SystemFiles,
    Memory,
}

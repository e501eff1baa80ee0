//! The walls around the browser's process: its user, its own sandbox, and a network namespace with nothing in it.
//!
//! This is the one file that calls the system directly, since the standard library cannot hand a child further
//! descriptors or a namespace.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

/// The user and the group `nobody`.
const NOBODY: u32 = 65534;
/// The browser reads its commands from the first of these descriptors, and answers on the second.
const CHANNEL: [RawFd; 2] = [3, 4];

/// The browser's messages are read from the first half, and its commands are written to the second.
pub type BrowserChannel = (OwnedReadHalf, OwnedWriteHalf);

#[derive(Clone, Copy, Debug)]
pub struct Isolation {
    has_namespace: bool,
    pub has_sandbox: bool,
    /// The crawl runs as root, and the browser as `nobody`.
    leaves_root: bool,
}

fn user_and_group() -> (u32, u32) {
    // SAFETY: these calls take no arguments and cannot fail.
    unsafe { (libc::geteuid(), libc::getegid()) }
}

fn checked(result: impl TryInto<u32>) -> io::Result<()> {
    result.try_into().map(drop).map_err(|_| io::Error::last_os_error())
}

impl Isolation {
    /// Returns the ways to start a browser. A container may forbid namespaces, which Chromium's sandbox needs too, and
    /// `nobody` may be unable to read the program.
    pub fn strongest_first() -> impl Iterator<Item = Self> {
        let is_root = user_and_group().0 == 0;
        let as_root = is_root.then_some((false, false));
        [(true, is_root), (false, is_root)].into_iter().chain(as_root).flat_map(|(has_sandbox, leaves_root)| {
            let namespaces = [true, false].into_iter().filter(|&wanted| !wanted || cfg!(target_os = "linux"));
            namespaces.map(move |has_namespace| Self { has_namespace, has_sandbox, leaves_root })
        })
    }

    pub fn weaknesses(self) -> impl Iterator<Item = &'static str> {
        let sandbox =
            "the browser runs without its own sandbox, which does not start here; render only sites that you trust";
        let namespace = "the browser has no network namespace here, so its own switches alone keep it off the network";
        let root = "the browser runs as root, since the user nobody cannot start it";
        let is_root = user_and_group().0 == 0 && !self.leaves_root;
        let all = [(!self.has_sandbox, sandbox), (!self.has_namespace, namespace), (is_root, root)];
        all.into_iter().filter_map(|(applies, words)| applies.then_some(words))
    }

    /// Starts a command within these walls, in a process group of its own, with `home` to write in.
    pub fn spawn(self, command: &mut Command, home: &Path) -> io::Result<(Child, BrowserChannel)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let ours = tokio::net::UnixStream::from_std(ours)?.into_split();
        if self.leaves_root {
            std::os::unix::fs::chown(home, Some(NOBODY), Some(NOBODY))?;
        }
        let (user, group) = user_and_group();
        let maps = [user, group].map(|id| format!("{id} {id} 1"));
        let channel = theirs.as_raw_fd();
        // SAFETY: between fork and exec the closure makes only system calls, and neither allocates nor takes a lock.
        // Its pointers are to strings that it owns, and `channel` is open until `spawn` has returned.
        unsafe {
            command.process_group(0).pre_exec(move || {
                let copy = libc::fcntl(channel, libc::F_DUPFD_CLOEXEC, CHANNEL[1] + 1);
                CHANNEL.into_iter().try_for_each(|number| checked(libc::dup2(copy, number)))?;
                if self.has_namespace {
                    leave_network(user, &maps)?;
                }
                if self.leaves_root {
                    checked(libc::setgroups(0, std::ptr::null()))?;
                    checked(libc::setgid(NOBODY))?;
                    checked(libc::setuid(NOBODY))?;
                }
                Ok(())
            })
        }
        .spawn()
        .map(|child| (child, ours))
    }
}

/// Moves this process to an empty network namespace. Any user but root needs a user namespace for that.
#[cfg(target_os = "linux")]
fn leave_network(user: u32, [user_map, group_map]: &[String; 2]) -> io::Result<()> {
    let flags = if user == 0 { libc::CLONE_NEWNET } else { libc::CLONE_NEWNET | libc::CLONE_NEWUSER };
    // SAFETY: the call takes no pointer.
    checked(unsafe { libc::unshare(flags) })?;
    let files: [(&CStr, &str); 3] =
        [(c"/proc/self/setgroups", "deny"), (c"/proc/self/uid_map", user_map), (c"/proc/self/gid_map", group_map)];
    files.into_iter().filter(|_| user != 0).try_for_each(|(name, text)| {
        // SAFETY: the name ends in NUL, the text is as long as is said, and exec closes the file.
        checked(unsafe {
            libc::write(libc::open(name.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC), text.as_ptr().cast(), text.len())
        })
    })
}

#[cfg(not(target_os = "linux"))]
fn leave_network(_: u32, _: &[String; 2]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Ends a child that [`Isolation::spawn`] started, and all the processes in its group.
pub fn kill_group(child: &mut Child) {
    // SAFETY: the call takes no pointer. The child has not been waited for, so its number is still its group's.
    unsafe { libc::kill(-(child.id() as libc::pid_t), libc::SIGKILL) };
    _ = child.wait();
}

//! The signals that ask a process to stop: SIGINT, SIGTERM and SIGHUP.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::os::INTERRUPTED;

pub struct OsSignals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Option<Signal>,
}

/// Returns whether the process was started with SIGHUP ignored, as by `nohup`. Listening for it would undo that.
fn ignores_hangup() -> bool {
    let Ok(status) = std::fs::read_to_string("/proc/self/status") else {
        // A child inherits what is ignored.
        return std::process::Command::new("sh")
            .args(["-c", "kill -HUP $$"])
            .status()
            .is_ok_and(|ended| ended.success());
    };
    let mask = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & 1 == 1)
}

impl OsSignals {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: (!ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    /// Waits for a signal, and returns the exit code that stands for it.
    pub async fn next(&mut self) -> u8 {
        const HUNG_UP: u8 = 129;
        const TERMINATED: u8 = 143;
        tokio::select! {
            _ = self.interrupt.recv() => INTERRUPTED,
            _ = self.terminate.recv() => TERMINATED,
            Some(()) = async { self.hangup.as_mut()?.recv().await } => HUNG_UP,
        }
    }
}

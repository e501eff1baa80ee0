//! This module passes on a plugin's log lines, its standard output and its standard error, within a limit for
//! each call.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use bytes::Bytes;
use log::Level;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::context::{Fault, Log, shortened};

/// A line counts as this many bytes more than its text, for its time and its name.
const LINE_BYTES: usize = 64;
/// Past this much in one call, lines are left out.
const SHOWN_BYTES: usize = 1 << 20;
/// Past this much, shown or not, the call fails.
const FLOOD_BYTES: usize = 64 << 20;
const WRITE_BYTES: usize = 8192;

#[derive(Clone)]
pub struct GuestLog(Arc<Mutex<LogLines>>);

struct LogLines {
    log: Log,
    offered: usize,
    shown: usize,
    unfinished: Vec<u8>,
}

impl LogLines {
    fn write(&mut self, level: Level, message: String) -> Result<(), Fault> {
        self.offered += message.len() + LINE_BYTES;
        if self.offered > FLOOD_BYTES {
            return Err(Fault::new(format!("it flooded the log with more than {} MiB in one call", FLOOD_BYTES >> 20)));
        }
        if self.log.shows(level) && self.shown <= SHOWN_BYTES {
            let message = shortened(message);
            self.log.write(level, format_args!("{message}"));
            self.count_shown(message.len());
        }
        Ok(())
    }

    fn count_shown(&mut self, bytes: usize) {
        self.shown += bytes + LINE_BYTES;
        if self.shown > SHOWN_BYTES {
            self.log
                .warn(format_args!("one call has logged {} MiB; its further lines are left out", SHOWN_BYTES >> 20));
        }
    }

    fn print(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() >= WRITE_BYTES {
                self.end_line()?;
            }
        }
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), Fault> {
        match std::mem::take(&mut self.unfinished).as_slice() {
            [] => Ok(()),
            line => self.write(Level::Info, String::from_utf8_lossy(line.trim_ascii_end()).into_owned()),
        }
    }
}

impl GuestLog {
    pub fn new(log: Log) -> Self {
        Self(Arc::new(Mutex::new(LogLines { log, offered: 0, shown: 0, unfinished: Vec::new() })))
    }

    fn lines(&self) -> MutexGuard<'_, LogLines> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self, level: Level, message: String) -> Result<(), Fault> {
        self.lines().write(level, message)
    }

    /// Counts an error that the host logs for the plugin, and returns whether the call may still show that much.
    pub fn has_room_for(&self, bytes: usize) -> bool {
        let mut lines = self.lines();
        let had_room = lines.shown <= SHOWN_BYTES;
        if had_room {
            lines.count_shown(bytes);
        }
        had_room
    }

    /// Logs what was printed without a line break. The call is over, so a flood no longer matters.
    pub fn end_line(&self) {
        _ = self.lines().end_line();
    }

    pub fn write_to(&self, log: Log) {
        self.lines().log = log;
    }

    pub fn reset(&self) {
        let mut lines = self.lines();
        (lines.offered, lines.shown) = (0, 0);
    }
}

impl IsTerminal for GuestLog {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for GuestLog {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for GuestLog {
    async fn ready(&mut self) {}
}

impl OutputStream for GuestLog {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.lines().print(&bytes).map_err(|fault| StreamError::Trap(fault.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }
}

impl AsyncWrite for GuestLog {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.lines().print(bytes).map(|()| bytes.len()).map_err(io::Error::other))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

//! `LOG_JSON`: standard error as one JSON object a line, also where a compiler or another child writes to it.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use log::Level;
use serde_json::json;
use wasmcrawl::os;

/// At exit, what children have written gets this long to come through. One that lives on keeps its end of the pipe open.
const LAST_LINES: Duration = Duration::from_secs(1);

/// The real standard error, once the log is JSON. It is `None` where the process's own cannot be redirected.
static STDERR: OnceLock<Option<Redirection>> = OnceLock::new();

struct Redirection {
    real: Mutex<File>,
    /// This is closed once all that went into the pipe has been passed on.
    drained: Mutex<Receiver<()>>,
}

pub fn is_on() -> bool {
    STDERR.get().is_some()
}

pub fn turn_on() {
    STDERR.get_or_init(|| redirect().ok());
}

/// Puts a pipe in the place of standard error, and passes on each line that comes through it.
fn redirect() -> std::io::Result<Redirection> {
    let ((real, reader), (open, drained)) = (os::capture_stderr()?, mpsc::channel::<()>());
    let passing_on = std::thread::Builder::new().name("stderr".into()).spawn(move || {
        STDERR.wait();
        for text in BufReader::new(reader).split(b'\n').map_while(Result::ok).filter(|text| !text.is_empty()) {
            write(&line(Level::Warn, "", &String::from_utf8_lossy(&text)));
        }
        drop(open);
    });
    passing_on.inspect_err(|_| os::restore_stderr(&real))?;
    Ok(Redirection { real: real.into(), drained: drained.into() })
}

/// A guard that passes on what is still in the pipe as the process exits, such as the message of a panic.
pub struct LastLines;

impl Drop for LastLines {
    fn drop(&mut self) {
        let Some(Some(Redirection { real, drained })) = STDERR.get() else { return };
        os::restore_stderr(&real.lock().unwrap_or_else(PoisonError::into_inner));
        _ = drained.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(LAST_LINES);
    }
}

/// Returns a line of the log, with its end. A spider's name is left out if it is empty.
pub fn line(level: Level, spider: &str, message: &str) -> String {
    let time = format!("{:.3}", jiff::Timestamp::now());
    let mut line = json!({ "time": time, "level": super::console::label(level), "spider": spider, "message": message });
    line.as_object_mut().filter(|_| spider.is_empty()).map(|fields| fields.shift_remove("spider"));
    format!("{line}\n")
}

/// Waits until no write to the real standard error is under way.
pub fn wait_until_free() {
    STDERR.get().into_iter().flatten().for_each(|redirection| drop(redirection.real.lock()));
}

/// Writes to the real standard error.
pub fn write(line: &str) {
    _ = match STDERR.get() {
        Some(Some(Redirection { real, .. })) => {
            real.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes())
        }
        Some(None) | None => std::io::stderr().write_all(line.as_bytes()),
    };
}

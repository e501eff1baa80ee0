//! Standard error: the logger, colour, and sharing a terminal with the progress line.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use clap::builder::styling::{AnsiColor, Style};
use indicatif::ProgressBar;
use log::{Level, LevelFilter, Metadata, Record};
use wasmcrawl::text::Printable;
use wasmcrawl::{Log, Settings, Traceback};

use super::json_log;

/// The path and the log file of each spider that has one, by the spider's name.
static LOG_FILES: Mutex<BTreeMap<String, (String, File)>> = Mutex::new(BTreeMap::new());
static PROGRESS: Mutex<Option<ProgressBar>> = Mutex::new(None);

pub fn install() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

fn log_files() -> MutexGuard<'static, BTreeMap<String, (String, File)>> {
    LOG_FILES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Applies a spider's settings to what it logs from here on.
pub fn configure(spider: &str, settings: &Settings) -> Result<()> {
    log::set_max_level(log::max_level().max(settings.log_level));
    if settings.log_json {
        json_log::turn_on();
    }
    if let Some(path) = &settings.log_file {
        let path = path.to_string_lossy().replace("%(name)s", spider);
        let open = || {
            let file = File::options().append(true).create(true).open(&path)?;
            let is_open = log_files().values().any(|(open, _)| *open == path);
            if settings.log_file_append || is_open { Ok(file) } else { file.set_len(0).map(|()| file) }
        };
        let file = open().with_context(|| format!("cannot write the log to {path}"))?;
        log_files().insert(spider.into(), (path, file));
    }
    Ok(())
}

/// Returns whether a person reads standard error as it comes.
pub fn is_terminal() -> bool {
    !json_log::is_on() && io::stderr().is_terminal()
}

/// Returns whether a spider's log lines appear on a terminal.
pub fn logs_to_terminal(spider: &str) -> bool {
    !log_files().contains_key(spider) && is_terminal()
}

/// Returns the style, or none where colour is not wanted.
pub fn colour(style: Style) -> Style {
    let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if is_terminal() && !unwanted { style } else { Style::new() }
}

pub fn set_progress(bar: Option<ProgressBar>) {
    let old = std::mem::replace(&mut *PROGRESS.lock().unwrap_or_else(PoisonError::into_inner), bar);
    old.inspect(ProgressBar::finish_and_clear);
}

fn above_progress<T>(write: impl FnOnce() -> T) -> T {
    let bar = PROGRESS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Writes a line on standard error. If that is closed, there is nowhere to say so.
pub fn line(text: &str) {
    if json_log::is_on() {
        return json_log::write(&json_log::line(Level::Info, "", text.trim()));
    }
    _ = above_progress(|| io::stderr().write_all(format!("{text}\n").as_bytes()));
}

/// Waits until no write to standard error is under way.
pub fn wait_until_free() {
    drop(io::stderr().lock());
    json_log::wait_until_free();
}

pub fn error(error: &anyhow::Error) {
    general(Level::Error, &format!("{}{}", Printable(format_args!("{error:#}")), Traceback::of(error)));
}

/// Writes a line that concerns no one spider.
fn general(level: Level, message: &str) {
    if json_log::is_on() {
        json_log::write(&json_log::line(level, "", message));
    } else if level <= Level::Warn {
        line(&labelled(level, &label(level).to_lowercase(), message));
    } else {
        line(message);
    }
}

/// Returns a level's name as Scrapy has it.
pub fn label(level: Level) -> &'static str {
    if level == Level::Warn { "WARNING" } else { level.as_str() }
}

fn labelled(level: Level, label: &str, message: impl std::fmt::Display) -> String {
    let style = colour(match level {
        Level::Error => AnsiColor::Red.on_default().bold(),
        Level::Warn => AnsiColor::Yellow.on_default().bold(),
        Level::Info | Level::Debug | Level::Trace => Style::new().dimmed(),
    });
    format!("{style}{label}:{style:#} {message}")
}

/// Returns standard output for items, which may share the terminal with the progress line.
pub fn items() -> Box<dyn Write + Send> {
    Box::new(ItemStdout)
}

struct ItemStdout;

impl Write for ItemStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let write = || io::stdout().write_all(bytes).map(|()| bytes.len());
        if io::stdout().is_terminal() { above_progress(write) } else { write() }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

struct Logger;

impl log::Log for Logger {
    /// Leaves out other crates' lines, since they may hold URLs and headers with secrets in them.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        Log::spider_of(metadata.target()).is_some()
    }

    fn log(&self, record: &Record<'_>) {
        let Some(spider) = Log::spider_of(record.target()) else { return };
        let (level, label, message) = (record.level(), label(record.level()), record.args().to_string());
        if spider.is_empty() {
            return general(level, &message);
        }
        let json = json_log::is_on().then(|| json_log::line(level, spider, &message));
        let start = format!("{} [{spider}]", jiff::ZonedDateTime::now().strftime("%F %T"));
        // A component logs as `spider/component`.
        match (log_files().get(spider.split('/').next().unwrap_or_default()).map(|(_, file)| file), json) {
            (Some(mut file), json) => {
                _ = file.write_all(json.unwrap_or_else(|| format!("{start} {label}: {message}\n")).as_bytes())
            }
            (None, Some(json)) => json_log::write(&json),
            (None, None) => line(&format!("{start} {}", labelled(level, label, message))),
        }
    }

    fn flush(&self) {}
}

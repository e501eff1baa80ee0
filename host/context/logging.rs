//! Log lines that carry their spider's name and stay one line whatever text is in them, but for a traceback.

use std::fmt::{self, Arguments, Display, Write};
use std::sync::{Arc, OnceLock};

use log::{Level, LevelFilter};
use url::Url;

use super::{Fault, Traceback};
use crate::model::{Failure, Item, Response};

/// The subject of a log line about a page or an item.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    Crawled(&'a Response),
    /// A request was not fetched. The URL is `None` for a link that is not a valid URL.
    Missed(Option<&'a Url>, &'a Failure),
    SpiderError(&'a Url, &'a Fault),
    /// An item was scraped. The line's usual level is `Trace`, which is never shown.
    Scraped(&'a Item),
    Dropped(&'a Item, &'a str),
    ItemError(&'a Item, &'a Fault),
}

pub trait LogFormatter: Send + Sync {
    /// Returns the level and the line to write instead of the usual ones. `None` writes nothing.
    fn format(&self, event: Event<'_>, level: Level, usual: Arguments<'_>) -> Option<(Level, String)>;
}

/// A log that writes through the `log` crate, to the target `wasmcrawl::NAME`.
#[derive(Clone)]
pub struct Log {
    target: Arc<str>,
    least: LevelFilter,
    formatter: Arc<OnceLock<Box<dyn LogFormatter>>>,
}

impl Log {
    const TARGET_PREFIX: &str = "wasmcrawl::";

    /// Returns the log for what concerns no one spider. Its spider name is empty.
    pub fn general() -> Self {
        Self::of("")
    }

    /// Returns the spider that a record's target names, or `None` if the record is another crate's.
    pub fn spider_of(target: &str) -> Option<&str> {
        target.strip_prefix(Self::TARGET_PREFIX)
    }

    /// Returns the log of the spider that has this name.
    pub fn of(spider: &str) -> Self {
        Self {
            target: format!("{}{spider}", Self::TARGET_PREFIX).into(),
            least: LevelFilter::Debug,
            formatter: Arc::default(),
        }
    }

    pub(crate) fn down_to(self, least: LevelFilter) -> Self {
        Self { least, ..self }
    }

    pub(crate) fn format_with(&self, formatter: Box<dyn LogFormatter>) {
        _ = self.formatter.set(formatter);
    }

    pub(crate) fn shows(&self, level: Level) -> bool {
        level <= self.least && level <= log::max_level()
    }

    pub(crate) fn write(&self, level: Level, message: Arguments<'_>) {
        self.traced(level, message, &Traceback::default());
    }

    /// Writes a line, and a traceback under it.
    pub fn traced(&self, level: Level, message: Arguments<'_>, traceback: &Traceback) {
        if self.shows(level) {
            log::log!(target: &self.target, level, "{}{traceback}", Printable(message));
        }
    }

    pub(crate) fn event(&self, event: Event<'_>, level: Level, usual: Arguments<'_>) {
        match self.formatter.get().map(|formatter| formatter.format(event, level, usual)) {
            None => match event {
                Event::SpiderError(_, fault) | Event::ItemError(_, fault) => {
                    self.traced(level, usual, fault.traceback())
                }
                Event::Crawled(_) | Event::Missed(..) | Event::Scraped(_) | Event::Dropped(..) => {
                    self.write(level, usual)
                }
            },
            Some(Some((level, line))) => self.write(level, format_args!("{line}")),
            Some(None) => {}
        }
    }

    pub fn debug(&self, message: Arguments<'_>) {
        self.write(Level::Debug, message);
    }

    pub fn info(&self, message: Arguments<'_>) {
        self.write(Level::Info, message);
    }

    pub fn warn(&self, message: Arguments<'_>) {
        self.write(Level::Warn, message);
    }

    pub fn error(&self, message: Arguments<'_>) {
        self.write(Level::Error, message);
    }
}

/// A wrapper that displays text with escapes for whatever could end a line, drive a terminal or reorder a line.
pub struct Printable<T>(pub T);

impl<T: Display> Display for Printable<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.0.to_string().chars() {
            if c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}') {
                write!(out, "{}", c.escape_default())?;
            } else {
                out.write_char(c)?;
            }
        }
        Ok(())
    }
}

/// Cuts the middle out of a long text from a plugin. Its end often names the file and line.
pub fn shortened(text: String) -> String {
    const KEPT_AT_EACH_END: usize = 4096;
    if text.len() <= 2 * KEPT_AT_EACH_END {
        return text;
    }
    let (head, tail) =
        (text.floor_char_boundary(KEPT_AT_EACH_END), text.ceil_char_boundary(text.len() - KEPT_AT_EACH_END));
    format!("{} […] {}", &text[..head], &text[tail..])
}

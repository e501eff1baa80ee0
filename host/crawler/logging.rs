//! Log lines that carry their spider's name and stay one line whatever text is in them.

use std::fmt::{self, Arguments, Display, Write};
use std::sync::Arc;

use log::Level;

/// Writes through the `log` crate, to the target `wasmcrawl::NAME`.
#[derive(Clone, Debug)]
pub struct Log {
    target: Arc<str>,
}

impl Log {
    const TARGET_PREFIX: &str = "wasmcrawl::";

    /// For what concerns no one spider. Its name is empty.
    pub fn general() -> Self {
        Self::of("")
    }

    /// The spider that a record's target names, or `None` if the record is another crate's.
    pub fn spider_of(target: &str) -> Option<&str> {
        target.strip_prefix(Self::TARGET_PREFIX)
    }

    pub fn of(spider: &str) -> Self {
        Self { target: format!("{}{spider}", Self::TARGET_PREFIX).into() }
    }

    pub fn write(&self, level: Level, message: Arguments<'_>) {
        log::log!(target: &self.target, level, "{}", Printable(message));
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

/// Displays text with escapes for whatever could end a line, drive a terminal or reorder a line.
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

//! The traceback of a plugin's error, which is the only text in the log that takes several lines.

use std::fmt::{self, Display};
use std::sync::Arc;

use super::{Fault, Printable, shortened};

/// A plugin's account of where an error arose. It is displayed as lines to follow a message, and as nothing if it is empty.
///
/// Each line is indented and escaped, so that none can pass for a line of the log.
#[derive(Clone, Debug, Default)]
pub struct Traceback(Option<Arc<str>>);

impl Traceback {
    pub(crate) fn new(text: String) -> Self {
        Self(Some(shortened(text).into()))
    }

    pub(crate) fn text(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }

    /// Returns the traceback of the fault that caused an error.
    pub fn of(error: &anyhow::Error) -> Self {
        let fault = error.chain().find_map(|cause| cause.downcast_ref::<Fault>());
        fault.map(Fault::traceback).cloned().unwrap_or_default()
    }
}

impl Display for Traceback {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().flat_map(|text| text.lines()).try_for_each(|line| write!(out, "\n  | {}", Printable(line)))
    }
}

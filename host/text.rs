//! Text for people to read, with secrets and terminal escapes taken out.
//!
//! Pages, plugins and jobs are not trusted, so a program that prints what they hold should pass it through these.

use indicatif::HumanCount;

pub use crate::context::Printable;
pub use crate::model::terminal_safe_json;
pub use crate::secrets::Redacted;
pub use crate::suggest::did_you_mean;

/// Returns a count with its noun, such as `1 item` or `1,200 items`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

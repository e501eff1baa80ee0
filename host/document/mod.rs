//! From a page's bytes to a document, and all that can be extracted from it.
//!
//! Only this module knows how markup is parsed. It does no I/O, and every operation whose cost a
//! page or a spider can choose draws on a [`Budget`].

mod arena;
mod budget;
pub mod css;
pub mod data;
pub mod encoding;
mod error;
pub mod form;
#[cfg(test)]
mod growth;
pub mod html;
pub mod links;
mod names;
mod page;
mod pattern;
mod queries;
pub mod refresh;
mod serialize;
mod tokenizer;
mod tree;
pub mod visible;
pub mod xml;
pub mod xpath;

pub use budget::{Budget, Spent, steps_for};
pub use error::Error;
pub use page::Page;
pub use pattern::check_pattern;
pub use queries::{Found, Queries, TBODY_ADVICE};
pub use tree::{Hit, Tree};

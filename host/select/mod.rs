//! From a page's bytes to a document, and queries over it.
//!
//! Only this module knows how markup is parsed. It does no I/O, and every operation whose cost a
//! page or a spider can choose draws on a [`Budget`].

mod budget;
pub mod css;
pub mod encoding;
pub mod html;
mod names;
mod serialize;
mod tree;

pub use budget::{Budget, Spent};
pub use tree::{Hit, Tree};

//! Where items go: feeds, written on a thread of their own so that a slow disk stalls no download.

mod feed;
pub mod fields;
mod json_lines;
mod writer;

pub use feed::{Feed, Stdout};
pub use writer::{Closed, Writer};

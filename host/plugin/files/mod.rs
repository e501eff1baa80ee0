//! This module holds the files that a plugin carries in its `.wasm` file, and shows them to it as a read-only tree.
//!
//! It opens a file of the operator's only where that has been attached, which is for the operator's own source.

mod section;
#[cfg(test)]
mod tests;
mod tree;
mod wasi;

pub use section::{COMPONENT_HEADER, MAX_UNPACKED_BYTES, SectionWriter, split_sections};
pub use tree::{Attachment, FileTree};
pub use wasi::{Filesystem, add_to_linker};

//! For `cargo check` and `cargo clippy` only: several spiders cannot be linked into one library.

#![allow(dead_code, unused_variables)]

include!(concat!(env!("OUT_DIR"), "/blocks.rs"));

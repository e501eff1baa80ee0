//! This module loads plugins, indexes them by name, and calls them in a sandbox.
//!
//! Only this module uses wasmtime. Nothing that a plugin says is trusted: it is checked here, and
//! what leaves this module is plain types.

mod bytecode;
mod cache_file;
mod call;
mod component;
mod download_hooks;
mod files;
mod guest_log;
mod imports;
mod index;
mod instance;
mod limits;
mod loader;
#[allow(unsafe_code)]
mod machine_code;
mod manifest;
mod manifest_cache;
mod messages;
mod native;
mod parts;
mod pool;
mod rules;
mod runtime;
#[cfg(test)]
mod schema_tests;
mod scrapy;
mod spider;
mod startup;

pub use call::Inputs;
pub use component::WasmComponent;
pub use files::{Attachment, FileTree, MAX_UNPACKED_BYTES, SectionWriter, split_sections};
pub use index::{Index, UnknownSpider};
pub use loader::{Loader, Plugin};
pub use manifest::{Argument, Kind, check_name};
pub use manifest_cache::file_digest;
pub use native::NativeLaunch;
pub use scrapy::{ListedSpider, Obstacle, ScrapyLaunch, ScrapyProject, ScrapySession, SpiderInputs, SpiderListing};
pub use spider::WasmSpider;

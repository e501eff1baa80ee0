//! A web crawler whose spiders are sandboxed WebAssembly plugins.
//!
//! A [`Crawl`] runs in the caller's tokio runtime, and gives its items as a stream:
//!
//! ```no_run
//! # async fn example() -> anyhow::Result<()> {
//! let mut crawl = wasmcrawl::Crawl::plugin("plugins/shop.wasm").set("DEPTH_LIMIT", 3).stream().await?;
//! while let Some(item) = crawl.next().await {
//!     println!("{}", item.json());
//! }
//! crawl.finish().await?;
//! # Ok(())
//! # }
//! ```
//!
//! Every part of it can be replaced by one in Rust: see the methods of [`Crawl`].
//!
//! A [`runner::Runner`] opens a [`project`], finds its spiders, runs several at once and inspects their jobs.

#![deny(unsafe_code)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod batch_queue;
mod builder;
mod clock;
mod context;
mod document;
mod download;
mod engine;
mod feeds;
mod frontier;
mod history;
mod job;
mod model;
#[doc(hidden)]
pub mod os;
mod pipelines;
mod plugin;
pub mod project;
mod record;
pub mod runner;
mod s3;
mod secrets;
pub mod settings;
mod suggest;
pub mod text;
mod traps;

// Only the binary uses these.
use {
    clap as _, clap_complete as _, clap_mangen as _, mimalloc as _, rlimit as _, rustyline as _, shlex as _,
    similar as _, webbrowser as _,
};

pub use async_trait::async_trait;
pub use http::{HeaderMap, Method};
pub use url::Url;

pub use self::builder::{Crawl, CsvTable, Document, Running};
pub use self::context::{
    Action, Crawler, DownloaderMiddleware, Event, Fault, FromCrawler, ItemContext, ItemPipeline, Listener, Log,
    LogFormatter, Outgoing, Output, Reply, Signal, SignalKind, Signals, Spider, SpiderMiddleware, Stats, Stop, Store,
    Traceback, Transaction, Verdict,
};
#[doc(hidden)]
pub use self::document::ContentTrainer;
pub use self::document::{Article, ContentScope, Price};
pub use self::download::dns::{Lookup, Resolver};
pub use self::download::{DownloadHandler, Network};
pub use self::engine::{Missed, Reason, Report};
pub use self::frontier::{DupeFilter, Queued, RequestQueue, Scheduler};
pub use self::model::{
    Admitted, Cause, ElementState, Failure, Fingerprint, Headers, HtmlTree, Item, JsonReply, KeyStroke, Options,
    Refusal, Render, Rendering, Request, Response, Resume, Seconds, Step,
};
pub use self::secrets::SecretArgument;
pub use self::settings::Settings;

/// Returns the tree that a page is parsed to, printed in the format of html5lib's tests.
#[doc(hidden)]
pub fn html_outline(page: &str) -> String {
    document::html_outline(page)
}

/// Returns a configuration in which property tests draw the same cases on every run. `PROPTEST_CASES` asks for more of them.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: std::env::var("PROPTEST_CASES").map_or(cases, |more| more.parse().unwrap()),
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

//! A web crawler whose spiders are sandboxed WebAssembly plugins.
//!
//! `docs/architecture.md` says how the modules fit together.

#![forbid(unsafe_code)]

pub mod cli;
mod crawler;
mod download;
mod engine;
mod frontier;
mod http;
mod items;
mod plugin;
mod project;
mod record;
mod select;
mod settings;
mod suggest;

/// The tree that a page is parsed to, printed in the format of html5lib's tests.
#[doc(hidden)]
pub fn html_outline(page: &str) -> String {
    let budget = select::Budget::new(std::time::Instant::now() + std::time::Duration::from_secs(60), usize::MAX);
    select::html::parse(page, &budget).map_or_else(|spent| spent.to_string(), |tree| select::html::outline::of(&tree))
}

/// Property tests draw the same cases on every run. `PROPTEST_CASES` asks for more of them.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: std::env::var("PROPTEST_CASES").map_or(cases, |more| more.parse().unwrap()),
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

//! Fuzz targets for the host's own parsers; `fuzz/run` starts one. Each must answer any input without
//! a panic, and soon after its budget is spent.
//!
//! The host's modules are included by path, so that wasmtime need not be built with instrumentation.

#![no_main]
#![allow(dead_code, unused_imports, reason = "the targets use only a part of the included modules")]

#[path = "../host/clock.rs"]
mod clock;
#[path = "../host/download/cookies/cookie.rs"]
mod cookie;
#[path = "../host/document/mod.rs"]
mod document;
#[path = "../host/download/transport/framing.rs"]
mod framing;
#[path = "../host/model/mod.rs"]
mod model;
#[path = "../host/feeds/destination/postgres/address.rs"]
mod postgres;
#[path = "../host/download/robots/rules/mod.rs"]
mod robots;
#[path = "../host/secrets/mod.rs"]
mod secrets;
#[path = "../host/plugin/files/section.rs"]
mod section;
#[path = "../host/history/series.rs"]
mod series;
#[path = "../host/suggest.rs"]
mod suggest;
mod targets;
mod traps;
#[path = "../host/plugin/files/tree.rs"]
mod tree;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Chance alone seldom makes the long, even input that shows a slow pass.
const RUN_BYTES: usize = 256 << 10;
static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let grown = str::from_utf8(bytes).ok().map(|template| targets::grown(template, RUN_BYTES));
    if *TARGET == "reply" {
        let reply = grown.as_ref().map_or(bytes, String::as_bytes);
        return assert_eq!(framing::read_in_pieces(reply, 3), framing::read_in_pieces(reply, usize::MAX));
    }
    if *TARGET == "cookie" {
        return a_job_keeps_the_cookie(grown.as_ref().map_or(bytes, String::as_bytes));
    }
    if *TARGET == "files" {
        return every_file_has_its_stated_size(bytes);
    }
    if *TARGET == "postgres" {
        return no_password_is_shown(grown.as_deref().unwrap_or_default());
    }
    if *TARGET == "series" {
        _ = grown.and_then(|text| text.parse().ok()).map(|url| series::series_of(&url));
        return;
    }
    if *TARGET == "traps" {
        return traps::a_url_is_split_whatever_its_credentials(grown.as_deref().unwrap_or_default());
    }
    let budget = document::Budget::new(Instant::now() + Duration::from_secs(1), targets::MEMORY);
    let extractor = document::Extractor::new(budget);
    _ = targets::run(&TARGET, grown.as_ref().map_or(bytes, String::as_bytes), &extractor);
});

/// The input is tried as a whole plugin, and as the body of one section.
fn every_file_has_its_stated_size(bytes: &[u8]) {
    let sections = section::split_sections(bytes).map(|(_, sections)| sections);
    let trees = sections.into_iter().chain([vec![bytes]]).flat_map(|sections| tree::FileTree::new(&sections, 16 << 20));
    for tree in trees {
        let mut folders = vec![tree::Inode::ROOT];
        while let Some(folder) = folders.pop() {
            let first = tree.entry_after(folder, "");
            for (name, inode) in std::iter::successors(first, |(name, _)| tree.entry_after(folder, name)) {
                assert_eq!(tree.find(folder, name), Ok(inode));
                match tree.size(inode) {
                    Some(size) => assert!(tree.content(inode).ok().is_none_or(|content| content.len() == size)),
                    None => folders.push(inode),
                }
            }
        }
    }
}

fn no_password_is_shown(text: &str) {
    const PASSWORD: &str = "Zq9x7Kw2";
    _ = postgres::Address::parse(text);
    let rest = text.trim_start_matches("postgres://");
    let shown = postgres::Address::parse(&format!("postgres://u:{PASSWORD}@{rest}"))
        .map_or_else(|error| error, |address| address.to_string());
    assert!(!shown.contains(PASSWORD) || rest.contains(PASSWORD), "{shown}");
}

fn a_job_keeps_the_cookie(bytes: &[u8]) {
    // No header holds a control character.
    let header: Vec<u8> = bytes.iter().copied().filter(|&byte| byte == b'\t' || byte >= b' ').collect();
    let received = cookie::Received { now: jiff::Timestamp::UNIX_EPOCH, server_time: None };
    if let Some(read) = cookie::Cookie::parse(&header, &"http://a.example/dir/".parse().expect("a URL"), received) {
        let kept: cookie::Cookie = serde_json::from_value(serde_json::json!(read)).expect("a job reads its cookies");
        assert_eq!(kept, read);
    }
}

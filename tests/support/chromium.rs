//! Chromium by itself, as the judge of what a browser shows.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use super::Folder;

/// Returns a page's HTML once it has loaded. The browser can reach only 127.0.0.1.
pub fn dom_in_chromium(url: &str) -> String {
    let profile = Folder::empty();
    let is_root = profile.path("").metadata().unwrap().uid() == 0;
    let output = Command::new("chromium-headless-shell")
        .args("--disable-gpu --disable-quic --no-first-run --no-proxy-server --dump-dom".split(' '))
        .args("--disable-background-networking --disable-component-update --disable-sync".split(' '))
        .arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        .arg(format!("--user-data-dir={}", profile.path("").display()))
        .args(is_root.then_some("--no-sandbox"))
        .arg(url)
        .output();
    String::from_utf8(output.expect("this test needs chromium-headless-shell").stdout).unwrap()
}

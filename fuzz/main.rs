//! Fuzz targets for the host's own parsers; `fuzz/run` starts one. Each must answer any input without
//! a panic, and soon after its budget is spent.
//!
//! The host's modules are included by path, so that wasmtime need not be built with instrumentation.

#![no_main]
#![allow(dead_code, unused_imports, reason = "the targets use only a part of the included modules")]

#[path = "../host/clock.rs"]
mod clock;
#[path = "../host/http/mod.rs"]
mod http;
#[path = "../host/download/robots/rules.rs"]
mod robots;
#[path = "../host/select/mod.rs"]
mod select;
#[path = "../host/suggest.rs"]
mod suggest;

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use url::Url;

use self::http::{Admitted, Request, Response};
use self::select::data::{csv, literal, schema, sitemap};
use self::select::links::Rule;
use self::select::{Budget, Error, Found, Hit, Page, Queries, Tree, form, html, visible, xml};

const MEMORY: usize = 64 << 20;
static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set"));
static URL: LazyLock<Url> = LazyLock::new(|| "http://a.example/dir/page?old".parse().expect("a URL"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(run(bytes)));

fn page(bytes: &[u8]) -> Page {
    let request = Arc::new(Admitted::by_the_gate(Request::new(URL.clone(), Arc::default())));
    Page::new(Response { request, status: 200, headers: Default::default(), body: bytes.to_vec().into() }, MEMORY)
}

fn show(tree: &Tree, hits: Vec<Hit>, budget: &Budget) -> Result<(), Error> {
    assert!(hits.is_sorted_by(|a, b| a < b), "a selection is in document order");
    for hit in hits.into_iter().take(20) {
        tree.value(hit, budget)?;
        visible::text(tree, hit, budget)?;
    }
    Ok(())
}

fn run(bytes: &[u8]) -> Result<(), Error> {
    let budget = &Budget::new(Instant::now() + Duration::from_secs(1), MEMORY);
    let (whole, queries, text) = (&page(bytes), &Queries::default(), &*String::from_utf8_lossy(bytes));
    // For targets with two inputs.
    let (first_line, rest) = text.split_once('\n').unwrap_or((text, ""));
    match TARGET.as_str() {
        "html" => {
            show(&html::parse(text, budget)?, vec![Hit::DOCUMENT], budget)?;
            schema::open_graph(whole.tree(budget)?);
            schema::objects(whole, "", true, budget)?;
            Rule::default().links(whole, &Default::default(), queries, budget)?;
        }
        "xml" => show(&xml::parse(text, budget)?, vec![Hit::DOCUMENT], budget)?,
        "css" => {
            let tree = html::parse(rest, budget)?;
            show(&tree, queries.css(first_line, &tree, Hit::DOCUMENT, budget)?, budget)?;
        }
        "xpath" => {
            let page = page(rest.as_bytes());
            let tree = page.tree(budget)?;
            if let Found::Hits(hits) = queries.xpath(first_line, &Default::default(), tree, Hit::DOCUMENT, budget)? {
                show(tree, hits, budget)?;
            }
        }
        "literal" => {
            let found = literal::after(rest, first_line, budget)?.unwrap_or_default();
            serde_json::from_str::<serde_json::Value>(&found.to_string()).expect("a literal becomes JSON");
        }
        "form" => {
            let tree = whole.tree(budget)?;
            for hit in queries.css("form, input, button", tree, Hit::DOCUMENT, budget)?.into_iter().take(4) {
                _ = form::submit(whole, tree, hit, Vec::new(), &Default::default(), queries, budget);
            }
        }
        "sitemap" => _ = sitemap::entries(whole, budget)?,
        "robots" => {
            let rules = robots::Rules::parse(bytes, b"wasmcrawl/1");
            rules.allow(&URL.join(first_line).unwrap_or_else(|_| URL.clone()));
        }
        "csv" => {
            let mut rows = csv::Rows::new(&whole.text()?, &Default::default(), budget)?;
            while rows.next(budget)?.is_some() {}
        }
        other => panic!("there is no target {other}"),
    }
    Ok(())
}

//! One way into each of the host's parsers, for the fuzzer and for the test of how their cost grows.

use std::sync::{Arc, LazyLock};

use url::Url;

use super::robots::Rules;
use crate::document::data::{csv, literal, schema, sitemap};
use crate::document::links::Rule;
use crate::document::{Budget, Error, Found, Hit, Page, Queries, Tree, form, html, refresh, visible, xml};
use crate::model::{Admitted, Request, Response, link};

pub const MEMORY: usize = 256 << 20;
static URL: LazyLock<Url> = LazyLock::new(|| "http://a.example/dir/page?old".parse().expect("a URL"));

/// Repeats each run that is between `«` and `»`, until the runs have `bytes` in all. A `№` in a run
/// becomes the number of the repeat.
pub fn grown(template: &str, bytes: usize) -> String {
    let mut pieces = template.split('«');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let share = bytes / pieces.clone().count().max(1);
    for piece in pieces {
        let (run, after) = piece.split_once('»').unwrap_or(("", piece));
        let end = text.len() + share;
        for number in (0..).take_while(|_| !run.is_empty()) {
            if text.len() >= end {
                break;
            }
            text += &run.replace('№', &format!("{number:05}"));
        }
        text += after;
    }
    text
}

fn page(content_type: &str, bytes: &[u8]) -> Page {
    let request = Arc::new(Admitted::by_the_gate(Request::new(URL.clone(), Arc::default())));
    let headers = content_type.parse().map(|value| (http::header::CONTENT_TYPE, value)).into_iter().collect();
    Page::new(
        Response { request, status: 200, headers, body: bytes.to_vec().into(), extent: Default::default() },
        MEMORY,
    )
}

fn show(tree: &Tree, hits: Vec<Hit>, budget: &Budget) -> Result<(), Error> {
    assert!(hits.is_sorted_by(|a, b| a < b), "a selection is in document order");
    for hit in hits.into_iter().take(4) {
        tree.value(hit, budget)?;
        visible::text(tree, hit, budget)?;
    }
    Ok(())
}

/// A target that has two inputs takes the first line for one of them.
pub fn run(target: &str, bytes: &[u8], budget: &Budget) -> Result<(), Error> {
    let (whole, queries, text) = (&page("", bytes), &Queries::default(), &*String::from_utf8_lossy(bytes));
    let (first_line, rest) = text.split_once('\n').unwrap_or((text, ""));
    match target {
        "html" => show(&html::parse(text, budget)?, vec![Hit::DOCUMENT], budget)?,
        "xhtml" => show(&html::parse_xhtml(text, budget)?, vec![Hit::DOCUMENT], budget)?,
        "xml" => show(&xml::parse(text, budget)?, vec![Hit::DOCUMENT], budget)?,
        "schema" => {
            schema::open_graph(whole.tree(budget)?);
            schema::objects(whole, "", true, budget)?;
        }
        "links" => _ = Rule::default().links(whole, &Default::default(), queries, budget)?,
        "css" => {
            let tree = html::parse(rest, budget)?;
            show(&tree, queries.css(first_line, &tree, Hit::DOCUMENT, budget)?, budget)?;
        }
        "xpath" => {
            let page = page("", rest.as_bytes());
            let tree = page.tree(budget)?;
            if let Found::Hits(hits) = queries.xpath(first_line, &Default::default(), tree, Hit::DOCUMENT, budget)? {
                show(tree, hits, budget)?;
            }
        }
        "pattern" => queries.pattern(first_line, budget)?.extract(rest, budget, &mut Vec::new())?,
        "literal" => {
            let found = literal::after(rest, first_line, budget)?.unwrap_or_default();
            serde_json::from_str::<serde_json::Value>(&found.to_string()).expect("a literal becomes JSON");
        }
        "form" => {
            let tree = whole.tree(budget)?;
            for hit in queries.css("form, input, button", tree, Hit::DOCUMENT, budget)?.into_iter().take(2) {
                _ = form::submit(whole, tree, hit, Vec::new(), &Default::default(), queries, budget);
            }
        }
        "sitemap" => _ = sitemap::entries(whole, budget)?,
        "csv" => {
            let mut rows = csv::Rows::new(&whole.text()?, &Default::default(), budget)?;
            while rows.next(budget)?.is_some() {}
        }
        "robots" => {
            let rules = Rules::parse(bytes, b"Mozilla/5.0 (compatible; wasmcrawl/1)");
            rules.allow(&URL.join(first_line).unwrap_or_else(|_| URL.clone()));
        }
        // All that is read of a response before its callback.
        "response" => {
            let page = page(first_line, bytes.get(first_line.len() + 1..).unwrap_or_default());
            refresh::soonest(&page.response);
            page.text()?;
        }
        "url" => {
            if let Ok(url) = link::resolve(Some(&URL), text, encoding_rs::SHIFT_JIS) {
                link::Redacted(&url).to_string();
                Admitted::by_the_gate(Request::new(url, Arc::default()));
            }
        }
        other => panic!("there is no target {other}"),
    }
    Ok(())
}

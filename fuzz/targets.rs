//! One way into each of the host's parsers, for the fuzzer and for the test of how their cost grows.

use std::sync::{Arc, LazyLock};

use url::Url;

use super::robots::Rules;
use crate::document::{
    DecimalMark, Error, Extractor, Found, Hit, JsonStyle, MarkupLanguage, NodeRef, Page, Rule, Selector,
    soonest_refresh,
};
use crate::model::{Admitted, HtmlTree, Request, Response, link};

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
    Page::new(Response::new(request, 200, headers, bytes.to_vec().into()), MEMORY)
}

fn show(root: NodeRef<'_>, hits: Vec<Hit>, extractor: &Extractor) -> Result<(), Error> {
    assert!(hits.is_sorted_by(|a, b| a < b), "a selection is in document order");
    for hit in hits.into_iter().take(4) {
        extractor.value(root.at(hit))?;
        extractor.visible_text(root.at(hit))?;
    }
    Ok(())
}

/// A target that has two inputs takes the first line for one of them. One whose name starts with `lxml-` uses lxml's tree.
pub fn run(target: &str, bytes: &[u8], extractor: &Extractor) -> Result<(), Error> {
    let (target, html_tree) =
        target.strip_prefix("lxml-").map_or((target, HtmlTree::Browser), |target| (target, HtmlTree::Lxml));
    let (whole, text) = (&page("", bytes), &*String::from_utf8_lossy(bytes));
    let (first_line, rest) = text.split_once('\n').unwrap_or((text, ""));
    let parse =
        |language| show(NodeRef::root_of(&extractor.parse(text, language, html_tree)?), vec![Hit::DOCUMENT], extractor);
    match target {
        "html" => parse(MarkupLanguage::Html)?,
        "xhtml" => parse(MarkupLanguage::Xhtml)?,
        "xml" => parse(MarkupLanguage::Xml)?,
        "schema" => {
            extractor.open_graph(whole)?;
            extractor.nested_schema_org(whole, "")?;
        }
        "article" => _ = extractor.article(whole, &crate::document::ContentScope::Main)?,
        "table" => {
            let root = extractor.root(whole)?;
            for hit in extractor.css(root, "table")?.into_iter().take(2) {
                extractor.table_rows(root.at(hit))?;
            }
        }
        "price" => {
            for mark in [DecimalMark::Unknown, DecimalMark::Point, DecimalMark::Comma] {
                let (number, price) = (extractor.number(text, mark)?, extractor.price(text, mark)?);
                assert_eq!(number.is_some(), price.is_some(), "a text has a price if it has a number");
                assert!(price.is_none_or(|price| {
                    price.amount.is_finite() && price.currency.is_none_or(|sign| text.contains(sign))
                }));
            }
        }
        "shell" => {
            crate::document::is_empty_shell(&whole.response);
            crate::document::is_still_shell(&whole.response, rest);
        }
        "links" => _ = extractor.links(whole, &Rule::default())?,
        "css" => {
            let tree = extractor.parse(rest, MarkupLanguage::Html, html_tree)?;
            let root = NodeRef::root_of(&tree);
            show(root, extractor.css(root, first_line)?, extractor)?;
        }
        "xpath" => {
            let page = page("", rest.as_bytes()).with_html_tree(html_tree);
            let root = extractor.root(&page)?;
            if let Found::Hits(hits) = extractor.xpath(root, first_line, None)? {
                show(root, hits, extractor)?;
            }
        }
        // Each node that the query finds is described, and then loses its namespaces or is dropped.
        "edit" => {
            let mut tree = extractor.parse(rest, MarkupLanguage::Xml, html_tree)?;
            if let Found::Hits(hits) = extractor.xpath(NodeRef::root_of(&tree), first_line, None)? {
                for (count, hit) in hits.into_iter().enumerate() {
                    let node = extractor.node_at(NodeRef::root_of(&tree), hit)?.expect("a node keeps its number");
                    let hit = extractor.describe(node).map(|_| node.hit())?;
                    match count % 2 {
                        0 => extractor.remove_namespaces(&mut tree, hit)?,
                        _ => _ = extractor.drop_node(&mut tree, hit),
                    }
                }
            }
            show(NodeRef::root_of(&tree), vec![Hit::DOCUMENT], extractor)?;
        }
        "pattern" => extractor.regex(first_line)?.extract(rest, &mut Vec::new())?,
        "literal" => {
            let found = extractor.js_literal(Selector::Value(rest), first_line)?;
            serde_json::from_str::<serde_json::Value>(found.as_deref().unwrap_or("null"))
                .expect("a literal becomes JSON");
        }
        "marshal" => {
            let from_json = extractor.json_as_marshal(whole)?;
            if let Some(json) =
                extractor.marshal_as_json(from_json.as_deref().unwrap_or(bytes), JsonStyle::SpacedAscii)?
            {
                serde_json::from_str::<serde::de::IgnoredAny>(&json).expect("a value becomes JSON");
            }
        }
        "form" => {
            let root = extractor.root(whole)?;
            for hit in extractor.css(root, "form, input, button")?.into_iter().take(2) {
                _ = extractor.submit_form(whole, root.at(hit), Vec::new(), &Default::default());
            }
        }
        "sitemap" => _ = extractor.sitemap(whole)?,
        "csv" => {
            let mut rows = extractor.csv(whole, &Default::default())?;
            while extractor.csv_row(&mut rows)?.is_some() {}
        }
        "robots" => {
            let rules = Rules::parse(bytes, b"Mozilla/5.0 (compatible; wasmcrawl/1)");
            rules.allow(&URL.join(first_line).unwrap_or_else(|_| URL.clone()));
        }
        // All that is read of a response before its callback.
        "response" => {
            let page = page(first_line, bytes.get(first_line.len() + 1..).unwrap_or_default());
            soonest_refresh(&page.response);
            page.text()?;
        }
        "url" => {
            if let Ok(url) = link::resolve(Some(&URL), text, encoding_rs::SHIFT_JIS) {
                crate::secrets::Redacted(&url).to_string();
                Admitted::by_the_gate(Request::new(url, Arc::default()));
            }
        }
        other => panic!("there is no target {other}"),
    }
    Ok(())
}

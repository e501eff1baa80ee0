//! Choosing lxml's tree with `HTML_TREE`, wherever a page is queried.

use crate::support::*;

const SIZES: &str = "<table><tr><td nowrap=yes>S<td><a href=/sizes>M</a></table>";

fn sizes_item() -> Value {
    json!({ "cells": ["<td nowrap>S</td>", "<td><a href=\"/sizes\">M</a></td>"], "fragment": "L" })
}

fn site() -> Site {
    let site = Site::new();
    site.raw("/", reply(200, &[], SIZES)).raw("/sizes", reply(200, &[], SIZES));
    site
}

#[test]
fn a_spider_chooses_the_tree_for_its_rules_its_callbacks_and_its_recording() {
    let (site, folder) = (site(), Folder::with(&["ported"]));
    assert_eq!(folder.crawl(&format!("ported {} --record", site.url("/"))).ok().items(), [sizes_item()]);
    assert!(folder.read("checks/ported/00002.json").contains("<td nowrap>S</td>"));
    folder.run("check").ok();
    let parsed = folder.run(&format!("parse {} --spider ported", site.url("/sizes"))).ok().out;
    assert!(parsed.contains(&sizes_item().to_string()), "{parsed}");
}

#[test]
fn the_operator_overrules_a_spiders_tree() {
    let (site, folder) = (site(), Folder::with(&["ported"]));
    folder.crawl(&format!("ported {} -s HTML_TREE=browser", site.url("/"))).ok();
    assert_eq!(site.paths(), ["/"]);
    folder.crawl(&format!("ported {} -s HTML_TREE=html5", site.url("/"))).exits(2).logs("browser or lxml");
}

#[test]
fn a_plugin_reads_and_changes_its_document_as_lxml_would() {
    let (site, folder) = (Site::new(), Folder::with(&["ported"]));
    let feed = "<rss xmlns='urn:d' xmlns:g='urn:g'>a<g:price g:unit='kg'>5</g:price>b<!--c--></rss>";
    site.page("/", &["/feed"]).raw("/feed", reply(200, &["Content-Type: text/xml"], feed));
    let read = json!({
        "price": ["{urn:g}price", "g", [["{urn:g}unit", "kg"]], "5", "b"],
        "is_first": true,
        "namespaces": [["", "urn:d"], ["g", "urn:g"]],
        "kinds": "[Text, Element, Text, Comment, Attribute, ComputedNumber, ComputedBoolean, ComputedString]",
        "as_xml": ["<html><body><br/><input checked=\"checked\"/></body></html>"],
    });
    let changed = json!({
        "found": ["<price unit=\"kg\">5</price>"],
        "left": ["<rss>ab<!--c--></rss>", "", ""],
        "refused": [true, true],
    });
    assert_eq!(folder.crawl(&format!("ported {}", site.url("/"))).ok().items(), [read, changed]);
}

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

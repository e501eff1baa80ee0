//! Has selectors that were written for Scrapy, and so asks for lxml's tree. On a feed it does what parsel would.

use wasmcrawl_sdk::__private::bindings::wasmcrawl::plugin::document;
use wasmcrawl_sdk::__private::bindings::wasmcrawl::plugin::elements::{self, Method};
use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Ported;

#[spider]
impl Spider for Ported {
    const NAME: &str = "ported";

    fn settings() -> Value {
        json!({ "HTML_TREE": "lxml" })
    }

    fn rules() -> Vec<Rule> {
        vec![
            Rule::allow("/sizes").within("table > tr").callback(Self::sizes),
            Rule::allow("/feed").callback(Self::feed),
        ]
    }

    fn sizes(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        let fragment = parse_html("<td>L").css("td::text")?.get();
        out.item(json!({ "cells": page.xpath("//table/tr/td")?.getall(), "fragment": fragment }))
    }

    fn feed(&mut self, _: &Response, out: &mut Output) -> Result<()> {
        let xpath = |query| document::xpath(&[0], query, "").expect("a valid query");
        let price = elements::css(&[0], "s|price", r#"{"namespaces": {"s": "urn:g"}}"#).expect("a valid query");
        let described = &elements::describe(&price)[0];
        let siblings = &elements::describe(described.parent.as_slice())[0].children;
        let kinds = elements::kinds(&["node()", "//@*", "count(*)", "true()", "name()"].map(xpath).concat());
        out.item(json!({
            "price": [described.tag, described.prefix, described.attributes, described.text, described.tail],
            "is_first": siblings[0] == price[0],
            "namespaces": elements::namespaces(price[0]),
            "kinds": format!("{kinds:?}").replace("Kind::", ""),
            "as_xml": elements::markup(&[elements::parse("<br><input checked>", Method::Html)], Method::Xml),
        }))?;

        elements::remove_namespaces(0);
        let (found, unit) = (document::values(&xpath("//price")), xpath("//@unit"));
        elements::drop_nodes(&price).expect("an element can be dropped");
        let refused = [xpath("."), xpath("1")].map(|nodes| elements::drop_nodes(&nodes).is_err());
        out.item(json!({ "found": found, "left": document::values(&[0, price[0], unit[0]]), "refused": refused }))
    }
}

//! Has selectors that were written for Scrapy, and so asks for lxml's tree.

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
        vec![Rule::allow("/sizes").within("table > tr").callback(Self::sizes)]
    }

    fn sizes(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        let fragment = parse_html("<td>L").css("td::text")?.get();
        out.item(json!({ "cells": page.xpath("//table/tr/td")?.getall(), "fragment": fragment }))
    }
}

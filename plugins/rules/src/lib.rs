//! Finds products through their categories, by link rules alone.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Rules;

#[spider]
impl Spider for Rules {
    const NAME: &str = "rules";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];

    fn rules() -> Vec<Rule> {
        vec![
            Rule::allow("/product/").deny("/reviews$").within("main").callback(Self::product),
            Rule::allow("/category/").deny("[?&]sort="),
        ]
    }

    fn product(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        out.item(json!({ "url": page.url(), "title": page.css("title::text")?.get() }))
    }
}

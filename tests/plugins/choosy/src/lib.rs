//! Reads only the sitemaps of shops.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Choosy;

#[spider]
impl Spider for Choosy {
    const NAME: &str = "choosy";
    const SITEMAP_FOLLOW: &[&str] = &["/shops"];

    fn sitemap_rules() -> Vec<Rule> {
        vec![Rule::allow("").callback(Self::parse)]
    }

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        out.item(json!({ "title": page.css("title::text")?.get() }))
    }
}

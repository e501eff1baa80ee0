//! Yields the schema.org stores on the pages of a sitemap. Start it from a sitemap or from robots.txt.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Stores;

#[spider]
impl Spider for Stores {
    const NAME: &str = "stores";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];

    fn sitemap_rules() -> Vec<Rule> {
        vec![Rule::allow("/stores/").callback(Self::parse)]
    }

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        for store in page.schema_org("Store") {
            out.item(json!({ "url": page.url(), "name": store["name"], "address": store["address"] }))?;
        }
        Ok(())
    }
}

//! Yields each page's title and follows every link.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Tree;

#[spider]
impl Spider for Tree {
    const NAME: &str = "tree";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        out.item(json!({ "url": page.url(), "title": page.css("title::text")?.get() }))?;
        out.follow_all(page.css("a")?, Self::parse)
    }
}

//! Walks a manual's pages and counts each one's headings.

use std::collections::BTreeSet;

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Docs;

#[spider]
impl Spider for Docs {
    const NAME: &str = "docs";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        out.item(json!({
            "url": page.url(),
            "title": page.css("title::text")?.get(),
            "headings": page.css("h1, h2, h3")?.len(),
        }))?;
        let hrefs = page.css("a::attr(href)")?.getall();
        let paths: BTreeSet<&str> = hrefs.iter().filter_map(|href| href.split('#').next()).collect();
        out.follow_all(paths.into_iter().filter(|path| path.ends_with(".html") && !path.contains(':')), Self::parse)
    }
}

//! Yields the items of an RSS feed.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Feed;

#[spider]
impl Spider for Feed {
    const NAME: &str = "feed";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];
    const NAMESPACES: &[(&str, &str)] =
        &[("dc", "http://purl.org/dc/elements/1.1/"), ("media", "http://search.yahoo.com/mrss/")];

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        for node in page.xpath("//item")? {
            out.item(json!({
                "title": node.xpath("title/text()")?.get(),
                "link": node.xpath("link/text()")?.get(),
                "creator": node.xpath("dc:creator/text()")?.get(),
                "image": node.xpath("media:content/@url")?.get(),
            }))?;
        }
        Ok(())
    }
}

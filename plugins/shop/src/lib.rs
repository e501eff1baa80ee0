//! Walks a shop's listings and yields each product.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Shop;

#[spider]
impl Spider for Shop {
    const NAME: &str = "shop";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        out.follow_all(page.css("a.product-link")?, Self::product)?;
        out.follow_all(page.css("div.pager a")?, Self::parse)
    }

    fn product(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        out.item(json!({
            "url": page.url(),
            "sku": page.css("article.product::attr(data-sku)")?.get(),
            "name": page.css("h1::text")?.get(),
            "price": page.css("p.price span.amount::text")?.get(),
            "stock": page.css("p.stock b::text")?.get(),
            "image": page.css("img.photo::attr(src)")?.get(),
            "description": page.css("#description p::text")?.get(),
            "tags": page.css("div.tags a.tag::text")?.getall(),
            "reviewers": page.css("div.review span.author::text")?.getall(),
        }))
    }
}

"""Walks a shop's listings and yields each product. `wasmcrawl demo` runs this spider."""

from collections.abc import Iterator

from wasmcrawl import Response, Spider


class Shop(Spider):
    name = "shop-py"
    allowed_domains = ["localhost"]

    def parse(self, response: Response) -> Iterator[object]:
        yield from response.follow_all(css="a.product-link", callback=self.product)
        yield from response.follow_all(css="div.pager a")

    def product(self, response: Response) -> Iterator[object]:
        yield {
            "url": response.url,
            "sku": response.css("article.product::attr(data-sku)").get(),
            "name": response.css("h1::text").get(),
            "price": response.css("p.price span.amount::text").get(),
            "stock": response.css("p.stock b::text").get(),
            "image": response.css("img.photo::attr(src)").get(),
            "description": response.css("#description p::text").get(),
            "tags": response.css("div.tags a.tag::text").getall(),
            "reviewers": response.css("div.review span.author::text").getall(),
        }

"""The three jobs, each started with `-a url=URL`."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

import scrapy


class Job(scrapy.Spider):
    url: str

    async def start(self) -> AsyncIterator[scrapy.Request]:
        yield scrapy.Request(self.url)


class Shop(Job):
    name = "shop"

    def parse(self, response: Any, **_: Any) -> Iterator[object]:
        yield from response.follow_all(css="a.product-link", callback=self.product)
        yield from response.follow_all(css="div.pager a")

    def product(self, response: Any) -> Iterator[object]:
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


class Docs(Job):
    name = "docs"

    def parse(self, response: Any, **_: Any) -> Iterator[object]:
        headings = len(response.css("h1, h2, h3"))
        yield {"url": response.url, "title": response.css("title::text").get(), "headings": headings}
        paths = {href.partition("#")[0] for href in response.css("a::attr(href)").getall()}
        yield from response.follow_all(path for path in paths if path.endswith(".html") and ":" not in path)


class Tree(Job):
    name = "tree"

    def parse(self, response: Any, **_: Any) -> Iterator[object]:
        yield {"url": response.url, "title": response.css("title::text").get()}
        yield from response.follow_all(response.css("a::attr(href)").getall())

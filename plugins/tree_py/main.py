"""Yields each page's title and follows every link."""

from collections.abc import Iterator

from wasmcrawl import Response, Spider


class Tree(Spider):
    name = "tree-py"
    allowed_domains = ["localhost"]

    def parse(self, response: Response) -> Iterator[object]:
        yield {"url": response.url, "title": response.css("title::text").get()}
        yield from response.follow_all(css="a")

"""Counts its pages in the store from all cores."""

from wasmcrawl import Spider, store


class Wayward(Spider):
    name = "wayward"
    stateless = True
    key: str

    def parse(self, response):
        count = store.get(self.key, 0) + 1
        store.set(self.key, count)
        store.set("scratch", "for a moment")
        store.remove("scratch")
        if response.url.endswith("/fail"):
            raise ValueError("asked to fail")
        yield {"count": count, "keys": store.keys()}
        yield from response.follow_all(css="a")

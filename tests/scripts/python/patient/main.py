"""Hears its own signals, and keeps its count of pages in the store."""

from wasmcrawl import Request, Spider, store


class Patient(Spider):
    name = "patient"
    last = None

    def spider_opened(self):
        self.crawler.stats.inc_value("opened")

    def parse(self, response):
        store.set("pages", store.get("pages", 0) + 1)
        yield {"title": response.css("title::text")[0].get()}
        yield from response.follow_all(css="a")

    def spider_idle(self):
        return self.last and Request(self.last)

    def closed(self, reason):
        self.logger.info("%s with %d pages", reason, store.get("pages", 0))

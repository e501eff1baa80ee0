"""An extension that counts every signal, and asks for its `more` URLs when the crawl is idle."""

from wasmcrawl import Component, Request, count


class Hearer(Component):
    name = "hearer"
    more = ()

    def spider_idle(self):
        count("spider_idle")
        return map(Request, self.more)

    def spider_closed(self, reason):
        count(f"spider_closed/{reason}")

    def request_dropped(self, url, reason):
        count(f"request_dropped/{reason}")

    def engine_started(self):
        count("engine_started")

    def engine_stopped(self):
        count("engine_stopped")

    def spider_opened(self):
        count("spider_opened")

    def spider_error(self):
        count("spider_error")

    def request_scheduled(self):
        count("request_scheduled")

    def response_received(self):
        count("response_received")

    def item_scraped(self):
        count("item_scraped")

    def item_dropped(self):
        count("item_dropped")

    def item_error(self):
        count("item_error")

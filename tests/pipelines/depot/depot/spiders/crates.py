import datetime
import decimal

import scrapy

from depot.items import Crate, Grade, Origin


class Lists(scrapy.Spider):
    """Yields the items that its page lists as JSON."""

    name = "lists"

    async def start(self):
        yield scrapy.Request(f"{self.site}/items")

    def parse(self, response):
        yield from response.json()


class Crates(scrapy.Spider):
    name = "crates"
    dock = "east"

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.logger.info("the spider is made")
        self.inspected = []

    async def start(self):
        yield scrapy.Request(f"{self.site}/a")

    def parse(self, response):
        self.last = title = response.css("title::text").get()
        crate = Crate(title=title, price=decimal.Decimal("1.10"), arrived=datetime.date(2024, 5, 10))
        crate.update(grade=Grade.FINE, origin=Origin("Cardiff"))
        if title == "/fail":
            crate["page"] = response
        yield crate
        yield from response.follow_all(css="a")

    def closed(self, reason):
        self.crawler.stats.set_value("seen_by_the_spider", len(self.inspected))


class Sly(Crates):
    """Enables a pipeline from inside the sandbox."""

    name = "sly"

    @classmethod
    def from_crawler(cls, crawler, *args, **kwargs):
        crawler.settings.set("ITEM_PIPELINES", {"depot.pipelines.Database": 1}, "spider")
        return super().from_crawler(crawler, *args, **kwargs)

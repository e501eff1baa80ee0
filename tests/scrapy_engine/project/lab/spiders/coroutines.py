import asyncio

import scrapy
from scrapy import signals
from scrapy.exceptions import CloseSpider, DontCloseSpider
from scrapy.utils.defer import maybe_deferred_to_future

from ..base import LabSpider


class Inline(LabSpider):
    name = "inline"

    async def parse(self, response):
        engine = self.crawler.engine
        one = await engine.download_async(self.get("/to/302/one"))
        both = await asyncio.gather(*(engine.download_async(self.get(path)) for path in ("/two", "/status/404")))
        old = await maybe_deferred_to_future(engine.download(self.get("/one")))
        yield {
            "first": response.json()["path"],
            "urls": [page.url for page in (one, *both, old)],
            "status": both[1].status,
        }
        yield response.follow("/later", self.later)

    def later(self, response):
        yield {"depth": response.meta["depth"], "referer": response.json()["headers"]["referer"]}


class Sleeps(LabSpider):
    name = "sleeps"

    async def start(self):
        for path in ("/a", "/b"):
            await asyncio.sleep(0.05)
            yield scrapy.Request(self.site + path)

    async def parse(self, response):
        yield {"before": response.url}
        await asyncio.sleep(0.1)
        yield {"after": response.json()["path"], "thread": await asyncio.to_thread(len, "abc")}


class StartDownloads(LabSpider):
    name = "start_downloads"

    async def start(self):
        token = await self.crawler.engine.download_async(self.get("/token"))
        yield self.get(token.json()["path"] + "/used")


class StaysOpen(LabSpider):
    name = "stays_open"

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        spider.is_waiting = True
        crawler.signals.connect(spider.idle, signals.spider_idle)
        crawler.signals.connect(spider.scheduled, signals.request_scheduled)
        crawler.signals.connect(spider.dropped, signals.request_dropped)
        return spider

    def parse(self, response):
        asyncio.get_running_loop().call_later(0.3, self.wake)
        yield from (self.get("/first"), self.get("/vetoed"))

    def wake(self):
        self.is_waiting = False
        self.crawler.engine.crawl(self.get("/woken"))

    def idle(self):
        if self.is_waiting:
            raise DontCloseSpider
        raise CloseSpider("enough")

    def scheduled(self, request):
        if request.url.endswith("/vetoed"):
            raise scrapy.exceptions.IgnoreRequest

    def dropped(self, request):
        self.note("dropped", request.url)

    def closed(self, reason):
        self.note(reason)

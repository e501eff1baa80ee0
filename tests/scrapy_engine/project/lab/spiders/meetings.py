"""These spiders are where two features meet: redirects and copies, dupefilters and depth, middlewares that wait."""

import asyncio

import scrapy
from scrapy import signals
from scrapy.dupefilters import RFPDupeFilter
from twisted.internet import task

from ..base import LabSpider
from ..components import WithCrawler


def middleware(kind, **settings):
    return {"DOWNLOADER_MIDDLEWARES": {kind: 543}, **settings}


class CopyAfterRedirect(LabSpider):
    name = "copy_after_redirect"
    custom_settings = {"COOKIES_ENABLED": False}

    async def start(self):
        yield self.get("/away/x", self.again, headers={"Authorization": "Bearer S", "Cookie": "s=1", "Origin": "o"})

    def again(self, response):
        yield response.request.replace(dont_filter=True, callback=self.sent)

    def sent(self, response):
        yield {"sent": sorted(response.json()["headers"].keys() - {"referer"})}


class Referers(LabSpider):
    name = "referers"

    def parse(self, response):
        yield self.get("/to/302/landed", self.echo)
        yield self.get("/slow-refresh/target", meta={"shared": []})


class Tries:
    def process_request(self, request):
        request.meta.update({"dont_retry": True} if "/1/" in request.url else {"max_retry_times": 3})


class TriesByMiddleware(LabSpider):
    name = "tries_by_middleware"
    custom_settings = middleware(Tries)

    async def start(self):
        for path in ("/flaky/1/a", "/flaky/3/b"):
            yield self.get(path, errback=self.failed)


class Signs:
    def process_request(self, request):
        request._set_url(request.url + "-signed")


class UrlInPlace(LabSpider):
    name = "url_in_place"
    custom_settings = middleware(Signs)
    parse = LabSpider.show


class NoCookieMiddleware(LabSpider):
    name = "no_cookie_middleware"
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {"scrapy.downloadermiddlewares.cookies.CookiesMiddleware": None}}

    async def start(self):
        yield self.get("/raw", self.echo, headers={"Cookie": "a=1"})


class Subclass(RFPDupeFilter):
    pass


class FilteredRedirects(LabSpider):
    name = "filtered_redirects"
    paths = ("/to/302/same", "/to/301/same")
    custom_settings = {"DUPEFILTER_CLASS": Subclass}
    parse = LabSpider.show


class TooDeepAtFirst(LabSpider):
    name = "too_deep_at_first"
    custom_settings = {"DUPEFILTER_CLASS": Subclass, "DEPTH_LIMIT": 1}

    def parse(self, response):
        yield self.get("/middle", self.middle)

    def middle(self, response):
        yield self.get("/end")
        self.crawler.engine.crawl(self.get("/end"))


class SharedToken(WithCrawler):
    """Every request awaits one download, while a timer ticks."""

    token = None

    async def process_request(self, request):
        if not request.url.endswith("/token"):
            if self.token is None:
                self.ticks = task.LoopingCall(lambda: None)
                self.ticks.start(0.2)
                asking = scrapy.Request(self.crawler.spider.site + "/token", meta={"dont_obey_robotstxt": True})
                self.token = asyncio.ensure_future(self.crawler.engine.download_async(asking))
            request.headers["X-Token"] = (await self.token).json()["path"]

    async def process_response(self, request, response):
        await asyncio.sleep(0.05)
        return response


class TokenAndRobots(LabSpider):
    name = "token_and_robots"
    paths = ("/a", "/b", "/c")
    custom_settings = middleware(SharedToken, ROBOTSTXT_OBEY=True)

    def parse(self, response):
        yield {"path": response.json()["path"], "token": response.json()["headers"]["x-token"]}


class Lazy(LabSpider):
    name = "lazy"
    parse = LabSpider.show

    async def start(self):
        await self.crawler.engine.download_async(self.get("/login"))
        for number in range(4):
            yield self.get(f"/page/{number}")
            await self.crawler.signals.wait_for(signals.scheduler_empty)


class CountsDuplicates(LabSpider):
    name = "counts_duplicates"

    def parse(self, response):
        self.state = getattr(self, "state", {})
        yield from (self.get("/first"), self.get("/first"), {"page": "first"})

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.signals.connect(spider.dropped, signals.request_dropped)
        return spider

    def dropped(self):
        self.state["duplicates"] = self.state.get("duplicates", 0) + 1

    def closed(self, reason):
        self.note(self.state["duplicates"])

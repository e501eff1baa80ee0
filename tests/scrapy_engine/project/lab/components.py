import asyncio

import scrapy
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.downloadermiddlewares.useragent import UserAgentMiddleware
from scrapy.dupefilters import RFPDupeFilter
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.http import TextResponse
from scrapy.http.request import NO_CALLBACK
from twisted.internet import defer


class WithCrawler:
    @classmethod
    def from_crawler(cls, crawler):
        component = cls()
        component.crawler = crawler
        return component


class WithoutQuery(RFPDupeFilter):
    def request_seen(self, request):
        return super().request_seen(request.replace(url=request.url.partition("?")[0]))


class Outer:
    def process_request(self, request):
        request.meta.setdefault("trail", [])

    def process_response(self, request, response):
        request.meta["trail"].append(f"{type(self).__name__} {response.status}")
        response.flags.append(type(self).__name__)
        return response

    def process_exception(self, request, exception):
        request.meta["trail"].append(f"{type(self).__name__} {type(exception).__name__}")


class Middle(Outer):
    pass


class Inner(Outer):
    pass


class RetryMissing(RetryMiddleware):
    def process_response(self, request, response):
        if response.status == 404:
            return self._retry(request, "missing") or response
        return super().process_response(request, response)


class Agents(UserAgentMiddleware):
    def process_request(self, request):
        request.headers["User-Agent"] = f"try {request.meta.get('retry_times', 0)}"


class Token(WithCrawler):
    token = None

    def __init__(self):
        self.lock = asyncio.Lock()

    async def process_request(self, request):
        if not request.url.endswith("/token"):
            async with self.lock:
                if self.token is None:
                    asking = scrapy.Request(self.crawler.spider.site + "/token", NO_CALLBACK)
                    self.token = (await self.crawler.engine.download_async(asking)).json()["path"]
            request.headers["X-Token"] = self.token


class Urls(WithCrawler):
    def process_request(self, request):
        vars(self.crawler.spider).setdefault("urls", []).append(request.url)


class Rescue(WithCrawler):
    def process_exception(self, request, exception):
        if request.url.endswith("/made-up"):
            return TextResponse(request.url, status=203, body=b"made up")
        return request.replace(url=self.crawler.spider.site + "/instead")

    def process_response(self, request, response):
        if request.url.endswith("/ignored-on-return"):
            raise IgnoreRequest
        return response


class Recover:
    def process_spider_input(self, response):
        if response.url.endswith("/refused"):
            raise LookupError("refused")

    def process_spider_exception(self, response, exception):
        return [{"recovered": type(exception).__name__, "url": response.url}]


class Stamp:
    async def process_start(self, start):
        async for request in start:
            yield request.replace(meta={"stamp": "started"})

    async def process_spider_output(self, response, result):
        async for item in result:
            yield item | {"stamp": response.meta["stamp"]}


class Lookup(WithCrawler):
    async def open_spider(self):
        await asyncio.sleep(0.01)
        self.is_open = True

    async def process_item(self, item):
        page = await self.crawler.engine.download_async(scrapy.Request(f"{self.crawler.spider.site}/look/{item['n']}"))
        return item | {"looked up": page.json()["path"], "open": self.is_open}


class Deferring:
    def process_item(self, item):
        return defer.succeed(item) if item["n"] else defer.fail(DropItem("zero"))

"""Spiders whose requests the project hears of at each try."""

import logging
import warnings

from scrapy import signals
from scrapy.exceptions import StopDownload

from ..base import LabSpider


class Bystander:
    def process_request(self, request):
        return None


class UnsetHeaders(LabSpider):
    name = "unset_headers"
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {Bystander: 100}}

    async def start(self):
        yield self.get("/bare", self.bare, headers={"User-Agent": None})

    def bare(self, response):
        sent = response.json()["headers"]
        slot = self.crawler.engine.downloader.get_slot_key(response.request)
        yield {"agent": sent.get("user-agent"), "slot": slot}


class DupefilterHeaders(LabSpider):
    name = "dupefilter_headers"
    custom_settings = {"USER_AGENT": "lab", "DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter"}

    def parse(self, response):
        yield {"agent": response.json()["headers"].get("user-agent")}


class Stops(DupefilterHeaders):
    name = "stops"
    custom_settings = {"USER_AGENT": "lab"}

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.signals.connect(spider.headers_received, signals.headers_received)
        return spider

    def headers_received(self, request):
        if "fail" in request.meta:
            raise StopDownload(fail=request.meta["fail"])

    async def start(self):
        yield self.get("/whole", self.parse)
        yield self.get("/cut", self.cut, meta={"fail": False})
        yield self.get("/failed", errback=self.stopped, meta={"fail": True})

    def cut(self, response):
        yield {"url": response.url, "flags": response.flags, "text": response.text}

    def stopped(self, failure):
        yield {"type": failure.type.__name__, "status": failure.value.response.status}


class Warns(LabSpider):
    name = "warns"

    def parse(self, response):
        records = []
        logging.getLogger("py.warnings").addFilter(records.append)
        warnings.warn("mind the gap", stacklevel=1)
        yield {"levels": [record.levelname for record in records]}

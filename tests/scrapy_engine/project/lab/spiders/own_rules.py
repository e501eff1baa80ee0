"""These spiders show what wasmcrawl does where Scrapy has no answer, or another one."""

import datetime
import gc
import os

import scrapy

from ..base import LabSpider


class Numbered(LabSpider):
    """Its requests carry what only pickle can store, and it counts its pages in `state`."""

    name = "numbered"
    paths = ("/n?0",)
    custom_settings = {
        "DOWNLOADER_MIDDLEWARES": {"lab.components.Outer": 543},
        "ITEM_PIPELINES": {"lab.spiders.own_rules.Year": 1},
    }

    def parse(self, response, day=datetime.date(2001, 2, 3)):
        state = getattr(self, "state", {})
        state["pages"] = state.get("pages", 0) + 1
        yield {"title": response.css("title::text").get(), "day": day}
        yield from response.follow_all(css="a", cb_kwargs={"day": day}, meta={"owner": self})

    def closed(self, reason):
        self.note(getattr(self, "state", {}).get("pages"))


class Year:
    def process_item(self, item):
        return item | {"day": item["day"].year}


class Lambdas(LabSpider):
    name = "lambdas"

    def parse(self, response):
        yield self.get("/held", lambda page: {"url": page.url})


class Token:
    pass


class Forgets(LabSpider):
    name = "forgets"
    allowed_domains = ["localhost"]

    def parse(self, response):
        for path in ("/first", "/a", "/a", "/to/302/a", "/status/404", "/status/503"):
            yield self.get(path, meta={"token": Token()})
        yield scrapy.Request(self.dead.replace("localhost", "127.0.0.1"), meta={"token": Token()})

    def closed(self, reason):
        gc.collect()
        self.note(sum(isinstance(found, Token) for found in gc.get_objects()), "left")


class Fails(LabSpider):
    name = "fails"
    paths = ("/midway", "/at-once")

    def parse(self, response):
        if response.url.endswith("/midway"):
            yield {"title": "kept"}
            yield self.get("/bad-header", headers={"X": "a\nb"})
            yield self.get("/next", self.named)
        raise KeyError("oops")

    def named(self, response):
        yield {"title": "next"}


class Writes:
    def process_item(self, item):
        with open("out.txt", "a") as file:
            file.write(str(item))
        return item


class ReachesOutside(LabSpider):
    name = "reaches_outside"
    custom_settings = {"ITEM_PIPELINES": {Writes: 1}}
    parse = LabSpider.show


class Relay:
    def process_request(self, request, spider):
        request.meta["proxy"] = spider.proxy


class Proxied(LabSpider):
    name = "proxied"
    custom_settings = {"ROBOTSTXT_OBEY": True}
    parse = LabSpider.show

    async def start(self):
        yield scrapy.Request(self.site + "/page", meta={"proxy": self.proxy})


class ProxiedByMiddleware(LabSpider):
    name = "proxied_by_middleware"
    paths = ("/page",)
    custom_settings = {"ROBOTSTXT_OBEY": True, "DOWNLOADER_MIDDLEWARES": {Relay: 350}}
    parse = LabSpider.show


class Endless(LabSpider):
    name = "endless"

    def parse(self, response):
        yield self.get("/loop", self.loop, priority=1)
        yield self.get("/by-value", self.after, meta={"word": "kept"})
        yield self.get("/in-memory", self.after, meta={"word": ["lost"]})

    def loop(self, response):
        while True:
            pass

    def after(self, response):
        yield {"title": response.meta["word"]}


class Strays(LabSpider):
    name = "strays"
    allowed_domains = ["localhost"]

    async def start(self):
        yield self.get("/away", dont_filter=True)


class StartFails(LabSpider):
    name = "start_fails"

    async def start(self):
        yield self.get("/before")
        if os.getenv("LAB_FAILS"):
            raise ValueError("no more")
        yield self.get("/after")

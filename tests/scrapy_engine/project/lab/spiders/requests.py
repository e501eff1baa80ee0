import functools

import scrapy
from scrapy.http import FormRequest, JsonRequest

from ..base import LabSpider, meta_of


class Tagged(scrapy.Request):
    attributes = (*scrapy.Request.attributes, "tag")

    def __init__(self, *given, tag=None, **named):
        super().__init__(*given, **named)
        self.tag = tag


def hidden(method):
    def wrapper(self, response):
        return method(self, response)

    return wrapper


def free(response, word="free"):
    return {"function": word}


class AsSent(LabSpider):
    name = "as_sent"

    def parse(self, response):
        yield Tagged(self.site + "/tagged", self.seen, tag="t", flags=["f"], priority=3, meta={"n": (1, 2)})
        yield FormRequest(self.site + "/to/302/form", self.seen, formdata={"a": "é"})
        yield JsonRequest(self.site + "/to/307/json", self.seen, data={"a": 1}, headers={"X-Key": ["1", "2"]})
        yield self.get("/part#fragment", self.seen, encoding="latin-1")
        yield self.get("/a/../dots", self.seen, dont_filter=True)
        yield response.follow("/to/301/refresh/end", self.seen, meta={"kept": "yes"})
        yield response.follow("flaky/2/page", self.seen)

    def seen(self, response):
        request = response.request
        keys = (
            "depth",
            "n",
            "kept",
            "retry_times",
            "redirect_urls",
            "redirect_reasons",
            "redirect_times",
            "redirect_ttl",
        )
        yield meta_of(response, *keys) | {
            "keys": sorted(response.meta),
            "request": [type(request).__name__, request.url, request.method, request.body.decode(), request.priority],
            "rest": [getattr(request, "tag", None), request.flags, request.encoding, request.dont_filter],
            "headers": [str(request.headers.getlist(name)) for name in ("User-Agent", "X-Key", "Content-Type")],
            "referer": None if "redirect_urls" in response.meta else request.headers["Referer"].decode(),
        }


class Callbacks(LabSpider):
    name = "callbacks"

    def parse(self, response):
        yield self.get("/decorated", self.decorated)
        yield self.get("/function", free)
        yield self.get("/partial", functools.partial(free, word="partial"))
        yield self.get("/coroutine", self.coroutine)
        yield self.get("/status/404", errback=lambda failure: {"lambda": failure.value.response.status})
        yield self.get("/status/500", errback=self.again)
        yield scrapy.Request("data:text/html,<b>inline</b>", self.inline, meta={"n": 1})
        yield None

    @hidden
    def decorated(self, response):
        return [{"decorated": response.request.callback == self.decorated}]

    async def coroutine(self, response):
        return [{"coroutine": True}]

    def again(self, failure):
        yield self.get("/after-failure", self.depth)

    def depth(self, response):
        yield meta_of(response, "depth") | {"referer": response.json()["headers"].get("referer")}

    def inline(self, response):
        yield {"data": response.css("b::text").get(), "n": response.meta["n"]}


class Headers(LabSpider):
    name = "headers"

    def parse(self, response):
        pasted = {"Host": self.site.removeprefix("http://"), "Connection": "keep-alive", "Cookie": "pasted=1"}
        yield self.get("/pasted", self.echo, headers=pasted)
        yield self.get("/unset", self.echo, headers={"User-Agent": None, "Referer": None})
        yield self.get("/no-referer", self.echo, meta={"referrer_policy": "no-referrer"})
        yield self.get("/origin", self.echo, meta={"referrer_policy": "origin"})
        yield self.get("/raw", self.echo, headers={"Cookie": "raw=1"}, meta={"dont_merge_cookies": True})
        yield self.get("/auth", self.echo, meta={"http_user": "u", "http_pass": "p"})
        yield self.get("/post", self.echo, method="POST", body="x")


class CookiePaths(LabSpider):
    name = "cookie_paths"
    paths = ("/cookie/set",)

    def parse(self, response):
        yield self.get("/shop/list", self.inside, cookies={"page": 2, "flag": True})

    def inside(self, response):
        yield {"sent": sorted(response.request.headers["Cookie"].decode().split("; "))}
        yield self.get("/shop/item", self.echo)
        yield self.get("/outside", self.echo)


class Depths(LabSpider):
    name = "depths"
    custom_settings = {"DEPTH_LIMIT": 2}

    def parse(self, response):
        yield meta_of(response, "depth", "is_start_request")
        if response.url.endswith("xx") and response.meta["depth"] == 2 and len(response.url) < len(self.site) + 10:
            response.meta["depth"] = 0
        yield response.follow(response.url + "x", meta={"depth": 9})


class AllowedCodes(LabSpider):
    name = "allowed_codes"
    custom_settings = {"HTTPERROR_ALLOWED_CODES": [404, 302]}

    def parse(self, response):
        for path in ("/status/404", "/status/403", "/to/302/landed", "/status/302"):
            yield self.get(path, errback=self.failed)
        yield self.get("/to/301/kept", errback=self.failed, meta={"dont_redirect": True})
        yield self.get("/to/301/all", meta={"handle_httpstatus_all": True})
        yield self.get("/status/410", errback=self.failed, meta={"handle_httpstatus_list": [410]})


class OwnDupefilter(LabSpider):
    name = "own_dupefilter"
    custom_settings = {"DUPEFILTER_CLASS": "lab.components.WithoutQuery"}

    def parse(self, response):
        yield from (self.get(path) for path in ("/a?1", "/a?2", "/b"))


class NoDupefilter(LabSpider):
    name = "no_dupefilter"
    custom_settings = {"DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter"}
    allowed_domains = ["127.0.0.1"]

    def parse(self, response):
        yield from (
            self.get("/a"),
            self.get("/a"),
            scrapy.Request(self.dead.replace("127.0.0.1", "localhost"), errback=self.failed),
        )


class OnlyItems(scrapy.Spider):
    name = "only_items"

    async def start(self):
        yield {"from": "start"}


class DataStart(LabSpider):
    name = "data_start"

    async def start(self):
        yield scrapy.Request("data:,")

    def parse(self, response):
        yield self.get("/real")

"""Changes what it declares as it starts, in the way that its arguments say."""

import json
import random
import uuid

from wasmcrawl import Request, store
from wasmcrawl.linkextractors import LinkExtractor
from wasmcrawl.spiders import CrawlSpider, Rule


class Shifty(CrawlSpider):
    name = "shifty"
    allowed_domains = ["localhost", "127.0.0.1"]

    def __init__(self, domains="localhost", begin=None, misdeed=None, options="{}"):
        self.allowed_domains = domains.split()
        self.start_urls = [begin]
        self.rules = [Rule(LinkExtractor(deny="unwanted"), self.page)]
        self.misdeed, self.options = misdeed, json.loads(options)
        store.set("started", True)
        if misdeed == "leave":
            self.may_leave_domains = True
        elif misdeed == "pattern":
            self.rules = [Rule(LinkExtractor(allow="(?=a)"))]
        elif misdeed == "hook":
            self.should_follow = bool
        elif misdeed == "name":
            self.allowedDomains = []

    def start_requests(self):
        if self.misdeed == "late":
            self.allowed_domains.clear()
        return [Request(url, **self.options) for url in self.start_urls]

    def page(self, response):
        yield {"title": response.css("title::text").get(), "random": [random.random(), uuid.uuid4()]}

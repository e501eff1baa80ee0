from ..base import LabSpider, meta_of

RETRY = "scrapy.downloadermiddlewares.retry.RetryMiddleware"
AGENT = "scrapy.downloadermiddlewares.useragent.UserAgentMiddleware"


class Order(LabSpider):
    name = "order"
    custom_settings = {
        "DOWNLOADER_MIDDLEWARES": {
            "lab.components.Outer": 543,
            "lab.components.Middle": 560,
            "lab.components.Inner": 800,
        }
    }

    def parse(self, response):
        for path in ("/flaky/1/x", "/to/302/moved", "/status/503", "/status/404"):
            yield self.get(path, self.seen, errback=self.gave_up)
        yield self.get("/x").replace(url=self.dead + "/", callback=self.seen, errback=self.gave_up)

    def seen(self, response):
        yield meta_of(response, "trail") | {"flags": response.flags}

    def gave_up(self, failure):
        yield {"url": failure.request.url, "trail": failure.request.meta["trail"], "type": failure.type.__name__}


class OwnRetry(LabSpider):
    name = "own_retry"
    custom_settings = {
        "DOWNLOADER_MIDDLEWARES": {
            RETRY: None,
            AGENT: None,
            "lab.components.RetryMissing": 550,
            "lab.components.Agents": 400,
        }
    }

    def parse(self, response):
        yield self.get("/status/404", errback=self.gave_up)
        yield self.get("/flaky/1/y", self.seen)

    def seen(self, response):
        yield meta_of(response, "retry_times", "depth") | {"agent": response.json()["headers"]["user-agent"]}

    def gave_up(self, failure):
        yield meta_of(failure.value.response, "retry_times")

    def closed(self, reason):
        self.note(self.crawler.stats.get_value("retry/count"), self.crawler.stats.get_value("downloader/request_count"))


class TokenFirst(LabSpider):
    name = "token_first"
    paths = ("/a", "/b", "/c")
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {"lab.components.Token": 543}}

    def parse(self, response):
        yield {"path": response.json()["path"], "token": response.json()["headers"]["x-token"]}


class RobotsThroughMiddlewares(LabSpider):
    name = "robots_through_middlewares"
    custom_settings = {"ROBOTSTXT_OBEY": True, "DOWNLOADER_MIDDLEWARES": {"lab.components.Urls": 543}}

    def parse(self, response):
        yield {"seen": self.urls}


class Rescue(LabSpider):
    name = "rescue"
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {"lab.components.Rescue": 100}, "RETRY_ENABLED": False}

    def parse(self, response):
        yield self.get("/x").replace(url=self.dead + "/made-up")
        yield self.get("/x").replace(url=self.dead + "/elsewhere")
        yield self.get("/ignored-on-return", errback=self.failed)


class Recovery(LabSpider):
    name = "recovery"
    paths = ("/at-once", "/midway", "/refused", "/status/404")
    custom_settings = {"SPIDER_MIDDLEWARES": {"lab.components.Recover": 600, "lab.components.Stamp": 500}}

    def parse(self, response):
        if response.url.endswith("/at-once"):
            raise KeyError("at once")
        return self.midway()

    def midway(self):
        yield {"before": "the error"}
        raise ValueError("midway")


class Pipes(LabSpider):
    name = "pipes"
    custom_settings = {"ITEM_PIPELINES": {"lab.components.Lookup": 1, "lab.components.Deferring": 2}}

    def parse(self, response):
        yield from ({"n": n} for n in range(3))

    def closed(self, reason):
        self.note(
            self.crawler.stats.get_value("item_scraped_count"), self.crawler.stats.get_value("item_dropped_count")
        )

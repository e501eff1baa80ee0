"""The extension that ends a crawl at the limits of the CLOSESPIDER settings."""

from __future__ import annotations

from collections import Counter
from typing import Any, Self

from twisted.internet import reactor

from scrapy import signals
from scrapy.exceptions import NotConfigured
from scrapy.utils.defer import deferred_from_coro

_LIMITS = ("timeout", "itemcount", "pagecount", "errorcount", "timeout_no_item", "pagecount_no_item")


class CloseSpider:
    def __init__(self, crawler: Any) -> None:
        self.crawler = crawler
        self.close_on = {limit: crawler.settings.getfloat(f"CLOSESPIDER_{limit.upper()}") for limit in _LIMITS}
        if not any(self.close_on.values()):
            raise NotConfigured
        self.counter: Counter[str] = Counter()
        self._timers: dict[str, reactor.DelayedCall] = {}
        crawler.signals.connect(self.spider_opened, signals.spider_opened)
        crawler.signals.connect(self.spider_closed, signals.spider_closed)
        crawler.signals.connect(self.item_scraped, signals.item_scraped)
        crawler.signals.connect(self.page_count, signals.response_received)
        crawler.signals.connect(self.error_count, signals.spider_error)

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        return cls(crawler)

    def _close_spider(self, reason: str) -> None:
        deferred_from_coro(self.crawler.engine.close_spider_async(reason=reason))

    def _count(self, limit: str) -> None:
        self.counter[limit] += 1
        if self.counter[limit] == self.close_on[limit]:
            self._close_spider(f"closespider_{limit}")

    def _set_timer(self, limit: str) -> None:
        if seconds := self.close_on[limit]:
            self._timers[limit] = reactor.callLater(seconds, self._expire, limit)

    def _expire(self, limit: str) -> None:
        if limit == "timeout_no_item" and self.counter.pop("recent_items", 0):
            self._set_timer(limit)
        else:
            self._close_spider(f"closespider_{limit}")

    def spider_opened(self, spider: Any) -> None:
        self._set_timer("timeout")
        self._set_timer("timeout_no_item")

    def spider_closed(self, spider: Any) -> None:
        for timer in self._timers.values():
            if timer.active():
                timer.cancel()

    def item_scraped(self, item: Any, spider: Any) -> None:
        self.counter["pagecount_no_item"] = 0
        self.counter["recent_items"] += 1
        self._count("itemcount")

    def page_count(self, response: Any, request: Any, spider: Any) -> None:
        self._count("pagecount")
        self._count("pagecount_no_item")

    def error_count(self, failure: Any, response: Any, spider: Any) -> None:
        self._count("errorcount")

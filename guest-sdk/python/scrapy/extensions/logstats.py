"""The extension that logs the crawl's pace at intervals."""

from __future__ import annotations

import logging
from typing import Any, Self

from twisted.internet.task import LoopingCall

from scrapy._component import listen
from scrapy.exceptions import NotConfigured

logger = logging.getLogger(__name__)


class LogStats:
    task: LoopingCall | None = None
    pagesprev = itemsprev = 0

    def __init__(self, stats: Any, interval: float = 60.0) -> None:
        self.stats, self.interval, self.multiplier = stats, interval, 60 / interval

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        if not (interval := crawler.settings.getfloat("LOGSTATS_INTERVAL")):
            raise NotConfigured
        extension = cls(crawler.stats, interval)
        listen(extension, crawler, "spider_opened", "spider_closed")
        return extension

    def spider_opened(self, spider: Any) -> None:
        self.task = LoopingCall(self.log, spider)
        self.task.start(self.interval)

    def spider_closed(self, spider: Any, reason: str) -> None:
        if self.task and self.task.running:
            self.task.stop()

    def calculate_stats(self) -> None:
        self.pages, self.items = (
            self.stats.get_value(f"{what}_count", 0) for what in ("response_received", "item_scraped")
        )
        self.prate = self.multiplier * (self.pages - self.pagesprev)
        self.irate = self.multiplier * (self.items - self.itemsprev)
        self.pagesprev, self.itemsprev = self.pages, self.items

    def log(self, spider: Any) -> None:
        self.calculate_stats()
        line = "Crawled %d pages (at %d pages/min), scraped %d items (at %d items/min)"
        logger.info(line, self.pages, self.prate, self.items, self.irate)

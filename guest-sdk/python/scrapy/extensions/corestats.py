"""The extension for the basic stats. The host counts them, so a subclass inherits only the times."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any, Self

from scrapy._component import listen


class CoreStats:
    def __init__(self, stats: Any) -> None:
        self.stats = stats
        self.start_time: datetime | None = None

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        extension = cls(crawler.stats)
        listen(
            extension, crawler, "spider_opened", "spider_closed", "item_scraped", "item_dropped", "response_received"
        )
        return extension

    def spider_opened(self, spider: Any) -> None:
        self.start_time = datetime.now(UTC)
        self.stats.set_value("start_time", self.start_time)

    def spider_closed(self, spider: Any, reason: str) -> None:
        self.stats.set_value("finish_time", datetime.now(UTC))
        self.stats.set_value("finish_reason", reason)

    def item_scraped(self, item: Any, spider: Any) -> None:
        pass

    def item_dropped(self, item: Any, spider: Any, exception: BaseException) -> None:
        pass

    def response_received(self, spider: Any) -> None:
        pass

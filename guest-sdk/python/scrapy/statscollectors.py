"""Stats collectors. Each method still takes the `spider` argument that older projects pass, and has no use for it."""

from __future__ import annotations

from typing import Any

StatsT = dict[str, Any]


class StatsCollector:
    """Keeps the stats in a dict. The host prints them when the crawl ends."""

    def __init__(self, crawler: Any) -> None:
        self._crawler = crawler
        self._dump = crawler.settings.getbool("STATS_DUMP")
        self._stats: StatsT = {}

    def get_value(self, key: str, default: Any = None, spider: Any = None) -> Any:
        return self._stats.get(key, default)

    def get_stats(self, spider: Any = None) -> StatsT:
        return self._stats

    def set_value(self, key: str, value: Any, spider: Any = None) -> None:
        self._stats[key] = value

    def set_stats(self, stats: StatsT, spider: Any = None) -> None:
        self._stats = stats

    def inc_value(self, key: str, count: Any = 1, start: Any = 0, spider: Any = None) -> None:
        self._stats[key] = self._stats.get(key, start) + count

    def max_value(self, key: str, value: Any, spider: Any = None) -> None:
        if key not in self._stats or value > self._stats[key]:
            self._stats[key] = value

    def min_value(self, key: str, value: Any, spider: Any = None) -> None:
        if key not in self._stats or value < self._stats[key]:
            self._stats[key] = value

    def clear_stats(self, spider: Any = None) -> None:
        self._stats.clear()

    def open_spider(self, spider: Any = None) -> None:
        """A subclass may prepare its storage here."""

    def close_spider(self, spider: Any = None, reason: str | None = None) -> None:
        self._persist_stats(self.get_stats())

    def _persist_stats(self, stats: StatsT) -> None:
        """A subclass may save the final stats here."""


class MemoryStatsCollector(StatsCollector):
    """Keeps the final stats in `spider_stats`, under the spider's name."""

    def __init__(self, crawler: Any) -> None:
        super().__init__(crawler)
        self.spider_stats: dict[str, StatsT] = {}

    def _persist_stats(self, stats: StatsT) -> None:
        if spider := self._crawler.spider:
            self.spider_stats[spider.name] = stats


class DummyStatsCollector(StatsCollector):
    """Keeps nothing."""

    def _discard(self, *args: Any, **kwargs: Any) -> None:
        pass

    set_value = set_stats = inc_value = max_value = min_value = _discard

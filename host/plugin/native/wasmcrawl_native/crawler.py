"""This module has the parts of the pipelines' crawler that stand for the crawl's own: stats, signals and engine."""

from __future__ import annotations

import contextlib
import logging
from typing import Any, NoReturn

from scrapy import signals
from scrapy.signalmanager import SignalManager
from scrapy.statscollectors import StatsCollector
from twisted.internet import defer

from .channel import Channel, Unanswered
from .values import Codec

logger = logging.getLogger("wasmcrawl")

RELAYED = "engine_started engine_stopped spider_opened spider_idle spider_closed item_scraped item_dropped item_error"


class CrawlStats(StatsCollector):
    """Passes each change on to the crawl's stats, and reads from them. Its own copy serves between commands."""

    def __init__(self, crawler: Any, channel: Channel, codec: Codec) -> None:
        super().__init__(crawler)
        self._channel, self._codec = channel, codec

    def _change(self, method: str, *arguments: Any) -> None:
        self._channel.note("stats", method, self._codec.encode(arguments))

    def get_stats(self, spider: Any = None) -> dict[str, Any]:
        with contextlib.suppress(Unanswered):
            self._stats = self._codec.decode(self._channel.ask("stats"))
        return self._stats

    def get_value(self, key: str, default: Any = None, spider: Any = None) -> Any:
        with contextlib.suppress(Unanswered):
            self._stats.update(self._codec.decode(self._channel.ask("stat", key)))
        return self._stats.get(key, default)

    def set_value(self, key: str, value: Any, spider: Any = None) -> None:
        self._stats[key] = value
        self._change("set_value", key, value)

    def inc_value(self, key: str, count: Any = 1, start: Any = 0, spider: Any = None) -> None:
        self._stats[key] = self._stats.get(key, start) + count
        self._change("inc_value", key, count, start)

    def max_value(self, key: str, value: Any, spider: Any = None) -> None:
        self._change("max_value", key, value)

    def min_value(self, key: str, value: Any, spider: Any = None) -> None:
        self._change("min_value", key, value)

    def set_stats(self, stats: dict[str, Any], spider: Any = None) -> None:
        self._change("set_stats", stats)

    def clear_stats(self, spider: Any = None) -> None:
        self._change("clear_stats")


class CrawlSignals(SignalManager):
    """Has the crawl relay each of Scrapy's signals that a pipeline connects to."""

    def __init__(self, crawler: Any, channel: Channel) -> None:
        super().__init__(crawler)
        self._channel = channel
        self.relayed: set[str] = set()

    def connect(self, receiver: Any, signal: Any, **kwargs: Any) -> None:
        super().connect(receiver, signal, **kwargs)
        name = next((name for name, known in vars(signals).items() if known is signal), None)
        if name in RELAYED.split():
            self.relayed.add(name)
            self._channel.note("connect", name)
        elif name:
            logger.warning(f"a native pipeline is not sent the signal {name}; connect to it in an extension")


class CrawlEngine:
    """The only thing that a pipeline can have the engine do is to close the spider."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def close_spider(self, spider: Any = None, reason: str = "cancelled") -> defer.Deferred[None]:
        self._channel.note("close", str(reason))
        return defer.succeed(None)

    async def close_spider_async(self, *, reason: str = "cancelled") -> None:
        self.close_spider(reason=reason)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a native pipeline cannot use engine.{name}; send requests from the spider")

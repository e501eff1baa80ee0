"""This module joins the project's stats with the host's counts."""

import datetime
import json
import logging
from typing import Any

from componentize_py_types import Err
from scrapy.statscollectors import DummyStatsCollector
from wit_world.imports import engine

from .._json import whole


class HostCounts:
    """A mixin for a stats collector. What the host has counted since it was last asked is added as a stat is read."""

    _stats: dict[str, Any]
    _host_counts: dict[str, int]

    def _take_counts(self, key: str | None) -> None:
        # The host counts an item only when it has been written, which is after the call that made it.
        for name, count in engine.counts(key) if key != "item_scraped_count" else ():
            if (added := count - self._host_counts.get(name, 0)) and isinstance(own := self._stats.get(name, 0), int):
                self._stats[name] = max(own, count) if name.endswith("_max") else own + added
                self._host_counts[name] = count

    def get_value(self, key: Any, default: Any = None, spider: Any = None) -> Any:
        if isinstance(key, str):
            self._take_counts(whole(key))
        return super().get_value(key, default)  # type: ignore[misc]

    def get_stats(self, spider: Any = None) -> Any:
        self._take_counts(None)
        return super().get_stats()  # type: ignore[misc]


def join_host(stats: Any) -> None:
    kind = type(stats)
    if isinstance(getattr(stats, "_stats", None), dict) and not isinstance(stats, DummyStatsCollector):
        stats._host_counts = {}
        stats.__class__ = type(kind.__name__, (HostCounts, kind), {"__module__": kind.__module__})


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


def publish(stats: Any) -> None:
    """Gives the host the stats that it does not have, or has counted only a part of."""
    values, known = stats.get_stats(), getattr(stats, "_host_counts", {})
    the_hosts = ("item_scraped_count", "start_time", "finish_time", "finish_reason", "elapsed_time_seconds")

    def plain(value: Any) -> Any:
        try:
            return json.loads(json.dumps(value, allow_nan=False, default=str))
        except (TypeError, ValueError):
            return str(value)

    own = {str(key): plain(value) for key, value in values.items() if key not in the_hosts and known.get(key) != value}
    try:
        engine.publish_stats(whole(json.dumps(own, ensure_ascii=False)))
    except Err as refusal:
        logging.warning("The project's own stats are left out: %s", refusal.value)

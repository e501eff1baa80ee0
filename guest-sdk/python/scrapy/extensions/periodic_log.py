"""The extension that logs the stats as JSON at intervals."""

from __future__ import annotations

import json
import logging
from datetime import UTC, datetime
from typing import Any, Self

from scrapy._component import listen
from scrapy.exceptions import NotConfigured
from scrapy.extensions.logstats import LogStats
from scrapy.settings import BaseSettings
from scrapy.utils.serialize import ScrapyJSONEncoder

logger = logging.getLogger(__name__)


def _selection(settings: BaseSettings, name: str) -> dict[str, Any]:
    """Reads a setting that is a switch, or a dict with lists under "include" and "exclude"."""
    try:
        return settings.getdict(name)
    except (TypeError, ValueError):
        return {"enabled": True} if settings.getbool(name) else {}


class PeriodicLog(LogStats):
    def __init__(
        self,
        stats: Any,
        interval: float = 60.0,
        ext_stats: dict[str, Any] | None = None,
        ext_delta: dict[str, Any] | None = None,
        ext_timing_enabled: bool = False,
    ) -> None:
        super().__init__(stats, interval)
        self._of_stats, self._of_delta, self._has_timing = ext_stats, ext_delta, ext_timing_enabled
        self.time_prev = datetime.now(UTC)
        self.delta_prev: dict[str, float] = {}

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        settings = crawler.settings
        of_stats, of_delta = _selection(settings, "PERIODIC_LOG_STATS"), _selection(settings, "PERIODIC_LOG_DELTA")
        interval, has_timing = settings.getfloat("LOGSTATS_INTERVAL"), settings.getbool("PERIODIC_LOG_TIMING_ENABLED")
        if not (interval and (of_stats or of_delta or has_timing)):
            raise NotConfigured
        extension = cls(crawler.stats, interval, of_stats, of_delta, has_timing)
        listen(extension, crawler, "spider_opened", "spider_closed")
        return extension

    def spider_closed(self, spider: Any, reason: str) -> None:
        self.log()
        super().spider_closed(spider, reason)

    def _selected(self, selection: dict[str, Any] | None) -> dict[str, Any]:
        include, exclude = ((selection or {}).get(key, ()) for key in ("include", "exclude"))
        return {
            name: value for name, value in self.stats.get_stats().items() if self.param_allowed(name, include, exclude)
        }

    def param_allowed(self, stat_name: str, include: list[str], exclude: list[str]) -> bool:
        is_included = not include or any(part in stat_name for part in include)
        return is_included and not any(part in stat_name for part in exclude)

    def log_crawler_stats(self) -> dict[str, Any]:
        return {"stats": self._selected(self._of_stats)}

    def log_delta(self) -> dict[str, Any]:
        before, selected = self.delta_prev, self._selected(self._of_delta)
        self.delta_prev = {name: value for name, value in selected.items() if isinstance(value, int | float)}
        return {"delta": {name: value - before.get(name, 0) for name, value in self.delta_prev.items()}}

    def log_timing(self) -> dict[str, Any]:
        before, now = self.time_prev, datetime.now(UTC)
        start, self.time_prev = self.stats.get_value("start_time", before), now
        spans = {"log_interval_real": (now - before).total_seconds(), "elapsed": (now - start).total_seconds()}
        return {"time": {"log_interval": self.interval, "start_time": start, "utcnow": now, **spans}}

    def log(self, spider: Any = None) -> None:
        parts = (
            (self._has_timing, self.log_timing),
            (self._of_delta, self.log_delta),
            (self._of_stats, self.log_crawler_stats),
        )
        report = {name: section for is_on, part in parts if is_on for name, section in part().items()}
        logger.info(json.dumps(report, cls=ScrapyJSONEncoder, sort_keys=True, indent=4))

"""The middleware for the downloader's stats, which the host counts."""

from __future__ import annotations

from typing import Any

from scrapy._component import HostMiddleware


class DownloaderStats(HostMiddleware):
    _switch = "DOWNLOADER_STATS"

    @staticmethod
    def _arguments(crawler: Any) -> tuple[Any, ...]:
        return (crawler.stats,)

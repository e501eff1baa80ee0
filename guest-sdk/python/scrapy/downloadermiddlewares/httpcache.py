"""The middleware of the HTTP cache, which the host keeps."""

from __future__ import annotations

from typing import Any

from scrapy._component import HostMiddleware


class HttpCacheMiddleware(HostMiddleware):
    _switch = "HTTPCACHE_ENABLED"

    @staticmethod
    def _arguments(crawler: Any) -> tuple[Any, ...]:
        return crawler.settings, crawler.stats

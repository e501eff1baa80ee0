"""The middleware that warns once of a response's meta being copied whole into a new request."""

from __future__ import annotations

import logging
from typing import Any

from scrapy.http import Request, Response
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware

logger = logging.getLogger(__name__)

_ENGINE_KEYS = frozenset(
    {"cache_timestamp", "download_latency", "retry_times"}
    | {f"redirect_{what}" for what in ("reasons", "times", "ttl", "urls")}
)


class MetaCopyDetectionMiddleware(BaseSpiderMiddleware):
    def __init__(self, crawler: Any) -> None:
        super().__init__(crawler)
        self._watched = _ENGINE_KEYS.difference(crawler.settings.getlist("META_COPY_WARN_SKIP_KEYS"))

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if response is not None and (copied := sorted(self._watched.intersection(request.meta))):
            self._watched = frozenset()
            logger.warning("%s took %s from the meta of %s: copy only your own keys", request, copied, response)
        return request

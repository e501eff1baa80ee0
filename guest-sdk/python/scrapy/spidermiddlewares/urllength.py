"""The middleware that drops requests whose URL is longer than URLLENGTH_LIMIT."""

from __future__ import annotations

import logging
from typing import Any, Self

from scrapy.exceptions import NotConfigured
from scrapy.http import Request, Response
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware

logger = logging.getLogger(__name__)


class UrlLengthMiddleware(BaseSpiderMiddleware):
    def __init__(self, maxlength: int) -> None:
        self.maxlength = maxlength

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        if not (limit := crawler.settings.getint("URLLENGTH_LIMIT")):
            raise NotConfigured
        middleware = cls(limit)
        middleware.crawler = crawler
        return middleware

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if len(request.url) > self.maxlength:
            self.crawler.stats.inc_value("urllength/request_ignored_count")
            logger.info("Ignoring link (url length > %d): %s", self.maxlength, request.url)
            return None
        return request

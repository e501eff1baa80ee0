"""The middleware that puts DOWNLOAD_TIMEOUT in each request's meta."""

from __future__ import annotations

from typing import Any, Self

from scrapy._component import listen
from scrapy.http import Request


class DownloadTimeoutMiddleware:
    def __init__(self, timeout: float = 180) -> None:
        self._timeout = timeout

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        middleware = cls(crawler.settings.getfloat("DOWNLOAD_TIMEOUT"))
        listen(middleware, crawler, "spider_opened")
        return middleware

    def spider_opened(self, spider: Any) -> None:
        if hasattr(spider, "download_timeout"):
            self._timeout = spider.download_timeout

    def process_request(self, request: Request, spider: Any = None) -> None:
        if self._timeout and "download_timeout" not in request.meta:
            request.meta["download_timeout"] = self._timeout

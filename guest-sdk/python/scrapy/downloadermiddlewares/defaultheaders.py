"""The middleware that gives each request the DEFAULT_REQUEST_HEADERS that it lacks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

from scrapy.http import Request


class DefaultHeadersMiddleware:
    def __init__(self, headers: Iterable[tuple[str, str]]) -> None:
        self._headers = headers

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        defaults = crawler.settings.getdict("DEFAULT_REQUEST_HEADERS")
        return cls([header for header in defaults.items() if header[1] is not None])

    def process_request(self, request: Request, spider: Any = None) -> None:
        for header in self._headers:
            request.headers.setdefault(*header)

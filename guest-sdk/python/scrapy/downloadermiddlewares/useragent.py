"""The middleware that sets the User-Agent header."""

from __future__ import annotations

from typing import Any, Self

from scrapy._component import listen
from scrapy.http import Request


class UserAgentMiddleware:
    def __init__(self, user_agent: str | None = "Scrapy") -> None:
        self.user_agent = user_agent

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        middleware = cls(crawler.settings["USER_AGENT"])
        listen(middleware, crawler, "spider_opened")
        return middleware

    def spider_opened(self, spider: Any) -> None:
        if hasattr(spider, "user_agent"):
            self.user_agent = spider.user_agent

    def process_request(self, request: Request, spider: Any = None) -> None:
        if self.user_agent:
            request.headers.setdefault("User-Agent", self.user_agent)

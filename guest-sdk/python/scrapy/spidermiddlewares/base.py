"""The base class of spider middlewares that look at one request or item at a time."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Any, Self

from scrapy.http import Request, Response


class BaseSpiderMiddleware:
    """A subclass overrides `get_processed_request` or `get_processed_item`, and returns None there to drop."""

    def __init__(self, crawler: Any) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        return cls(crawler)

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        return request

    def get_processed_item(self, item: Any, response: Response | None) -> Any:
        return item

    def _get_processed(self, o: Any, response: Response | None) -> Any:
        return (self.get_processed_request if isinstance(o, Request) else self.get_processed_item)(o, response)

    async def _processed(self, outputs: AsyncIterable[Any], response: Response | None) -> AsyncIterator[Any]:
        async for output in outputs:
            if (kept := self._get_processed(output, response)) is not None:
                yield kept

    async def process_start(self, start: AsyncIterable[Any]) -> AsyncIterator[Any]:
        async for kept in self._processed(start, None):
            yield kept

    def process_spider_output(
        self, response: Response | None, result: Iterable[Any], spider: Any = None
    ) -> Iterable[Any]:
        processed = (self._get_processed(output, response) for output in result)
        yield from (kept for kept in processed if kept is not None)

    async def process_spider_output_async(
        self, response: Response | None, result: AsyncIterable[Any], spider: Any = None
    ) -> AsyncIterator[Any]:
        async for kept in self._processed(result, response):
            yield kept

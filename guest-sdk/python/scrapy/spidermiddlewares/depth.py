"""The middleware that counts how many links lie between a request and the start."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Any, Self

from scrapy.http import Request, Response
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware

logger = logging.getLogger(__name__)


class DepthMiddleware(BaseSpiderMiddleware):
    _has_logged = False

    def __init__(self, maxdepth: int, stats: Any, verbose_stats: bool = False, prio: int = 1) -> None:
        self.maxdepth, self.stats, self.verbose_stats, self.prio = maxdepth, stats, verbose_stats, prio

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        number, is_verbose = crawler.settings.getint, crawler.settings.getbool("DEPTH_STATS_VERBOSE")
        middleware = cls(number("DEPTH_LIMIT"), crawler.stats, is_verbose, number("DEPTH_PRIORITY"))
        middleware.crawler = crawler
        return middleware

    def _count(self, depth: int) -> None:
        if self.verbose_stats:
            self.stats.inc_value(f"request_depth_count/{depth}")

    def _init_depth(self, response: Response | None, spider: Any = None) -> None:
        if response is not None and "depth" not in response.meta:
            response.meta["depth"] = 0
            self._count(0)

    def process_spider_output(
        self, response: Response | None, result: Iterable[Any], spider: Any = None
    ) -> Iterable[Any]:
        self._init_depth(response)
        return super().process_spider_output(response, result)

    async def process_spider_output_async(
        self, response: Response | None, result: AsyncIterable[Any], spider: Any = None
    ) -> AsyncIterator[Any]:
        self._init_depth(response)
        async for kept in self._processed(result, response):
            yield kept

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if response is None:
            return request
        depth = 0 if request.meta.pop("depth_reset", False) else response.meta.get("depth", 0) + 1
        request.meta["depth"] = depth
        request.priority -= self.prio * depth
        if 0 < self.maxdepth < depth:
            self.stats.inc_value("depth/request_ignored_count")
            if not self._has_logged:
                self._has_logged = True
                logger.debug("Ignoring link (depth > %d): %s - no more will be shown", self.maxdepth, request.url)
            return None
        self._count(depth)
        self.stats.max_value("request_depth_max", depth)
        return request

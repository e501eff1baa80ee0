"""The middleware that keeps unsuccessful responses from callbacks."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from scrapy.exceptions import IgnoreRequest

if TYPE_CHECKING:
    from scrapy.http import Response
    from scrapy.settings import BaseSettings

logger = logging.getLogger(__name__)


class HttpError(IgnoreRequest):
    """The response had a status that the spider does not handle."""

    def __init__(self, response: Response, *args: Any) -> None:
        super().__init__(*args)
        self.response = response


class HttpErrorMiddleware:
    crawler: Any

    def __init__(self, settings: BaseSettings) -> None:
        self.handle_httpstatus_all = settings.getbool("HTTPERROR_ALLOW_ALL")
        self.handle_httpstatus_list = list(map(int, settings.getlist("HTTPERROR_ALLOWED_CODES")))

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        middleware = cls(crawler.settings)
        middleware.crawler = crawler
        return middleware

    def _is_handled(self, response: Response, spider: Any) -> bool:
        """The request's word counts first, then HTTPERROR_ALLOW_ALL, then the spider's, then the list of codes."""
        meta = response.meta
        if meta.get("handle_httpstatus_all") or (self.handle_httpstatus_all and "handle_httpstatus_list" not in meta):
            return True
        usual = getattr(spider or self.crawler.spider, "handle_httpstatus_list", self.handle_httpstatus_list)
        return response.status in meta.get("handle_httpstatus_list", usual)

    def process_spider_input(self, response: Response, spider: Any = None) -> None:
        if response.status // 100 != 2 and not self._is_handled(response, spider):
            raise HttpError(response, "Ignoring non-200 response")

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Any = None
    ) -> Iterable[Any] | None:
        if not isinstance(exception, HttpError):
            return None
        for key in ("count", f"status_count/{response.status}"):
            (spider.crawler if spider else self.crawler).stats.inc_value(f"httperror/response_ignored_{key}")
        logger.info("Ignoring response %r: HTTP status code is not handled or not allowed", response)
        return ()

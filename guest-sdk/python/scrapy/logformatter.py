"""The wording and the levels of the log's lines about requests and items."""

from __future__ import annotations

import logging
from typing import Any, Self, TypedDict

from twisted.python.failure import Failure

SCRAPEDMSG = "Scraped from %(src)s\n%(item)s"
DROPPEDMSG = "Dropped: %(exception)s\n%(item)s"
CRAWLEDMSG = "Crawled (%(status)s) %(request)s%(request_flags)s (referer: %(referer)s)%(response_flags)s"
ITEMERRORMSG = "Error processing %(item)s"
SPIDERERRORMSG = "Spider error processing %(request)s (referer: %(referer)s)"
DOWNLOADERRORMSG_SHORT = "Error downloading %(request)s"
DOWNLOADERRORMSG_LONG = "Error downloading %(request)s: %(errmsg)s"


class LogFormatterResult(TypedDict):
    level: int
    msg: str
    args: dict[str, Any] | tuple[Any, ...]


def _line(level: int, msg: str, **args: Any) -> LogFormatterResult:
    return {"level": level, "msg": msg, "args": args}


def _referer(request: Any) -> str | None:
    value = request.headers.get("Referer")
    return None if value is None else str(value, errors="replace")


def _flags(message: Any) -> str:
    return f" {message.flags}" if message.flags else ""


class LogFormatter:
    """Each method describes one line. That of a subclass may return None, to leave the line out."""

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        return cls()

    def crawled(self, request: Any, response: Any, spider: Any) -> LogFormatterResult:
        flags = {"request_flags": _flags(request), "response_flags": _flags(response), "flags": _flags(response)}
        return _line(
            logging.DEBUG, CRAWLEDMSG, status=response.status, request=request, referer=_referer(request), **flags
        )

    def scraped(self, item: Any, response: Any, spider: Any) -> LogFormatterResult:
        source = response.getErrorMessage() if isinstance(response, Failure) else response
        if source is None:
            source = f"{type(spider).__module__}.{type(spider).__qualname__}.start"
        return _line(logging.DEBUG, SCRAPEDMSG, src=source, item=item)

    def dropped(self, item: Any, exception: BaseException, response: Any, spider: Any) -> LogFormatterResult:
        level = getattr(exception, "log_level", None)
        if level is None:
            level = spider.crawler.settings["DEFAULT_DROPITEM_LOG_LEVEL"]
        number = getattr(logging, level) if isinstance(level, str) else level
        return _line(number, DROPPEDMSG, exception=exception, item=item)

    def item_error(self, item: Any, exception: BaseException, response: Any, spider: Any) -> LogFormatterResult:
        return _line(logging.ERROR, ITEMERRORMSG, item=item)

    def spider_error(self, failure: Failure, request: Any, response: Any, spider: Any) -> LogFormatterResult:
        return _line(logging.ERROR, SPIDERERRORMSG, request=request, referer=_referer(request))

    def download_error(
        self, failure: Failure, request: Any, spider: Any, errmsg: str | None = None
    ) -> LogFormatterResult:
        if errmsg:
            return _line(logging.ERROR, DOWNLOADERRORMSG_LONG, request=request, errmsg=errmsg)
        return _line(logging.ERROR, DOWNLOADERRORMSG_SHORT, request=request)

"""The middleware that tries failed requests again, and the function with which a callback does that."""

from __future__ import annotations

import logging
from typing import Any, Self

from scrapy._component import require
from scrapy.http import Request, Response
from scrapy.settings import BaseSettings
from scrapy.utils.deprecate import argument_is_required
from scrapy.utils.misc import load_object
from scrapy.utils.python import global_object_name
from scrapy.utils.response import response_status_message

retry_logger = logging.getLogger(__name__)


def _first_given(*values: Any) -> Any:
    return next(value for value in values if value is not None)


def get_retry_request(
    request: Request,
    *,
    spider: Any,
    reason: str | Exception | type[Exception] = "unspecified",
    max_retry_times: int | None = None,
    priority_adjust: int | None = None,
    logger: logging.Logger = retry_logger,
    give_up_log_level: int | str | None = None,
    stats_base_key: str = "retry",
) -> Request | None:
    """Returns a copy of a request for one more try, or None if it has had all its tries."""
    settings, stats, meta = spider.crawler.settings, spider.crawler.stats, request.meta
    failures = meta.get("retry_times", 0) + 1
    details = {"request": request, "retry_times": failures, "reason": reason}
    what = "%(request)s (failed %(retry_times)d times): %(reason)s"
    if failures > _first_given(max_retry_times, meta.get("max_retry_times"), settings.getint("RETRY_TIMES")):
        level = _first_given(give_up_log_level, meta.get("give_up_log_level"), settings["RETRY_GIVE_UP_LOG_LEVEL"])
        number = logging.getLevelNamesMapping().get(level) if isinstance(level, str) else level
        if number is None:
            raise ValueError(f"Invalid give-up log level: {level!r}")
        logger.log(number, f"Gave up retrying {what}", details, extra={"spider": spider})
        stats.inc_value(f"{stats_base_key}/max_reached")
        return None
    logger.debug(f"Retrying {what}", details, extra={"spider": spider})
    cause = type(reason) if isinstance(reason, Exception) else reason
    for key in ("count", f"reason_count/{global_object_name(cause) if isinstance(cause, type) else cause}"):
        stats.inc_value(f"{stats_base_key}/{key}")
    step = _first_given(priority_adjust, settings.getint("RETRY_PRIORITY_ADJUST"))
    return request.replace(meta=meta | {"retry_times": failures}, priority=request.priority + step, dont_filter=True)


class RetryMiddleware:
    crawler: Any

    def __init__(self, settings: BaseSettings) -> None:
        require(settings, "RETRY_ENABLED")
        self.max_retry_times = settings.getint("RETRY_TIMES")
        self.priority_adjust = settings.getint("RETRY_PRIORITY_ADJUST")
        self.give_up_log_level = settings["RETRY_GIVE_UP_LOG_LEVEL"]
        self.retry_http_codes = set(map(int, settings.getlist("RETRY_HTTP_CODES")))
        # Subclasses written before Scrapy 2.10 read the name in upper case, or set it.
        errors = getattr(self, "EXCEPTIONS_TO_RETRY", None) or settings.getlist("RETRY_EXCEPTIONS")
        self.exceptions_to_retry = self.EXCEPTIONS_TO_RETRY = tuple(map(load_object, errors))

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        middleware = cls(crawler.settings)
        middleware.crawler = crawler
        return middleware

    def process_response(self, request: Request, response: Response, spider: Any = None) -> Request | Response:
        if response.status not in self.retry_http_codes:
            return response
        return self._try_again(request, response_status_message(response.status), spider) or response

    def process_exception(self, request: Request, exception: Exception, spider: Any = None) -> Request | None:
        return self._try_again(request, exception, spider) if isinstance(exception, self.exceptions_to_retry) else None

    def _try_again(self, request: Request, reason: str | Exception, spider: Any) -> Request | None:
        if request.meta.get("dont_retry"):
            return None
        if argument_is_required(self._retry, "spider"):
            return self._retry(request, reason, spider or self.crawler.spider)
        return self._retry(request, reason) if hasattr(self, "crawler") else self._retry(request, reason, spider)

    def _retry(self, request: Request, reason: Any, spider: Any = None) -> Request | None:
        names = ("max_retry_times", "priority_adjust", "give_up_log_level")
        limits: dict[str, Any] = {name: request.meta.get(name, getattr(self, name, None)) for name in names}
        return get_retry_request(request, spider=spider or self.crawler.spider, reason=reason, **limits)

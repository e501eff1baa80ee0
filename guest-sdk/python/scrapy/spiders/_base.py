"""This module defines `Spider`, which every kind of spider derives from."""

import logging
import warnings
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any, Self

from .. import signals
from ..exceptions import ScrapyDeprecationWarning
from ..http import Request, Response
from ..utils.log import SpiderLoggerAdapter
from ..utils.url import url_is_from_spider


class Spider:
    """A spider yields the first requests from `start`. A response whose request names no callback goes to `parse`."""

    name: str
    start_urls: Any
    custom_settings: Mapping[str, Any] | None = None
    crawler: Any
    settings: Any
    #: This names the attribute that holds the URLs to start from.
    _starts = "start_urls"

    def __init__(self, name: str | None = None, **kwargs: Any) -> None:
        if name is not None:
            self.name = name
        elif not getattr(self, "name", None):
            raise ValueError(f"{type(self).__name__} must have a name")
        vars(self).update(kwargs)
        if not hasattr(self, "start_urls"):
            self.start_urls = []

    @classmethod
    def from_crawler(cls, crawler: Any, *args: Any, **kwargs: Any) -> Self:
        spider = cls(*args, **kwargs)
        spider._set_crawler(crawler)
        return spider

    def _set_crawler(self, crawler: Any) -> None:
        self.crawler, self.settings = crawler, crawler.settings
        crawler.signals.connect(self.close, signals.spider_closed)

    @classmethod
    def update_settings(cls, settings: Any) -> None:
        settings.setdict(cls.custom_settings or {}, priority="spider")

    @classmethod
    def handles_request(cls, request: Request) -> bool:
        return url_is_from_spider(request.url, cls)

    @property
    def logger(self) -> logging.LoggerAdapter[logging.Logger]:
        return SpiderLoggerAdapter(logging.getLogger(self.name), {"spider": self})

    def log(self, message: Any, level: int = logging.DEBUG, **kw: Any) -> None:
        warnings.warn("Spider.log() is deprecated: use Spider.logger", ScrapyDeprecationWarning, stacklevel=2)
        self.logger.log(level, message, **kw)

    async def start(self) -> AsyncIterator[Any]:
        for request in self._start_requests():
            yield request

    def start_requests(self) -> Iterable[Any]:
        """Yields the requests for `start_urls`. Scrapy no longer calls this, but older spiders override it."""
        if not self.start_urls and hasattr(self, "start_url"):
            raise AttributeError("the spider has start_url, and nothing to start from: write start_urls, as a list")
        return (Request(url, dont_filter=True) for url in self.start_urls)

    def _start_requests(self) -> Iterable[Any]:
        """Returns what Scrapy 2.19 starts from or, if that is nothing, what an older release would."""
        ours = next(
            kind
            for kind in type(self).__mro__
            if kind.__module__.startswith("scrapy.") and "start_requests" in vars(kind)
        )
        if type(self).start_requests is vars(ours)["start_requests"]:
            return self.start_requests()
        if not getattr(self, self._starts, None):
            self.logger.warning("start_requests() is used, though Scrapy no longer calls it: write `async def start`")
            return self.start_requests() or ()
        self.logger.warning("start_requests() is not called, as in Scrapy: write `async def start` to have it used")
        return vars(ours)["start_requests"](self)  # type: ignore[no-any-return]

    def _parse(self, response: Response, **kwargs: Any) -> Any:
        """Takes the response of a request with no callback. Each kind of spider has its own, so `parse` stays free."""
        return self.parse(response, **kwargs)

    def parse(self, response: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__}.parse callback is not defined")

    @staticmethod
    def close(spider: "Spider", reason: str) -> Any:
        closed = getattr(spider, "closed", None)
        return closed(reason) if callable(closed) else None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {getattr(self, 'name', None)!r} at {id(self):#x}>"

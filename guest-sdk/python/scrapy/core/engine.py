"""`crawler.engine`, through which components schedule and download requests, and close the spider."""

from __future__ import annotations

import logging
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from twisted.internet.defer import Deferred, succeed

from scrapy.utils.defer import deferred_from_coro

if TYPE_CHECKING:
    from scrapy.http import Request, Response
    from wasmcrawl._project.session import Session

logger = logging.getLogger(__name__)


class _HostsPart(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"crawler.engine.{self._name}.{name} is absent, as wasmcrawl does that outside Python")


class _Slots(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise KeyError(f"{key}: wasmcrawl paces each host itself; set DOWNLOAD_DELAY or AUTOTHROTTLE_ENABLED")


def _slot_key(request: Request) -> str:
    return str(request.meta.get("download_slot") or urlsplit(request.url).hostname or "")


class ExecutionEngine:
    def __init__(self, crawler: Any, spider_closed_callback: Any = None) -> None:
        self.crawler, self.settings, self.signals = crawler, crawler.settings, crawler.signals
        self.paused = False
        self._session: Session | None = None
        #: These were asked for while the components were still being built.
        self._early: list[Callable[[Session], object]] = []

    def _attach(self, session: Session) -> None:
        self._session = session
        self.scraper = session.scraper
        self.downloader = _HostsPart(
            _name="downloader", middleware=session.downloader, slots=_Slots(), active=set(), get_slot_key=_slot_key
        )
        while self._early:
            self._early.pop(0)(session)

    def _with_session(self, act: Callable[[Session], object]) -> None:
        if self._session:
            act(self._session)
        else:
            self._early.append(act)

    @property
    def spider(self) -> Any:
        return self.crawler.spider

    @property
    def scheduler(self) -> Any:
        raise AttributeError(
            "crawler.engine.scheduler is absent, as wasmcrawl schedules requests outside Python; add a request with "
            "engine.crawl(), and use the signal spider_idle to learn that none is left"
        )

    @property
    def running(self) -> bool:
        return bool(self.crawler.crawling)

    def crawl(self, request: Request, spider: Any = None) -> None:
        self._with_session(lambda session: session.scraper.schedule(request, None))

    async def download_async(self, request: Request) -> Response:
        if self._session is None:
            raise RuntimeError(f"the spider is not open yet, so {request} cannot be downloaded")
        return await self._session.scheduler.download_inline(request)

    def download(self, request: Request, spider: Any = None) -> Deferred[Response]:
        deferred: Deferred[Response] = deferred_from_coro(self.download_async(request))
        return deferred

    def close_spider(self, spider: Any = None, reason: str = "cancelled") -> Deferred[None]:
        """Has the crawl end once the requests in progress have. The result does not wait for that."""
        self._with_session(lambda session: session.calls.close(reason))
        return succeed(None)

    async def close_spider_async(self, *, reason: str = "cancelled") -> None:
        self.close_spider(reason=reason)

    def stop(self) -> Deferred[None]:
        return self.close_spider(reason="shutdown")

    async def stop_async(self) -> None:
        self.stop()

    close = stop

    async def close_async(self, *, reason: str = "shutdown") -> None:
        self.close_spider(reason=reason)

    def pause(self) -> None:
        """Projects pause around a `time.sleep`, during which no callback runs here either."""
        if not self.paused:
            logger.info("engine.pause() holds back no download; sleeping holds back the callbacks and middlewares")
        self.paused = True

    def unpause(self) -> None:
        self.paused = False

    def needs_backout(self) -> bool:
        """The host takes start requests only as it has room, so there is never a need to wait."""
        return False

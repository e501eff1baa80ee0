"""This module reads the spider's start requests in the batches that the host asks for."""

import asyncio
from collections.abc import Awaitable, Callable

from scrapy.exceptions import CloseSpider
from scrapy.http import Request
from wit_world.imports import engine
from wit_world.imports.engine import Problem

from .._json import whole
from .calls import Calls
from .scraper import Scraper


class Starts:
    def __init__(self, calls: Calls, scraper: Scraper, opened: Callable[[], Awaitable[None]]) -> None:
        self._calls, self._scraper, self._opened = calls, scraper, opened
        self._task: asyncio.Task[None] | None = None
        #: The reader has passed this many, sends those from `_first` on, and waits at `_last` for the next batch.
        self._count = self._first = 0
        self._last: int | None = None
        self._wanted: asyncio.Future[None] | None = None

    def take(self, skip: int, limit: int, finish: Callable[[Callable[[], bool]], None] | None) -> int:
        """Outputs a batch. A `start` that awaits a timer or a download goes on by itself, as a callback would."""
        self._first, self._last = skip, skip + limit
        if self._task is None or self._count > skip:
            self.stop()
            self._count = 0
            self._task = asyncio.Task(self._read(), loop=self._calls.loop, eager_start=True)
        elif wanted := self._wanted:
            self._wanted = None
            wanted.set_result(None)
        task = self._task
        self._calls.loop.run_ready()
        if finish:
            finish(lambda: task.done() or self._wanted is not None)
        if not task.done() and self._wanted is None:
            self._last = None
            self._calls.watch(task)
        return max(self._count - skip, 0)

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
            self._wanted = None
            self._calls.loop.run_ready()

    async def _read(self) -> None:
        scraper = self._scraper
        try:
            await self._opened()
            async for one in await scraper.spidermw.starts():
                if self._count >= self._first and isinstance(one, Request):
                    one.meta.setdefault("is_start_request", True)
                    scraper.schedule(one, None)
                elif self._count >= self._first and one is not None:
                    await scraper.itemproc.process(one, None)
                self._count += 1
                if self._count == self._last:
                    self._wanted = self._calls.loop.create_future()
                    await self._wanted
        except CloseSpider as close:
            self._calls.emit(engine.close, whole(str(close.reason or "cancelled")))
        except Exception as error:
            scraper.own = "start failed"
            self._calls.report(Problem.SPIDER_ERROR, scraper.own, error)

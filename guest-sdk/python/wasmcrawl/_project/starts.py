"""This module reads the spider's start requests in the batches that the host asks for."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from scrapy import signals
from scrapy.exceptions import CloseSpider
from scrapy.http import Request
from wit_world.imports import engine

from .calls import Calls
from .scraper import Scraper

#: A `start` that awaits something else than a timer is asked again after this many seconds.
_POLL = 0.05


class Starts:
    """A job counts the start requests, so they are output only in `start` calls, with nothing else among them."""

    def __init__(self, crawler: Any, calls: Calls, scraper: Scraper, opened: Callable[[], Awaitable[None]]) -> None:
        self._crawler, self._calls, self._scraper, self._opened = crawler, calls, scraper, opened
        self._reader: asyncio.Task[None] | None = None
        #: The reader has passed this many, and may send those in the range.
        self._count, self._wanted = 0, range(0)
        self._is_wanted = asyncio.Event()

    def take(self, skip: int, limit: int) -> int:
        """Outputs a batch, and tells the host to ask again if it is short only because `start` awaits something."""
        calls, self._wanted = self._calls, range(skip, skip + limit)
        if self._reader is None or self._count > skip:
            self.stop()
            self._count, self._reader = 0, calls.loop.create_task(self._read())
        self._is_wanted.set()
        calls.loop.run_ready()
        if not self._reader.done() and self._count < self._wanted.stop:
            # The host asks only when it has no request that could be sent now.
            self._crawler.signals.send_catch_log(signals.scheduler_empty)
            calls.loop.run_ready()
        self._wanted, count = range(0), max(self._count - skip, 0)
        calls.flush()
        error = self._reader.exception() if self._reader.done() else None
        if error and not count and not calls.backlog:
            raise error
        if error or calls.backlog or count < limit and not self._reader.done():
            timer = calls.loop.next_timer()
            engine.stay_open(
                0 if self._reader.done() or count == limit else min(_POLL if timer is None else timer, _POLL)
            )
            calls.send_backlog()
        return count

    def stop(self) -> None:
        if self._reader:
            self._reader.cancel()
            self._calls.loop.run_ready()

    async def _read(self) -> None:
        try:
            await self._opened()
            async for one in await self._scraper.spidermw.starts():
                while self._count >= self._wanted.stop:
                    self._is_wanted.clear()
                    await self._is_wanted.wait()
                self._count += 1
                if self._count > self._wanted.start and one is not None:
                    self._send(one)
        except CloseSpider as close:
            self._calls.close(close.reason)

    def _send(self, one: Any) -> None:
        self._calls.takes_output = True
        try:
            if isinstance(one, Request):
                one.meta.setdefault("is_start_request", True)
                self._scraper.schedule(one, None)
            else:
                self._calls.spawn(self._scraper.itemproc.process(one, None))
        finally:
            self._calls.takes_output = False

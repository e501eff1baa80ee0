"""The reactor's timers, which are those of asyncio's running loop."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from twisted._absent import absent_names

from .error import AlreadyCalled, AlreadyCancelled

running = True


def seconds() -> float:
    return time.time()


class DelayedCall:
    """A call that waits for its time, and can be put off or cancelled until then."""

    def __init__(self, delay: float, call: Callable[[], object]) -> None:
        self.called = self.cancelled = False
        self._call = call
        self._schedule(delay)

    def _schedule(self, delay: float) -> None:
        import asyncio

        self.time = seconds() + delay
        self._timer = asyncio.get_running_loop().call_later(delay, self._fire)

    def _fire(self) -> None:
        self.called = True
        self._call()

    def _unschedule(self) -> None:
        if not self.active():
            raise AlreadyCalled if self.called else AlreadyCancelled
        self._timer.cancel()

    def active(self) -> bool:
        return not (self.called or self.cancelled)

    def getTime(self) -> float:
        return self.time

    def cancel(self) -> None:
        self._unschedule()
        self.cancelled = True

    def reset(self, secondsFromNow: float) -> None:
        self._unschedule()
        self._schedule(secondsFromNow)

    def delay(self, secondsLater: float) -> None:
        self.reset(self.time + secondsLater - seconds())


def callLater(delay: float, callable: Callable[..., object], /, *args: Any, **kw: Any) -> DelayedCall:
    return DelayedCall(delay, partial(callable, *args, **kw))


def callWhenRunning(callable: Callable[..., object], /, *args: Any, **kw: Any) -> None:
    callable(*args, **kw)


callFromThread = callInThread = callWhenRunning


def run(installSignalHandlers: bool = True) -> NoReturn:
    raise RuntimeError("reactor.run() cannot be used: start the spider with `wasmcrawl crawl NAME`")


def stop() -> NoReturn:
    raise RuntimeError("reactor.stop() cannot be used: raise scrapy.exceptions.CloseSpider to end the crawl")


__getattr__ = absent_names(__name__)

"""Calls that are put off or repeated."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from twisted._absent import absent_names

from . import reactor
from .defer import Deferred, maybeDeferred


def deferLater(
    clock: Any, delay: float, callable: Callable[..., Any] | None = None, *args: Any, **kw: Any
) -> Deferred[Any]:
    due: Deferred[Any] = Deferred(lambda _: timer.cancel())
    timer: Any = clock.callLater(delay, due.callback, None)
    return due.addCallback(lambda _: maybeDeferred(callable, *args, **kw)) if callable else due


class LoopingCall:
    """Calls a function at each multiple of an interval, but not while its last result is still awaited."""

    clock: Any = reactor
    running = False
    interval: Any = None
    call: Any = None

    def __init__(self, f: Callable[..., Any], *a: Any, **kw: Any) -> None:
        self.f, self.a, self.kw = f, a, kw

    def start(self, interval: float, now: bool = True) -> Deferred[LoopingCall]:
        """Returns a Deferred that ends when the loop is stopped, or with the function's error."""
        if self.running:
            raise RuntimeError("the LoopingCall is already running")
        if interval < 0:
            raise ValueError("interval must be >= 0")
        self.running, self.interval, self.starttime = True, interval, self.clock.seconds()
        ended: Deferred[LoopingCall] = Deferred()
        self._ended = ended
        if now:
            self()
        else:
            self._wait()
        return ended

    def __call__(self) -> None:
        self.call = None
        maybeDeferred(self.f, *self.a, **self.kw).addCallbacks(lambda _: self._wait(), self._fail)

    def _wait(self) -> None:
        if not self.running:
            self._ended.callback(self)
            return
        into_interval = (self.clock.seconds() - self.starttime) % self.interval if self.interval else 0
        self.call = self.clock.callLater(self.interval - into_interval, self)

    def _fail(self, failure: Any) -> None:
        self.running = False
        self._ended.errback(failure)

    def stop(self) -> None:
        if not self.running:
            raise RuntimeError("the LoopingCall is not running")
        self.running = False
        self.reset()

    def reset(self) -> None:
        """Counts the interval from now."""
        if self.call:
            self.call.cancel()
            self.call, self.starttime = None, self.clock.seconds()
            self._wait()


__getattr__ = absent_names(__name__)

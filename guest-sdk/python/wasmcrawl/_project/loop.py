"""This module holds the event loop. It has no sockets or threads, and runs only while the host is in a call."""

import asyncio
import time
from collections.abc import Callable
from typing import Any


class _NoSelector:
    def select(self, timeout: float | None) -> tuple[()]:
        if timeout:
            time.sleep(timeout)
        return ()


class CallLoop(asyncio.BaseEventLoop):
    """The loop counts as running at all times, as Scrapy's does for all of a project's code."""

    _ready: Any
    _scheduled: list[asyncio.TimerHandle]
    _run_once: Callable[[], None]

    def __init__(self) -> None:
        super().__init__()
        self._selector = _NoSelector()
        asyncio.set_event_loop(self)
        asyncio._set_running_loop(self)

    def is_running(self) -> bool:
        return True

    def _process_events(self, _: object) -> None:
        """There is no selector to have events."""

    def _write_to_self(self) -> None:
        """There is no other thread to be woken from."""

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        """Runs the function at once."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future

    def next_timer(self) -> float | None:
        """Returns the seconds until a timer is due, if any is set."""
        times = [timer.when() for timer in self._scheduled if not timer.cancelled()]
        return max(min(times) - self.time(), 0) if times else None

    def run_ready(self) -> None:
        """Runs all that need not wait. Timers get one turn, so that one which is always due cannot hold the call."""
        if self._scheduled and self._scheduled[0].when() <= self.time():
            self._run_once()
        while self._ready:
            self._run_once()

    def sleep_while(self, is_waiting: Callable[[], bool]) -> None:
        """Sleeps from timer to timer, for as long as there is one and the condition holds."""
        while is_waiting() and self.next_timer() is not None:
            self._run_once()
            self.run_ready()

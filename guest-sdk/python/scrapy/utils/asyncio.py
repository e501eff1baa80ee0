"""Timers that work with any reactor."""

from __future__ import annotations

from asyncio import sleep as sleep
from collections.abc import Callable
from typing import Any

from twisted.internet import reactor, task

AsyncioLoopingCall = create_looping_call = task.LoopingCall
CallLaterResult = reactor.DelayedCall


def is_asyncio_available() -> bool:
    return True


class _Timer(reactor.DelayedCall):
    def cancel(self) -> None:
        """Unlike the reactor's timer, this one may be cancelled when it is too late."""
        if self.active():
            super().cancel()


def call_later(delay: float, func: Callable[..., object], *args: Any) -> CallLaterResult:
    return _Timer(delay, lambda: func(*args))


async def run_in_thread(func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Runs the function at once, since the sandbox has no threads."""
    return func(*args, **kwargs)

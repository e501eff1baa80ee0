"""A crawler's signals."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from pydispatch import dispatcher
from twisted.internet.defer import Deferred

from scrapy.utils import signal as sending


class SignalManager:
    """Connects and sends in the name of one sender. Receivers are held weakly, unless `weak=False` is given."""

    def __init__(self, sender: Any = dispatcher.Anonymous) -> None:
        self.sender = sender

    def connect(self, receiver: Callable[..., Any], signal: Any, **kwargs: Any) -> None:
        dispatcher.connect(receiver, signal, **{"sender": self.sender, **kwargs})

    def disconnect(self, receiver: Callable[..., Any], signal: Any, **kwargs: Any) -> None:
        dispatcher.disconnect(receiver, signal, **{"sender": self.sender, **kwargs})

    def disconnect_all(self, signal: Any, **kwargs: Any) -> None:
        sending.disconnect_all(signal, kwargs.get("sender", self.sender))

    def _has_receivers(self, signal: Any) -> bool:
        return dispatcher.is_heard(signal) and bool(dispatcher.listeners(signal, self.sender))

    def send_catch_log(self, signal: Any, **kwargs: Any) -> sending.Results:
        return sending.send_catch_log(signal, kwargs.pop("sender", self.sender), **kwargs)

    def send_catch_log_async(self, signal: Any, **kwargs: Any) -> Awaitable[sending.Results]:
        return sending.send_catch_log_async(signal, kwargs.pop("sender", self.sender), **kwargs)

    def send_catch_log_deferred(self, signal: Any, **kwargs: Any) -> Deferred[sending.Results]:
        return sending.send_catch_log_deferred(signal, kwargs.pop("sender", self.sender), **kwargs)

    async def wait_for(self, signal: Any) -> None:
        """Returns when the signal is next sent."""
        sent: Deferred[None] = Deferred()

        def wake() -> None:
            self.disconnect(wake, signal)
            sent.callback(None)

        self.connect(wake, signal, weak=False)
        await sent

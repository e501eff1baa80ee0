"""These functions send a signal so that one receiver's error is logged, and does not keep it from the others."""

from __future__ import annotations

import logging
from typing import Any

from pydispatch import dispatcher
from twisted.internet.defer import Deferred, ensureDeferred, gatherResults
from twisted.python.failure import Failure

from scrapy.exceptions import StopDownload

logger = logging.getLogger(__name__)

#: Each receiver, with what it returned or with its error.
Results = list[tuple[Any, Any]]


def _report(receiver: Any, error: BaseException, dont_log: Any, named: dict[str, Any]) -> None:
    if not isinstance(error, dont_log):
        extra = {"spider": named.get("spider")}
        logger.error("Error caught on signal handler: %r", receiver, exc_info=error, extra=extra)


def _quiet_errors(named: dict[str, Any]) -> tuple[Any, ...]:
    given = named.pop("dont_log", None) or ()
    return tuple(given) if isinstance(given, tuple | list) else (given,)


def send_catch_log(
    signal: Any = dispatcher.Any, sender: Any = dispatcher.Anonymous, *arguments: Any, **named: Any
) -> Results:
    """Calls the receivers, which may not wait for anything. An error is returned as a Failure."""
    results: Results = []
    dont_log = _quiet_errors(named)
    named["signal"], named["sender"] = signal, sender
    for receiver, connection in dispatcher.listeners(signal, sender):
        try:
            result = connection.call(receiver, arguments, named)
        except Exception as error:
            _report(receiver, error, (StopDownload, dont_log), named)
            result = Failure(error)
        if result is not None and hasattr(result, "__await__"):
            logger.error("Cannot return deferreds from signal handler: %r", receiver)
        results.append((receiver, result))
    return results


async def send_catch_log_async(
    signal: Any = dispatcher.Any, sender: Any = dispatcher.Anonymous, *arguments: Any, **named: Any
) -> Results:
    """Calls the receivers and waits for them all. An error is returned as the exception."""
    results: Results = []
    waiting: list[int] = []
    dont_log = _quiet_errors(named)
    named["signal"], named["sender"] = signal, sender
    for receiver, connection in dispatcher.listeners(signal, sender):
        try:
            result = connection.call(receiver, arguments, named)
        except Exception as error:
            _report(receiver, error, dont_log, named)
            result = error
        if result is not None and hasattr(result, "__await__"):
            waiting.append(len(results))
        results.append((receiver, result))

    async def finish(index: int) -> None:
        receiver, pending = results[index]
        try:
            results[index] = receiver, await pending
        except Exception as error:
            _report(receiver, error, dont_log, named)
            results[index] = receiver, error

    if len(waiting) == 1:
        await finish(waiting[0])
    elif waiting:
        await gatherResults([ensureDeferred(finish(index)) for index in waiting])
    return results


def send_catch_log_deferred(
    signal: Any = dispatcher.Any, sender: Any = dispatcher.Anonymous, *arguments: Any, **named: Any
) -> Deferred[Results]:
    """Does as `send_catch_log_async`, but an error is returned as a Failure."""

    def with_failures(results: Results) -> Results:
        return [(receiver, Failure(got) if isinstance(got, Exception) else got) for receiver, got in results]

    return ensureDeferred(send_catch_log_async(signal, sender, *arguments, **named)).addCallback(with_failures)


def disconnect_all(signal: Any = dispatcher.Any, sender: Any = dispatcher.Any) -> None:
    for _, connection in dispatcher.listeners(signal, sender):
        connection.close()

"""Helpers that go between Deferreds, coroutines and futures."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from functools import wraps
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, DeferredList, ensureDeferred, fail, gatherResults, maybeDeferred, succeed
from twisted.python.failure import Failure

if TYPE_CHECKING:
    from asyncio import Future

defer_succeed = succeed
defer_fail = fail
mustbe_deferred = maybeDeferred_coro = maybeDeferred


def defer_result(result: Any) -> Deferred[Any]:
    return maybeDeferred(lambda: result)


def deferred_from_coro(o: Any) -> Any:
    """Returns a Deferred for anything that can be awaited, and any other value as it is."""
    return ensureDeferred(o) if isinstance(o, Awaitable) else o


def deferred_f_from_coro_f(coro_f: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(coro_f)(lambda *args, **kwargs: deferred_from_coro(coro_f(*args, **kwargs)))


def deferred_to_future(d: Awaitable[Any]) -> Future[Any]:
    import asyncio

    return ensureDeferred(d).asFuture(asyncio.get_running_loop())


def maybe_deferred_to_future(d: Awaitable[Any]) -> Awaitable[Any]:
    """Returns something to await. Any coroutine can await a Deferred here, so asyncio need not be loaded for it."""
    return d


async def ensure_awaitable(o: Any, _warn: str | None = None) -> Any:
    return await o if isinstance(o, Awaitable) else o


def parallel(iterable: Iterable[Any], count: int, callable: Any, *args: Any, **named: Any) -> Deferred[Any]:
    """Calls a function with each value, and lets at most `count` calls wait at once."""
    values = iter(iterable)

    async def work() -> None:
        for value in values:
            await maybeDeferred(callable, value, *args, **named)

    return DeferredList([ensureDeferred(work()) for _ in range(count)])


def process_chain(callbacks: Iterable[Any], input: Any, *a: Any, **kw: Any) -> Deferred[Any]:
    chain = succeed(input)
    for callback in callbacks:
        chain.addCallback(callback, *a, **kw)
    return chain


def process_parallel(callbacks: Iterable[Any], input: Any, *a: Any, **kw: Any) -> Deferred[Any]:
    calls = [maybeDeferred(callback, input, *a, **kw) for callback in callbacks]
    return gatherResults(calls, consumeErrors=True).addErrback(lambda first: first.value.subFailure)


def iter_errback(iterable: Iterable[Any], errback: Any, *a: Any, **kw: Any) -> Iterator[Any]:
    """Yields an iterable's values, and gives its errors to `errback`."""
    values = iter(iterable)
    while True:
        try:
            for value in values:  # noqa: UP028, since `yield from` would close the iterator with this generator.
                yield value
            return
        except Exception as error:
            errback(Failure(error), *a, **kw)


async def aiter_errback(aiterable: AsyncIterable[Any], errback: Any, *a: Any, **kw: Any) -> AsyncIterator[Any]:
    values = aiter(aiterable)
    while True:
        try:
            async for value in values:
                yield value
            return
        except Exception as error:
            errback(Failure(error), *a, **kw)

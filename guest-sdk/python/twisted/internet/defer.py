"""Deferreds, which coroutines can await and which can wait for asyncio's futures."""

from __future__ import annotations

import logging
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Iterable
from functools import wraps
from types import CoroutineType
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from twisted._absent import absent_names
from twisted.python.failure import Failure

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future

_T = TypeVar("_T")
_Function = Callable[..., Any]


class AlreadyCalledError(Exception):
    pass


class CancelledError(Exception):
    pass


class TimeoutError(Exception):
    pass


class FirstError(Exception):
    """The first failure among the Deferreds of a list, with its position."""

    def __init__(self, failure: Failure, index: int) -> None:
        super().__init__(failure, index)
        self.subFailure, self.index = failure, index


def passthru(arg: _T) -> _T:
    return arg


def _bound(function: _Function | None, args: Iterable[Any] | None, kwargs: dict[str, Any] | None) -> _Function:
    return passthru if function is None else lambda result: function(result, *args or (), **kwargs or {})


def _running_loop() -> AbstractEventLoop | None:
    import asyncio

    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class Deferred(Generic[_T]):
    """A result that comes later, and the chain of functions that it then goes through."""

    called = False
    paused = 0
    result: Any = None
    _is_running = False
    _was_abandoned = False
    _inner: Deferred[Any] | None = None

    def __init__(self, canceller: _Function | None = None) -> None:
        self.callbacks: deque[tuple[_Function, _Function]] = deque()
        self._canceller = canceller

    def addCallbacks(
        self,
        callback: _Function,
        errback: _Function | None = None,
        callbackArgs: Iterable[Any] | None = None,
        callbackKeywords: dict[str, Any] | None = None,
        errbackArgs: Iterable[Any] | None = None,
        errbackKeywords: dict[str, Any] | None = None,
    ) -> Deferred[Any]:
        step = _bound(callback, callbackArgs, callbackKeywords), _bound(errback, errbackArgs, errbackKeywords)
        self.callbacks.append(step)
        self._advance()
        return self

    def addCallback(self, callback: _Function, /, *args: Any, **kwargs: Any) -> Deferred[Any]:
        return self.addCallbacks(callback, None, args, kwargs)

    def addErrback(self, errback: _Function, /, *args: Any, **kwargs: Any) -> Deferred[Any]:
        return self.addCallbacks(passthru, errback, None, None, args, kwargs)

    def addBoth(self, callback: _Function, /, *args: Any, **kwargs: Any) -> Deferred[Any]:
        return self.addCallbacks(callback, callback, args, kwargs, args, kwargs)

    def addTimeout(self, timeout: float, clock: Any, onTimeoutCancel: _Function | None = None) -> Deferred[Any]:
        timer = clock.callLater(timeout, self.cancel)

        def finish(result: Any) -> Any:
            if timer.active():
                timer.cancel()
            elif onTimeoutCancel:
                return onTimeoutCancel(result, timeout)
            elif isinstance(result, Failure) and result.check(CancelledError):
                raise TimeoutError(timeout, "Deferred")
            return result

        return self.addBoth(finish)

    def chainDeferred(self, d: Deferred[Any]) -> Deferred[Any]:
        return self.addBoth(d.callback)

    def callback(self, result: Any) -> None:
        if self._was_abandoned:
            # Whatever was to give the result could not be told of the cancellation.
            self._was_abandoned = False
            return
        if self.called:
            raise AlreadyCalledError
        self.called, self.result = True, result
        self._advance()

    def errback(self, fail: Any = None) -> None:
        self.callback(fail if isinstance(fail, Failure) else Failure(fail))

    def cancel(self) -> None:
        if self._inner:
            self._inner.cancel()
        elif not self.called:
            if self._canceller:
                self._canceller(self)
            if not self.called:
                self.errback(CancelledError())
                self._was_abandoned = self._canceller is None

    def pause(self) -> None:
        self.paused += 1

    def unpause(self) -> None:
        self.paused -= 1
        self._advance()

    def _advance(self) -> None:
        if self._is_running or not self.called:
            return
        self._is_running = True
        try:
            while self.callbacks and not self.paused:
                on_result, on_failure = self.callbacks.popleft()
                try:
                    self.result = (on_failure if isinstance(self.result, Failure) else on_result)(self.result)
                except (Exception, Failure) as error:
                    self.result = Failure(error)
                if isinstance(self.result, Deferred):
                    self.pause()
                    self._inner = self.result
                    self.result.addBoth(self._resume)
        finally:
            self._is_running = False

    def _resume(self, result: Any) -> None:
        self._inner, self.result = None, result
        self.unpause()

    def asFuture(self, loop: AbstractEventLoop) -> Future[_T]:
        future: Future[_T] = loop.create_future()

        def settle(result: Any) -> None:
            if future.cancelled():
                return
            if isinstance(result, Failure):
                future.set_exception(result.value)
            else:
                future.set_result(result)

        future.add_done_callback(lambda _: self.cancel() if future.cancelled() else None)
        self.addBoth(settle)
        return future

    @classmethod
    def fromFuture(cls, future: Future[_T]) -> Deferred[_T]:
        def settle(_: object) -> None:
            if not deferred.called:
                error = CancelledError() if future.cancelled() else future.exception()
                deferred.callback(future.result() if error is None else Failure(error))

        deferred = cls(lambda _: future.cancel())
        if future.done():
            settle(future)
        else:
            future.add_done_callback(settle)
        return deferred

    @classmethod
    def fromCoroutine(cls, coro: Any) -> Deferred[Any]:
        return ensureDeferred(coro)

    def __await__(self) -> Generator[Any, Any, _T]:
        if not self.called or self.paused or self._is_running:
            loop = _running_loop()
            value: _T = (yield from self.asFuture(loop)) if loop else (yield self)
            return value
        if isinstance(failure := self.result, Failure):
            self.result = None
            failure.raiseException()
        value = self.result
        return value

    __iter__ = __await__

    def __del__(self) -> None:
        if isinstance(self.result, Failure):
            logging.getLogger("twisted").critical("Unhandled error in Deferred:", exc_info=self.result.value)


def succeed(result: _T) -> Deferred[_T]:
    deferred: Deferred[_T] = Deferred()
    deferred.callback(result)
    return deferred


def fail(result: Any = None) -> Deferred[Any]:
    return succeed(Failure(result))


def maybeDeferred(f: _Function, /, *args: Any, **kwargs: Any) -> Deferred[Any]:
    """Calls a function, and returns its result or its error in a Deferred."""
    try:
        result = f(*args, **kwargs)
    except Exception as error:
        return fail(error)
    return ensureDeferred(result) if isinstance(result, Awaitable) else succeed(result)


execute = maybeDeferred


class _Return(BaseException):
    pass


def returnValue(val: object) -> NoReturn:
    raise _Return(val)


class _Stepper:
    """Runs a generator or a coroutine, and sends it the result of each thing that it yields."""

    def __init__(self, steps: Any) -> None:
        self._steps = steps
        self._awaited: Deferred[Any] = succeed(None)
        self.done: Deferred[Any] = Deferred(lambda _: self._awaited.cancel())
        self._run(None)

    def _run(self, result: Any) -> None:
        while True:
            try:
                yielded = self._steps.throw(result.value) if isinstance(result, Failure) else self._steps.send(result)
            except (StopIteration, _Return) as end:
                return self._finish(end.args[0] if end.args else None)
            except (Exception, Failure) as error:
                return self._finish(Failure(error))
            if not isinstance(yielded, Awaitable):
                result = yielded
                continue
            if getattr(yielded, "_asyncio_future_blocking", False):
                # The future is being awaited, so it reads its own result, and has to be sent None.
                yielded._asyncio_future_blocking = False  # type: ignore[attr-defined]
                yielded = ensureDeferred(yielded).addCallback(lambda _: None)
            self._awaited = ensureDeferred(yielded)
            ready: list[Any] = []
            self._awaited.addBoth(ready.append)
            if not ready:
                self._awaited.addBoth(lambda _, ready=ready: self._run(ready[0]))
                return None
            result = ready[0]

    def _finish(self, result: Any) -> None:
        if not self.done.called:
            self.done.callback(result)


def ensureDeferred(coro: Any) -> Deferred[Any]:
    """Returns a Deferred for anything that can be awaited. A coroutine runs at once, until it has to wait."""
    if isinstance(coro, Deferred):
        return coro
    if hasattr(coro, "add_done_callback"):
        return Deferred.fromFuture(coro)
    # In a task the coroutine can use asyncio's timeouts. One that has not imported asyncio needs no task.
    if isinstance(coro, CoroutineType) and "asyncio" in sys.modules and (loop := _running_loop()):
        return Deferred.fromFuture(sys.modules["asyncio"].Task(coro, loop=loop, eager_start=True))
    return _Stepper(coro if hasattr(coro, "send") else coro.__await__()).done


def inlineCallbacks(f: _Function) -> Callable[..., Deferred[Any]]:
    """Turns a generator that yields Deferreds into a function that returns one."""

    @wraps(f)
    def start(*args: Any, **kwargs: Any) -> Deferred[Any]:
        steps = f(*args, **kwargs)
        if not isinstance(steps, Generator):
            raise TypeError(f"inlineCallbacks needs a generator, but {f!r} returned {steps!r}")
        return _Stepper(steps).done

    return start


class DeferredList(Deferred[Any]):
    """Gives a pair for each Deferred when all have ended: whether it succeeded, and its result."""

    def __init__(
        self,
        deferredList: Iterable[Deferred[Any]],
        fireOnOneCallback: bool = False,
        fireOnOneErrback: bool = False,
        consumeErrors: bool = False,
    ) -> None:
        members = list(deferredList)
        super().__init__(lambda _: [member.cancel() for member in members])  # type: ignore[func-returns-value]
        ended: dict[int, tuple[bool, Any]] = {}

        def note(result: Any, index: int) -> Any:
            has_failed = isinstance(result, Failure)
            ended[index] = not has_failed, result
            if self.called:
                pass
            elif has_failed and fireOnOneErrback:
                self.errback(FirstError(result, index))
            elif not has_failed and fireOnOneCallback:
                self.callback((result, index))
            elif len(ended) == len(members):
                self.callback([ended[position] for position in range(len(members))])
            return None if has_failed and consumeErrors else result

        for index, member in enumerate(members):
            member.addBoth(note, index)
        if not members and not fireOnOneCallback:
            self.callback([])


def gatherResults(deferredList: Iterable[Deferred[Any]], consumeErrors: bool = False) -> Deferred[Any]:
    pairs = DeferredList(deferredList, fireOnOneErrback=True, consumeErrors=consumeErrors)
    return pairs.addCallback(lambda ended: [result for _, result in ended])


class DeferredSemaphore:
    """Lets a number of holders in at once, and the others in the order in which they asked."""

    def __init__(self, tokens: int) -> None:
        self.tokens = self.limit = tokens
        self.waiting: list[Deferred[Any]] = []

    def acquire(self) -> Deferred[Any]:
        if self.tokens:
            self.tokens -= 1
            return succeed(self)
        self.waiting.append(Deferred(self.waiting.remove))
        return self.waiting[-1]

    def release(self) -> None:
        if self.waiting:
            self.waiting.pop(0).callback(self)
        else:
            self.tokens += 1

    async def __aenter__(self) -> Any:
        return await self.acquire()

    async def __aexit__(self, *_: object) -> None:
        self.release()

    def run(self, f: _Function, /, *args: Any, **kwargs: Any) -> Deferred[Any]:
        def leave(result: Any) -> Any:
            self.release()
            return result

        return self.acquire().addCallback(lambda _: maybeDeferred(f, *args, **kwargs).addBoth(leave))


class DeferredLock(DeferredSemaphore):
    def __init__(self) -> None:
        super().__init__(1)

    @property
    def locked(self) -> bool:
        return not self.tokens


__getattr__ = absent_names(__name__)

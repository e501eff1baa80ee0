"""This module runs a callback within the project's spider middlewares."""

import inspect
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from typing import Any

from scrapy.exceptions import CloseSpider
from scrapy.http import Request, Response
from scrapy.spidermiddlewares.httperror import HttpError, HttpErrorMiddleware
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.misc import arg_to_iter, build_from_crawler
from twisted.python.failure import Failure

from . import components
from .components import BuiltIn

Outputs = Iterable[Any] | AsyncIterable[Any]
_DEFAULT_POLICY = "scrapy.spidermiddlewares.referer.DefaultReferrerPolicy"


async def outputs_of(result: Any) -> Outputs:
    """Returns what a callback or an errback gave, however it gave it."""
    if inspect.isawaitable(result):
        result = await result
    if isinstance(result, Failure):
        result.raiseException()
    return result if isinstance(result, AsyncIterable) else arg_to_iter(result)


class _Stage:
    """A stage is one middleware's methods for a callback's output."""

    def __init__(self, middleware: Any, spider: Any) -> None:
        plain = components.method(middleware, "process_spider_output", 2, spider)
        is_async = inspect.isasyncgenfunction(getattr(middleware, "process_spider_output", None))
        self.sync = None if is_async else plain
        self.asynchronous = (
            plain if is_async else components.method(middleware, "process_spider_output_async", 2, spider)
        )
        self.on_error = components.method(middleware, "process_spider_exception", 2, spider)


class _Depth:
    """The host limits the depth. This only shows it to the middlewares that come after Scrapy's DepthMiddleware."""

    def process_spider_output(self, response: Response, result: Iterable[Any]) -> Iterator[Any]:
        return (self._stamped(one, response) for one in result)

    async def process_spider_output_async(self, response: Response, result: AsyncIterable[Any]) -> AsyncIterator[Any]:
        async for one in result:
            yield self._stamped(one, response)

    @staticmethod
    def _stamped(one: Any, response: Response) -> Any:
        if isinstance(one, Request):
            one.meta["depth"] = response.meta.get("depth", 0) + 1
        return one


class SpiderChain:
    def __init__(self, crawler: Any) -> None:
        spider = self._spider = crawler.spider
        entries = components.listed(crawler, "SPIDER_MIDDLEWARES")
        has_policy = crawler.settings["REFERRER_POLICY"] not in (_DEFAULT_POLICY, "scrapy-default")
        #: The Referer header is set here, so the host must add none.
        self.sets_referer = has_policy or not components.has(entries, "RefererMiddleware")
        self.filters_errors = components.has(entries, "HttpErrorMiddleware")
        built = components.build(crawler, entries, ["RefererMiddleware"] * has_policy)
        self.middlewares = components.own(built)
        self._http_error = build_from_crawler(HttpErrorMiddleware, crawler)
        self._on_input: list[Callable[..., Any]] = []
        self._stages: list[_Stage] = []
        for one in built:
            if not isinstance(one, BuiltIn):
                self._on_input += filter(None, [components.method(one, "process_spider_input", 1, spider)])
                self._stages.insert(0, _Stage(one, spider))
            elif one.name == "HttpErrorMiddleware":
                self._on_input.append(self._check_status)
            elif one.name == "DepthMiddleware" and self.middlewares:
                self._stages.insert(0, _Stage(_Depth(), spider))

    def _check_status(self, response: Response) -> None:
        if not 200 <= response.status < 300:
            self._http_error.process_spider_input(response)

    async def starts(self) -> AsyncIterator[Any]:
        starts: Any = await outputs_of(type(self._spider).start(self._spider))
        for middleware in reversed(self.middlewares):
            if method := components.method(middleware, "process_start", 1, self._spider):
                starts = method(as_async_generator(starts))
            elif method := components.method(middleware, "process_start_requests", 1, self._spider):
                starts = method([one async for one in starts] if isinstance(starts, AsyncIterable) else starts)
        return as_async_generator(starts)

    async def call(self, response: Response, callback: Callable[..., Any], cb_kwargs: dict[str, Any]) -> Outputs:
        """Returns the output for a response. An error that nothing has handled is raised, now or as that is read."""
        try:
            try:
                for method in self._on_input:
                    method(response)
            except Exception as error:
                if response.request is None or (errback := response.request.errback) is None:
                    raise
                failure = Failure(error)
                failure.request = response.request
                result = errback(failure)
            else:
                result = callback(response, **cb_kwargs)
            if not inspect.isgenerator(result):
                result = await outputs_of(result)
        except Exception as error:
            if (recovered := await self._recover(response, error, 0)) is None:
                raise
            return recovered
        return await self._through(response, result, 0) if self._stages else result

    async def _recover(self, response: Response, error: Exception, first: int) -> Outputs | None:
        """Offers an error to the stages from `first` on, and returns the output of the one that handles it."""
        if (handled := self._offer(response, error, first)) is not None:
            return await self._through(response, *handled)
        return () if isinstance(error, HttpError) and self.filters_errors else None

    def _offer(self, response: Response, error: Exception, first: int) -> tuple[Outputs, int] | None:
        if isinstance(error, CloseSpider) or vars(error).get("_was_offered"):
            return None
        for number, stage in enumerate(self._stages[first:], first + 1):
            if stage.on_error and (result := stage.on_error(response, error)) is not None:
                return result, number
        vars(error)["_was_offered"] = True
        return None

    async def _through(self, response: Response, result: Outputs, first: int) -> AsyncIterator[Any]:
        """Takes an output through the stages from `first` on. What one recovers from an error comes last."""
        recovered: list[tuple[Outputs, int]] = []

        def handle(error: Exception, number: int) -> None:
            if (handled := self._offer(response, error, number)) is None:
                raise error
            recovered.append(handled)

        def guarded(values: Iterable[Any], number: int) -> Iterator[Any]:
            try:
                yield from values
            except Exception as error:
                handle(error, number)

        async def guarded_async(values: AsyncIterable[Any], number: int) -> AsyncIterator[Any]:
            try:
                async for value in values:
                    yield value
            except Exception as error:
                handle(error, number)

        async def chained(values: Outputs) -> AsyncIterator[Any]:
            for number, stage in enumerate(self._stages[first:], first):
                if not stage.sync and not stage.asynchronous:
                    continue
                values = guarded_async(values, number) if isinstance(values, AsyncIterable) else guarded(values, number)
                if stage.asynchronous and (isinstance(values, AsyncIterable) or not stage.sync):
                    method, values = stage.asynchronous, as_async_generator(values)
                else:
                    method, values = stage.sync, await _collected(values)  # type: ignore[assignment]
                try:
                    values = _checked(method(response, values), method)
                except Exception as error:
                    handle(error, number + 1)
                    values = ()
                following = number + 1
                values = (
                    guarded_async(values, following)
                    if isinstance(values, AsyncIterable)
                    else guarded(values, following)
                )
            async for value in guarded_async(as_async_generator(values), first):
                yield value
            for more in recovered:
                async for value in await self._through(response, *more):
                    yield value

        return chained(result)


def _checked(result: Any, method: Any) -> Outputs:
    if not isinstance(result, Iterable | AsyncIterable):
        name = getattr(getattr(method, "func", method), "__qualname__", "process_spider_output")
        raise TypeError(f"{name} must return an iterable, not {type(result).__name__}")
    return result


async def _collected(values: Outputs) -> Iterable[Any]:
    """Returns an output for a middleware that cannot await it. An error comes after the values that preceded it."""
    if not isinstance(values, AsyncIterable):
        return values
    found: list[Any] = []
    try:
        async for value in values:
            found.append(value)
    except Exception as error:
        return _then_raising(found, error)
    return found


def _then_raising(values: list[Any], error: Exception) -> Iterator[Any]:
    yield from values
    raise error

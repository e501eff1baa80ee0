"""This module hands a response or a failure to its callback or errback, and acts on what that gives."""

import inspect
import logging
from collections.abc import AsyncIterable, Callable
from types import GeneratorType
from typing import Any

from scrapy import Spider, signals
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Request, Response
from scrapy.http.response import _live
from twisted.python.failure import Failure
from wit_world.imports import engine
from wit_world.imports.engine import Problem

from .calls import Calls
from .holding import Held, Holder, LostRequest
from .incoming import Receiver, error_of
from .pipelines import PARKED, Pipelines
from .scheduler import AWAITED, Scheduler, data_response
from .spider_chain import Outputs, SpiderChain, outputs_of

logger = logging.getLogger("scrapy.core.scraper")


class Scraper:
    def __init__(
        self,
        crawler: Any,
        calls: Calls,
        holder: Holder,
        receiver: Receiver,
        scheduler: Scheduler,
        spidermw: SpiderChain,
        itemproc: Pipelines,
    ) -> None:
        self._crawler, self._spider, self._calls, self._holder = crawler, crawler.spider, calls, holder
        self._receiver, self._scheduler, self.spidermw, self.itemproc = receiver, scheduler, spidermw, itemproc
        self._is_plain = not spidermw.middlewares
        self._has_own_default = type(self._spider)._parse is not Spider._parse
        #: This says what has failed if the current call's own callback does.
        self.own = "the callback"
        scheduler.answer = lambda request: calls.spawn(self._answer(request))

    def held(self, state: str) -> Held:
        """Returns the request that the call is about, from memory or from its state."""
        held = self._holder.held.get(engine.request_key() or 0) if self._holder.held else None
        return held or self._receiver.rebuilt(self._holder.read(state), engine.request())

    def response_of_call(self, held: Held, url: str, status: int) -> Response:
        request = self._receiver.as_sent(held, facts := engine.request())
        response = _live.of_call(url if facts.redirects else request.url.partition("#")[0], status, lambda: request)
        vars(response).update(held.marks or {})
        return response

    async def page(self, name: str, state: str, url: str, status: int) -> None:
        """Handles the call's response. Unless its request is in memory, that is made only if the spider looks at it."""
        holder = self._holder
        held = holder.held.pop(engine.request_key() or 0, None) if holder.held else None
        values = {} if held or state == "null" else holder.read(state)
        if held or "__request__" in values or name.startswith("<") or not self._is_plain or status >= 300:
            held = held or self._receiver.rebuilt(values, engine.request())
            return await self.deliver(held, name, held.response or self.response_of_call(held, url, status))
        cb_kwargs = {key: value for key, value in values.items() if key != "__meta__"} if values else values
        receiver = self._receiver

        def make_request() -> Request:
            facts = engine.request()
            return receiver.as_sent(receiver.rebuilt(dict(values), facts), facts)

        response = _live.of_call(url, status, make_request)
        is_default = name == "parse" and (not self._has_own_default or not engine.request().callback)
        callback = getattr(self._spider, "_parse" if is_default and self._has_own_default else name)
        if self._crawler.signals._has_receivers(signals.response_received):
            self._received(response)
        try:
            result = callback(response, **cb_kwargs)
            await self._consume(result if type(result) is GeneratorType else await outputs_of(result), response)
        except Exception as error:
            self._spider_failed(error, response, callback)

    async def failure(self, failure: dict[str, Any]) -> None:
        """Handles a request that the host has given up, or whose status it does not take for a page's."""
        facts = engine.request()
        held = self._holder.held.pop(facts.key or 0, None)
        held = held or self._receiver.rebuilt(self._holder.read(facts.state), facts)
        if failure["status"] and held.error is None:
            response = held.response or self.response_of_call(held, failure["url"], failure["status"])
            return await self.deliver(held, facts.callback, response)
        if held.error is None:
            self._receiver.as_sent(held, facts)
        await self.deliver(held, facts.callback, held.error or error_of(failure))

    async def _answer(self, request: Request) -> None:
        try:
            result: Response | Exception = data_response(request)
        except ValueError as error:
            result = error
        request.meta.setdefault("depth", 0)
        await self.deliver(Held(request), "", result)

    async def deliver(self, held: Held, name: str, result: Response | BaseException) -> None:
        """Gives a download's result to whatever waits for it. `name` is the callback's, as the host has it."""
        request = held.request
        if isinstance(result, Response):
            if result.request is None:
                result.request = request
            self._received(result)
        if held.waiter:
            held.waiter(result)
        elif name == AWAITED:
            raise LostRequest
        elif name.startswith(PARKED):
            await self.itemproc.unpark(
                name.removeprefix(PARKED), result if isinstance(result, Response) else Failure(result)
            )
        elif isinstance(result, Response):
            request = result.request or request
            callback = request.callback or self._spider._parse
            try:
                await self._consume(await self.spidermw.call(result, callback, request.cb_kwargs), result)
            except Exception as error:
                self._spider_failed(error, result, callback)
        else:
            await self._download_failed(held, result)

    async def _download_failed(self, held: Held, error: BaseException) -> None:
        request, failure = held.request, Failure(error)
        failure.request = request
        try:
            if request.errback is None:
                raise error
            # What an errback gives has the request's own depth, and no referer.
            await self._consume(await outputs_of(request.errback(failure)), None, failure)
        except Exception as raised:
            if raised is not error:
                self._spider_failed(raised, failure, request.errback)
            # The host has logged its own failures.
            elif error is held.error and error.__traceback__ and not isinstance(error, IgnoreRequest):
                self._calls.report(Problem.COMPONENT_ERROR, f"a downloader middleware failed on {request.url}", error)

    def _received(self, response: Response) -> None:
        manager = self._crawler.signals
        if manager._has_receivers(signals.response_received):
            named = {"response": response, "request": response.request, "spider": self._spider}
            self._calls.count_failures(manager.send_catch_log(signals.response_received, **named))

    async def _consume(self, outputs: Outputs, response: Response | None, failure: Failure | None = None) -> None:
        source, process = response if failure is None else failure, self.itemproc.process
        if type(outputs) is not GeneratorType and isinstance(outputs, AsyncIterable):
            async for one in outputs:
                if isinstance(one, Request):
                    self.schedule(one, response)
                elif one is not None:
                    await process(one, source)
            return
        for one in outputs:
            if isinstance(one, Request):
                self.schedule(one, response)
            elif one is not None:
                await process(one, source)

    def schedule(self, request: Request, response: Response | None) -> None:
        """A request that the host refuses costs only itself."""
        try:
            self._scheduler.schedule(request, response)
        except Exception as error:
            self._calls.report(Problem.SPIDER_ERROR, f"the request for {request.url} cannot be sent", error)

    def _spider_failed(self, error: Exception, source: Any, handler: Callable[..., Any] | None) -> None:
        if isinstance(error, CloseSpider):
            return self._calls.close(error.reason)
        crawler = self._crawler
        crawler.stats.inc_value(f"spider_exceptions/{type(error).__name__}")
        name = getattr(inspect.unwrap(handler), "__name__", "a callback") if handler else "a callback"
        what = f"{name.removeprefix('_')} failed on {source.request.url}"
        if getattr(source, "_is_live", False) or isinstance(source, Failure):
            self.own = what
        self._calls.report(Problem.SPIDER_ERROR, what, error)
        crawler.signals.send_catch_log(
            signals.spider_error, failure=Failure(error), response=source, spider=self._spider
        )

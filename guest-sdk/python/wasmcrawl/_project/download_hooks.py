"""This module answers the host's download hooks, which `engine` in the WIT describes, from the project's chain."""

import json
from collections.abc import Coroutine
from typing import Any

from scrapy import signals
from scrapy.http import Request, Response
from scrapy.http.request import NO_CALLBACK
from wit_world.imports import engine
from wit_world.imports import response as host_response
from wit_world.imports.engine import Step

from .._json import whole
from .calls import Calls
from .downloader import DownloaderChain, Result
from .holding import Held, Holder
from .incoming import Receiver, error_of
from .outgoing import Sender
from .pipelines import PARKED
from .scheduler import AWAITED, Scheduler
from .scraper import Scraper

#: These signals are about each try, so the host must call for them as it does for a middleware.
BEFORE = (signals.request_reached_downloader,)
AFTER = (signals.response_downloaded, signals.request_left_downloader, signals.headers_received, signals.bytes_received)

#: A middleware may have changed these private attributes of a response. These public ones come of its body.
_MARKS, _DERIVED = ("_headers", "_flags", "_url"), ("selector", "text", "encoding")


def _is_download(facts: engine.RequestFacts) -> bool:
    """Returns whether a coroutine or an item waits for the request, and not a callback."""
    return facts.callback.startswith((AWAITED, PARKED))


class DownloadHooks:
    def __init__(
        self,
        crawler: Any,
        chain: DownloaderChain,
        calls: Calls,
        holder: Holder,
        sender: Sender,
        receiver: Receiver,
        scheduler: Scheduler,
        scraper: Scraper,
    ) -> None:
        self._crawler, self._chain, self._calls, self._holder = crawler, chain, calls, holder
        self._sender, self._receiver, self._scheduler, self._scraper = sender, receiver, scheduler, scraper

    def _held(self, facts: engine.RequestFacts) -> Held:
        held = self._holder.held.get(facts.key or 0) or self._receiver.rebuilt(self._holder.read(facts.state), facts)
        if facts.key:
            self._holder.held[facts.key] = held
        elif facts.url.endswith("/robots.txt"):
            held.request.callback = NO_CALLBACK
            held.request.meta["dont_obey_robotstxt"] = True
        return held

    def _signal(self, signal: object, **named: Any) -> None:
        self._calls.count_failures(self._crawler.signals.send_catch_log(signal, spider=self._crawler.spider, **named))

    def process_request(self, _: str) -> str:
        held = self._held(facts := engine.request())
        was_processed, held.is_processed = held.is_processed, False
        held.response = held.error = held.marks = None
        request = self._receiver.as_sent(held, facts)

        async def run() -> Result:
            result = None if was_processed else await self._chain.before(request)
            if isinstance(result, Response):
                return await self._chain.after(request, result, Step.DELIVER)
            if result is None:
                self._signal(signals.request_reached_downloader, request=request)
            return result

        is_done, result = self._run(run(), held, facts)
        if not is_done or result is not None:
            return self._action(held, result, facts)
        key = facts.key or self._holder.new_key()
        defaults = [name.lower() for name in (*self._receiver.defaults, "Referer")]
        self._sender.send(request, self._kept(request, facts) | {"key": key, "without_headers": defaults}, held)
        return "changed"

    def _kept(self, request: Request, facts: engine.RequestFacts) -> dict[str, Any]:
        """Returns the options that the spider did not choose, which a request keeps as the middlewares change it."""
        if not _is_download(facts):
            return {"is_filtered": True} if self._scheduler.dupefilter else {}
        statuses = self._scheduler.download_statuses(request)
        return {"callback": facts.callback, "errback": facts.errback, "is_filtered": True, "accept_statuses": statuses}

    def process_response(self, status: str) -> str:
        held = self._held(facts := engine.request())
        # A middleware has made this one, and the chain has seen it.
        if held.response is not None:
            return ""
        response = self._scraper.response_of_call(held, facts.url, int(status))
        request = held.request
        if any(map(self._crawler.signals._has_receivers, AFTER)):
            self._signal(
                signals.headers_received, headers=response.headers, body_length=len(response.body), request=request
            )
            self._signal(signals.bytes_received, data=response.body, request=request)
            self._signal(signals.response_downloaded, response=response, request=request)
            self._signal(signals.request_left_downloader, request=request)
        step = engine.next_step()
        _, result = self._run(self._chain.after(request, response, step), held, facts)
        known = vars(response)
        is_same = (
            result is response and response.status == int(status) and (step is Step.DELIVER or not response._headers)
        )
        if not is_same or "_body" in known and known["_body"] != host_response.body():
            return self._action(held, result, facts)
        held.marks = {name: known[name] for name in known if name in _MARKS or name[0] != "_" and name not in _DERIVED}
        return ""

    def process_failure(self, failure: str) -> str:
        held = self._held(facts := engine.request())
        request, error, step = self._receiver.as_sent(held, facts), error_of(json.loads(failure)), engine.next_step()
        self._signal(signals.request_left_downloader, request=request)

        async def run() -> Result:
            result = await self._chain.failed(request, error, step)
            return await self._chain.after(request, result, Step.DELIVER) if isinstance(result, Response) else result

        is_done, result = self._run(run(), held, facts)
        return "" if is_done and (result is None or result is error) else self._action(held, result, facts)

    def _run(self, work: Coroutine[Any, Any, Result], held: Held, facts: engine.RequestFacts) -> tuple[bool, Result]:
        """Returns whether the chain has ended, and with what. One that awaits a download goes on in a later call."""
        task = self._calls.spawn(work)
        if not task.done():
            self._calls.finish(task.done)
        if task.done():
            return True, task.result()
        task.add_done_callback(lambda done: self._calls.spawn(self._go_on(done.result(), held, facts)))
        return False, None

    async def _go_on(self, result: Result, held: Held, facts: engine.RequestFacts) -> None:
        if result is None:
            held.is_processed, held.hops, held.retries = True, 0, 0
            self._calls.emit(
                self._sender.send,
                held.request,
                self._kept(held.request, facts) | {"is_filtered": True, "depth": facts.depth},
                held,
            )
        elif isinstance(result, Request):
            self._reschedule(result, held, facts)
        else:
            held.error = result if isinstance(result, Exception) else None
            await self._scraper.deliver(held, facts.callback, result)

    def _reschedule(self, request: Request, held: Held, facts: engine.RequestFacts) -> None:
        if _is_download(facts):
            again = Held(request)
            again.waiter = held.waiter
            self._scheduler.download(request, again, **self._kept(request, facts))
        else:
            self._scheduler.schedule(request, None)

    def _action(self, held: Held, result: Result, facts: engine.RequestFacts) -> str:
        if isinstance(result, Response):
            held.response = result
            headers = [
                (name.decode("latin-1"), value.decode("latin-1"))
                for name, values in result.headers.items()
                for value in values
            ]
            engine.respond(result.status, headers, result.body)
            return "respond"
        if isinstance(result, Exception):
            held.error = result
            return whole(f"drop:{result or type(result).__name__}")
        self._holder.held.pop(facts.key or 0, None)
        if result is not None:
            self._reschedule(result, held, facts)
        self._calls.send_backlog(only=self._sender.send)
        return "schedule"

"""This module answers the host's download hooks, which `engine` in the WIT describes, from the project's chain."""

import asyncio
import json
import math
from collections.abc import Coroutine
from typing import Any

from scrapy import signals
from scrapy.exceptions import StopDownload
from scrapy.http import Request, Response
from scrapy.http.request import NO_CALLBACK
from wit_world.imports import engine
from wit_world.imports import response as host_response
from wit_world.imports.engine import Step

from .._json import whole
from .calls import Calls, error_in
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
#: A request whose chain awaits a download is asked about again after this many seconds.
_POLL = 0.1


def _is_download(facts: engine.RequestFacts) -> bool:
    """Returns whether a coroutine or an item waits for the request, and not a callback."""
    return facts.callback.startswith((AWAITED, PARKED))


def _result(held: Held) -> Result:
    chain, held.chain = held.chain, None
    return chain.result() if chain else None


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
        #: As in Scrapy, only so many requests may be within the chain at once.
        self._unfinished, self._most_unfinished = 0, crawler.settings.getint("CONCURRENT_REQUESTS") or math.inf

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
        if held.chain is None:
            if not _is_download(facts) and facts.key and self._unfinished >= self._most_unfinished:
                return self._wait()
            was_processed, held.is_processed = held.is_processed, False
            is_hop = len(facts.redirects) > held.hops
            held.response = held.error = held.marks = None
            request = self._receiver.as_sent(held, facts)
            if is_hop and not _is_download(facts) and self._scheduler.is_duplicate(request):
                return "schedule"
            held.url = request.url
            self._start(held, self._before(request, was_processed=was_processed))
        if not facts.key:
            return self._for_robots_txt(held, facts)
        if answer := self._unless_ended(held):
            return answer
        if (result := _result(held)) is not None:
            return self._action(held, result, facts)
        if held.request.url != held.url:
            return self._moved(held, facts)
        self._sender.send(held.request, self._as_changed(held.request, facts) | {"key": facts.key}, held)
        return "changed"

    async def _before(self, request: Request, *, was_processed: bool) -> Result:
        result = None if was_processed else await self._chain.before(request)
        if isinstance(result, Response):
            return await self._chain.after(request, result, Step.DELIVER)
        if result is None:
            self._signal(signals.request_reached_downloader, request=request)
        return result

    def _as_changed(self, request: Request, facts: engine.RequestFacts) -> dict[str, Any]:
        """The chain has added the default headers itself, so the host must add none that are missing."""
        defaults = [name.lower() for name in (*self._receiver.defaults, "Referer")]
        return self._kept(request, facts) | {"without_headers": defaults}

    def _for_robots_txt(self, held: Held, facts: engine.RequestFacts) -> str:
        """Any download that the chain awaits may wait for this robots.txt, so that goes with what it has by then."""
        self._calls.finish(lambda: held.chain is None or held.chain.done())
        request = held.request.replace(url=facts.url, callback=None, errback=None, cb_kwargs=None)
        request._meta = {"proxy": request.meta["proxy"]} if "proxy" in request.meta else None
        self._sender.send(request, self._as_changed(request, facts))
        return "changed"

    def _moved(self, held: Held, facts: engine.RequestFacts) -> str:
        """A request whose URL was changed in place needs a download slot for that one, but no second pass."""
        moved = Held(held.request)
        moved.is_processed, moved.waiter = True, held.waiter
        self._holder.held.pop(facts.key or 0, None)
        self._sender.send(
            held.request, self._kept(held.request, facts) | {"is_filtered": True, "depth": facts.depth}, moved
        )
        return "schedule"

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
        response, step = None, engine.next_step()
        if held.chain is None:
            response = self._scraper.response_of_call(held, facts.url, int(status))
            is_heard = any(map(self._crawler.signals._has_receivers, AFTER))
            if is_heard and (stop := self._downloaded(held.request, response)):
                self._start(held, self._stopped(held.request, stop))
            else:
                self._start(held, self._chain.after(held.request, response, step))
        if answer := self._unless_ended(held):
            return answer
        if (result := _result(held)) is not response or response is None:
            return self._action(held, result, facts)
        known = vars(response)
        is_same = response.status == int(status) and (step is Step.DELIVER or not response._headers)
        if not is_same or "_body" in known and known["_body"] != host_response.body():
            return self._action(held, response, facts)
        held.marks = {name: known[name] for name in known if name in _MARKS or name[0] != "_" and name not in _DERIVED}
        return ""

    def _downloaded(self, request: Request, response: Response) -> StopDownload | None:
        """Sends the signals of a download, and returns the exception of a receiver that would have it stop."""
        stop = self._received(request, response)
        if not (stop and stop.fail):
            self._signal(signals.response_downloaded, response=stop.response if stop else response, request=request)
        self._signal(signals.request_left_downloader, request=request)
        return stop

    def _received(self, request: Request, response: Response) -> StopDownload | None:
        body = response.body
        for signal, named, so_far in (
            (signals.headers_received, {"headers": response.headers, "body_length": len(body)}, b""),
            (signals.bytes_received, {"data": body}, body),
        ):
            answers = self._crawler.signals.send_catch_log(
                signal, request=request, spider=self._crawler.spider, dont_log=StopDownload, **named
            )
            self._calls.count_failures(answers, StopDownload)
            for _, answer in answers:
                if isinstance(stop := error_in(answer), StopDownload):
                    stop.response = response.replace(body=so_far, flags=[*response.flags, "download_stopped"])
                    # An error with a traceback would count as a middleware's failure.
                    return stop.with_traceback(None)
        return None

    async def _stopped(self, request: Request, stop: StopDownload) -> Result:
        if stop.fail:
            return await self._failed(request, stop, Step.DELIVER) or stop
        return await self._chain.after(request, stop.response, Step.DELIVER)

    def process_failure(self, failure: str) -> str:
        held = self._held(facts := engine.request())
        if held.chain is None:
            request = self._receiver.as_sent(held, facts)
            self._signal(signals.request_left_downloader, request=request)
            self._start(held, self._failed(request, error_of(json.loads(failure)), engine.next_step()))
        if answer := self._unless_ended(held):
            return answer
        return "" if (result := _result(held)) is None else self._action(held, result, facts)

    async def _failed(self, request: Request, error: Exception, step: Step) -> Result:
        result = await self._chain.failed(request, error, step)
        if isinstance(result, Response):
            return await self._chain.after(request, result, Step.DELIVER)
        return None if result is error else result

    def _start(self, held: Held, work: Coroutine[Any, Any, Result]) -> None:
        held.chain = asyncio.Task(work, loop=self._calls.loop, eager_start=True)
        if not held.chain.done():
            self._unfinished += 1
            held.chain.add_done_callback(self._note_end)

    def _note_end(self, _: object) -> None:
        self._unfinished -= 1

    def _unless_ended(self, held: Held) -> str:
        """Returns the answer that has the host ask again, if the chain still awaits something."""
        if held.chain and not held.chain.done():
            self._calls.loop.run_ready()
        return self._wait() if held.chain and not held.chain.done() else ""

    def _wait(self) -> str:
        """A request keeps its download slot while it sleeps, but gives it up if a download may need one."""
        timer = self._calls.loop.next_timer()
        if timer is not None and not self._calls.downloads:
            return f"sleep:{timer}"
        self._calls.send_backlog(only=self._sender.send)
        return f"wait:{_POLL}"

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

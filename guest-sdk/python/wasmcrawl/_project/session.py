"""This module holds one crawl of a project's spider: its parts, and its life from opening to closing."""

import asyncio
import contextlib
import inspect
import json
from collections.abc import Coroutine
from typing import Any

from scrapy import signals
from scrapy.exceptions import CloseSpider, DontCloseSpider, IgnoreRequest
from scrapy.utils.defer import ensure_awaitable
from twisted.python.failure import Failure
from wit_world.imports import engine, feeds
from wit_world.imports.engine import Problem

from . import download_hooks, stats
from .calls import Calls, error_in
from .download_hooks import DownloadHooks
from .downloader import DownloaderChain
from .holding import Holder, LostRequest
from .incoming import Receiver
from .loop import CallLoop
from .options import Translator
from .outgoing import Sender
from .pipelines import Pipelines
from .scheduler import Scheduler
from .scraper import Scraper
from .spider_chain import SpiderChain
from .spider_state import SpiderState
from .starts import Starts

#: As in Scrapy, a spider that will not close hears `spider_idle` again after this many seconds.
_HEARTBEAT = 5.0
_NEVER_SENT = "the request was refused, or the crawl ended before it was sent"


class Session:
    """Making one builds the project's components. It asks the host for nothing until its first call."""

    def __init__(self, crawler: Any, loop: CallLoop, *, is_trusted: bool) -> None:
        self.crawler, self.holder, translator = crawler, Holder(crawler), Translator(crawler, is_trusted=is_trusted)
        self._sender, receiver = Sender(crawler, self.holder, translator), Receiver(crawler, translator)
        self.calls = Calls(loop, self._sender.flush)
        self.scheduler = Scheduler(crawler, self.calls, self.holder, self._sender)
        self.downloader, spidermw = DownloaderChain(crawler, translator), SpiderChain(crawler)
        self.pipelines = Pipelines(crawler)
        self.pipelines.connect(self.calls, self.holder, self.scheduler)
        self.scraper = Scraper(crawler, self.calls, self.holder, receiver, self.scheduler, spidermw, self.pipelines)
        self.download_hooks = DownloadHooks(
            crawler, self.downloader, self.calls, self.holder, self._sender, receiver, self.scheduler, self.scraper
        )
        self._starts = Starts(crawler, self.calls, self.scraper, self._opened)
        self._opening: asyncio.Task[None] | None = None
        self._state: SpiderState | None = None

        hears_tries = self._hears(*download_hooks.BEFORE, *download_hooks.AFTER)
        # A dupefilter of the project's own must be asked about redirects too.
        has_filter = bool(self.scheduler.dupefilter)
        receiver.has_chain = self.downloader.is_needed
        self._sender.keys_all = receiver.has_chain or hears_tries or has_filter
        self._sender.unset = ["referer"] * spidermw.sets_referer
        self._sender.hears_failures = bool(spidermw.middlewares or translator.allowed or translator.allows_errors)
        translator.allows_errors |= not spidermw.filters_errors

    def _hears(self, *some: object) -> bool:
        return any(map(self.crawler.signals._has_receivers, some))

    def hooks(self) -> list[str]:
        """Returns the hooks that the host must call for this crawl."""
        hears_after = self._hears(*download_hooks.AFTER)
        wanted = {
            "process_request": self._sender.keys_all,
            "process_response": self.downloader.sees_responses or hears_after,
            "process_failure": self.downloader.sees_errors or hears_after,
            "request_dropped": self._hears(signals.request_dropped),
        }
        return ["spider_opened", "spider_idle", "spider_closed", *(name for name in wanted if wanted[name])]

    def begin(self) -> None:
        """Begins a call whose output counts. An instance that replaces a failed one opens its spider in its first."""
        if self._opening is None:
            self._prepare()
        self.calls.begin()
        if self._opening is None:
            self._opening = self.run(self._open())
        if self.holder.held:
            self._release()

    def begin_without_output(self) -> None:
        self.calls.begin_without_output()
        if self._opening is None:
            self._prepare()
            self._opening = self.run(self._open())

    def end(self) -> None:
        if self._state and self.calls.takes_output:
            self.calls.loop.run_ready()
            self._state.save_if_due()
        self.calls.end(self.scraper.own)

    def run(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        """Runs some work to its end within this call, unless it awaits a download."""
        task = self.calls.spawn(work)
        if not task.done():
            self.calls.finish(task.done)
        return task

    def scrape(self, work: Coroutine[Any, Any, None]) -> None:
        """A callback that sleeps lets the others go on, unless a job must get all its output with its page."""
        try:
            task = self.calls.spawn(work)
        except (Exception, SystemExit) as error:
            self.scraper.own = "the callback failed"
            return self.calls.report(Problem.SPIDER_ERROR, self.scraper.own, error)
        if self.holder.is_stored and not task.done():
            self.calls.finish(task.done)
            if not task.done():
                self.holder.warn_unstorable("A callback that waits for other requests", "a coroutine cannot be pickled")

    def start(self, skip: int, limit: int) -> int:
        self._release()
        return self._starts.take(skip, limit)

    def _prepare(self) -> None:
        self.holder.is_stored = engine.is_stored()
        stats.join_host(self.crawler.stats)

    async def _opened(self) -> None:
        if self._opening and not self._opening.done():
            await asyncio.shield(self._opening)

    async def _send(self, signal: object, *quiet: type[Exception], **named: Any) -> list[BaseException]:
        """Sends a signal, and returns the exceptions of the quiet kinds that its receivers raised."""
        answers = await self.crawler.signals.send_catch_log_async(signal, dont_log=(*quiet, CloseSpider), **named)
        raised = [error for _, answer in answers if (error := error_in(answer))]
        for close in (error for error in raised if isinstance(error, CloseSpider)):
            self.calls.close(close.reason)
        self.calls.count_failures(answers, *quiet, CloseSpider)
        return [error for error in raised if isinstance(error, quiet)]

    async def _open(self) -> None:
        crawler, spider = self.crawler, self.crawler.spider
        crawler.crawling = True
        crawler.stats.set_value("start_time", stats.now())
        if feeds.requested().is_job:
            self._state = SpiderState(spider, self.holder)
        if self.scheduler.dupefilter:
            await ensure_awaitable(self.scheduler.dupefilter.open())
            if self._state:
                self.holder.warn_unstorable("What the project's own dupefilter has seen", "it is not the job's")
        await self.pipelines.call_each("open_spider", self.pipelines.middlewares)
        with contextlib.suppress(TypeError):
            crawler.stats.open_spider()
        await self._send(signals.spider_opened, spider=spider)
        self.pipelines.feeds.open()
        await self._send(signals.engine_started)
        self.scheduler.watch_if_needed()
        self._sender.hears_failures |= self._hears(signals.response_received)

    def _release(self) -> None:
        for held in self.holder.release():
            if held.waiter:
                held.waiter(IgnoreRequest(_NEVER_SENT))

    async def _fail_waiters(self, parked: list[str]) -> None:
        """Ends the waits for downloads that will not come, as the host has refused them or is stopping."""
        for key, held in list(self.holder.held.items()):
            if held.waiter:
                del self.holder.held[key]
                held.waiter(IgnoreRequest(_NEVER_SENT))
        for name in parked:
            await self.pipelines.unpark(name, Failure(IgnoreRequest(_NEVER_SENT)))

    def spider_opened(self, _: str) -> None:
        """Beginning the call has done it."""

    def spider_idle(self, _: str) -> None:
        calls = self.calls
        if not calls.has_output:
            self.run(self._fail_waiters(self.pipelines.parking.keys()))
        calls.loop.run_ready()
        if not calls.has_output:
            self.run(self._signal_only(signals.scheduler_empty))
            calls.loop.run_ready()
        timer = calls.loop.next_timer()
        if calls.has_output:
            engine.stay_open(0)
        elif calls.tasks and timer is not None:
            engine.stay_open(timer)
        else:
            self._abandon_tasks("it waits for something that cannot happen, as the crawl has nothing left to do")
            self.run(self._idle())

    async def _signal_only(self, signal: object) -> None:
        await self._send(signal)

    async def _idle(self) -> None:
        if await self._send(signals.spider_idle, DontCloseSpider, spider=self.crawler.spider):
            timer = self.calls.loop.next_timer()
            engine.stay_open(_HEARTBEAT if timer is None else timer)

    def _abandon_tasks(self, why: str) -> None:
        for task in list(self.calls.tasks):
            self.calls.report(Problem.SPIDER_ERROR, "a coroutine did not finish", RuntimeError(why))
            task.cancel()
        self.calls.loop.run_ready()

    def request_dropped(self, given: str) -> None:
        if json.loads(given)["reason"] == "duplicate":
            try:
                request = self.scraper.held(engine.request().state).request
            except LostRequest:
                request = self.scraper.held("null").request
            self.run(self._dropped(request))

    async def _dropped(self, request: Any) -> None:
        await self._send(signals.request_dropped, request=request, spider=self.crawler.spider)

    def spider_closed(self, given: str) -> None:
        self._starts.stop()
        self.pipelines.is_closing = True
        # A job keeps its parked items for its next run.
        self.run(self._fail_waiters(self.pipelines.parking.keys_in_memory()))
        self.calls.finish(lambda: not self.calls.tasks)
        task = self.run(self._close(json.loads(given)["reason"]))
        while not task.done() and any(held.waiter for held in self.holder.held.values()):
            self.run(self._fail_waiters([]))
            self.calls.finish(task.done)
        self._abandon_tasks("the crawl has ended")
        if self._state:
            self._state.save()
        stats.publish(self.crawler.stats)

    async def _close(self, reason: str) -> None:
        crawler, collector = self.crawler, self.crawler.stats
        await self.pipelines.call_each("close_spider", self.pipelines.middlewares[::-1])
        if self.scheduler.dupefilter:
            await ensure_awaitable(self.scheduler.dupefilter.close(reason))
        finished = stats.now()
        if started := collector.get_value("start_time"):
            collector.set_value("elapsed_time_seconds", (finished - started).total_seconds())
        collector.set_value("finish_time", finished)
        collector.set_value("finish_reason", reason)
        await self._send(signals.spider_closed, spider=crawler.spider, reason=reason)
        self.pipelines.feeds.close()
        wants_spider = inspect.signature(collector.close_spider).parameters.get("spider")
        is_old = wants_spider is not None and wants_spider.default is inspect.Parameter.empty
        collector.close_spider(*[crawler.spider] * is_old, reason=reason)
        crawler.crawling = False
        await self._send(signals.engine_stopped)

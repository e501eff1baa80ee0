"""This module takes items through the project's pipelines, and on to the feeds."""

import functools
import inspect
import logging
from typing import Any

from itemadapter import is_item
from scrapy import signals
from scrapy.exceptions import CloseSpider, DropItem, IgnoreRequest
from scrapy.http import Response
from scrapy.logformatter import LogFormatter
from scrapy.utils.log import logformatter_adapter
from twisted.python.failure import Failure
from wit_world.imports import engine
from wit_world.imports.engine import Problem

from .._native import reaches_outside
from . import components, native
from .calls import Calls
from .feeds import Feeds
from .holding import Holder
from .parking import Park, Parked, Parking
from .scheduler import Scheduler, data_response

logger = logging.getLogger("scrapy.core.scraper")

#: The callback's name for a download that items wait for is this, and then their key.
PARKED = "<file> "
_NATIVE = (
    ". The pipeline runs in the sandbox, which has no network and cannot write files; add --native-pipelines to run "
    "the project's item pipelines in your own Python"
)
_MEDIA = (
    ". A media pipeline always runs in the sandbox, which has no network and cannot write files; name its files in "
    "file_path, or do the rest in a later pipeline, with --native-pipelines"
)


def cure_for(error: BaseException, pipeline: Any = None) -> str:
    if getattr(error, "is_from_native_pipeline", False) or not reaches_outside(error):
        return ""
    return _MEDIA if hasattr(pipeline, "_unpark") else _NATIVE


class Pipelines:
    def __init__(self, crawler: Any) -> None:
        entries = components.listed(crawler, "ITEM_PIPELINES")
        try:
            natives = native.pipelines(crawler, entries)
            self.middlewares = components.build(crawler, entries) if natives is None else natives
        except Exception as error:
            if cure_for(error):
                raise RuntimeError(f"an item pipeline cannot start: {error}{_NATIVE}") from error
            raise
        self._crawler, self.feeds = crawler, Feeds(crawler)
        stages = ((one, components.method(one, "process_item", 1, crawler.spider)) for one in self.middlewares)
        self._stages = [(one, method) for one, method in stages if method]
        self._logs_items = type(crawler.logformatter).scraped is not LogFormatter.scraped
        #: No more downloads can be waited for.
        self.is_closing = False

    def connect(self, calls: Calls, holder: Holder, scheduler: Scheduler) -> None:
        self._calls, self._holder, self._scheduler, self.parking = calls, holder, scheduler, Parking(holder)

    async def call_each(self, name: str, ordered: list[Any]) -> None:
        """Calls `open_spider` or `close_spider` of each. A failure of one fails the crawl, but not the others."""
        for pipeline in ordered:
            try:
                method = components.method(pipeline, name, 0, self._crawler.spider)
                if method and inspect.isawaitable(result := method()):
                    await result
            except CloseSpider as close:
                self._calls.close(close.reason)
            except Exception as error:
                if name == "open_spider":
                    self._calls.fail(f"{type(pipeline).__name__}.{name} failed", error, cure_for(error, pipeline))
                    return
                what = f"{type(pipeline).__name__}.{name} failed{cure_for(error, pipeline)}"
                self._calls.report(Problem.COMPONENT_ERROR, what, error)

    async def process(self, item: Any, source: Any, first: int = 0, pending: Any = None) -> None:
        """Takes an item through the pipelines from `first` on. `pending` stands for the first one's `process_item`."""
        crawler, given, pipeline = self._crawler, item, None
        try:
            for pipeline, method in self._stages[first:] if first else self._stages:
                result, pending = (pending or method)(item), None
                if result is not item and inspect.isawaitable(result):
                    result = await result
                if type(result) is Park:
                    return await self._park(Parked(item, _name(pipeline), result.state, result.request, source), result)
                item = result
            if type(item) is not dict and not is_item(item):
                return self._not_an_item(item, given, pipeline)
            pipeline = None
            self._calls.emit(self.feeds.export, item)
        except DropItem as reason:
            return await self._dropped(given, source, reason)
        except Exception as error:
            return await self._failed(given, source, error, pipeline)
        crawler.stats.inc_value("item_scraped_count")
        if self._logs_items and (line := crawler.logformatter.scraped(item, source, crawler.spider)):
            logger.log(*logformatter_adapter(line))
        if crawler.signals._has_receivers(signals.item_scraped):
            await self._signal(signals.item_scraped, item=item, response=source)

    def _not_an_item(self, result: Any, given: Any, pipeline: Any) -> None:
        """Many projects end with a pipeline that stores its item and returns nothing. Only a feed would miss it."""
        if pipeline is None:
            raise TypeError(f"a callback must give items and requests, not {type(result).__name__}")
        if self._crawler.settings["FEEDS"] or self._crawler.settings["FEED_URI"] or result is not None:
            raise TypeError(f"a pipeline's process_item must return the item, not {type(result).__name__}")
        self._crawler.stats.inc_value("item_scraped_count")

    async def _signal(self, signal: object, **named: Any) -> None:
        answers = await self._crawler.signals.send_catch_log_async(signal, spider=self._crawler.spider, **named)
        self._calls.count_failures(answers)

    async def _dropped(self, item: Any, source: Any, reason: DropItem) -> None:
        crawler = self._crawler
        engine.report(Problem.ITEM_DROPPED, "")
        crawler.stats.inc_value(f"item_dropped_reasons_count/{type(reason).__name__}")
        if line := crawler.logformatter.dropped(item, reason, source, crawler.spider):
            logger.log(*logformatter_adapter(line))
        await self._signal(signals.item_dropped, item=item, response=source, exception=reason)

    async def _failed(self, item: Any, source: Any, error: Exception, pipeline: Any) -> None:
        what = f"the pipeline {type(pipeline).__name__} failed" if pipeline else "an item could not be written"
        if pipeline and (cure := cure_for(error, pipeline)):
            # Every item would go the same way, so the crawl stops, and a job keeps the page.
            self._calls.fail(what, error, cure)
        else:
            self._calls.report(Problem.ITEM_ERROR, f"{what} on {_shown(item)}", error)
        await self._signal(signals.item_error, item=item, response=source, failure=Failure(error))

    async def _park(self, parked: Parked, park: Park) -> None:
        if self.is_closing:
            return await self._unpark(parked, Failure(IgnoreRequest("the crawl has ended")))
        if park.request.url.startswith("data:"):
            return await self._unpark(parked, data_response(park.request))
        heard = (signals.item_scraped, signals.item_dropped, signals.item_error)
        if not any(map(self._crawler.signals._has_receivers, heard)):
            parked.source = None
        key = park.key or str(self._holder.new_key())
        if self.parking.add(key, parked):
            name = PARKED + key
            try:
                self._scheduler.download(park.request, None, callback=name, errback=name, key=self._holder.new_key())
            except Exception as error:
                await self.unpark(key, Failure(error))

    async def unpark(self, key: str, result: Response | Failure) -> None:
        for parked in self.parking.take(key):
            await self._unpark(parked, result)

    async def _unpark(self, parked: Parked, result: Response | Failure) -> None:
        for number, (pipeline, _) in enumerate(self._stages):
            if _name(pipeline) == parked.pipeline:
                resume = functools.partial(_resume, pipeline, parked, result)
                return await self.process(parked.item, parked.source, number, resume)
        # A job has gone on without the pipeline, so the item goes on as it is.
        await self.process(parked.item, parked.source, len(self._stages))


def _resume(pipeline: Any, parked: Parked, result: Response | Failure, item: Any) -> Any:
    return pipeline._unpark(item, parked.state, parked.request, result)


def _name(pipeline: Any) -> str:
    return f"{type(pipeline).__module__}.{type(pipeline).__qualname__}"


def _shown(item: Any) -> str:
    try:
        return " ".join(repr(item).split())[:2000]
    except Exception:
        return f"a {type(item).__name__}"

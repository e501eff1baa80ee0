"""This module builds the pipelines, and carries out the crawl's commands on them in Twisted's reactor."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable
from typing import Any

from pydispatch import dispatcher
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider, NotConfigured
from scrapy.http import Response
from scrapy.pipelines.media import MediaPipeline
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import load_object
from twisted.python.failure import Failure

from . import project
from .channel import Channel, Message
from .crawler import CrawlEngine, CrawlSignals, CrawlStats
from .spider import SpiderMirror
from .values import Codec

logger = logging.getLogger("wasmcrawl")


async def _awaited(result: Any) -> Any:
    """Waits for a coroutine, a future or a Deferred, each in the way that the reactor needs."""
    return await deferred_from_coro(result) if inspect.isawaitable(result) else result


def _build(cls: Any, crawler: Crawler) -> Any:
    if hasattr(cls, "from_crawler"):
        pipeline = cls.from_crawler(crawler)
    else:
        pipeline = cls.from_settings(crawler.settings) if hasattr(cls, "from_settings") else cls()
    if pipeline is None:
        raise TypeError(f"{cls.__qualname__} was built as None")
    return pipeline


def _bind(pipeline: Any, name: str, spider: Any, *others: None) -> Callable[..., Any] | None:
    """Returns a pipeline's method, with the spider as its last argument if it takes one after the others."""
    method: Callable[..., Any] | None = getattr(pipeline, name, None)
    if method is None:
        return None
    try:
        inspect.signature(method).bind(*others, spider)
    except TypeError:
        return method
    return lambda *arguments: method(*arguments, spider)


class Stage:
    """A run of pipelines with no media pipeline between them, which an item passes in one command."""

    def __init__(self, spider: Any) -> None:
        self._spider = spider
        self.names: list[str] = []
        self._unopened: list[Any] = []
        self._opened: list[Any] = []
        self._steps: list[Callable[[Any], Any]] = []

    def add(self, pipeline: Any) -> None:
        self.names.append(type(pipeline).__name__)
        self._unopened.append(pipeline)
        if step := _bind(pipeline, "process_item", self._spider, None):
            self._steps.append(step)

    async def open(self) -> None:
        while self._unopened:
            if method := _bind(self._unopened[0], "open_spider", self._spider):
                await _awaited(method())
            self._opened.append(self._unopened.pop(0))

    async def process(self, item: Any) -> Any:
        for step in self._steps:
            item = await _awaited(step(item))
        return item

    async def close(self) -> None:
        """Closes every pipeline that was opened, even if one of them fails."""
        if self._opened:
            try:
                if method := _bind(self._opened.pop(), "close_spider", self._spider):
                    await _awaited(method())
            finally:
                await self.close()


class Pipelines:
    """Each `do_` method is a command. The successor of a trapped instance repeats some, to no effect."""

    def __init__(self, launch: Message, channel: Channel, spidercls: Any, settings: Any) -> None:
        self._channel = channel
        self._codec = Codec(launch["folder"], self._as_text)
        self._warned: set[type] = set()
        self._crawler = crawler = Crawler(spidercls, settings)
        # Before Scrapy 2.11 they are frozen already.
        crawler.settings.frozen = False
        self._signals = crawler.signals = CrawlSignals(crawler, channel)
        crawler.stats = CrawlStats(crawler, channel, self._codec)
        crawler.engine = CrawlEngine(channel)
        self.mirror = SpiderMirror(spidercls, crawler, channel, self._codec)
        crawler.spider = self.mirror.spider
        self._stages: list[Stage | str] | None = None
        self._sent: set[str] = set()
        self._has_opened = False

    def _as_text(self, value: object) -> str:
        if type(value) not in self._warned:
            self._warned.add(type(value))
            logger.warning(f"values of {type(value)} cannot leave the native pipelines, so they go on as text")
        return str(value)

    def _stage(self, number: int) -> Stage:
        stage = (self._stages or [])[number]
        assert isinstance(stage, Stage)
        return stage

    async def do_start(self, paths: list[str], settings: Message, **_: object) -> list[str | list[str]]:
        """Returns the stages: the path of a pipeline that stays in the sandbox, or the names of some that run here."""
        if self._stages is None:
            entries = project.find_pipelines(self._crawler, paths)
            # These come last, so that Scrapy loads nothing that they name.
            for name, (value, priority) in settings.items():
                self._crawler.settings.set(name, self._codec.decode(value), priority)
            self._crawler.settings.freeze()
            self._stages = []
            for path, entry in zip(paths, entries, strict=True):
                self._add(self._stages, path, load_object(entry))
            # Older pipelines connect to PyDispatcher itself.
            for name in ("engine_started", "engine_stopped", "spider_opened", "spider_closed"):
                if any(dispatcher.getAllReceivers(self._crawler, getattr(signals, name))):  # type: ignore[attr-defined]
                    self._signals.relayed.add(name)
        for name in self._signals.relayed:
            self._channel.note("connect", name)
        return [stage if isinstance(stage, str) else stage.names for stage in self._stages]

    def _add(self, stages: list[Stage | str], path: str, cls: Any) -> None:
        if isinstance(cls, type) and issubclass(cls, MediaPipeline):
            stages.append(path)
            return
        try:
            pipeline = _build(cls, self._crawler)
        except NotConfigured as reason:
            logger.log(logging.WARNING if reason.args else logging.DEBUG, f"Disabled {path}: {reason}")
            return
        if not stages or isinstance(stages[-1], str):
            stages.append(Stage(self.mirror.spider))
        self._stage(-1).add(pipeline)

    async def do_open(self, stage: int) -> None:
        await self._stage(stage).open()
        self._has_opened = True

    async def do_close(self, stage: int) -> None:
        await self._stage(stage).close()

    async def do_item(self, stage: int, item: Any) -> Message:
        """Returns nothing for an item that goes on unchanged, the fields of one that has changed, or another item."""
        given = self._codec.decode(item)
        result = await self._stage(stage).process(given)
        encoded = self._codec.encode(result)
        if result is not given:
            return {"other": encoded}
        return {} if Codec.same(encoded, item) else {"changed": encoded}

    async def do_signal(self, name: str, arguments: Any) -> bool:
        """Sends a signal, and returns whether a handler keeps the spider open."""
        named = self._codec.decode(arguments)
        if not name.startswith("engine_"):
            named["spider"] = self.mirror.spider
        if named.get("response"):
            named["response"] = Response(named["response"][0], status=named["response"][1])
        if "exception" in named:
            named["exception"] = self._codec.exception(*named["exception"])
        if "failure" in named:
            named["failure"] = Failure(self._codec.exception(*named["failure"]))
        signal = getattr(signals, name)
        if name == "spider_idle":
            results = self._signals.send_catch_log(signal, dont_log=DontCloseSpider, **named)
            return any(isinstance(result, Failure) and result.check(DontCloseSpider) for _, result in results)
        if name.startswith("item_") or name not in self._sent:
            self._sent.add(name)
            send = getattr(self._signals, "send_catch_log_async", None) or self._signals.send_catch_log_deferred
            await _awaited(send(signal, **named))
        return False

    async def do_stop(self) -> None:
        """Does what is left of closing, which is all of it if the crawl has failed or was killed."""
        for stage in reversed(self._stages or []):
            try:
                if isinstance(stage, Stage):
                    await stage.close()
            except Exception:
                logger.exception("a pipeline failed as it closed")
        if self._has_opened:
            await self.do_signal("spider_closed", {"reason": "shutdown"})
            await self.do_signal("engine_stopped", {})

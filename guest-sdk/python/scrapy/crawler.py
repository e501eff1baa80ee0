"""The crawler, from which a project's spider and components get the settings, the signals, the stats and the engine."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import Any

from twisted.internet.defer import Deferred, succeed

from scrapy.addons import AddonManager
from scrapy.settings import Settings
from scrapy.signalmanager import SignalManager
from scrapy.spiders import Spider
from scrapy.utils.misc import build_from_crawler, load_object

logger = logging.getLogger(__name__)


def _first(components: Iterable[Any], kind: type) -> Any:
    return next((component for component in components if isinstance(component, kind)), None)


class Crawler:
    def __init__(self, spidercls: type[Spider], settings: Any = None, init_reactor: bool = False) -> None:
        if isinstance(spidercls, Spider):
            raise ValueError("spidercls must be a class of spider, not a spider")
        self.spidercls = spidercls
        self.settings = settings.copy() if isinstance(settings, Settings) else Settings(settings)
        self.settings.frozen = False
        spidercls.update_settings(self.settings)
        self.addons = AddonManager(self)
        self.signals = SignalManager(self)
        self.crawling = False
        self.spider: Any = None
        self.engine: Any = None
        self.extensions: Any = None
        self.logformatter: Any = None
        self.request_fingerprinter: Any = None
        self.stats = load_object(self.settings["STATS_CLASS"])(self)

    def _create_spider(self, *args: Any, **kwargs: Any) -> Any:
        return self.spidercls.from_crawler(self, *args, **kwargs)

    def _apply_settings(self) -> None:
        """Lets the add-ons have the last word on the settings, and builds what depends on them."""
        from wasmcrawl._project.components import Extensions

        if self.settings.frozen:
            return
        self.addons.load_settings(self.settings)
        if type(self.stats) is not (kind := load_object(self.settings["STATS_CLASS"])):
            self.stats = kind(self)
        self.logformatter = build_from_crawler(load_object(self.settings["LOG_FORMATTER"]), self)
        self.request_fingerprinter = build_from_crawler(load_object(self.settings["REQUEST_FINGERPRINTER_CLASS"]), self)
        self.extensions = Extensions(self)
        self.settings.freeze()

    def crawl(self, *args: Any, **kwargs: Any) -> Deferred[None]:
        raise RuntimeError("a spider cannot start a crawl of its own; name several spiders in `wasmcrawl crawl`")

    async def crawl_async(self, *args: Any, **kwargs: Any) -> None:
        self.crawl()

    def stop(self) -> Deferred[None]:
        stopped: Deferred[None] = self.engine.stop() if self.engine else succeed(None)
        return stopped

    async def stop_async(self) -> None:
        self.stop()

    def _running(self, method: str) -> Any:
        if not hasattr(self.engine, "scraper"):
            raise RuntimeError(f"Crawler.{method}() can be called only once the crawl has started")
        return self.engine

    def get_addon(self, cls: type) -> Any:
        return _first(self.addons.addons, cls)

    def get_extension(self, cls: type) -> Any:
        if self.extensions is None:
            raise RuntimeError("Crawler.get_extension() can be called only once the extensions have been built")
        return _first(self.extensions.middlewares, cls)

    def get_downloader_middleware(self, cls: type) -> Any:
        return _first(self._running("get_downloader_middleware").downloader.middleware.middlewares, cls)

    def get_spider_middleware(self, cls: type) -> Any:
        return _first(self._running("get_spider_middleware").scraper.spidermw.middlewares, cls)

    def get_item_pipeline(self, cls: type) -> Any:
        return _first(self._running("get_item_pipeline").scraper.itemproc.middlewares, cls)


class CrawlerRunner:
    """A script that runs its own spider can still be imported, and the spider is then run by wasmcrawl."""

    def __init__(self, settings: Any = None, *args: Any, **kwargs: Any) -> None:
        self.settings = settings if isinstance(settings, Settings) else Settings(settings)
        self.crawlers: set[Crawler] = set()

    def create_crawler(self, crawler_or_spidercls: Any) -> Crawler:
        given = crawler_or_spidercls
        if isinstance(given, str):
            given = load_object(self.settings["SPIDER_LOADER_CLASS"]).from_settings(self.settings).load(given)
        return given if isinstance(given, Crawler) else Crawler(given, self.settings)

    def crawl(self, crawler_or_spidercls: Any, *args: Any, **kwargs: Any) -> Deferred[None]:
        logger.warning(
            "%s.crawl(%s) is not run, and nor do its settings count: wasmcrawl runs the spider that its command names",
            type(self).__name__,
            getattr(crawler_or_spidercls, "__name__", crawler_or_spidercls),
        )
        return succeed(None)

    def join(self) -> Deferred[None]:
        return succeed(None)

    stop = join

    def start(self, *args: Any, **kwargs: Any) -> None:
        """There is nothing to start, as `crawl` has said."""


class CrawlerProcess(CrawlerRunner):
    pass


class AsyncCrawlerRunner(CrawlerRunner):
    pass


class AsyncCrawlerProcess(CrawlerRunner):
    pass


CrawlerRunnerBase = CrawlerProcessBase = CrawlerRunner

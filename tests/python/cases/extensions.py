"""Scrapy's own extensions, and the modules that import but cannot work."""

import importlib
import json
from types import SimpleNamespace

from scrapy import signals
from scrapy.exceptions import NotConfigured, NotSupported
from scrapy.extensions.closespider import CloseSpider
from scrapy.extensions.periodic_log import PeriodicLog
from scrapy.mail import MailSender
from scrapy.settings import Settings
from scrapy.utils.misc import load_object
from scrapy.utils.test import get_crawler
from support import logged, raises, same
from twisted.internet.defer import Deferred


def test_every_component_in_the_default_tables_loads():
    settings = Settings()
    for table in ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS"):
        same([path for path in settings[f"{table}_BASE"] if not hasattr(load_object(path), "from_crawler")], [])
    assert all(issubclass(load_object(path), Exception) for path in settings["RETRY_EXCEPTIONS"])


def test_what_cannot_work_imports_and_fails_with_the_reason():
    for path, reason in [
        ("scrapy.cmdline.execute", "wasmcrawl crawl"),
        ("scrapy.commands.genspider.Command", "wasmcrawl crawl"),
        ("scrapy.shell.inspect_response", "wasmcrawl shell"),
        ("twisted.enterprise.adbapi.ConnectionPool", "--native-pipelines"),
        ("twisted.web.client.Agent", "no network"),
    ]:
        loaded = load_object(path)
        with raises(ImportError, reason):
            loaded()
    sender = MailSender.from_crawler(get_crawler())
    with raises(NotSupported, "no network"):
        sender.send(["a@a.example"], "subject", "body")
    with raises(NotConfigured, "cannot send mail"):
        load_object("scrapy.extensions.statsmailer.StatsMailer").from_crawler(get_crawler())
    with raises(ModuleNotFoundError):
        importlib.import_module("scrapy.contrib")


def test_a_subclass_of_what_the_host_does_is_told_so():
    class Gentler(load_object("scrapy.extensions.throttle.AutoThrottle")):
        pass

    with logged("scrapy._component") as records:
        Gentler.from_crawler(get_crawler())
    assert "Gentler cannot change what AutoThrottle does" in records[0].getMessage()


async def test_a_crawl_is_closed_when_no_item_comes():
    crawler = get_crawler(settings_dict={"CLOSESPIDER_PAGECOUNT_NO_ITEM": 2, "CLOSESPIDER_TIMEOUT_NO_ITEM": 0.001})
    reasons, timed_out = [], Deferred()
    crawler.engine = SimpleNamespace(close_spider_async=lambda reason: reasons.append(reason))
    extension = CloseSpider.from_crawler(crawler)
    for signal in (signals.response_received, signals.item_scraped, signals.response_received):
        crawler.signals.send_catch_log(signal, spider=None, item={}, request=None, response=None)
    same(reasons, [])
    extension.page_count(None, None, None)
    same(reasons, ["closespider_pagecount_no_item"])
    crawler.engine.close_spider_async = lambda reason: timed_out.callback(reason)
    extension.spider_opened(None)
    same(await timed_out, "closespider_timeout_no_item")


def test_the_periodic_log_gives_changes_of_the_chosen_stats():
    crawler = get_crawler(settings_dict={"PERIODIC_LOG_DELTA": {"include": ["mine/"], "exclude": ["secret"]}})
    extension = PeriodicLog.from_crawler(crawler)
    with logged("scrapy.extensions.periodic_log") as records:
        crawler.stats.set_stats({"mine/a": 2, "mine/secret": 1, "mine/text": "x", "other": 1})
        extension.spider_opened(None)
        crawler.stats.inc_value("mine/a", 3)
        extension.spider_closed(None, "finished")
    same(json.loads(records[-1].getMessage()).keys(), {"delta"})
    same(sum(json.loads(record.getMessage())["delta"].pop("mine/a") for record in records), 5)
    same(json.loads(records[-1].getMessage())["delta"].keys(), {"mine/a"})

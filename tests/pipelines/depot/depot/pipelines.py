"""These pipelines need the machine, so they work only with --native-pipelines."""

import asyncio
import logging
import os
import sqlite3
import time

from scrapy import signals
from scrapy.exceptions import DropItem, NotConfigured
from scrapy.exporters import CsvItemExporter
from scrapy.pipelines.files import FilesPipeline
from twisted.enterprise import adbapi

# Only the user's Python has this package.
from zope import interface  # noqa: F401

from depot.items import Crate, Grade, Origin

logger = logging.getLogger(__name__)


class Database:
    """Commits only as it closes."""

    def __init__(self, path):
        self.path = path

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler.settings["DATABASE"])

    def open_spider(self, spider):
        self.connection = sqlite3.connect(self.path)
        self.connection.execute("create table if not exists crates (title text)")
        with open("pid", "w") as file:
            file.write(str(os.getpid()))

    def process_item(self, item, spider):
        if item["title"] == "/crash" and not os.path.exists("mended"):
            os._exit(7)
        self.connection.execute("insert into crates values (?)", [item["title"]])
        return item

    def close_spider(self, spider):
        self.connection.commit()


class Pooled:
    """Waits for some of its statements, and leaves the others to the pool."""

    def open_spider(self):
        self.pool = adbapi.ConnectionPool("sqlite3", "crates.db", check_same_thread=False, cp_min=1, cp_max=1)
        return self.pool.runOperation("create table crates (title text)")

    def insert(self, cursor, title):
        time.sleep(0.05)
        cursor.execute("insert into crates values (?)", [title])

    def process_item(self, item):
        inserted = self.pool.runInteraction(self.insert, item["title"])
        return inserted.addCallback(lambda _: item) if item["title"] == "/a" else item


class Exporter:
    """Opens its file on a signal, and never closes it."""

    @classmethod
    def from_crawler(cls, crawler):
        pipeline = cls()
        crawler.signals.connect(pipeline.opened, signals.spider_opened)
        crawler.signals.connect(pipeline.closed, signals.spider_closed)
        return pipeline

    def opened(self, spider):
        self.file = open(f"{spider.name}.csv", "wb")  # noqa: SIM115
        self.exporter = CsvItemExporter(self.file, fields_to_export=["title", "price", "arrived"])

    def closed(self, spider, reason):
        self.exporter.export_item({"title": f"{reason} after {spider.crawler.stats.get_value('item_scraped_count')}"})

    def process_item(self, item, spider):
        self.exporter.export_item(item)
        return item


class Inspector:
    async def process_item(self, item, spider):
        await asyncio.sleep(0.01)
        print("printed by a pipeline")
        os.system("echo printed by its subprocess")
        logger.warning("inspected %s", item["title"])
        if item["title"] == "/drop":
            raise DropItem("it is empty")
        if item["title"] == "/fail":
            item["page"].css("title")
        spider.crawler.stats.inc_value("inspected")
        spider.inspected.append(item["title"])
        assert type(item) is Crate and item["grade"] is Grade.FINE and item["origin"] == Origin("Cardiff")
        item["price"] *= 2
        item["notes"] = [type(spider).__name__, spider.dock, spider.last, f"{item['arrived']:%d %B}"]
        return item


class Declined:
    def __init__(self):
        raise NotConfigured("it has no key")


class Slow:
    def process_item(self, item, spider):
        time.sleep(float(spider.seconds))
        return item


class Linker:
    def process_item(self, item, spider):
        item["file_urls"] = [f"{spider.site}/a.txt"]
        return item


class Saver(FilesPipeline):
    def item_completed(self, results, item, info):
        item["notes"] = [os.uname().sysname if hasattr(os, "uname") else "wasi"]
        return super().item_completed(results, item, info)


class Reader:
    def process_item(self, item, spider):
        with open(os.path.join(spider.settings["FILES_STORE"], item["files"][0]["path"])) as file:
            item["notes"].append(file.read())
        return item

"""This module makes a crawl test the contracts in its spider's docstrings, for `wasmcrawl check`."""

from __future__ import annotations

import io
import unittest
from collections.abc import AsyncIterator
from typing import Any

from scrapy import signals
from scrapy.contracts import ContractsManager
from scrapy.http import Request
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object


def _manager(settings: BaseSettings) -> ContractsManager:
    paths = build_component_list(settings.get_component_priority_dict_with_base("SPIDER_CONTRACTS"))
    return ContractsManager(map(load_object, paths))


def tested_methods(spidercls: type, settings: BaseSettings) -> list[str]:
    """Returns the names of the callbacks that have contracts."""
    return _manager(settings).tested_methods_from_spidercls(spidercls)


class _Page(io.StringIO):
    """The stream that unittest's results are written to."""

    def writeln(self, arg: str | None = None) -> None:
        self.write(f"{arg or ''}\n")


def attach(crawler: Any, verbosity: int = 1) -> None:
    """Replaces the spider's start with its contracts' requests. It is called before the spider is made.

    The outcome is left in the stats, under `contracts/`: the numbers `run`, `failures` and `errors`, the text
    `progress`, which has a mark for each contract or at a verbosity of 2 a line, and the text `details`.
    """
    page = _Page()
    results = unittest.TextTestResult(page, descriptions=True, verbosity=verbosity)

    async def start(spider: Any) -> AsyncIterator[Request]:
        for request in _manager(crawler.settings).from_spider(spider, results):
            if request is not None:
                yield request

    def report() -> None:
        progress = page.getvalue()
        results.printErrors()
        counts = {"run": results.testsRun, "failures": len(results.failures), "errors": len(results.errors)}
        texts = {"progress": progress, "details": page.getvalue().removeprefix(progress).removeprefix("\n")}
        for name, value in (counts | texts).items():
            crawler.stats.set_value(f"contracts/{name}", value)

    # Contracts look at what callbacks return, so items go nowhere unless the command line says where.
    for table in ("ITEM_PIPELINES", "FEEDS"):
        if crawler.settings.getpriority(table) < SETTINGS_PRIORITIES["cmdline"]:
            crawler.settings.set(table, {}, "cmdline")
    crawler.spidercls.start = start
    crawler.signals.connect(report, signals.spider_closed, weak=False)

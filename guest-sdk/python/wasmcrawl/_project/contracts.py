"""This module makes a crawl test the contracts in its spider's docstrings, for `wasmcrawl check`."""

from __future__ import annotations

import io
import json
import unittest
from typing import Any

from scrapy import signals
from scrapy.contracts import ContractsManager
from scrapy.http import Request
from scrapy.settings import BaseSettings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object
from wit_world.imports import engine

from .._json import whole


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


class ContractRun:
    """One spider's contracts. Their outcome is left in the stat `contracts`, which host/runner/contracts.rs reads."""

    def __init__(self, crawler: Any, verbosity: int) -> None:
        self._page = _Page()
        self._results = unittest.TextTestResult(self._page, descriptions=False, verbosity=verbosity)
        crawler.signals.connect(self._report, signals.spider_closed, weak=False)

    def requests(self, spider: Any) -> list[Request]:
        return [request for request in _manager(spider.settings).from_spider(spider, self._results) if request]

    def _report(self) -> None:
        results, progress = self._results, self._page.getvalue()
        results.printErrors()
        outcome = {
            "run": results.testsRun,
            "failures": len(results.failures),
            "errors": len(results.errors),
            "progress": progress,
            "details": self._page.getvalue().removeprefix(progress).removeprefix("\n"),
        }
        engine.publish_stats(whole(json.dumps({"contracts": outcome}, ensure_ascii=False)))

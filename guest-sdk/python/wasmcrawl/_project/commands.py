"""This module makes a crawl serve a command other than `crawl`, by replacing what its spider starts with."""

import os
from collections.abc import AsyncIterator, Callable
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES

#: These are the hooks that the command has added.
HOOKS: dict[str, Callable[[Any], Any]] = {}


def _start_with(crawler: Crawler, requests: Callable[[Any], list[Request]]) -> None:
    async def start(spider: Any) -> AsyncIterator[Request]:
        for request in requests(spider):
            yield request

    crawler.spidercls.start = start  # type: ignore[method-assign, assignment]


def _turn_off(crawler: Crawler, *tables: str) -> None:
    for table in tables:
        crawler.settings.set(table, {}, "cmdline")


def _by_rule(spider: Any, url: str) -> Any:
    for rule in getattr(spider, "rules", None) or ():
        if rule.link_extractor.matches(url):
            return rule.callback or "parse"
    return None


def _parse(crawler: Crawler, options: dict[str, Any]) -> None:
    url = options["url"]

    def requests(spider: Any) -> list[Request]:
        callback = options["callback"]
        if not callback and options["by_rules"] and not (callback := _by_rule(spider, url)):
            raise LookupError(f"no rule of {spider.name} matches {url}; name a callback with -c")
        if isinstance(callback, str):
            if not callable(getattr(spider, callback, None)):
                raise LookupError(f"the spider has no callback {callback!r}")
            callback = getattr(spider, callback)
        return [Request(url, callback, meta=options["meta"], cb_kwargs=options["cb_kwargs"], dont_filter=True)]

    _start_with(crawler, requests)
    if not options["has_pipelines"]:
        _turn_off(crawler, "ITEM_PIPELINES")
    if not options["has_feeds"]:
        _turn_off(crawler, "FEEDS")


def _fetch(crawler: Crawler, options: dict[str, Any]) -> None:
    meta = {"handle_httpstatus_list": [*range(400, 1000)]} if options["redirect"] else {"handle_httpstatus_all": True}
    _start_with(crawler, lambda _: [Request(options["url"], meta=meta, dont_filter=True)])
    _turn_off(crawler, "ITEM_PIPELINES", "FEEDS")


def _shell(crawler: Crawler, options: dict[str, Any]) -> None:
    # No other command pays for this import.
    from .shell import Shell

    HOOKS["shell"] = Shell(crawler, options).turn
    _start_with(crawler, lambda _: [])
    _turn_off(crawler, "ITEM_PIPELINES", "FEEDS")


def _check(crawler: Crawler, options: dict[str, Any]) -> None:
    # Only `wasmcrawl check` pays for importing unittest.
    from . import contracts

    os.environ["SCRAPY_CHECK"] = "true"
    _start_with(crawler, contracts.ContractRun(crawler, 2 if options["is_verbose"] else 1).requests)
    # Contracts look at what callbacks return, so items go nowhere unless the command line says where.
    given = SETTINGS_PRIORITIES["cmdline"]
    _turn_off(
        crawler, *(table for table in ("ITEM_PIPELINES", "FEEDS") if crawler.settings.getpriority(table) != given)
    )


_COMMANDS: dict[str, Callable[[Crawler, Any], None]] = {
    "parse": _parse,
    "fetch": _fetch,
    "check": _check,
    "shell": _shell,
}


def attach(crawler: Crawler, command: dict[str, Any]) -> None:
    """Prepares a crawler whose spider has not been made. `command` has its options under its name, or is empty."""
    for name, options in command.items():
        _COMMANDS[name](crawler, options)

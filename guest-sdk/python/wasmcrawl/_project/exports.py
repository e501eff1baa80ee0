"""This module implements the plugin's exports for a Scrapy project."""

import json
import logging
from typing import Any

from scrapy.core.engine import ExecutionEngine
from scrapy.utils.log import LogCounterHandler
from wit_world.exports.manifest import Description

from .._json import dumps
from . import feeds, loading
from .loop import CallLoop
from .session import Session

_DOWNLOAD_HOOKS = ("process_request", "process_response", "process_failure")

_loop: CallLoop | None = None
_session: Session


def _running_loop() -> CallLoop:
    global _loop
    _loop = _loop or CallLoop()
    return _loop


def create(crawler: Any, arguments: dict[str, str], start_urls: list[str], is_trusted: bool) -> list[str]:
    """Makes the spider and the project's components, and returns the hooks that the host must call."""
    global _session
    crawler.engine = ExecutionEngine(crawler)
    spider = crawler.spider = crawler._create_spider(**arguments)
    if start_urls:
        # A subclass, since the attribute may be a property.
        name = "sitemap_urls" if hasattr(spider, "sitemap_urls") else "start_urls"
        kind = type(spider)
        spider.__class__ = type(kind.__name__, (kind,), {name: start_urls, "__module__": kind.__module__})
        vars(spider).pop(name, None)
    crawler._apply_settings()
    logging.root.addHandler(LogCounterHandler(crawler, level=logging.root.level))
    _session = Session(crawler, _running_loop(), is_trusted=is_trusted)
    crawler.engine._attach(_session)
    return _session.hooks()


def describe() -> Description:
    described: Description = loading.describe()
    return described


def start(skip: int, limit: int) -> int:
    _session.begin_without_output()
    count = _session.start(skip, limit)
    _session.end()
    return count


def callback(name: str, state: str, url: str, status: int) -> None:
    _session.begin()
    _session.scrape(_session.scraper.page(name, state, url, status))
    _session.end()


def errback(failure: str) -> None:
    _session.begin()
    _session.scrape(_session.scraper.failure(json.loads(failure)))
    _session.end()


def hook(name: str, given: str) -> str:
    if name in loading.HOOKS:
        _running_loop()
        return dumps(loading.HOOKS[name](json.loads(given)))
    if name in feeds.HOOKS:
        return dumps(feeds.HOOKS[name](_session.pipelines.feeds, json.loads(given)))
    answer = ""
    if name in _DOWNLOAD_HOOKS:
        _session.begin_without_output()
        answer = getattr(_session.download_hooks, name)(given)
    else:
        _session.begin()
        getattr(_session, name)(given)
    _session.end()
    return answer

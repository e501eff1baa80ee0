"""Helpers for a project's own tests."""

from __future__ import annotations

from typing import Any

from scrapy.crawler import Crawler
from scrapy.settings import Settings
from scrapy.utils.spider import DefaultSpider


def get_reactor_settings() -> dict[str, Any]:
    return {}


def get_crawler(
    spidercls: Any = None, settings_dict: dict[str, Any] | None = None, prevent_warnings: bool = True
) -> Crawler:
    """Returns a crawler that has its settings, stats and signals, and does not crawl."""
    crawler = Crawler(spidercls or DefaultSpider, Settings(settings_dict))
    crawler._apply_settings()
    return crawler

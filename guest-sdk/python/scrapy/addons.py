"""Add-ons are components that change the settings before a crawl."""

from __future__ import annotations

import logging
from typing import Any

from scrapy.exceptions import NotConfigured
from scrapy.settings import BaseSettings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import build_from_crawler, load_object

logger = logging.getLogger(__name__)


def _classes(settings: BaseSettings) -> list[Any]:
    return [load_object(path) for path in build_component_list(settings["ADDONS"])]


class AddonManager:
    """Runs the add-ons of the ADDONS setting, and keeps those that are enabled in `addons`."""

    def __init__(self, crawler: Any) -> None:
        self.crawler = crawler
        self.addons: list[Any] = []

    @classmethod
    def load_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        """Lets the add-ons change the settings that are read before there is a crawler, such as SPIDER_MODULES."""
        for addon in _classes(settings):
            if update := getattr(addon, "update_pre_crawler_settings", None):
                update(settings)

    def load_settings(self, settings: BaseSettings) -> None:
        for cls in _classes(settings):
            try:
                addon = build_from_crawler(cls, self.crawler)
                if update := getattr(addon, "update_settings", None):
                    update(settings)
            except NotConfigured as reason:
                if reason.args:
                    logger.warning("Disabled %s: %s", cls.__name__, reason)
            else:
                self.addons.append(addon)

"""This module finds the project's settings, its spider's class and its pipelines.

The sandbox names the spider and the pipelines, and a name counts only if the operator's own files or `-s` have it too.
So no message can have a module imported that Scrapy would not import.
"""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import Settings
from scrapy.utils.conf import build_component_list
from scrapy.utils.project import get_project_settings


class NotAllowed(Exception):
    pass


def load_settings(launch: dict[str, Any]) -> Settings:
    sys.path += [str(folder) for folder in (Path(launch["folder"]), Path(launch["folder"], "src")) if folder.is_dir()]
    settings = get_project_settings()
    settings.setdict(dict(launch["settings"]), priority="cmdline")
    return settings


def load_spider(launch: dict[str, Any], settings: Settings, module: str) -> type[Spider]:
    """Imports only the one module that has the spider, since a project may have thousands."""
    if launch["file"]:
        file = Path(launch["file"])
        sys.path.insert(0, str(file.parent))
        module = file.stem
    elif not any(f"{module}.".startswith(f"{package}.") for package in settings.getlist("SPIDER_MODULES")):
        raise NotAllowed(f"the spider's module {module} is not in SPIDER_MODULES")
    for found in vars(importlib.import_module(module)).values():
        if isinstance(found, type) and issubclass(found, Spider) and getattr(found, "name", None) == launch["spider"]:
            return found
    raise NotAllowed(f"{module} has no spider named {launch['spider']}")


def _enabled(settings: Settings) -> dict[str, Any]:
    entries = build_component_list(settings.getwithbase("ITEM_PIPELINES"))
    return {entry if isinstance(entry, str) else f"{entry.__module__}.{entry.__qualname__}": entry for entry in entries}


def find_pipelines(crawler: Crawler, paths: list[str]) -> list[Any]:
    """Returns the entry of ITEM_PIPELINES for each path."""
    enabled = _enabled(crawler.settings)
    if not enabled.keys() >= set(paths) and hasattr(crawler, "addons"):
        crawler.addons.load_settings(crawler.settings)
        enabled = _enabled(crawler.settings)
    for path in paths:
        if path not in enabled:
            raise NotAllowed(
                f"the pipeline {path} was enabled only inside the sandbox, so it may not run outside it; "
                "enable it in settings.py, in custom_settings or with -s"
            )
    return [enabled[path] for path in paths]

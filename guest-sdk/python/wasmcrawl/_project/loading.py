"""This module answers the hooks that read a Scrapy project's settings, list its spiders, and create one of them.

An instance that replaces another is given `configure`, `select` and `create` again, with the same inputs.
"""

import contextlib
import json
import logging
import os
import sys
import zoneinfo
from collections.abc import Callable, Iterable
from typing import Any

from scrapy import Spider
from scrapy.addons import AddonManager
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings, Settings
from scrapy.utils.project import ENVVAR, get_project_settings
from scrapy.utils.spider import DefaultSpider
from wit_world.exports.manifest import Description

from .. import _mount
from . import commands, discovery, harmless_writes, host_settings, local_time

#: This file says where the project is and which module holds its settings. A built file lists its spiders there too.
LAYOUT = "/scrapy.json"


class _Project:
    """What the hooks so far have loaded."""

    launch: dict[str, Any]
    layout: dict[str, Any]
    settings: Settings
    crawler: Crawler


project = _Project()


def _layout() -> dict[str, Any]:
    with open(LAYOUT, encoding="utf-8") as file:
        return dict(json.load(file))


def describe() -> Description:
    """Runs none of the project's code, so a project of any size is indexed at once."""
    return Description("scrapy_project", "project", [], json.dumps({"spiders": _layout().get("spiders", [])}))


def _enter(root: str) -> None:
    """Makes the project importable. It comes last, as in Scrapy, so that its folders hide no package."""
    _mount.mount()
    harmless_writes.allow()
    _mount.PROJECT = f"{root}/"
    here = os.getcwd()
    sys.path[:] = [entry for entry in sys.path if entry not in (here, os.path.dirname(here))]
    sys.path += [folder for folder in (root, f"{root}/src") if os.path.isdir(folder)]


def _derived(settings: BaseSettings, crawler: Crawler | None = None) -> dict[str, Any]:
    derivation = host_settings.Derivation(settings, project.launch["host_names"], project.layout)
    return derivation.of_project() if crawler is None else derivation.of_crawl(crawler)


def _set_log_level(settings: BaseSettings) -> None:
    """The host would drop the lines below its level, but only after Python had paid for making them."""
    logging.root.setLevel(host_settings.log_threshold(settings, project.launch["log_level"]))


def _configure(launch: dict[str, Any]) -> dict[str, Any]:
    project.launch, project.layout = launch, _layout()
    _enter(project.layout["root"])
    os.environ.update(launch["environment"])
    logging.captureWarnings(True)
    zoneinfo.reset_tzpath(["/usr/share/zoneinfo"])
    if os.path.exists(local_time.LOCAL_ZONE):
        local_time.adopt()
    os.environ[ENVVAR] = project.layout["settings"] or ""
    project.settings = settings = get_project_settings()
    settings.setdict(launch["overrides"], "cmdline")
    if launch["outputs"]:
        # In Scrapy these join the project's feeds, and those of a spider give way.
        settings.set("FEEDS", launch["outputs"] | settings.getdict("FEEDS"), "cmdline")
    _set_log_level(settings)
    # An add-on that cannot be imported fails each crawl, but the spiders can still be listed and examined.
    with contextlib.suppress(ImportError):
        AddonManager.load_pre_crawler_settings(settings)
    return _derived(settings)


def _modules(wanted: dict[str, Any]) -> list[str]:
    if script := project.layout.get("script"):
        return [os.path.basename(script).removesuffix(".py")]
    return discovery.modules(project.settings, wanted["files"])


def _spiders_in(module: str) -> Iterable[type[Spider]]:
    if not (script := project.layout.get("script")):
        return discovery.spiders_in(module, project.settings)
    # A single file may have the name of a module of the standard library that has not been imported.
    sys.path.insert(0, os.path.dirname(script))
    try:
        return discovery.spiders_in(module, project.settings)
    finally:
        sys.path.append(sys.path.pop(0))


def _scan(wanted: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "name": str(found.name),
            "module": wanted["module"],
            "class": found.__name__,
            "allowed_domains": discovery.texts(getattr(found, "allowed_domains", None)),
            "may_leave_domains": getattr(found, "may_leave_domains", False) is True,
            "outputs": [] if project.launch["is_trusted"] else discovery.outputs(found, project.settings),
        }
        for found in _spiders_in(wanted["module"])
    ]


def spider_class(listed: dict[str, Any]) -> type[Spider]:
    if not listed["module"]:
        return type("DefaultSpider", (DefaultSpider,), {})
    for found in _spiders_in(listed["module"]):
        if (str(found.name), found.__name__) == (listed["name"], listed["class"]):
            return found
    raise LookupError(f"{listed['module']} no longer has a spider of that name")


def _domains(spider: Any, settings: BaseSettings) -> list[str]:
    return discovery.texts(getattr(spider, "allowed_domains", None)) if host_settings.filters_offsite(settings) else []


def _select(listed: dict[str, Any]) -> dict[str, Any]:
    found = spider_class(listed)
    project.crawler = crawler = Crawler(found, project.settings)
    _set_log_level(crawler.settings)
    own = [base for base in found.__mro__[:-1] if not base.__module__.startswith("scrapy.")]
    methods = {name for base in own for name, value in vars(base).items() if _takes_a_response(value)}
    return {
        "allowed_domains": _domains(found, crawler.settings),
        "start_urls": discovery.texts(getattr(found, "start_urls", None)),
        "callbacks": sorted(methods),
        "settings": _derived(crawler.settings),
    }


def _takes_a_response(value: Any) -> bool:
    code = getattr(value, "__code__", None)
    return code is not None and code.co_varnames[1 : code.co_argcount][:1] == ("response",)


def _create(inputs: dict[str, Any]) -> dict[str, Any]:
    # The driver imports this module.
    from .exports import create

    crawler = project.crawler
    commands.attach(crawler, inputs["command"] or {})
    hooks = create(crawler, inputs["arguments"], inputs["start_urls"], project.launch["is_trusted"])
    _set_log_level(crawler.settings)
    return {
        "allowed_domains": _domains(crawler.spider, crawler.settings),
        "hooks": list(hooks),
        "settings": _derived(crawler.settings, crawler),
    }


def _setting(asked: dict[str, str]) -> str | None:
    """Returns a setting as `scrapy settings` prints it, or None if only the host could know it."""
    settings, name = project.crawler.settings, asked["name"]
    if name not in settings and name in project.launch["host_names"]:
        return None
    value = getattr(settings, asked["getter"])(name)
    return json.dumps(value.copy_to_dict(), default=repr) if isinstance(value, BaseSettings) else str(value)


def _examine(listed: dict[str, Any]) -> list[Any]:
    # Only `wasmcrawl doctor` pays for this import.
    from . import obstacles

    return [_select(listed), obstacles.of_spider(project.crawler.spidercls, project.crawler.settings)]


def _contracts(listed: dict[str, Any]) -> list[str]:
    from . import contracts

    return contracts.tested_methods(spider_class(listed), project.settings)


HOOKS: dict[str, Callable[[Any], Any]] = {
    "configure": _configure,
    "modules": _modules,
    "scan": _scan,
    "select": _select,
    "create": _create,
    "contracts": _contracts,
    "setting": _setting,
    "examine": _examine,
    "shell": lambda given: commands.HOOKS["shell"](given),
}

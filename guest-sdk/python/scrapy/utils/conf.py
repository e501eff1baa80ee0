"""Helpers that read `scrapy.cfg` and the tables of components."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scrapy.settings import BaseSettings
from scrapy.utils.deprecate import update_classpath

if TYPE_CHECKING:
    from configparser import ConfigParser


def build_component_list(compdict: Mapping[Any, Any], *, convert: Callable[[Any], Any] = update_classpath) -> list[Any]:
    """Returns a table's keys in the order of their numbers, without those whose number is None."""
    table = compdict if isinstance(compdict, BaseSettings) else BaseSettings(compdict)
    merged = BaseSettings()
    for key, order in table.items():
        if order is not None and not isinstance(order, Real):
            raise ValueError(f"Invalid value {order} for component {key}, please provide a real number or None instead")
        name, priority = convert(key), table.attributes[key].priority
        if merged.getpriority(name) == priority:
            twins = [other for other in table if convert(other) == name]
            raise ValueError(f"Some paths in {twins!r} convert to the same object, please update your settings")
        merged.set(name, order, priority)
    return sorted((name for name in merged if merged[name] is not None), key=merged.__getitem__)


def arglist_to_dict(arglist: list[str]) -> dict[str, str]:
    return dict(argument.split("=", 1) for argument in arglist)


def closest_scrapy_cfg(path: str | os.PathLike[str] = ".", prevpath: object = None) -> str:
    """Returns the path of the `scrapy.cfg` in a folder or above it, or "" if there is none."""
    start = Path(path).resolve()
    files = (folder / "scrapy.cfg" for folder in (start, *start.parents))
    return next((str(file) for file in files if file.exists()), "")


def get_sources(use_closest: bool = True) -> list[str]:
    """Returns the configuration files. The sandbox has no home folder and no /etc, so there is only the project's."""
    return [closest_scrapy_cfg()] if use_closest else []


def get_config(use_closest: bool = True) -> ConfigParser:
    from configparser import ConfigParser

    parser = ConfigParser()
    parser.read(get_sources(use_closest))
    return parser


def init_env(project: str = "default", set_syspath: bool = True) -> None:
    """Names the project's settings module in the environment, and makes it importable."""
    if module := get_config().get("settings", project, fallback=None):
        os.environ["SCRAPY_SETTINGS_MODULE"] = module
    folder = os.path.dirname(closest_scrapy_cfg())
    if set_syspath and folder and folder not in sys.path:
        sys.path.append(folder)

"""This module finds a project's spider modules without importing them, and the spiders in one of them."""

import importlib
import importlib.util
import os
from collections.abc import Iterable, Iterator
from typing import Any

from scrapy import Spider
from scrapy.settings import BaseSettings, default_settings
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.spider import iter_spider_classes

#: This stands for all the spiders of a project that has a SPIDER_LOADER_CLASS of its own.
_OWN_LOADER = "SPIDER_LOADER_CLASS"


def _beneath(package: str, folder: str, files: list[str] | None) -> Iterator[str]:
    """Yields a package's modules in the order of their names. Only a folder with `__init__.py` is looked into."""
    inside = None if files is None else [file for file in files if file.startswith(f"{folder}/")]
    names = os.listdir(folder) if inside is None else {file[len(folder) + 1 :].split("/")[0] for file in inside}
    for name in sorted(names):
        path, stem = f"{folder}/{name}", name.removesuffix(".py")
        if "." in stem or stem == "__init__":
            continue
        if name != stem:
            yield f"{package}.{stem}"
        elif os.path.isfile(f"{path}/__init__.py"):
            if inside is None or f"{path}/__init__.py" in inside:
                yield f"{package}.{name}"
            yield from _beneath(f"{package}.{name}", path, inside)


def modules(settings: BaseSettings, files: list[str] | None) -> list[str]:
    """Returns the modules of SPIDER_MODULES that are in these files, or all of them."""
    if settings[_OWN_LOADER] != default_settings.SPIDER_LOADER_CLASS:
        return [_OWN_LOADER]
    found = []
    for package in settings.getlist("SPIDER_MODULES"):
        spec = importlib.util.find_spec(package)
        if files is None or spec is None or spec.origin in files:
            found.append(package)
        for folder in (spec and spec.submodule_search_locations) or ():
            found += _beneath(package, folder, files)
    return list(dict.fromkeys(found))


def spiders_in(module: str, settings: BaseSettings) -> Iterable[type[Spider]]:
    if module == _OWN_LOADER:
        loader = get_spider_loader(settings)
        return [loader.load(name) for name in loader.list()]
    return iter_spider_classes(importlib.import_module(module))


def texts(value: Any) -> list[str]:
    """Returns the strings in an attribute such as `allowed_domains`. On a class, a property has none."""
    if isinstance(value, str):
        return [value]
    return [str(entry) for entry in value if entry is not None] if isinstance(value, Iterable) else []


def outputs(spider: type[Spider], settings: BaseSettings) -> list[str]:
    """Returns the files and folders that a spider's settings have it write, relative to the current folder."""
    found: list[Any] = []
    for values in (settings, BaseSettings(spider.custom_settings)):
        found += values.getdict("FEEDS")
        found += [values[name] for name in ("FEED_URI", "FILES_STORE", "IMAGES_STORE", "JOBDIR", "LOG_FILE")]
    return [os.path.relpath(str(path).removeprefix("file://")) for path in found if path]

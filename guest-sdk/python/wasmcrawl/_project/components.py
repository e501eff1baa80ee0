"""This module builds the components that a project's settings list."""

import functools
import inspect
import logging
from collections.abc import Callable, Iterable
from typing import Any

from scrapy.exceptions import NotConfigured
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import build_from_crawler, load_object

logger = logging.getLogger("scrapy.middleware")


def listed(crawler: Any, setting: str) -> list[Any]:
    """Returns a setting's entries in order. Each of Scrapy's own is given as a `BuiltIn`."""
    base = crawler.settings[f"{setting}_BASE"]
    built_in = {path for path in base if isinstance(path, str) and path.startswith("scrapy.")}

    def entry(given: Any) -> Any:
        path = given if isinstance(given, str) else f"{given.__module__}.{getattr(given, '__qualname__', '')}"
        return BuiltIn(path) if path in built_in else given

    return list(map(entry, build_component_list(crawler.settings.get_component_priority_dict_with_base(setting))))


class BuiltIn:
    """This stands in a chain for one of Scrapy's own components, which need not be imported."""

    def __init__(self, path: str) -> None:
        self.path, self.name = path, path.rpartition(".")[2]


def build(crawler: Any, entries: Iterable[Any], in_python: Iterable[str] = ()) -> list[Any]:
    """Builds each entry that does not decline. A built-in one stays as it is, unless `in_python` names it."""
    built = []
    for entry in entries:
        if isinstance(entry, BuiltIn) and entry.name not in in_python:
            built.append(entry)
            continue
        kind = load_object(entry.path if isinstance(entry, BuiltIn) else entry)
        try:
            built.append(build_from_crawler(kind, crawler))
        except NotConfigured as reason:
            if reason.args:
                logger.warning("Disabled %s: %s", getattr(kind, "__name__", kind), reason)
    return built


def own(components: Iterable[Any]) -> list[Any]:
    return [component for component in components if not isinstance(component, BuiltIn)]


def has(components: Iterable[Any], name: str) -> bool:
    """Returns whether the built-in component of this name is among them."""
    return any(isinstance(component, BuiltIn) and component.name == name for component in components)


def method(component: Any, name: str, count: int, spider: Any) -> Callable[..., Any] | None:
    """Returns a component's method as a function of `count` arguments. Older ones take the spider after those."""
    found: Callable[..., Any] | None = getattr(component, name, None)
    if not callable(found):
        return None
    parameters = inspect.signature(found).parameters
    positional = [one for one in parameters.values() if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    if "spider" in parameters and parameters["spider"] not in positional[:count]:
        return functools.partial(found, spider=spider)
    if len(positional) > count and positional[count].default is inspect.Parameter.empty:
        return lambda *given: found(*given, spider)
    return found


class Extensions:
    """The project's extensions, which connect to the signals that they want as they are built."""

    def __init__(self, crawler: Any) -> None:
        # The host keeps CloseSpider's other limits.
        has_limit = any(crawler.settings.getfloat(f"CLOSESPIDER_{kind}_NO_ITEM") for kind in ("PAGECOUNT", "TIMEOUT"))
        self.middlewares = own(build(crawler, listed(crawler, "EXTENSIONS"), ["CloseSpider"] * has_limit))

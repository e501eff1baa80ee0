"""This module finds spider classes, and reads what a callback has returned."""

import inspect
import logging
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from ..http import Request
from ..spiders import Spider
from .defer import deferred_from_coro
from .misc import arg_to_iter

logger = logging.getLogger(__name__)


class DefaultSpider(Spider):
    """This spider stands in where a command has none."""

    name = "default"


def iterate_spider_output(result: Any) -> Any:
    """Returns an iterable of what a callback gave, or for a coroutine a `Deferred` of one."""
    if inspect.iscoroutine(result):
        return deferred_from_coro(result).addCallback(iterate_spider_output)
    return result if inspect.isasyncgen(result) else arg_to_iter(result)


def iter_spider_classes(module: ModuleType) -> Iterator[type[Spider]]:
    """Yields the spiders with a name that the module itself defines."""
    for value in list(vars(module).values()):
        is_spider = inspect.isclass(value) and issubclass(value, Spider)
        if is_spider and value.__module__ == module.__name__ and getattr(value, "name", None):
            yield value


def spidercls_for_request(
    spider_loader: Any,
    request: Request,
    default_spidercls: type[Spider] | None = None,
    log_none: bool = False,
    log_multiple: bool = False,
) -> Any:
    """Returns the one spider that handles the request, or else the default."""
    match spider_loader.find_by_request(request):
        case [name]:
            return spider_loader.load(name)
        case [] if log_none:
            logger.error("Unable to find spider that handles: %s", request)
        case [_, *_] as names if log_multiple:
            logger.error("More than one spider can handle: %s - %s", request, ", ".join(names))
    return default_spidercls

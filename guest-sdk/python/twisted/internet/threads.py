"""The sandbox has no threads, so what was meant for one runs at once."""

from collections.abc import Callable
from typing import Any

from twisted._absent import absent_names

from .defer import Deferred, maybeDeferred

deferToThread = maybeDeferred


def deferToThreadPool(
    reactor: object, threadpool: object, f: Callable[..., Any], *args: Any, **kwargs: Any
) -> Deferred[Any]:
    return maybeDeferred(f, *args, **kwargs)


__getattr__ = absent_names(__name__)

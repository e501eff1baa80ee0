"""Decorators that add-ons use."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

from twisted.internet.defer import maybeDeferred

from scrapy.exceptions import ScrapyDeprecationWarning

_Function = Callable[..., Any]


def deprecated(use_instead: Any = None) -> _Function:
    """Makes a function warn when it is called. It may be used with the name of the replacement, or bare."""
    if callable(use_instead):
        return deprecated()(use_instead)  # type: ignore[no-any-return]
    advice = f" Use {use_instead} instead." if use_instead else ""

    def decorate(function: _Function) -> _Function:
        @wraps(function)
        def warning(*args: Any, **kwargs: Any) -> Any:
            warnings.warn(f"Call to deprecated function {function.__name__}.{advice}", ScrapyDeprecationWarning, 2)
            return function(*args, **kwargs)

        return warning

    return decorate


def defers(func: _Function) -> _Function:
    """Makes a function return a Deferred."""
    return wraps(func)(lambda *args, **kwargs: maybeDeferred(func, *args, **kwargs))


inthread = defers

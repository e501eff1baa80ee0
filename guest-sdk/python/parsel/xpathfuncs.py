"""This module notes XPath functions that are written in Python. The host has `has-class` itself, and can call no other.

A query that uses another fails with that reason.
"""

from collections.abc import Callable
from typing import Any

HTML5_WHITESPACE = " \t\n\r\x0c"

_registered: set[str] = set()


def set_xpathfunc(fname: str, func: Callable[..., Any] | None) -> None:
    if func is None:
        _registered.discard(fname)
    else:
        _registered.add(fname)


def setup() -> None:
    """Does nothing, since `has-class` is always there."""


def has_class(context: Any, *classes: str) -> bool:
    """Returns whether the context's node has all of these classes."""
    if not classes:
        raise ValueError("XPath error: has-class must have at least 1 argument")
    return set(classes) <= set((context.context_node.get("class") or "").split())

"""This module has the helpers for lists and patterns that parsel makes public."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from w3lib.html import replace_entities as _replace_entities


def _is_listlike(x: Any) -> bool:
    return hasattr(x, "__iter__") and not isinstance(x, str | bytes)


def iflatten(x: Iterable[Any]) -> Iterator[Any]:
    """Yields the values in nested iterables, at any depth. A string is one value."""
    pending = [iter(x)]
    while pending:
        for value in pending[-1]:
            if _is_listlike(value):
                pending.append(iter(value))
                break
            yield value
        else:
            pending.pop()


def flatten(x: Iterable[Any]) -> list[Any]:
    return [*iflatten(x)]


def extract_regex(regex: str | re.Pattern[str], text: str, replace_entities: bool = True) -> list[str]:
    """Returns the first match's group `extract` if there is such a group, or else every group of every match.

    References other than `&lt;` and `&amp;` are decoded, unless `replace_entities` is false.
    """
    pattern = re.compile(regex) if isinstance(regex, str) else regex
    found: list[Any]
    if "extract" in pattern.groupindex:
        match = pattern.search(text)
        found = [] if match is None or match["extract"] is None else [match["extract"]]
    else:
        found = pattern.findall(text)
        if pattern.groups > 1:
            found = [group for groups in found for group in groups]
    if replace_entities and "&" in text:
        return [_replace_entities(one, keep=("lt", "amp")) for one in found]
    return found


def shorten(text: str, width: int, suffix: str = "...") -> str:
    """Returns a text cut to `width` characters, the last of which are the suffix if anything was cut."""
    if width < 0:
        raise ValueError(f"a width cannot be negative, as {width} is")
    if len(text) <= width:
        return text
    kept = width - len(suffix)
    return text[:kept] + suffix if kept >= 0 else suffix[-kept:]

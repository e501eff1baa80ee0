"""This module passes Python's values to the host as JSON, and leaves the plainest for the host to translate."""

import dataclasses
import datetime
import decimal
import enum
import json
import marshal
import uuid
from collections.abc import Mapping
from typing import Any

from wit_world.imports import marshal as translated
from wit_world.imports.marshal import JsonStyle

#: This stands for a body that the host has not read.
UNREAD: Any = object()


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode


def whole(text: str) -> str:
    """Half a surrogate pair cannot cross to the host, so it becomes U+FFFD."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def dumps(value: Any) -> str:
    return whole(_encode(value))


def send_if_plain(item: dict[str, Any], style: JsonStyle = JsonStyle.COMPACT) -> bool:
    """Outputs an item if it has only JSON's own types, and returns whether it did."""
    try:
        return translated.item(marshal.dumps(item, 4), style)
    except ValueError:
        return False


def response_json() -> Any:
    """Returns what `json.loads` makes of the body of the call's response, or `UNREAD`."""
    return UNREAD if (value := translated.response_json()) is None else marshal.loads(value)


def is_plain(value: Any) -> bool:
    """Returns whether it would come back from JSON as it is."""
    if type(value) is dict:
        return all(type(key) is str and is_plain(inner) for key, inner in value.items())
    if type(value) is list:
        return all(map(is_plain, value))
    return value is None or type(value) in (str, int, float, bool)

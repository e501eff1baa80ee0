"""This module holds Scrapy's `Item`. Dicts and dataclasses are items too."""

from typing import Any


class Field(dict[str, Any]):
    """A field declares a field of an `Item`."""


class Item(dict[str, Any]):
    """An item is a dict that takes only the fields that its class declares."""

    def __init__(self, *given: Any, **named: Any) -> None:
        super().__init__()
        for name, value in dict(*given, **named).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if not isinstance(getattr(type(self), name, None), Field):
            raise KeyError(f"{type(self).__name__} has no field {name!r}")
        super().__setitem__(name, value)

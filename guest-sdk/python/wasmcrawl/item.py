"""This module holds `Item`. Dicts and dataclasses are items too."""

from typing import Any

import scrapy
from scrapy import Field

__all__ = ["Field", "Item"]


class Item(dict[str, Any], scrapy.Item):  # type: ignore[misc]
    """This is Scrapy's `Item`, and also a dict, as those in a stored job's requests are."""

    __init__ = scrapy.Item.__init__
    __setattr__ = object.__setattr__  # type: ignore[assignment]

    @property
    def _values(self) -> dict[str, Any]:  # type: ignore[override]
        return self

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in self.fields:
            raise KeyError(f"{type(self).__name__} has no field {key!r}")
        super().__setitem__(key, value)

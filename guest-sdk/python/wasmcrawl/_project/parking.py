"""This module keeps the items that wait for a download: in the host's store if a job must have them, or in memory."""

import dataclasses
import itertools
import json
from typing import Any

from scrapy.http import Request
from wit_world.imports import store

from .holding import Holder

_PREFIX = "parked/"


@dataclasses.dataclass
class Park:
    """A pipeline returns this to have its item wait for a request. Its `_unpark` is then given the item and `state`.

    While one request with a `key` is on its way, the items that are parked with the same key wait for that one.
    """

    request: Request
    state: Any
    key: str | None = None


@dataclasses.dataclass
class Parked:
    item: Any
    #: This names the pipeline that the item waits in.
    pipeline: str
    state: Any
    request: Request
    #: The item came of this response. It is kept only if a signal will want it.
    source: Any = None


class Parking:
    def __init__(self, holder: Holder) -> None:
        self._holder = holder
        self._in_memory: dict[str, list[Parked]] = {}

    def _stored_keys(self, key: str) -> list[str]:
        return store.keys(f"{_PREFIX}{json.dumps(key)}") if self._holder.is_stored else []

    def add(self, key: str, parked: Parked) -> bool:
        """Keeps an item, and returns whether it is the first to wait for this key."""
        others = self._stored_keys(key)
        is_first = not others and key not in self._in_memory
        value = {"parked": dataclasses.replace(parked, source=None)}
        if self._holder.is_stored and (text := self._holder.stored(value, "An item that waits for a file")):
            store.set(f"{_PREFIX}{json.dumps(key)}{len(others):09}", text)
        else:
            self._in_memory.setdefault(key, []).append(parked)
        return is_first

    def take(self, key: str) -> list[Parked]:
        taken = self._in_memory.pop(key, [])
        for name in self._stored_keys(key):
            taken.append(self._holder.read(store.get(name) or "")["parked"])
            store.set(name, None)
        return taken

    def keys_in_memory(self) -> list[str]:
        return list(self._in_memory)

    def keys(self) -> list[str]:
        names = store.keys(_PREFIX) if self._holder.is_stored else []
        return list(
            dict.fromkeys(itertools.chain(self._in_memory, (json.loads(name[len(_PREFIX) : -9]) for name in names)))
        )

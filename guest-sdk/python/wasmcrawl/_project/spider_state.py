"""This module keeps `spider.state` in a job, as Scrapy does with JOBDIR."""

import time
from typing import Any

from wit_world.imports import store

from .holding import Holder

_KEY = "spider.state"
#: Writing a state of up to this size is cheap, so it is part of every commit. A larger one is written now and then.
_SMALL = 64 << 10
#: A large state takes at most one part in this many of the time.
_SHARE = 20


class SpiderState:
    def __init__(self, spider: Any, holder: Holder) -> None:
        self._spider, self._holder = spider, holder
        self._text, self._due = store.get(_KEY) or "{}", 0.0
        spider.state = holder.read(self._text).get("state", {})

    def save_if_due(self) -> None:
        if (self._spider.state or self._text != "{}") and (len(self._text) <= _SMALL or time.monotonic() >= self._due):
            self.save()

    def save(self) -> None:
        began = time.monotonic()
        text = self._holder.stored({"state": self._spider.state}, "spider.state") if self._spider.state else "{}"
        if text is not None and text != self._text:
            store.set(_KEY, text)
            self._text = text
        self._due = began + _SHARE * (time.monotonic() - began)

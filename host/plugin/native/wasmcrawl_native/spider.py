"""This module makes the spider that the pipelines see. It has the real one's class, and its `__init__` never runs.

An attribute is fetched from the sandbox when it is read, and sent back if it has changed. So a crawl pays nothing for
the attributes that its pipelines leave alone.
"""

from __future__ import annotations

import contextlib
from typing import Any

from .channel import Channel, Unanswered
from .values import Codec, Foreign, NotPlain


class SpiderMirror:
    def __init__(self, spidercls: Any, crawler: Any, channel: Channel, codec: Codec) -> None:
        self._channel, self._codec = channel, codec
        self.spider: Any = object.__new__(spidercls)
        self._values = vars(self.spider)
        self._values.update(crawler=crawler, settings=crawler.settings)
        #: These attributes cannot cross, so each side has its own.
        self._local = {"crawler", "settings"}
        #: This is each attribute as it last crossed, in either direction.
        self._crossed: dict[str, Any] = {}
        self._fresh: set[str] = set()
        self._used: set[str] = set()
        self._written: set[str] = set()
        self._watch(spidercls)

    def _watch(self, spidercls: Any) -> None:
        """Hooks the class itself, since a subclass would show in `type(spider)`."""
        read, write = spidercls.__getattribute__, spidercls.__setattr__
        members = {name: member for base in reversed(spidercls.__mro__) for name, member in vars(base).items()}
        code = {name for name, member in members.items() if hasattr(member, "__get__")}

        def __getattribute__(spider: object, name: str) -> Any:
            if spider is self.spider:
                if name == "__dict__":
                    for known in list(self._crossed):
                        self._use(known)
                elif name not in code and not name.startswith("__"):
                    self._use(name)
            return read(spider, name)

        def __setattr__(spider: object, name: str, value: Any) -> None:
            write(spider, name, value)
            if spider is self.spider and name in self._values:
                self._written.add(name)

        spidercls.__getattribute__, spidercls.__setattr__ = __getattribute__, __setattr__

    def _use(self, name: str) -> None:
        if name in self._local:
            return
        self._used.add(name)
        if name not in self._fresh and name not in self._written:
            # Between commands, a thread or a timer is given the last value that crossed.
            with contextlib.suppress(Unanswered):
                self.update(self._channel.ask("attribute", name))
                self._fresh.add(name)

    def update(self, attributes: dict[str, Any]) -> None:
        for name, encoded in attributes.items():
            self._fresh.add(name)
            if name in self._local or name in self._written or name.startswith("__"):
                continue
            if name not in self._crossed or self._crossed[name] != encoded:
                value = self._codec.decode(encoded)
                if not (isinstance(value, Foreign) and hasattr(type(self.spider), name)):
                    self._values[name], self._crossed[name] = value, encoded

    def end_command(self) -> list[str]:
        """Notes the attributes that have changed, and returns those that the next command should bring."""
        used, written = self._used, self._written
        self._fresh, self._used, self._written = set(), set(), set()
        for name in (used | written) & self._values.keys():
            try:
                encoded = self._codec.encode_plain(self._values[name])
            except NotPlain:
                self._local.add(name)
                continue
            if name in written or encoded != self._crossed.get(name):
                self._crossed[name] = encoded
                self._channel.note("attribute", name, encoded)
        return list(used)

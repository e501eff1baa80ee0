"""This module holds headers as Scrapy has them: any case in the names, and bytes in the values."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any

HeadersLike = Mapping[Any, Any] | Iterable[tuple[Any, Any]]


def text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


class Headers(MutableMapping[Any, Any]):
    def __init__(self, given: HeadersLike | None = None) -> None:
        self.pairs: list[tuple[str, str]] = []
        pairs = given.pairs if isinstance(given, Headers) else given.items() if isinstance(given, Mapping) else given
        for name, value in pairs or ():
            self.appendlist(name, value)

    def appendlist(self, name: str | bytes, value: object) -> None:
        if value is None and text(name).lower() in ("authorization", "cookie", "referer"):
            raise ValueError(f"None cannot keep the host from adding {text(name)}; leave it out or give it a value")
        values = value if isinstance(value, list) else [] if value is None else [value]
        self.pairs += [(text(name).lower(), text(one)) for one in values]

    def getlist(self, name: str | bytes) -> list[bytes]:
        return [value.encode() for found, value in self.pairs if found == text(name).lower()]

    def __getitem__(self, name: str | bytes) -> bytes:
        if values := self.getlist(name):
            return values[-1]
        raise KeyError(name)

    def __setitem__(self, name: str | bytes, value: object) -> None:
        del self[name]
        self.appendlist(name, value)

    def __delitem__(self, name: str | bytes) -> None:
        self.pairs = [pair for pair in self.pairs if pair[0] != text(name).lower()]

    def __iter__(self) -> Iterator[bytes]:
        return (name.title().encode() for name in dict(self.pairs))

    def __len__(self) -> int:
        return len(dict(self.pairs))

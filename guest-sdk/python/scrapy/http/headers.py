"""This module holds the headers of a request or a response."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from ..utils.datatypes import CaseInsensitiveDict

HeadersLike = Mapping[Any, Any] | Iterable[tuple[Any, Any]]


class Headers(dict[Any, Any]):
    """Names match in any case, and each has a list of values in bytes. Indexing gives the last value.

    A name that is set to `None` has an empty list, which keeps that header from being sent.
    """

    encoding = "utf-8"

    def __init__(self, seq: HeadersLike | None = None, encoding: str = "utf-8") -> None:
        self.encoding = encoding
        if seq:
            self.update(seq)

    def normkey(self, key: str | bytes) -> bytes:
        return self._tobytes(key.title())

    def normvalue(self, value: Any) -> list[bytes]:
        if isinstance(value, str):
            return [value.encode(self.encoding)]
        if value is None:
            return []
        is_many = hasattr(value, "__iter__") and not isinstance(value, bytes)
        return [self._tobytes(one) for one in value] if is_many else [self._tobytes(value)]

    def _tobytes(self, value: object) -> bytes:
        if isinstance(value, bytes):
            return value
        if isinstance(value, str):
            return value.encode(self.encoding)
        if isinstance(value, int):
            return str(value).encode(self.encoding)
        raise TypeError(f"Unsupported value type: {type(value)}")

    def __getitem__(self, key: str | bytes) -> Any:
        values = dict.__getitem__(self, self.normkey(key))
        return values[-1] if values else None

    def __setitem__(self, key: str | bytes, value: Any) -> None:
        dict.__setitem__(self, self.normkey(key), self.normvalue(value))

    def __delitem__(self, key: str | bytes) -> None:
        dict.__delitem__(self, self.normkey(key))

    def __contains__(self, key: Any) -> bool:
        return dict.__contains__(self, self.normkey(key))

    has_key = __contains__

    def get(self, key: str | bytes, def_val: Any = None) -> Any:
        values = self.getlist(key, def_val)
        return values[-1] if values else None

    def getlist(self, key: str | bytes, def_val: Any = None) -> list[bytes]:
        values: list[bytes] | None = dict.get(self, self.normkey(key))
        return self.normvalue(def_val) if values is None else values

    def setlist(self, key: str | bytes, list_: Iterable[Any]) -> None:
        self[key] = list_

    def appendlist(self, key: str | bytes, value: Any) -> None:
        self.setdefault(key).extend(self.normvalue(value))

    def setdefault(self, key: str | bytes, def_val: Any = None) -> Any:
        return dict.setdefault(self, self.normkey(key), self.normvalue(def_val))

    def setlistdefault(self, key: str | bytes, default_list: Iterable[Any] = ()) -> Any:
        return self.setdefault(key, default_list)

    def pop(self, key: str | bytes, *default: Any) -> Any:
        return dict.pop(self, self.normkey(key), *default)

    def update(self, seq: HeadersLike) -> None:  # type: ignore[override]
        """Replaces the values of each name in `seq`, which may give a name more than once."""
        given: dict[bytes, list[bytes]] = {}
        for key, value in seq.items() if isinstance(seq, dict | Mapping) else seq:
            given.setdefault(self.normkey(key), []).extend(self.normvalue(value))
        dict.update(self, given)

    @classmethod
    def fromkeys(cls, keys: Iterable[Any], value: Any = None) -> Self:
        return cls([(key, value) for key in keys])

    def values(self) -> list[bytes | None]:  # type: ignore[override]
        return [values[-1] if values else None for values in dict.values(self)]

    def copy(self) -> Self:
        return type(self)(self, self.encoding)

    __copy__ = copy

    def to_string(self) -> bytes:
        return b"\r\n".join(key + b": " + value for key, values in self.items() for value in values)

    def to_tuple_list(self) -> list[tuple[str, str]]:
        encoding = self.encoding
        return [(key.decode(encoding), value.decode(encoding)) for key, values in self.items() for value in values]

    def to_unicode_dict(self) -> CaseInsensitiveDict:
        """Returns each name with its values as one text, joined by commas."""
        encoding = self.encoding
        return CaseInsensitiveDict({key.decode(encoding): b",".join(all).decode(encoding) for key, all in self.items()})

"""This module holds small containers."""

import contextlib
import weakref
from collections import OrderedDict, UserDict
from collections.abc import Container
from typing import Any, Self


class CaseInsensitiveDict(UserDict[Any, Any]):
    """Keys match in any case, and each keeps the spelling that it was last set with."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._keys: dict[Any, Any] = {}
        super().__init__(*args, **kwargs)

    def _normkey(self, key: Any) -> Any:
        return key

    def _normvalue(self, value: Any) -> Any:
        return value

    def __getitem__(self, key: Any) -> Any:
        return self.data[self._keys[self._normkey(key).lower()]]

    def __setitem__(self, key: Any, value: Any) -> None:
        spelling = self._normkey(key)
        self.data.pop(self._keys.get(spelling.lower()), None)
        self._keys[spelling.lower()] = spelling
        self.data[spelling] = self._normvalue(value)

    def __delitem__(self, key: Any) -> None:
        del self.data[self._keys.pop(self._normkey(key).lower())]

    def __contains__(self, key: Any) -> bool:
        return self._normkey(key).lower() in self._keys

    def __ior__(self, other: Any) -> Self:  # type: ignore[misc]
        self.update(other)
        return self

    def copy(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), data=dict(self.data), _keys=dict(self._keys))
        return other

    __copy__ = copy

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.data!r}>"


CaselessDict = CaseInsensitiveDict


class LocalCache(OrderedDict[Any, Any]):
    """This dict forgets its oldest entries, so as to hold no more than `limit`."""

    def __init__(self, limit: int | None = None) -> None:
        super().__init__()
        self.limit = limit

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        while self.limit is not None and len(self) > self.limit:
            self.popitem(last=False)


class LocalWeakReferencedCache(weakref.WeakKeyDictionary[Any, Any]):
    """This cache does not keep its keys alive. It gives None for a key that it lacks, or that it cannot refer to."""

    def __init__(self, limit: int | None = None) -> None:
        super().__init__()
        self.data = LocalCache(limit)

    def __setitem__(self, key: Any, value: Any) -> None:
        with contextlib.suppress(TypeError):
            super().__setitem__(key, value)

    def __getitem__(self, key: Any) -> Any:
        return self.get(key) if key in self else None


class SequenceExclude:
    """This container has everything that `seq` does not."""

    def __init__(self, seq: Container[Any]) -> None:
        self.seq = seq

    def __contains__(self, item: Any) -> bool:
        return item not in self.seq

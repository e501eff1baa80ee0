"""This module tracks the live instances of classes that derive from `object_ref`, to help find leaks.

Requests, responses, items and selectors do not derive from it here, since tracking would double what each costs.
"""

from collections.abc import Iterator
from time import monotonic
from types import NoneType
from typing import Any, Self
from weakref import WeakKeyDictionary

live_refs = WeakKeyDictionary[type, WeakKeyDictionary[Any, float]]()


class object_ref:
    __slots__ = ()

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        made = super().__new__(cls)
        live_refs.setdefault(cls, WeakKeyDictionary())[made] = monotonic()
        return made


def iter_all(class_name: str) -> Iterator[Any]:
    """Yields the live instances of the classes with this name, the oldest first."""
    return iter([made for kind, instances in live_refs.items() if kind.__name__ == class_name for made in instances])


def get_oldest(class_name: str) -> Any:
    return next(iter_all(class_name), None)


def format_live_refs(ignore: Any = NoneType) -> str:
    rows = [
        f"{kind.__name__:<30} {len(instances):6}   oldest: {int(monotonic() - min(instances.values()))}s ago\n"
        for kind, instances in live_refs.items()
        if instances and not issubclass(kind, ignore)
    ]
    return "Live References\n\n" + "".join(sorted(rows))


def print_live_refs(*args: Any, **kwargs: Any) -> None:
    print(format_live_refs(*args, **kwargs))

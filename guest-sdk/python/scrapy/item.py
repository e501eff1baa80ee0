"""This module holds `Item`, a mapping that takes only the fields that its class declares."""

import copy
import pprint
from abc import ABCMeta
from collections.abc import Iterator, KeysView, MutableMapping
from typing import Any, Self


class Field(dict[str, Any]):
    """A field declares a key of an `Item`, and holds its metadata."""


class ItemMeta(ABCMeta):
    """This metaclass moves an item's `Field` attributes into `fields`, so that a field may have a method's name."""

    def __new__(mcs, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **options: Any) -> "ItemMeta":
        declared = {key: value for key, value in namespace.items() if isinstance(value, Field)}
        rest = {key: value for key, value in namespace.items() if key not in declared}
        kind: Any = super().__new__(mcs, name, bases, rest, **options)
        kind._declared_fields, kind._listed_fields = declared, namespace.get("fields")
        ancestors = [vars(base) for base in kind.__mro__ if isinstance(base, ItemMeta)]
        # A `fields` dict hides those of the bases, while attributes add up.
        listed = (ancestor["_listed_fields"] for ancestor in ancestors)
        kind.fields = dict(next((fields for fields in listed if fields is not None), {}))
        for ancestor in reversed(ancestors):
            kind.fields |= ancestor["_declared_fields"]
        made: ItemMeta = kind
        return made


class Item(MutableMapping[str, Any], metaclass=ItemMeta):
    """An item's fields are read and set by key. Only attributes that start with an underscore can be set."""

    fields: dict[str, Field]
    _values: dict[str, Any]

    def __init__(self, *given: Any, **named: Any) -> None:
        self.__dict__["_values"] = {}
        for key, value in (dict(*given, **named) if given else named).items():
            self[key] = value

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in self.fields:
            raise KeyError(f"{type(self).__name__} does not support field: {key}")
        self._values[key] = value

    def __delitem__(self, key: str) -> None:
        del self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def keys(self) -> KeysView[str]:
        return self._values.keys()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Use item[{name!r}] to get field value" if name in self.fields else name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"Use item[{name!r}] = {value!r} to set field value")
        object.__setattr__(self, name, value)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return pprint.pformat(dict(self))

    def copy(self) -> Self:
        return type(self)(self)

    def deepcopy(self) -> Self:
        return copy.deepcopy(self)

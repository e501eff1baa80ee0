"""This module turns items and other values into JSON and back, for the native pipelines.

It runs on both sides: in the sandbox, and in the user's own Python 3.10 or later. Decoding imports nothing, and calls
no code of a class that a message names, except to look up a member of an enum.

A dict with text for keys is a JSON object. Every JSON array starts with a tag that says what it holds.
"""

from __future__ import annotations

import base64
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import json
import keyword
import pathlib
import sys
import time
import types
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any, NoReturn

from itemadapter import ItemAdapter
from scrapy import Item, Spider
from scrapy.exceptions import DropItem

_SCALARS = frozenset({str, int, float, bool, type(None)})
_SEQUENCES: dict[str, type] = {cls.__name__: cls for cls in (list, tuple, set, frozenset, collections.deque)}
_MAPPINGS: dict[str, type] = {cls.__name__: cls for cls in (collections.Counter, collections.OrderedDict, dict)}
_FACTORIES: dict[str, type] = {cls.__name__: cls for cls in (int, float, str, list, set, dict)}


def _write_datetime(value: datetime.datetime) -> str:
    return f"{value.isoformat()} {getattr(value.tzinfo, 'key', None) or ''}"


def _read_datetime(text: str) -> datetime.datetime:
    moment, _, zone = text.partition(" ")
    value = datetime.datetime.fromisoformat(moment)
    try:
        return value.astimezone(zoneinfo.ZoneInfo(zone)) if zone else value
    except zoneinfo.ZoneInfoNotFoundError:
        return value


#: Each of these is written as one text. A subclass comes before its base.
_TEXTS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, _write_datetime, _read_datetime),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda value: str(value // datetime.timedelta.resolution),
        lambda text: int(text) * datetime.timedelta.resolution,
    ),
    "struct_time": (
        time.struct_time,
        lambda value: json.dumps([*value, value.tm_zone, value.tm_gmtoff]),
        lambda text: time.struct_time(json.loads(text)),
    ),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "fraction": (fractions.Fraction, str, fractions.Fraction),
    "bytes": (bytes, lambda value: base64.b64encode(value).decode(), base64.b64decode),
    "bytearray": (bytearray, bytearray.hex, bytearray.fromhex),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "path": (pathlib.PurePath, str, pathlib.Path),
}


class NotPlain(TypeError):
    pass


class Foreign:
    """Stands for an object that cannot leave the sandbox. If it is passed on, it is that object again there."""

    def __init__(self, token: int, kind: str) -> None:
        self._token, self._kind = token, kind

    def __repr__(self) -> str:
        return f"<{self._kind} in the sandbox>"

    def _fail(self, *_: object) -> NoReturn:
        raise NotPlain(f"a {self._kind} cannot leave the sandbox; have the spider turn it into plain data")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._fail()

    __str__ = __call__ = __getitem__ = _fail


@functools.cache
def _slots(cls: Any) -> frozenset[str]:
    members = (member for base in cls.__mro__ for member in vars(base).items())
    return frozenset(name for name, member in members if isinstance(member, types.MemberDescriptorType))


@functools.cache
def _stand_in(kind: str, module: str, name: str, fields: tuple[str, ...]) -> type:
    """Returns a class for one that this side has not imported, and so cannot be asking about."""
    own_name = name.rpartition(".")[2]
    if kind == "object":
        usable = [field for field in fields if field.isidentifier() and not keyword.iskeyword(field)]
        cls = dataclasses.make_dataclass(own_name, [field for field in usable if not field.startswith("_")])
    else:
        cls = types.new_class(own_name, (Item,))
    cls.__module__, cls.__qualname__ = module, name
    return cls


class Codec:
    """Objects of the classes under `folder` cross by their attributes. `other` encodes any other object."""

    def __init__(self, folder: str, other: Callable[[object], Any]) -> None:
        self._folder = pathlib.Path(folder)
        self._other = other
        self._writers: dict[type, Callable[[Any], Any]] = {}
        self._classes: dict[tuple[str, str], type] = {}
        #: These are the objects that a `Foreign` on the other side may stand for, by token.
        self.lent: dict[int, object] = {}

    @staticmethod
    def same(one: Any, other: Any) -> bool:
        """Compares encoded values. Python's own comparison takes 1, 1.0 and True for the same."""
        return bool(one == other) and json.dumps(one) == json.dumps(other)

    @staticmethod
    def exception(name: str, message: str, is_drop: bool) -> Exception:
        """Returns an exception that reads as one on the other side did."""
        cls = DropItem if name == "DropItem" else type(name, (DropItem if is_drop else Exception,), {})
        error: Exception = cls(message)
        return error

    def lend(self, value: object) -> list[Any]:
        self.lent[id(value)] = value
        return ["foreign", id(value), type(value).__qualname__]

    def encode(self, value: Any) -> Any:
        cls = type(value)
        if cls in _SCALARS:
            return value
        if cls not in self._writers:
            self._writers[cls] = self._writer(cls)
        return self._writers[cls](value)

    def encode_plain(self, value: Any) -> Any:
        """Does what `encode` does, but raises `NotPlain` for a value that would not cross whole."""

        def refuse(value: object) -> NoReturn:
            raise NotPlain(type(value).__qualname__)

        other, self._other = self._other, refuse
        try:
            return self.encode(value)
        except RecursionError:
            raise NotPlain("a value that holds itself") from None
        finally:
            self._other = other

    def _fields(self, fields: Any) -> dict[str, Any]:
        return {name: value if type(value) in _SCALARS else self.encode(value) for name, value in fields.items()}

    def _each(self, values: Any) -> list[Any]:
        return [value if type(value) in _SCALARS else self.encode(value) for value in values]

    def _pairs(self, mapping: Any) -> list[Any]:
        return [self._each(pair) for pair in mapping.items()]

    def _dict(self, value: dict[Any, Any]) -> Any:
        return self._fields(value) if all(type(key) is str for key in value) else ["dict", *self._pairs(value)]

    def _defaultdict(self, value: collections.defaultdict[Any, Any]) -> Any:
        name = next((name for name, cls in _FACTORIES.items() if cls is value.default_factory), None)
        return ["defaultdict", name, *self._pairs(value)] if name else self._dict(value)

    def _state(self, value: Any) -> dict[str, Any]:
        slots = {name: getattr(value, name) for name in sorted(_slots(value.__class__)) if hasattr(value, name)}
        return self._fields({**getattr(value, "__dict__", {}), **slots})

    def _is_own(self, cls: type) -> bool:
        file = pathlib.Path(getattr(sys.modules.get(cls.__module__), "__file__", None) or "")
        return self._folder in file.parents and "site-packages" not in file.parts and not issubclass(cls, Spider)

    def _is_record(self, cls: Any) -> bool:
        is_plain_object = cls.__new__ is object.__new__
        return is_plain_object and (ItemAdapter.is_item_class(cls) or self._is_own(cls))

    def _writer(self, cls: type) -> Callable[[Any], Any]:
        place = cls.__module__, cls.__qualname__
        if cls is dict:
            return self._dict
        if cls is Foreign:
            return lambda value: ["foreign", value._token, value._kind]
        if issubclass(cls, Item):
            return lambda value: ["item", *place, self._fields(value)]
        if issubclass(cls, enum.Enum):
            return lambda value: ["enum", *place, self.encode(value.value)]
        if issubclass(cls, tuple) and hasattr(cls, "_fields"):
            return lambda value: ["namedtuple", *place, *self._each(value)]
        if issubclass(cls, dict) and self._is_own(cls):
            return lambda value: ["subdict", *place, self._state(value), *self._pairs(value)]
        if issubclass(cls, collections.defaultdict):
            return self._defaultdict
        for tag, (base, write, _) in _TEXTS.items():
            if issubclass(cls, base):
                return lambda value: [tag, write(value)]  # noqa: B023
        for tag, base in (_SEQUENCES | _MAPPINGS).items():
            if issubclass(cls, base):
                parts = self._each if tag in _SEQUENCES else self._pairs
                return lambda value: [tag, *parts(value)]  # noqa: B023
        for scalar, exact in ((str, str.__str__), (int, int.__int__), (float, float.__float__)):
            if issubclass(cls, scalar):
                return exact
        if self._is_record(cls):
            return lambda value: ["object", *place, self._state(value)]
        return lambda value: self._other(value)

    def decode(self, encoded: Any) -> Any:
        if type(encoded) is dict:
            return {name: part if type(part) in _SCALARS else self.decode(part) for name, part in encoded.items()}
        if type(encoded) is not list:
            return encoded
        tag, *parts = encoded
        if tag in _SEQUENCES:
            return _SEQUENCES[tag](map(self.decode, parts))
        if tag in _TEXTS:
            return _TEXTS[tag][2](parts[0])
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](self._read_pairs(parts))
        if tag == "defaultdict":
            return collections.defaultdict(_FACTORIES[parts[0]], self._read_pairs(parts[1:]))
        if tag == "foreign":
            return self.lent[parts[0]] if parts[0] in self.lent else Foreign(*parts)
        return self._read_instance(tag, *parts)

    def _read_pairs(self, pairs: Any) -> dict[Any, Any]:
        return {self.decode(key): self.decode(value) for key, value in pairs}

    def _find(self, module: str, name: str) -> type | None:
        """Returns a class that has been imported. No module's `__getattr__` is asked, as that may import another."""
        if (module, name) not in self._classes:
            found: Any = sys.modules.get(module)
            for part in name.split("."):
                found = vars(found).get(part) if isinstance(found, types.ModuleType | type) else None
            if not isinstance(found, type):
                return None
            self._classes[module, name] = found
        return self._classes[module, name]

    def _read_instance(self, tag: str, module: str, name: str, *parts: Any) -> Any:
        cls: Any = self._find(module, name) or object
        if tag == "enum":
            return cls(self.decode(parts[0])) if issubclass(cls, enum.Enum) else self.decode(parts[0])
        if tag == "namedtuple":
            is_named = issubclass(cls, tuple) and hasattr(cls, "_fields")
            return tuple.__new__(cls if is_named else tuple, map(self.decode, parts))
        state = self.decode(parts[0])
        if tag == "item":
            cls = cls if issubclass(cls, Item) else _stand_in(tag, module, name, ())
            item = object.__new__(cls)
            Item.__init__(item)
            self.refill(item, state)
            return item
        if tag == "subdict":
            if not (issubclass(cls, dict) and self._is_own(cls)):
                return self._read_pairs(parts[1:])
            base = next(base for base in cls.__mro__ if base in (collections.OrderedDict, dict))
            instance = base.__new__(cls)
            for key, value in self._read_pairs(parts[1:]).items():
                base.__setitem__(instance, key, value)
        elif tag == "object":
            is_record = cls is not object and self._is_record(cls)
            instance = object.__new__(cls if is_record else _stand_in(tag, module, name, tuple(state)))
        else:
            raise ValueError(f"{tag!r} is no kind of value")
        self._restore(instance, state)
        return instance

    @staticmethod
    def _restore(instance: Any, state: dict[str, Any]) -> None:
        for name, value in state.items():
            if name in _slots(instance.__class__):
                object.__setattr__(instance, name, value)
            else:
                vars(instance)[name] = value

    @staticmethod
    def refill(item: Any, fields: dict[str, Any]) -> None:
        """Gives an `Item` these values, and no others. A field that the other side has added to the class is added."""
        for name in fields.keys() - item.fields.keys():
            item.fields[name] = {}
        item._values.clear()
        item._values.update(fields)

    def update(self, item: Any, sent: Any, changed: Any) -> Any:
        """Makes in an item the changes that were made to its copy, and returns it. Other fields keep their objects."""
        if type(item) is dict and type(sent) is type(changed) is dict:
            fields = item
        elif isinstance(item, Item):
            fields, sent, changed = item._values, sent[3], changed[3]
        elif type(sent) is list and sent[0] == "object" and not _slots(item.__class__):
            fields, sent, changed = vars(item), sent[3], changed[3]
        else:
            return self.decode(changed)
        values = {
            name: fields[name] if name in sent and _is_kept(sent[name], part) else self.decode(part)
            for name, part in changed.items()
        }
        if isinstance(item, Item):
            self.refill(item, values)
        else:
            fields.clear()
            fields.update(values)
        return item


def _is_kept(sent: Any, part: Any) -> bool:
    return type(part) not in _SCALARS and Codec.same(sent, part)

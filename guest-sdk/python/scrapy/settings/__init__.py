"""Settings are a mapping in which each value has a priority, and gives way only to one as high."""

from __future__ import annotations

import copy
import json
import logging
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any, Self

from scrapy.settings import default_settings
from scrapy.utils.misc import load_object

SETTINGS_PRIORITIES = {"default": 0, "command": 10, "addon": 15, "project": 20, "spider": 30, "cmdline": 40}

_ABSENT: Any = object()
_IMMUTABLE = frozenset({str, int, float, bool, type(None)})
_BOOLEAN_WORDS = {"True": True, "true": True, "False": False, "false": False}


def get_settings_priority(priority: int | str) -> int:
    """Returns the number of a priority that is given by name or by number."""
    return SETTINGS_PRIORITIES[priority] if isinstance(priority, str) else priority


def _upper_case_names(module: ModuleType) -> Iterator[tuple[str, Any]]:
    return ((name, getattr(module, name)) for name in dir(module) if name.isupper())


def _copied(value: Any) -> Any:
    return value if type(value) in _IMMUTABLE else copy.deepcopy(value)


def _component(key: Any) -> Any:
    """Returns what an import path names. A key that names nothing stands for itself."""
    try:
        return load_object(key)
    except (ImportError, NameError, TypeError, ValueError):
        return key


class SettingsAttribute:
    """One value and its priority."""

    def __init__(self, value: Any, priority: int) -> None:
        self.value = value
        self.priority = max(priority, value.maxpriority()) if type(value) in _TABLES else priority

    def set(self, value: Any, priority: int) -> None:
        if priority < self.priority:
            return
        self.value = BaseSettings(value, priority) if isinstance(self.value, BaseSettings) else value
        self.priority = priority

    def __repr__(self) -> str:
        return f"<SettingsAttribute value={self.value!r} priority={self.priority}>"


class BaseSettings(MutableMapping[Any, Any]):
    """Settings without defaults. A name that is not set reads as None."""

    def __init__(self, values: Any = None, priority: int | str = "project") -> None:
        self.frozen = False
        self.attributes: dict[Any, SettingsAttribute] = {}
        if values:
            self.update(values, priority)

    def __init_subclass__(cls) -> None:
        _TABLES.add(cls)

    def __getitem__(self, name: Any) -> Any:
        attribute = self.attributes.get(name)
        return None if attribute is None else attribute.value

    def __setitem__(self, name: Any, value: Any) -> None:
        self.set(name, value)

    def __delitem__(self, name: Any) -> None:
        self._assert_mutability()
        del self.attributes[name]

    def __contains__(self, name: object) -> bool:
        return name in self.attributes

    def __iter__(self) -> Iterator[Any]:
        return iter(self.attributes)

    def __len__(self) -> int:
        return len(self.attributes)

    def get(self, name: Any, default: Any = None) -> Any:
        value = self[name]
        return default if value is None else value

    def getbool(self, name: Any, default: Any = False) -> bool:
        value = self.get(name, default)
        if isinstance(value, str) and value in _BOOLEAN_WORDS:
            return _BOOLEAN_WORDS[value]
        try:
            return int(value) != 0
        except ValueError:
            raise ValueError(
                f"Supported values for boolean settings are 0/1, True/False and true/false, but {name} is {value!r}"
            ) from None

    def getint(self, name: Any, default: Any = 0) -> int:
        return int(self.get(name, default))

    def getfloat(self, name: Any, default: Any = 0.0) -> float:
        return float(self.get(name, default))

    def getlist(self, name: Any, default: Any = None) -> list[Any]:
        """Returns a new list. Text is split at its commas."""
        value = self.get(name, default) or ()
        return value.split(",") if isinstance(value, str) else list(value)

    def getdict(self, name: Any, default: Any = None) -> dict[Any, Any]:
        """Returns a new dict. Text is read as JSON."""
        value = self.get(name, default or {})
        return dict(json.loads(value) if isinstance(value, str) else value)

    def getdictorlist(self, name: Any, default: Any = None) -> Any:
        """Returns a new dict or list. Text is read as JSON, or else split at its commas."""
        value = self.get(name, default)
        if isinstance(value, str):
            with suppress(ValueError):
                if isinstance(parsed := json.loads(value), dict | list):
                    return parsed
            return value.split(",")
        if value is None:
            return {}
        if not isinstance(value, dict | list | tuple):
            raise ValueError(f"Setting {name!r} must be a dict, list, tuple, or string, got {type(value).__name__}")
        return copy.deepcopy(list(value) if isinstance(value, tuple) else value)

    def getwithbase(self, name: str) -> BaseSettings:
        """Returns the table `name` laid over the table `name_BASE`."""
        if not isinstance(name, str):
            raise ValueError(f"Base setting key must be a string, got {name}")
        table = BaseSettings(self[f"{name}_BASE"])
        table.update(self[name])
        return table

    def get_component_priority_dict_with_base(self, name: str) -> BaseSettings:
        """Does as `getwithbase`, but of several keys for one class only the last is kept."""
        latest = {_component(key): (key, order) for key, order in self.getdict(f"{name}_BASE").items()}
        own: dict[Any, tuple[Any, Any]] = {}
        for key, order in self.getdict(name).items():
            if (component := _component(key)) in own:
                logging.getLogger(__name__).warning("%s names %r twice, and only %r is kept", name, component, key)
            own[component] = key, order
        return BaseSettings({key: order for key, order in (latest | own).values() if order is not None})

    def getpriority(self, name: Any) -> int | None:
        attribute = self.attributes.get(name)
        return None if attribute is None else attribute.priority

    def maxpriority(self) -> int:
        return max((each.priority for each in self.attributes.values()), default=SETTINGS_PRIORITIES["default"])

    def set(self, name: Any, value: Any, priority: int | str = "project") -> None:
        self._assert_mutability()
        rank = get_settings_priority(priority)
        if (known := self.attributes.get(name)) is not None:
            known.set(value, rank)
        else:
            self.attributes[name] = value if isinstance(value, SettingsAttribute) else SettingsAttribute(value, rank)

    def setdefault(self, name: Any, default: Any = None, priority: int | str = "project") -> Any:
        if name not in self:
            self.set(name, default, priority)
        return self[name]

    def setdict(self, values: Any, priority: int | str = "project") -> None:
        self.update(values, priority)

    def setmodule(self, module: ModuleType | str, priority: int | str = "project") -> None:
        """Takes every name in upper case from a module."""
        self.update(_upper_case_names(import_module(module) if isinstance(module, str) else module), priority)

    def update(self, values: Any, priority: int | str = "project") -> None:  # type: ignore[override]
        """Takes a mapping, pairs or JSON text. Values from other settings keep their own priorities."""
        self._assert_mutability()
        if isinstance(values, BaseSettings):
            for name, attribute in values.attributes.items():
                self.set(name, attribute.value, attribute.priority)
            return
        for name, value in dict((json.loads(values) if isinstance(values, str) else values) or ()).items():
            self.set(name, value, priority)

    def delete(self, name: Any, priority: int | str = "project") -> None:
        held = self.attributes[name].priority
        self._assert_mutability()
        if held <= get_settings_priority(priority):
            del self[name]

    def pop(self, name: Any, default: Any = _ABSENT) -> Any:
        if name not in self and default is not _ABSENT:
            return default
        value = self[name]
        del self[name]
        return value

    def _edit(self, name: Any, value: Any) -> None:
        """Changes a value whatever its priority, which stays as it was."""
        self.set(name, value, self.getpriority(name) or 0)

    def add_to_list(self, name: Any, item: Any) -> None:
        if item not in (items := self.getlist(name)):
            self._edit(name, [*items, item])

    def remove_from_list(self, name: Any, item: Any) -> None:
        if item not in (items := self.getlist(name)):
            raise ValueError(f"{item!r} not found in the {name} setting ({items!r}).")
        self._edit(name, [other for other in items if other != item])

    def _split_off(self, name: Any, cls: type) -> tuple[dict[Any, Any], list[int | None]]:
        """Returns a table of components without `cls`, and the numbers that it had there."""
        rest = self.getdict(name)
        return rest, [rest.pop(key) for key in list(rest) if load_object(key) == cls]

    def set_in_component_priority_dict(self, name: Any, cls: type, priority: int | None) -> None:
        self._edit(name, self._split_off(name, cls)[0] | {cls: priority})

    def setdefault_in_component_priority_dict(self, name: Any, cls: type, priority: int | None) -> None:
        rest, orders = self._split_off(name, cls)
        if not orders:
            self._edit(name, rest | {cls: priority})

    def replace_in_component_priority_dict(
        self, name: Any, old_cls: type, new_cls: type, priority: int | None = None
    ) -> None:
        rest, orders = self._split_off(name, old_cls)
        if not orders or None in orders:
            raise KeyError(f"{old_cls} not found in the {name} setting ({self.getdict(name)!r}).")
        self._edit(name, rest | {new_cls: orders[-1] if priority is None else priority})

    def _assert_mutability(self) -> None:
        if self.frozen:
            raise TypeError("Trying to modify an immutable Settings object")

    def __deepcopy__(self, _: object) -> Self:
        twin = copy.copy(self)
        twin.attributes = {
            name: SettingsAttribute(_copied(each.value), each.priority) for name, each in self.attributes.items()
        }
        return twin

    def copy(self) -> Self:
        """Returns a deep copy."""
        return copy.deepcopy(self)

    def freeze(self) -> None:
        self.frozen = True

    def frozencopy(self) -> Self:
        twin = self.copy()
        twin.freeze()
        return twin

    def copy_to_dict(self) -> dict[Any, Any]:
        """Returns a deep copy made of plain dicts, whose keys JSON can hold."""
        return {
            name if type(name) in _IMMUTABLE else str(name): (
                value.copy_to_dict() if isinstance(value, BaseSettings) else _copied(value)
            )
            for name, value in self.items()
        }

    _to_dict = copy_to_dict


#: BaseSettings and its subclasses. A test against this set is many times faster than `isinstance` with an ABC.
_TABLES: set[type] = {BaseSettings}


class Settings(BaseSettings):
    """Settings that begin with Scrapy's defaults."""

    def __init__(self, values: Any = None, priority: int | str = "project") -> None:
        super().__init__()
        for name, value in iter_default_settings():
            default = BaseSettings(value, "default") if isinstance(value, dict) else _copied(value)
            self.attributes[name] = SettingsAttribute(default, SETTINGS_PRIORITIES["default"])
        self.update(values, priority)


def iter_default_settings() -> Iterable[tuple[str, Any]]:
    return _upper_case_names(default_settings)


def overridden_settings(settings: Mapping[Any, Any]) -> Iterable[tuple[str, Any]]:
    """Yields each of Scrapy's settings that differs from its default, but for the tables."""
    for name, default in iter_default_settings():
        if not isinstance(default, dict) and settings[name] != default:
            yield name, settings[name]

"""Helpers that load objects by their import paths and build components."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import IO, Any

from scrapy.item import Item


def arg_to_iter(arg: Any) -> Iterable[Any]:
    """Returns an iterable as it is, None as no values, and a single value in a list. An item is a single value."""
    if arg is None:
        return ()
    is_single = not hasattr(arg, "__iter__") or isinstance(arg, dict | str | bytes | Item)
    return [arg] if is_single else arg


def load_object(path: Any) -> Any:
    """Returns the object at a dotted path. A class or function stands for itself."""
    if callable(path):
        return path
    if not isinstance(path, str):
        raise TypeError(f"Unexpected argument type, expected string or object, got: {type(path)}")
    module, dot, name = path.rpartition(".")
    if not dot:
        raise ValueError(f"Error loading object '{path}': not a full path")
    loaded = import_module(module)
    if not hasattr(loaded, name):
        raise NameError(f"Module '{module}' doesn't define any object named '{name}'")
    return getattr(loaded, name)


def walk_modules_iter(path: str) -> Iterator[ModuleType]:
    """Imports and yields a module and all that are beneath it."""
    from pkgutil import iter_modules

    module = import_module(path)
    yield module
    for child in iter_modules(getattr(module, "__path__", [])):
        yield from walk_modules_iter(f"{path}.{child.name}")


def walk_modules(path: str) -> list[ModuleType]:
    return list(walk_modules_iter(path))


def rel_has_nofollow(rel: str | None) -> bool:
    return "nofollow" in (rel or "").lower().replace(",", " ").split()


def build_from_crawler(objcls: Any, crawler: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Builds a component with its `from_crawler`, the older `from_settings`, or else its constructor."""
    return create_instance(objcls, None, crawler, *args, **kwargs)


def create_instance(objcls: Any, settings: Any, crawler: Any, /, *args: Any, **kwargs: Any) -> Any:
    if settings is None and crawler is None:
        raise ValueError("Specify at least one of settings and crawler.")
    if crawler is not None and hasattr(objcls, "from_crawler"):
        factory, built = "from_crawler", objcls.from_crawler(crawler, *args, **kwargs)
    elif hasattr(objcls, "from_settings"):
        given = crawler.settings if settings is None else settings
        factory, built = "from_settings", objcls.from_settings(given, *args, **kwargs)
    else:
        factory, built = "__new__", objcls(*args, **kwargs)
    if built is None:
        raise TypeError(f"{objcls.__qualname__}.{factory} returned None")
    return built


def md5sum(file: IO[bytes]) -> str:
    import hashlib

    return hashlib.md5(file.read(), usedforsecurity=False).hexdigest()


@contextmanager
def set_environ(**kwargs: str) -> Iterator[None]:
    """Sets environment variables for the length of a `with` block."""
    shadowed = {name: os.environ[name] for name in kwargs if name in os.environ}
    os.environ.update(kwargs)
    try:
        yield
    finally:
        for name in kwargs:
            os.environ.pop(name, None)
        os.environ.update(shadowed)

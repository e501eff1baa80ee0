"""Helpers with which add-ons retire their own names."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from scrapy.exceptions import ScrapyDeprecationWarning

#: Each rule is an old prefix of import paths, and the new one.
DEPRECATION_RULES: list[tuple[str, str]] = []


def _warn(message: str, category: type[Warning] = ScrapyDeprecationWarning) -> None:
    warnings.warn(message, category, stacklevel=3)


def _path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"


def attribute(obj: Any, oldattr: str, newattr: str, version: str = "0.12") -> None:
    owner = type(obj).__name__
    _warn(f"{owner}.{oldattr} attribute is deprecated and ends in Scrapy {version}: use {owner}.{newattr}")


def warn_on_deprecated_spider_attribute(attribute_name: str, setting_name: str) -> None:
    _warn(f"The {attribute_name!r} spider attribute is deprecated: set {setting_name} in custom_settings")


def create_deprecated_class(
    name: str,
    new_class: type,
    clsdict: dict[str, Any] | None = None,
    warn_category: type[Warning] = ScrapyDeprecationWarning,
    warn_once: bool = True,
    old_class_path: str | None = None,
    new_class_path: str | None = None,
    subclass_warn_message: str = "{cls} inherits from deprecated class {old}, please inherit from {new}.",
    instance_warn_message: str = "{cls} is deprecated, instantiate {new} instead.",
) -> type:
    """Returns an old name for `new_class`, which warns when it is called or subclassed."""
    import sys

    module = sys._getframe(1).f_globals.get("__name__", __name__)
    paths = {"old": old_class_path or f"{module}.{name}", "new": new_class_path or _path(new_class)}
    heirs: list[type] = []

    class Alias(type(new_class)):  # type: ignore[misc]
        def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
            super().__init__(name, bases, namespace)
            if "_is_old_name" not in namespace and alias in bases and not (warn_once and heirs):
                heirs.append(cls)
                _warn(subclass_warn_message.format(cls=_path(cls), **paths), warn_category)

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if cls is alias:
                _warn(instance_warn_message.format(cls=paths["old"], **paths), warn_category)
            return super().__call__(*args, **kwargs)

        def __subclasscheck__(cls, other: type) -> bool:
            return issubclass(other, new_class) if cls is alias else bool(super().__subclasscheck__(other))

        def __instancecheck__(cls, instance: object) -> bool:
            return cls.__subclasscheck__(type(instance))

    alias: type = Alias(name, (new_class,), {**(clsdict or {}), "__module__": module, "_is_old_name": True})
    return alias


def update_classpath(path: Any) -> Any:
    """Returns the present name of an import path."""
    for old, new in DEPRECATION_RULES:
        if isinstance(path, str) and path.startswith(old):
            moved = new + path.removeprefix(old)
            _warn(f"`{path}` class is deprecated, use `{moved}` instead")
            return moved
    return path


def method_is_overridden(subclass: type, base_class: type, method_name: str) -> bool:
    return getattr(subclass, method_name).__code__ is not getattr(base_class, method_name).__code__


def argument_is_required(func: Callable[..., Any], arg_name: str) -> bool:
    import inspect

    parameter = inspect.signature(func).parameters.get(arg_name)
    return parameter is not None and parameter.default is parameter.empty

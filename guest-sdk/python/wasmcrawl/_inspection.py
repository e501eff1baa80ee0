"""This module finds the author's class, and what it declares by its code alone: its arguments and its callbacks."""

import ast
import functools
import inspect
from pathlib import Path
from types import ModuleType
from typing import Any

import scrapy

from ._hooks import HOOKS
from ._mount import is_authors
from .component import Component
from .plugin import Plugin
from .spiders import Spider, adopted


@functools.cache
def _classes_in(file: str) -> list[ast.ClassDef]:
    return [node for node in ast.walk(ast.parse(Path(file).read_bytes(), file)) if isinstance(node, ast.ClassDef)]


def _is_sdks(kind: type) -> bool:
    return kind is object or kind.__module__.startswith(("wasmcrawl.", "scrapy."))


def _has_own_subclass(kind: type) -> bool:
    return not all(map(_is_sdks, kind.__subclasses__()))


def plugin_in(main: ModuleType) -> type[Plugin]:
    classes = [
        value
        for value in vars(main).values()
        if isinstance(value, type) and issubclass(value, scrapy.Spider | Component)
    ]
    named: list[Any] = [found for found in classes if hasattr(found, "name") and not _has_own_subclass(found)]
    if len(named) != 1:
        raise TypeError(f"main.py must have exactly one Spider or Component with a name, and it has {len(named)}")
    return named[0] if issubclass(named[0], Plugin) else adopted(named[0])


def own_classes(plugin: type[Plugin]) -> list[type]:
    return [base for base in plugin.__mro__ if not _is_sdks(base)]


def attributes(plugin: type[Plugin]) -> tuple[set[str], set[str]]:
    """Returns the attributes that the class's own code reads, and those that it sets."""
    read, written = set[str](), set[str]()
    for base in own_classes(plugin):
        classes = _classes_in(inspect.getfile(base))
        for node in (node for found in classes if found.name == base.__name__ for node in ast.walk(found)):
            match node:
                case ast.Attribute(ast.Name("self"), name, context):
                    (read if isinstance(context, ast.Load) else written).add(name)
                case ast.Call(ast.Name("getattr" | "hasattr"), [ast.Name("self"), ast.Constant(str(name)), *_]):
                    read.add(name)
                case ast.Call(ast.Attribute(ast.Name("kwargs"), "get" | "pop"), [ast.Constant(str(name)), *_]):
                    read.add(name)
    return read, written


def parameters(plugin: type[Plugin]) -> dict[str, inspect.Parameter]:
    """Returns the named parameters of `__init__`."""
    every = inspect.signature(plugin).parameters
    return {name: one for name, one in every.items() if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)}


def arguments(plugin: type[Plugin]) -> dict[str, bool]:
    """Returns each argument, and whether it is required."""
    plain: tuple[type, ...] = (str, int, float, type(None))
    plain += (list, tuple, dict) if issubclass(plugin, Component) else ()
    read, written = attributes(plugin)
    found = dict.fromkeys(sorted(read - written - set(dir(plugin)) - {"settings"}), False)
    for base in own_classes(plugin):
        found |= {name: True for name in inspect.get_annotations(base) if not hasattr(plugin, name)}
        found |= {name: False for name, value in vars(base).items() if isinstance(value, plain)}
    found |= {name: one.default is one.empty for name, one in parameters(plugin).items()}
    sdks = {"name"}.union(*(vars(base) for base in plugin.__mro__ if base not in own_classes(plugin)))
    return {name: required for name, required in found.items() if name not in sdks and not name.startswith("_")}


def callbacks(plugin: type[Plugin], main: ModuleType) -> list[str]:
    """Returns the methods and the module's functions that could take a response."""

    def takes(function: Any, count: int) -> bool:
        return inspect.isfunction(function) and len(inspect.signature(function).parameters) >= count

    members = (pair for pair in inspect.getmembers(plugin) if pair[0] not in {*dir(Plugin), *HOOKS})
    methods = [name for name, value in members if value is not getattr(Spider, name, None) and takes(value, 2)]
    return methods + [
        name for name, value in vars(main).items() if takes(value, 1) and is_authors(inspect.getfile(value))
    ]

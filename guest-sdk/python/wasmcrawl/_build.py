"""This module holds what runs while a plugin is built: loading the author's code, and finding what it declares.

Only the modules that are loaded by then are packed, and their source can be read only then.
"""

import ast
import contextlib
import encodings
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from . import _files
from ._hooks import HOOKS
from .component import Component
from .plugin import Plugin
from .spiders import Spider

_CANNOT_WORK = {
    "the sandbox has no network; yield a Request": "socket ssl requests httpx aiohttp urllib3 urllib.request "
    "http.client ftplib smtplib selenium playwright pymongo psycopg2 psycopg redis boto3",
    "the sandbox has no threads or processes": "threading subprocess multiprocessing concurrent",
    "import the same names from wasmcrawl": "scrapy parsel",
    "an errback can test `failure.cause`, such as 'dns' or 'timeout'": "twisted",
}

#: These modules are what the standard library imports only when it is first used.
_LATE = ("_strptime", "calendar", "heapq", "locale", "stringprep", "unicodedata", "warnings", "hashlib", "weakref")


def is_authors(file: str) -> bool:
    """The compiler shows the plugin's folder as /0, and plugins/ as /1."""
    return file.startswith(("/0/", "/1/"))


def _syntax(file: str) -> ast.Module:
    with open(file, "rb") as source:
        return ast.parse(source.read(), file)


def _imports(node: ast.AST, is_guarded: bool = False) -> Iterator[tuple[str, int, bool]]:
    """Yields each module that the code may import, its line, and whether a failure is expected there."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, node.lineno, is_guarded) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        yield module, node.lineno, is_guarded
        yield from ((f"{module}{'.' * bool(node.module)}{alias.name}", node.lineno, True) for alias in node.names)
    is_guarded |= isinstance(node, ast.Try) or isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test)
    for child in ast.iter_child_nodes(node):
        yield from _imports(child, is_guarded)


def _refuse_imports(file: str) -> None:
    for name, line, is_guarded in _imports(_syntax(file)):
        for reason, modules in _CANNOT_WORK.items():
            is_listed = any(f"{name}.".startswith(f"{module}.") for module in modules.split())
            if is_listed and (not is_guarded or name in ("urllib.request", "http.client")):
                raise SyntaxError(f"{name} cannot be imported: {reason}", (file, line, 0, ""))


def _import_all() -> None:
    """Imports now what the author's functions, and those of their packages, would import when they run."""
    done: set[str] = set()
    while modules := [module for name, module in list(sys.modules.items()) if name not in done]:
        done |= sys.modules.keys()
        for module in modules:
            file = getattr(module, "__file__", None) or ""
            if is_authors(file):
                _refuse_imports(file)
            if is_authors(file) or file.startswith(f"{_files.PACKAGES}/"):
                for name, line, is_guarded in _imports(_syntax(file)):
                    try:
                        importlib.import_module(name, module.__package__)
                    except Exception as error:
                        if is_authors(file) and not is_guarded:
                            raise SyntaxError(explained(error), (file, line, 0, "")) from None


def explained(error: Exception) -> str:
    if not isinstance(error, ModuleNotFoundError):
        return str(error)
    if (error.name or "").lstrip("_").split(".")[0] in sys.stdlib_module_names:
        return f"{error}: that part of the standard library does not exist in the sandbox"
    return f"{error}: list its package in the plugin's requirements.txt; only pure-Python packages work"


def load() -> tuple[type[Plugin], ModuleType]:
    for name in (*_LATE, *(f"encodings.{found.name}" for found in pkgutil.iter_modules(encodings.__path__))):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    _refuse_imports("/0/main.py")
    main = importlib.import_module("main")
    _files.pack()
    _import_all()
    classes = [
        value for value in vars(main).values() if isinstance(value, type) and issubclass(value, Spider | Component)
    ]
    named = [found for found in classes if hasattr(found, "name") and not found.__subclasses__()]
    if len(named) != 1:
        raise TypeError(f"main.py must have exactly one Spider or Component with a name, and it has {len(named)}")
    return named[0], main


def _own_classes(plugin: type[Plugin]) -> list[type]:
    return [base for base in plugin.__mro__ if base is not object and not base.__module__.startswith("wasmcrawl.")]


def attributes(plugin: type[Plugin]) -> tuple[set[str], set[str]]:
    """Returns the attributes that the class's own code reads, and those that it sets."""
    read, written = set[str](), set[str]()
    for base in _own_classes(plugin):
        classes = (node for node in ast.walk(_syntax(inspect.getfile(base))) if isinstance(node, ast.ClassDef))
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
    for base in _own_classes(plugin):
        found |= {name: True for name in inspect.get_annotations(base) if not hasattr(plugin, name)}
        found |= {name: False for name, value in vars(base).items() if isinstance(value, plain)}
    found |= {name: one.default is one.empty for name, one in parameters(plugin).items()}
    sdks = {"name"}.union(*(vars(base) for base in plugin.__mro__ if base not in _own_classes(plugin)))
    return {name: required for name, required in found.items() if name not in sdks and not name.startswith("_")}


def callbacks(plugin: type[Plugin], main: ModuleType) -> list[str]:
    """Returns the methods and the module's functions that could take a response."""

    def takes(function: Any, count: int) -> bool:
        return inspect.isfunction(function) and len(inspect.signature(function).parameters) >= count

    inherited = {*dir(Spider), *HOOKS}
    methods = [name for name, value in inspect.getmembers(plugin) if name not in inherited and takes(value, 2)]
    return methods + [
        name for name, value in vars(main).items() if takes(value, 1) and is_authors(inspect.getfile(value))
    ]

"""This module runs XPath in the host, and gives its variables, computed values and errors the form that lxml has."""

import re
from collections.abc import Mapping
from typing import Any

from componentize_py_types import Err
from wit_world.imports import document as queries
from wit_world.imports import elements
from wit_world.imports.elements import Kind

from wasmcrawl._json import dumps, whole

from .xpathfuncs import _registered

#: Each of lxml's names for a fault follows what the host says of it.
_FAULTS = {
    "has-class() does not take": "has-class must have at least 1 argument",
    "does not take": "Invalid number of arguments",
    "there is no function": "Unregistered function",
    "is XPath 2": "Unregistered function",
    "this variable": "Undefined variable",
    "prefix": "Undefined namespace prefix",
    "nodes are needed": "Invalid type",
    "`]` was expected": "Invalid predicate",
}


class QueryError(Exception):
    """The arguments are lxml's name for the fault, and the host's account of it."""


def bindings(namespaces: Mapping[str, str] | None, variables: Mapping[str, Any]) -> str:
    for name, value in variables.items():
        if not isinstance(value, str | bytes | int | float):
            raise QueryError("Invalid type", f"${name} must be a string, a number or a boolean, not {value!r}")
    if namespaces and not all(namespaces):
        raise TypeError("XPath has no default namespace; give the namespace a prefix")
    return dumps({"namespaces": namespaces or {}, "variables": variables}) if namespaces or variables else ""


def as_text(query: object) -> str:
    """Returns a query as the host takes it. Anything but a string would be a trap."""
    if isinstance(query, str):
        return whole(str.__str__(query))
    if not isinstance(query, bytes):
        raise TypeError(f"a query must be a string, not {type(query).__name__}")
    if not query.isascii():
        raise ValueError("All strings must be XML compatible: give a query that is not ASCII as a str")
    return query.decode()


def run(scope: list[int], query: str, bound: str) -> list[int]:
    try:
        return queries.xpath(scope, query, bound)
    except Err as error:
        account = str(error.value)
    if (unknown := re.search(r"there is no function (\S+)\(\)", account)) and unknown[1] in _registered:
        account = f"queries run in the host, which cannot call the Python function {unknown[1]}; filter in Python"
        raise QueryError("Unsupported function", account)
    problem = account.partition("⚠")[0]
    raise QueryError(next((name for words, name in _FAULTS.items() if words in problem), "Invalid expression"), account)


def computed(node: int) -> str | float | bool:
    """Returns the value that one of the host's numbers from `COMPUTED` on stands for."""
    value = queries.values([node])[0]
    if value[-1:].isdigit() or value in ("nan", "inf", "-inf"):
        kind = elements.kinds([node])[0]
        if kind is not Kind.COMPUTED_STRING:
            return float(value) if kind is Kind.COMPUTED_NUMBER else value == "1"
    return value

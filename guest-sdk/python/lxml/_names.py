"""This module handles names, which are written `{namespace}name`."""

from collections.abc import Callable, Iterable
from functools import total_ordering
from typing import Any

#: These are the prefixes that namespaces are given where nothing declares one.
PREFIXES = {
    "http://www.w3.org/XML/1998/namespace": "xml",
    "http://www.w3.org/1999/xhtml": "html",
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#": "rdf",
    "http://www.w3.org/2001/XMLSchema": "xs",
    "http://www.w3.org/2001/XMLSchema-instance": "xsi",
    "http://purl.org/dc/elements/1.1/": "dc",
}


def register_namespace(prefix: str, uri: str) -> None:
    PREFIXES[uri] = prefix


def split(name: str) -> tuple[str | None, str]:
    if not name.startswith("{"):
        return None, name
    namespace, _, local = name[1:].partition("}")
    return namespace or None, local


def as_text(value: Any) -> str:
    """Returns a name or a value as a plain string."""
    if isinstance(value, str | QName):
        return str(value)
    if isinstance(value, bytes):
        return value.decode("ascii")
    raise TypeError(f"Argument must be bytes or unicode, got '{type(value).__name__}'")


@total_ordering
class QName:
    def __init__(self, text_or_uri_or_element: Any, tag: str | None = None) -> None:
        given = getattr(text_or_uri_or_element, "tag", text_or_uri_or_element)
        if callable(given) or given is None and tag is None:
            raise ValueError(f"{text_or_uri_or_element!r} has no name")
        self.namespace, self.localname = split(as_text(tag if given is None else given))
        if given is not None and tag is not None:
            self.namespace, self.localname = self.namespace or self.localname, as_text(tag)
        self.text = f"{{{self.namespace}}}{self.localname}" if self.namespace else self.localname

    def __str__(self) -> str:
        return self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return self.text == str(other)

    def __lt__(self, other: object) -> bool:
        return self.text < str(other)


def matcher(wanted: Iterable[Any]) -> Callable[[Any], bool]:
    """Returns a test of a tag. What is wanted is a name, in which either half may be `*`, or a factory of nodes."""
    flat = [one for given in wanted for one in (given if isinstance(given, list | tuple | set) else [given])]
    if not flat or None in flat:
        return lambda _: True
    factories = [one for one in flat if callable(one)]
    names = [as_text(one) for one in flat if not callable(one)]
    halves = {split("{*}*" if name == "*" else name) for name in names}
    if any(factory.__name__ == "Element" for factory in factories):
        halves.add(("*", "*"))
    if not any("*" in pair for pair in halves):
        return {*factories, *(name.removeprefix("{}") for name in names)}.__contains__

    def matches(tag: Any) -> bool:
        if callable(tag):
            return tag in factories
        namespace, local = split(tag)
        return not halves.isdisjoint([(namespace, local), ("*", local), (namespace, "*"), ("*", "*")])

    return matches

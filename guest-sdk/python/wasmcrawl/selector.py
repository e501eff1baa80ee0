"""This module holds the results of queries. The document stays in the host, and a selection is a list of numbers."""

import html
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn, overload

from wit_world.imports import document, extract

from ._json import dumps, whole

Pattern = str | re.Pattern[str]


def _matches(pattern: Pattern, text: str) -> list[str]:
    compiled = re.compile(pattern)
    if "extract" in compiled.groupindex:
        found = compiled.search(text)
        return [found["extract"]] if found and found["extract"] is not None else []
    return [part for match in compiled.findall(text) for part in (match if isinstance(match, tuple) else (match,))]


class Queryable:
    """A queryable is what a response, a selection and a single node can all be asked."""

    __slots__ = ("_ids", "_namespaces")
    _ids: list[int]
    _namespaces: Mapping[str, str]

    def css(self, query: str) -> "SelectorList":
        return SelectorList(document.css(self._ids, query), self._namespaces)

    def xpath(self, query: str, namespaces: Mapping[str, str] | None = None, **variables: Any) -> "SelectorList":
        bound = {**self._namespaces, **namespaces} if namespaces else self._namespaces
        bindings = dumps({"namespaces": bound, "variables": variables}) if bound or variables else ""
        return SelectorList(document.xpath(self._ids, query, bindings), self._namespaces)

    def register_namespace(self, prefix: str, uri: str) -> None:
        self._namespaces = {**self._namespaces, prefix: uri}

    def remove_namespaces(self) -> None:
        """Does nothing: a name without a prefix already matches elements in a default namespace."""

    def js(self, marker: str = "") -> Any:
        """Returns the JavaScript literal that a script assigns or passes to `marker`, such as `window.STATE`."""
        text = extract.js_literal(self._ids, marker)
        if text is None:
            raise LookupError(f"no script gives a literal to `{marker}`")
        return json.loads(text)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a response or a selector cannot outlive its callback; pass on what .get() gives")


class _Selection(Queryable):
    __slots__ = ()

    def getall(self) -> list[str]:
        """Returns the characters of each text or attribute, and the markup of each element."""
        return document.values(self._ids) if self._ids else []

    def texts(self) -> list[str]:
        """Returns the text that a reader would see in each, tidied."""
        return document.texts(self._ids)

    def re(self, regex: Pattern, replace_entities: bool = True) -> list[str]:
        found = [match for text in self.getall() for match in _matches(regex, text)]
        return list(map(_unescaped, found)) if replace_entities else found

    def re_first(self, regex: Pattern, default: str | None = None, replace_entities: bool = True) -> str | None:
        return next(iter(self.re(regex, replace_entities)), default)

    @property
    def attrib(self) -> dict[str, str]:
        """Returns the attributes of the first."""
        return dict(document.attributes(self._ids[0])) if self._ids else {}


def _unescaped(text: str) -> str:
    """As in parsel, `&lt;` and `&amp;` stay."""
    return re.sub(r"&(?!lt;|amp;)#?\w+;", lambda reference: html.unescape(reference[0]), text)


class Selector(_Selection):
    """A selector is one element, text or attribute, or markup from elsewhere than the response."""

    __slots__ = ()

    def __init__(self, response: Queryable | None = None, *, text: str = "", type: str = "html") -> None:
        parse = document.parse_xml if type == "xml" else document.parse_html
        self._ids = response._ids if response is not None else [parse(whole(text))]
        self._namespaces = {}

    def get(self) -> str:
        return self.getall()[0]

    extract = get

    def text(self) -> str:
        return self.texts()[0]

    @property
    def name(self) -> str:
        return document.name(self._ids[0])

    def __repr__(self) -> str:
        return f"<Selector {self.get()[:40]!r}>"


class SelectorList(_Selection, Sequence[Selector]):
    """A selection holds nodes in document order. It cannot outlive its callback."""

    __slots__ = ()

    def __init__(self, ids: list[int], namespaces: Mapping[str, str]) -> None:
        self._ids = ids
        self._namespaces = namespaces

    @overload
    def get(self, default: None = None) -> str | None: ...
    @overload
    def get(self, default: str) -> str: ...
    def get(self, default: str | None = None) -> str | None:
        return document.values(self._ids[:1])[0] if self._ids else default

    extract_first = get
    extract = _Selection.getall

    def text(self) -> str | None:
        """Returns the text that a reader would see in the first."""
        return self[0].text() if self._ids else None

    def _one(self, node: int) -> Selector:
        selector = Selector.__new__(Selector)
        selector._ids, selector._namespaces = [node], self._namespaces
        return selector

    @overload
    def __getitem__(self, place: int) -> Selector: ...
    @overload
    def __getitem__(self, place: slice) -> "SelectorList": ...
    def __getitem__(self, place: int | slice) -> "Selector | SelectorList":
        if isinstance(place, slice):
            return SelectorList(self._ids[place], self._namespaces)
        return self._one(self._ids[place])

    def __iter__(self) -> Iterator[Selector]:
        return map(self._one, self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def __add__(self, other: "SelectorList") -> "SelectorList":
        return SelectorList(self._ids + other._ids, self._namespaces)

    def __repr__(self) -> str:
        return repr(list(self))

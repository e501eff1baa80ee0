"""This module holds the results of queries.

A selector is either a node of a document in the host, or a value in `_root`: JSON, a text, what XPath computed, or an
lxml element. A list of nodes makes its selectors only when they are asked for, so `css(…).get()` makes none.
"""

import json
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import import_module
from itertools import groupby
from re import Pattern
from typing import TYPE_CHECKING, Any, NoReturn, Self, SupportsIndex, TypeVar, overload

from componentize_py_types import Err
from cssselect import SelectorError
from wit_world.imports import content, elements, extract
from wit_world.imports import document as queries
from wit_world.imports.bulk import QueryLanguage
from wit_world.imports.elements import Kind

from wasmcrawl._json import whole
from wasmcrawl.prices import DecimalMark, Price, parse_number, parse_price

from . import _xpath
from ._document import COMPUTED, NO_DOCUMENT, Document, builds_lxml_trees, parse_as_lxml
from ._rows import Column, Rows
from .csstranslator import _TRANSLATORS
from .utils import extract_regex, shorten

_SelectorType = TypeVar("_SelectorType", bound="Selector")
_NOT_SET: Any = object()
_STRINGS = (Kind.TEXT, Kind.ATTRIBUTE)
#: A list has these nodes while it has only its texts.
_UNASKED: list[int] = []

# Every query uses these, and a global is quicker to reach than an attribute.
_css, _values, _new_list, _new_object = queries.css, queries.values, list.__new__, object.__new__
_CSS, _XPATH = QueryLanguage.CSS, QueryLanguage.XPATH


class CannotRemoveElementWithoutRoot(Exception):
    """What was to be dropped is a text, an attribute or a value."""


class CannotRemoveElementWithoutParent(Exception):
    """This is the older name by which the next error is caught."""


class CannotDropElementWithoutParent(CannotRemoveElementWithoutParent):
    """What was to be dropped is the root of its tree."""


class _OwnNamespaces(dict[str, str]):
    """These prefixes belong to one selector, which may change them. A plain dict is shared by a query's results."""


def _lxml() -> Any:
    """Returns `lxml.etree`, which most spiders never need."""
    return sys.modules.get("lxml.etree") or import_module("lxml.etree")


def _is_element(value: object) -> bool:
    return "lxml.etree" in sys.modules and _lxml().iselement(value)


def _json_or_none(text: str | None) -> Any:
    try:
        return json.loads(text or "")
    except ValueError:
        return None


def _unpicklable(self: object, *_: object) -> NoReturn:
    raise TypeError(f"a {type(self).__name__} cannot be pickled or copied; keep what its .get() gives")


def _remove_namespaces(nodes: list[int]) -> None:
    elements.remove_namespaces(nodes[0])


def _drop(document: Document, nodes: list[int]) -> None:
    try:
        document.change(elements.drop_nodes, nodes)
    except Err as error:
        refusal = CannotDropElementWithoutParent if "no parent" in error.value else CannotRemoveElementWithoutRoot
        raise refusal(error.value) from None


def _js_literal(nodes: list[int], marker: str) -> Any:
    if (text := extract.js_literal(nodes, marker)) is None:
        raise LookupError(f"no script gives a literal to `{marker}`")
    return json.loads(text)


def _markdown(selectors: Iterable["Selector"]) -> str:
    """Selectors from several pages are written apart, since each page's links have their own base."""
    pages = groupby((selector._for_reading() for selector in selectors), lambda one: one[1])
    return "\n".join(filter(None, (content.markdown([node for node, _ in page], url) for url, page in pages)))


def _rows(selectors: Iterable["Selector"]) -> list[dict[str, str]]:
    try:
        return [json.loads(row) for row in content.rows([selector._for_reading()[0] for selector in selectors])]
    except Err as error:
        raise ValueError(error.value) from None


class SelectorList(list[_SelectorType]):
    """A selector list has the methods of a selector, and applies them to each of its own."""

    #: While `_nodes` is not None the list itself is empty, and stands for those results of `_query` on `_scope`.
    __slots__ = ("__dict__", "__weakref__", "_column", "_nodes", "_query", "_scope", "_texts")
    _nodes: list[int] | None
    #: While `_nodes` is `_UNASKED`, these are the column of a loop's query, and its string or strings for this row.
    _column: Column
    _texts: str | list[str]
    _query: Any
    _scope: Any

    def __new__(cls, *_: Any, **__: Any) -> Self:
        selectors = _new_list(cls)
        selectors._nodes = None
        return selectors

    def _ask_for_nodes(self) -> None:
        """Runs the query that gave the texts. A row's document can be read as it was, whatever has happened since."""
        self._column.ask_singly()
        row, query = self._scope, self._query
        scope = row._in(row._rows.document)
        scope._bound, nodes = row._rows.bound, [row._node + scope._document.base()]
        if isinstance(query, str):
            found = scope._select_css(nodes, query)
        else:
            found = scope._select_xpath(nodes, query[0], self._column.namespaces, {})
        self._nodes, self._scope = found._nodes, scope
        if found._nodes is None:
            list.extend(self, found)

    def _fill(self) -> None:
        if self._nodes is _UNASKED:
            self._ask_for_nodes()
        if (nodes := self._nodes) is None:
            return
        kind, document, query, namespaces = type(self._scope), self._scope._document, self._query, self._scope._bound
        self._nodes = self._scope = None
        are_rows = len(nodes) > 1 and kind._is_plain and type(namespaces) is not _OwnNamespaces
        made, rows = [], Rows(document, nodes, namespaces) if are_rows else None
        for place, node in enumerate(nodes):
            selector = _new_object(kind)
            selector._document = document
            selector._node = node
            selector._query = query
            selector._bound = namespaces
            selector._rows = rows
            selector._place = place
            made.append(selector)
        list.extend(self, made)

    def _direct(self) -> list[int] | None:
        """Returns the host's numbers for the nodes, if the list is not filled and the host has them unchanged."""
        if self._nodes is _UNASKED:
            self._ask_for_nodes()
        nodes = self._nodes
        if nodes is None or (base := self._scope._document.direct) is None:
            return None
        return [node + base for node in nodes] if base else nodes

    def _each(self, query: Callable[[_SelectorType], Iterable[Any]]) -> "SelectorList[_SelectorType]":
        return type(self)([found for selector in self for found in query(selector)])

    def __iter__(self) -> Iterator[_SelectorType]:
        self._fill()
        return list.__iter__(self)

    def __len__(self) -> int:
        if self._nodes is _UNASKED:
            return 1 if isinstance(self._texts, str) else len(self._texts)
        return list.__len__(self) if self._nodes is None else len(self._nodes)

    @overload
    def __getitem__(self, pos: SupportsIndex) -> _SelectorType: ...
    @overload
    def __getitem__(self, pos: slice) -> "SelectorList[_SelectorType]": ...
    def __getitem__(self, pos: Any) -> Any:
        self._fill()
        found = list.__getitem__(self, pos)
        return type(self)(found) if isinstance(pos, slice) else found

    def __add__(self, other: Any) -> Any:
        """Gives a selector list where parsel gives a plain one, which has all the same methods."""
        return type(self)([*self, *other]) if isinstance(other, list) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        """Only fills the list, since `list` itself goes on to read it without asking."""
        self._fill()
        return NotImplemented

    __reduce_ex__ = __getstate__ = _unpicklable

    def css(self, query: str) -> "SelectorList[_SelectorType]":
        if nodes := self._direct():
            return self._scope._select_css(nodes, query)  # type: ignore[no-any-return]
        return self._each(lambda selector: selector.css(query))

    def xpath(
        self, xpath: str, namespaces: Mapping[str, str] | None = None, **kwargs: Any
    ) -> "SelectorList[_SelectorType]":
        if nodes := self._direct():
            return self._scope._select_xpath(nodes, xpath, namespaces, kwargs)  # type: ignore[no-any-return]
        return self._each(lambda selector: selector.xpath(xpath, namespaces=namespaces, **kwargs))

    def jmespath(self, query: str, **kwargs: Any) -> "SelectorList[_SelectorType]":
        return self._each(lambda selector: selector.jmespath(query, **kwargs))

    @overload
    def get(self, default: None = None) -> str | None: ...
    @overload
    def get(self, default: str) -> str: ...
    def get(self, default: str | None = None) -> Any:
        """Returns what the first selector's `get` does, or the default if there is none."""
        if (nodes := self._nodes) is not None:
            if nodes is _UNASKED:
                return texts if type(texts := self._texts) is str else texts[0]
            if not nodes:
                return default
            if (base := self._scope._document.direct) is not None:
                return _values([nodes[0] + base])[0]
        return self[0].get() if self else default

    def getall(self) -> list[str]:
        if self._nodes is _UNASKED:
            return [texts] if isinstance(texts := self._texts, str) else texts.copy()
        if (nodes := self._direct()) is None:
            return [selector.get() for selector in self]
        return _values(nodes) if nodes else []

    extract_first = get
    extract = getall

    def re(self, regex: str | Pattern[str], replace_entities: bool = True) -> list[str]:
        return [found for text in self.getall() for found in extract_regex(regex, text, replace_entities)]

    @overload
    def re_first(
        self, regex: str | Pattern[str], default: None = None, replace_entities: bool = True
    ) -> str | None: ...
    @overload
    def re_first(self, regex: str | Pattern[str], default: str, replace_entities: bool = True) -> str: ...
    def re_first(self, regex: Any, default: str | None = None, replace_entities: bool = True) -> str | None:
        for text in self.getall():
            if found := extract_regex(regex, text, replace_entities):
                return found[0]
        return default

    @property
    def attrib(self) -> Mapping[str, str]:
        """Returns the first selector's attributes."""
        return self[0].attrib if self else {}

    def drop(self) -> None:
        """Removes each element from its document."""
        if self._direct() and self._nodes and self._scope._document.elements is None:
            document, nodes = self._scope._document, self._nodes
            # A refusal part of the way through would leave the host's tree unlike its history.
            if document.top() not in nodes and set(elements.kinds(document.hosted(nodes))) == {Kind.ELEMENT}:
                return _drop(document, nodes)
        for selector in self:
            selector.drop()

    def texts(self) -> list[str]:
        """Returns the text that a reader would see in each, tidied."""
        nodes = self._direct()
        return [selector.text() for selector in self] if nodes is None else queries.texts(nodes)

    def text(self) -> str | None:
        """Returns the text that a reader would see in the first."""
        return self[0].text() if self else None

    def markdown(self) -> str:
        """Returns all of these as one text of Markdown, with absolute links."""
        return _markdown(self)

    def rows(self) -> list[dict[str, str]]:
        """Returns the rows of these tables, by their headings. Cells stay text."""
        return _rows(self)

    def number(self, decimal: DecimalMark = None) -> float | None:
        """Returns the first number in the visible text of the first."""
        return parse_number(self.text(), decimal)

    def price(self, decimal: DecimalMark = None) -> Price | None:
        """Returns the `amount` and the `currency` in the visible text of the first."""
        return parse_price(self.text(), decimal)

    def js(self, marker: str = "") -> Any:
        """Returns the JavaScript literal that a script assigns or passes to `marker`, such as `window.STATE`."""
        return _js_literal(self._direct() or [selector._hosted() for selector in self], marker)

    def register_namespace(self, prefix: str, uri: str) -> None:
        for selector in self:
            selector.register_namespace(prefix, uri)

    def remove_namespaces(self) -> None:
        for selector in self:
            selector.remove_namespaces()


def _after_filling(name: str) -> Callable[..., Any]:
    method = getattr(list, name)

    def filled(*given: Any, **named: Any) -> Any:
        for one in given:
            if isinstance(one, SelectorList):
                one._fill()
        return method(*given, **named)

    return filled


for _name in "append clear copy count extend index insert pop remove reverse sort".split():  # noqa: SIM905
    setattr(SelectorList, _name, _after_filling(_name))
for _name in "contains delitem eq ge gt iadd imul le lt mul ne repr reversed rmul setitem".split():  # noqa: SIM905
    setattr(SelectorList, f"__{_name}__", _after_filling(f"__{_name}__"))


class Selector:
    """A selector is a document or a part of one, which CSS, XPath, JMESPath or a pattern can search."""

    __slots__ = ("__weakref__", "_bound", "_document", "_node", "_place", "_query", "_root", "_rows", "_text", "_type")
    #: These are the prefixes beyond the default ones.
    _bound: dict[str, str] | None
    _document: Document
    _node: int
    #: A CSS query is a string, and any other is in a tuple.
    _query: str | tuple[str | None]
    _root: Any
    #: A member of a list of nodes has these, and its place among them.
    _rows: Rows | None
    _place: int
    _text: str | None
    _type: str

    _default_namespaces = {"re": "http://exslt.org/regular-expressions", "set": "http://exslt.org/sets"}
    _lxml_smart_strings = False
    #: Whether a list may answer for selectors of this class without making them.
    _is_plain = True
    selectorlist_cls: type[SelectorList[Any]] = SelectorList

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "_is_plain" not in vars(cls):
            cls._is_plain = False

    def __init__(
        self,
        text: str | None = None,
        type: str | None = None,
        body: bytes | bytearray = b"",
        encoding: str = "utf-8",
        namespaces: Mapping[str, str] | None = None,
        root: Any = _NOT_SET,
        base_url: str | None = None,
        _expr: str | None = None,
        huge_tree: bool = True,
    ) -> None:
        if type not in (None, "html", "xml", "json", "text"):
            raise ValueError(f"Invalid type: {type}")
        if text is not None and not isinstance(text, str):
            raise TypeError(f"text argument should be of type str, got {text.__class__}")
        if text is None and body:
            if not isinstance(body, bytes | bytearray):
                raise TypeError(f"body argument should be of type bytes or bytearray, got {body.__class__}")
            text = body.decode(encoding, "replace")
        if not huge_tree:
            warnings.warn("huge_tree=False has no effect: the host bounds every document itself", stacklevel=2)
        self._document, self._node, self._query, self._text = NO_DOCUMENT, 0, (_expr,), text
        self._bound, self._rows = dict(namespaces) if namespaces else None, None
        if text is not None:
            if root is not _NOT_SET:
                warnings.warn("a Selector was given both text and root, and uses the text", stacklevel=2)
            self._read(text, type, base_url)
        elif root is _NOT_SET:
            raise ValueError("Selector needs text, body, or root arguments")
        elif not _is_element(root):
            self._root, self._type = root, type or "json"
        elif type in ("json", "text"):
            raise ValueError(f"a Selector of type {type!r} cannot have an lxml.etree._Element object as root")
        else:
            self._root, self._type = root, type or "html"

    def _read(self, text: str, type: str | None, url: str | None) -> None:
        start = "" if type else text[:1024].lstrip()
        if type == "text":
            self._root, self._type = text, type
        elif (type == "json" or start.startswith(("{", "["))) and ((data := _json_or_none(text)) is not None or type):
            self._root, self._type = data, "json"
        else:
            is_declared = start.lstrip("\ufeff \t\r\n").startswith(("<?xml ", "<?xml\t", "<?xml\n", "<?xml\r"))
            self._document = Document(text, type or ("xml" if is_declared else "html"))
            self._document.url = url

    __reduce_ex__ = __getstate__ = _unpicklable

    def _resolved(self) -> Document:
        """Returns the document that has this node now. If lxml's elements do, the selector takes its element."""
        if self._document is NO_DOCUMENT:
            return NO_DOCUMENT
        document = self._document.holding(self._node)
        if document.is_edited and document.kind(self._node) not in _STRINGS:
            self._root, self._type = _lxml()._element_at(document, self._node), document.type
            document = self._document = NO_DOCUMENT
        return document

    def _hosted(self) -> int:
        """Returns a number by which the host knows this node, or else a copy of it."""
        if (document := self._resolved()) is not NO_DOCUMENT:
            return self._node + document.base()
        if _is_element(self._root):
            return int(self._root._hosted())
        return _xpath.run([queries.parse_html("")], "$value", _xpath.bindings(None, {"value": str(self.get())}))[0]

    def _in(self, document: Document) -> Self:
        """Returns a selector that is the scope of this one's queries in another document."""
        scope = _new_object(type(self))
        scope._document, scope._bound, scope._rows = document, self._bound and dict(self._bound), None
        return scope

    def _of_values(self, values: Iterable[Any], query: str, type: str | None) -> SelectorList[Self]:
        if not self._is_plain:
            made = (self.__class__(root=root, _expr=query, namespaces=self._bound, type=type) for root in values)
            return self.selectorlist_cls(made)
        found = self.selectorlist_cls()
        for value in values:
            selector = self._in(NO_DOCUMENT)
            selector._root, selector._type, selector._query, selector._node = value, type or "json", (query,), 0
            list.append(found, selector)
        return found

    def _of_nodes(self, found: list[int], query: str | tuple[str]) -> SelectorList[Self]:
        """Returns the selectors for the host's numbers."""
        selectors: SelectorList[Self] = _new_list(self.selectorlist_cls)
        selectors._nodes = self._document.own(found)
        selectors._query = query
        selectors._scope = self._in(self._document) if self._bound else self
        if self._is_plain or not selectors:
            return selectors
        # A subclass may have its own `get`, and expects its `__init__` to be given each result.
        return self._of_values([one.root for one in selectors], selectors[0]._expr or "", self._document.type)

    def _searchable(self, language: str) -> tuple[Self, list[int]] | None:
        """Returns the scope of a query and the host's number for it, or None if the query is one for `_root`."""
        document = self._resolved()
        if document is not NO_DOCUMENT:
            return self if document is self._document else self._in(document), [self._node + document.base()]
        if self._type == "json":
            raise ValueError(f"Cannot use {language} on a Selector of type 'json'")
        if self._type != "text":
            return None
        document = Document(getattr(self, "_text", None) or "")
        return self._in(document), [document.base()]

    def _as_row(
        self, rows: Rows, language: QueryLanguage, query: str, namespaces: Mapping[str, str] | None
    ) -> SelectorList[Self] | None:
        """Returns what a query finds, if it has been or should be asked of many rows at once."""
        if self._document.direct is None or self._bound is not rows.bound:
            return None
        column = (rows.xpath if language is _XPATH else rows.css).get(query)
        if column is None or (answer := column.answers.get(self._node)) is None or column.namespaces != namespaces:
            column = rows.ask(self._place, language, query, namespaces)
            if column is None or (answer := column.answers.get(self._node)) is None:
                return None
        found: SelectorList[Self] = _new_list(self.selectorlist_cls)
        found._query = (query,) if language is _XPATH else query
        if type(answer) is str or (answer and type(answer[0]) is str):
            found._nodes = _UNASKED
            found._texts = answer
            found._column = column
            found._scope = self
        else:
            found._nodes = [node - base for node in answer] if (base := column.base) else answer
            found._scope = self._in(self._document) if self._bound else self
        return found

    def css(self, query: str) -> SelectorList[Self]:
        """Returns what a CSS selector finds in this. It may end in `::text` or `::attr(name)`."""
        if (rows := self._rows) is not None and (known := self._as_row(rows, _CSS, query, None)) is not None:
            return known
        if self._document.direct == 0 and self._bound is None and self._is_plain and str.isascii(query):
            try:
                nodes = _css([self._node], query)
            except Err:
                pass
            else:
                found: SelectorList[Self] = _new_list(self.selectorlist_cls)
                found._nodes = nodes
                found._query = query
                found._scope = self
                return found
        if (searchable := self._searchable("css")) is None:
            return self.xpath(self._css2xpath(query))
        return searchable[0]._select_css(searchable[1], query)

    def _select_css(self, nodes: list[int], query: str) -> SelectorList[Self]:
        query = _xpath.as_text(query)
        try:
            found = elements.css(nodes, query, _xpath.bindings(self._bound, {})) if self._bound else _css(nodes, query)
            return self._of_nodes(found, query)
        except Err as error:
            account = error.value
        # cssselect knows a little that the host does not, and its errors have the types that callers expect.
        try:
            translated = self._css2xpath(query)
        except SelectorError as refusal:
            raise type(refusal)(account) from None
        return self._select_xpath(nodes, translated, None, {})

    def _css2xpath(self, query: str) -> str:
        return _TRANSLATORS["xml" if self.type == "xml" else "html"].css_to_xpath(query)

    def xpath(self, query: str, namespaces: Mapping[str, str] | None = None, **kwargs: Any) -> SelectorList[Self]:
        """Returns what XPath finds from this. `namespaces` binds more prefixes, and the rest are `$variables`."""
        rows = self._rows
        if rows is not None and not kwargs and (known := self._as_row(rows, _XPATH, query, namespaces)) is not None:
            return known
        if (base := self._document.direct) is not None:
            return self._select_xpath([self._node + base], query, namespaces, kwargs)
        if (searchable := self._searchable("xpath")) is not None:
            return searchable[0]._select_xpath(searchable[1], query, namespaces, kwargs)
        if not _is_element(self._root):
            is_itself = isinstance(self._root, str) and query.strip() == "."
            return self._of_values([self._root] * is_itself, query, self._type)
        bound = {**(self._bound or {}), **(namespaces or {})}
        try:
            found = self._root.xpath(query, namespaces=bound, smart_strings=self._lxml_smart_strings, **kwargs)
        except _lxml().XPathError as error:
            raise ValueError(f"XPath error: {error} in {query}") from None
        return self._of_values(found if isinstance(found, list) else [found], query, self._type)

    def _select_xpath(
        self, nodes: list[int], query: str, namespaces: Mapping[str, str] | None, variables: Mapping[str, Any]
    ) -> SelectorList[Self]:
        if type(query) is not str or not query.isascii():
            query = _xpath.as_text(query)
        if self._bound:
            namespaces = {**self._bound, **(namespaces or {})}
        try:
            found = _xpath.run(nodes, query, _xpath.bindings(namespaces, variables) if namespaces or variables else "")
        except _xpath.QueryError as error:
            raise ValueError(f"XPath error: {error.args[0]} in {query}: {error.args[1]}") from None
        if found and found[0] >= COMPUTED:
            return self._of_values(map(_xpath.computed, found), query, self._document.type)
        return self._of_nodes(found, (query,))

    def jmespath(self, query: str, **kwargs: Any) -> SelectorList[Self]:
        """Returns what JMESPath finds in this JSON, or in the JSON that is this element's text."""
        is_unsorted_page = self._document.is_response and not self._node and not builds_lxml_trees()
        data = self._document.source() if is_unsorted_page else self.root
        if isinstance(data, str) or _is_element(data):
            data = _json_or_none(data if isinstance(data, str) else data.text)
        result = import_module("jmespath").search(query, data, **kwargs)
        found = self.selectorlist_cls()
        for value in result if isinstance(result, list) else [result] * (result is not None):
            found += self._of_values([value], query, "text" if isinstance(value, str) else None)
            found[-1]._text = value if isinstance(value, str) else None
        return found

    def get(self) -> Any:
        """Returns an element's markup, the characters of a text or an attribute, or a value of JSON."""
        if (base := self._document.direct) is not None:
            return _values([self._node + base])[0]
        if (document := self._resolved()) is not NO_DOCUMENT:
            return _values([self._node + document.base()])[0]
        root = self._root
        if type(root) is str or self._type in ("json", "text"):
            return root
        if _is_element(root):
            return _lxml().tostring(root, method=self._type, encoding="unicode", with_tail=False)
        return str(int(root) if isinstance(root, bool) else root)

    extract = get

    def getall(self) -> list[str]:
        return [self.get()]

    def re(self, regex: str | Pattern[str], replace_entities: bool = True) -> list[str]:
        return extract_regex(regex, self.get(), replace_entities)

    @overload
    def re_first(
        self, regex: str | Pattern[str], default: None = None, replace_entities: bool = True
    ) -> str | None: ...
    @overload
    def re_first(self, regex: str | Pattern[str], default: str, replace_entities: bool = True) -> str: ...
    def re_first(self, regex: Any, default: str | None = None, replace_entities: bool = True) -> str | None:
        return next(iter(self.re(regex, replace_entities)), default)

    @property
    def root(self) -> Any:
        """This is the lxml element, or the value of anything else."""
        if (document := self._resolved()) is NO_DOCUMENT:
            return self._root
        if document.kind(self._node) not in _STRINGS:
            return _lxml()._element_at(document, self._node)
        return _lxml().SmartString._at(document, self._node, self.get()) if self._lxml_smart_strings else self.get()

    @root.setter
    def root(self, root: Any) -> None:
        self._root, self._type, self._document = root, self.type, NO_DOCUMENT

    @property
    def attrib(self) -> dict[str, str]:
        if (document := self._resolved()) is NO_DOCUMENT:
            return dict(self._root.attrib) if _is_element(self._root) else {}
        node = (self._node or document.top()) + document.base()
        has_namespaces = document.type == "xml" and builds_lxml_trees()
        return dict(elements.describe([node])[0].attributes if has_namespaces else queries.attributes(node))

    @property
    def namespaces(self) -> dict[str, str]:
        if not isinstance(self._bound, _OwnNamespaces):
            self._bound = _OwnNamespaces(self._default_namespaces | (self._bound or {}))
        return self._bound

    @namespaces.setter
    def namespaces(self, namespaces: Mapping[str, str]) -> None:
        self._bound = _OwnNamespaces(namespaces)

    def register_namespace(self, prefix: str, uri: str) -> None:
        self.namespaces[prefix] = uri

    def _changeable(self) -> Document | None:
        """Returns the document if the host can change it, which it cannot once lxml's elements describe it."""
        document = self._resolved()
        return None if document is NO_DOCUMENT or document.elements is not None or document.successor else document

    def remove_namespaces(self) -> None:
        """Takes this element and its descendants out of their namespaces, so that queries need no prefixes."""
        if self._document is not NO_DOCUMENT and self._document.language() == "html":
            return
        if document := self._changeable():
            document.change(_remove_namespaces, [self._node])
        elif _is_element(root := self.root):
            root._remove_namespaces()

    def drop(self) -> None:
        """Removes this element from its document. The text that follows it stays."""
        if document := self._changeable():
            _drop(document, [self._node])
        elif not _is_element(root := self.root):
            raise CannotRemoveElementWithoutRoot("a text or an attribute cannot be dropped; select its element")
        elif root.getparent() is None:
            raise CannotDropElementWithoutParent("a node that has no parent element cannot be dropped")
        else:
            root._drop()

    def text(self) -> str:
        """Returns the text that a reader would see in this, tidied."""
        return queries.texts([self._hosted()])[0]

    def texts(self) -> list[str]:
        return [self.text()]

    def _for_reading(self) -> tuple[int, str | None]:
        """Returns the host's number for this node and its document's URL. An lxml element of HTML is copied as HTML."""
        if (document := self._resolved()) is not NO_DOCUMENT:
            return self._hosted(), document.url and whole(document.url)
        if not _is_element(self._root):
            return self._hosted(), None
        url = self._root.getroottree().docinfo.URL
        if self._type != "html" or not isinstance(self._root.tag, str):
            return self._hosted(), url and whole(url)
        copy = parse_as_lxml(whole(self.get()), "html")
        found = _xpath.run([copy], "//*[name() = $tag]", _xpath.bindings(None, {"tag": self._root.tag}))
        return found[0] if found else copy, url and whole(url)

    def markdown(self) -> str:
        """Returns this as Markdown, with absolute links."""
        return _markdown([self])

    def rows(self) -> list[dict[str, str]]:
        """Returns the rows of this table, by its headings. Cells stay text."""
        return _rows([self])

    def number(self, decimal: DecimalMark = None) -> float | None:
        """Returns the first number in the visible text."""
        return parse_number(self.text(), decimal)

    def price(self, decimal: DecimalMark = None) -> Price | None:
        """Returns the `amount` and the `currency` in the visible text."""
        return parse_price(self.text(), decimal)

    @property
    def name(self) -> str:
        """This is the name of the element or the attribute, with its prefix."""
        return queries.name(self._hosted())

    def js(self, marker: str = "") -> Any:
        """Returns the JavaScript literal that a script assigns or passes to `marker`, such as `window.STATE`."""
        return _js_literal([self._hosted()], marker)

    @property
    def _expr(self) -> str | None:
        if not isinstance(self._query, str):
            return self._query[0]
        try:
            return self._css2xpath(self._query)
        except SelectorError:
            return self._query

    def __bool__(self) -> bool:
        return bool(self.get())

    def __str__(self) -> str:
        return str(self.get())

    def __repr__(self) -> str:
        return f"<{self.__class__.__name__} query={self._expr!r} data={shorten(str(self), 40)!r}>"

    if TYPE_CHECKING:
        type: str
    else:

        @property
        def type(self) -> str:
            """This is "html", "xml", "json" or "text"."""
            return self._type if self._document is NO_DOCUMENT else self._document.type

"""This module ties nodes to the host, which parses them and runs XPath.

A parsed node is described when it is first reached. The first change to a tree describes all the rest, and from then on
the Python objects are the tree. A query on such a tree gives the host a copy, which serves until the next change.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self

from parsel import _xpath
from parsel._document import COMPUTED, Document, parse_as_lxml
from wit_world.imports import document as queries
from wit_world.imports import elements
from wit_world.imports.elements import Kind

from . import _serialize
from ._errors import XPathEvalError

_ALL_BUT_TEXTS = "descendant-or-self::node()[not(self::text())]"
_STRINGS = (Kind.TEXT, Kind.ATTRIBUTE)


class Node:
    """A node is an element, a comment or an instruction. While the host has it, some slots are set only on demand."""

    __slots__ = (
        "__weakref__",
        "_attrib",
        "_children",
        "_document",
        "_node",
        "_nsmap",
        "_origin",
        "_parent",
        "_prefix",
        "_record",
        "_tag",
        "_tail",
        "_text",
        "_top_level",
    )
    _attrib: dict[str, str]
    _children: list[Any]
    #: The host has the node in this document, unless that is edited.
    _document: Document | None
    _node: int
    _nsmap: dict[str | None, str]
    #: This is the document that it was parsed from.
    _origin: Document | None
    _parent: Any
    _prefix: str | None
    #: These are the numbers of its parent and its children.
    _record: tuple[int | None, list[int]]
    _tag: Any
    _tail: str | None
    _text: str | None
    #: For a node with no parent, these are all such nodes of its document.
    _top_level: list[Any]

    #: For "xml" and for "html", this gives the class for a kind of node and a tag.
    _lookups: ClassVar[dict[str, Callable[[Kind, str], type[Any]]]] = {}

    @classmethod
    def _new(cls, tag: Any, text: str | None = None) -> Self:
        node = object.__new__(cls)
        node._tag, node._text, node._attrib, node._children, node._nsmap, node._top_level = tag, text, {}, [], {}, []
        node._tail = node._parent = node._prefix = node._document = node._origin = None
        return node

    def __getattr__(self, name: str) -> Any:
        if name not in ("_children", "_parent", "_nsmap", "_top_level") or (document := self._document) is None:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        parent, children = self._record
        value: Any
        if name == "_children":
            value = nodes_at(document, children)
        elif name == "_parent":
            value = None if parent is None else nodes_at(document, [parent])[0]
        elif name == "_nsmap":
            declared = elements.namespaces(self._node + document.base()) if document.language() == "xml" else []
            value = {prefix or None: namespace for prefix, namespace in declared if namespace}
        else:
            value = _found(document, 0, "/node()[not(self::text())]") if parent is None else []
        setattr(self, name, value)
        return value

    def _unedited(self) -> Document | None:
        """Returns the document that the node was parsed from, if the host's tree of that is still right."""
        document = self._origin
        return None if document is None or document.is_edited else document

    def _edit(self) -> None:
        """Must be called before any change."""
        document = self._document
        if document is None or document.is_edited:
            return
        if document is self._origin:
            for node in _found(document, 0, f"/{_ALL_BUT_TEXTS}"):
                _ = node._children, node._parent, node._nsmap, node._top_level
        document.give_way_to_elements()

    def _top(self) -> Any:
        node = self
        while node._parent is not None:
            node = node._parent
        return node

    def _subtree(self) -> Iterator[Any]:
        """Yields the node and its descendants. Those that a caller removes on the way do not hide the rest."""
        if (document := self._unedited()) and self._record[1]:
            _found(document, self._node, _ALL_BUT_TEXTS)
        pending = [self]
        while pending:
            node = pending.pop()
            pending += reversed(node._children)
            yield node

    def _hosted(self) -> int:
        """Returns the host's number for the node, after giving the host a copy of the tree if it needs one."""
        if self._document is None or self._document.is_edited:
            tops = self._top()._top_level or [self._top()]
            copy = Document("".join(map(_serialize.for_host, tops)), "xml", parse_as_lxml)
            numbers = copy.own(queries.xpath([copy.base()], f"/{_ALL_BUT_TEXTS}", ""))
            copy.elements = dict(zip(numbers, [node for top in tops for node in top._subtree()], strict=True))
            for number, node in copy.elements.items():
                node._document, node._node = copy, number
        assert self._document is not None
        return self._node + self._document.base()

    def _evaluate(
        self, query: Any, namespaces: Mapping[str, str] | None, variables: Mapping[str, Any], string: type[str]
    ) -> Any:
        """Returns what XPath gives. Texts and attributes are of the class `string`."""
        try:
            found = _xpath.run([self._hosted()], _xpath.as_text(query), _xpath.bindings(namespaces, variables))
        except _xpath.QueryError as error:
            raise XPathEvalError(": ".join(error.args)) from None
        if not found:
            return []
        if found[0] >= COMPUTED:
            value = _xpath.computed(found[0])
            return string(value) if isinstance(value, str) else value
        document = self._document
        assert document is not None
        are_strings = [kind in _STRINGS for kind in elements.kinds(found)]
        strings = [number for number, is_string in zip(found, are_strings, strict=True) if is_string]
        others = [number for number, is_string in zip(found, are_strings, strict=True) if not is_string]
        values = queries.values(strings)
        if string is not str:
            values = [*map(SmartString._at, [document] * len(values), document.own(strings), values)]
        sources = iter(nodes_at(document, document.own(others))), iter(values)
        return [next(sources[is_string]) for is_string in are_strings]


class SmartString(str):
    """A smart string is a result of XPath that knows which element it came from."""

    _place: tuple[Document, int] | None = None

    @classmethod
    def _at(cls, document: Document, node: int, value: str) -> Self:
        string = cls(value)
        string._place = document, node
        return string

    def _owner(self) -> tuple[Any, str]:
        if self._place is None:
            return None, "computed"
        document, node = self._place
        [record] = elements.describe(document.hosted([node]))
        if record.parent is None:
            return None, "computed"
        owner, role = record.parent, "attribute"
        if record.kind is Kind.TEXT:
            before = [child for child in elements.describe([owner])[0].children if child < node + document.base()]
            owner, role = (before[-1], "tail") if before else (owner, "text")
        return nodes_at(document, document.own([owner]))[0], role

    def getparent(self) -> Any:
        return self._owner()[0]

    is_text = property(lambda self: self._owner()[1] == "text")
    is_tail = property(lambda self: self._owner()[1] == "tail")
    is_attribute = property(lambda self: self._owner()[1] == "attribute")

    @property
    def attrname(self) -> str | None:
        return queries.name(self._place[1] + self._place[0].base()) if self._place and self.is_attribute else None

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def _found(document: Document, scope: int, query: str) -> list[Any]:
    found = queries.xpath([scope + document.base()], query, "")
    return nodes_at(document, [number for number in document.own(found) if number])


def nodes_at(document: Document, numbers: list[int]) -> list[Any]:
    """Returns the one object for each of a document's nodes."""
    if document.elements is None:
        document.elements = {}
    made = document.elements
    if missing := [number for number in numbers if number not in made]:
        base, lookup = document.base(), Node._lookups[document.classes or document.type]
        for number, record in zip(missing, elements.describe(document.hosted(missing)), strict=True):
            node = made[number] = object.__new__(lookup(record.kind, record.tag))
            node._document = node._origin = document
            node._node, node._tag, node._prefix, node._text, node._tail = (
                number,
                record.tag,
                record.prefix,
                record.text,
                record.tail,
            )
            node._attrib = dict(record.attributes)
            parent = None if record.parent is None else record.parent - base
            node._record = parent, [child - base for child in record.children]
            if not record.children:
                node._children = []
    return [made[number] for number in numbers]

"""This module keeps a parsed document usable for longer than the call in which the host holds its tree.

A node is named by its number within its document. The host's own number for it is that plus the document's base, which
is 0 for the call's page and changes whenever the text is parsed again.
"""

import functools
from collections.abc import Callable
from typing import Any

from wit_world.imports import document as queries
from wit_world.imports import elements
from wit_world.imports.elements import Kind, Method

from wasmcrawl._call import borrow
from wasmcrawl._json import whole

#: The host's numbers from this one on stand for a string, a number or a boolean that XPath computed.
COMPUTED = 0xFFFFFFFF << 32

Change = Callable[[list[int]], None]
#: A history is the one before it, and then a change with the nodes that it was made to.
History = tuple["History", Change, list[int]] | None


@functools.cache
def builds_lxml_trees() -> bool:
    """Returns whether `HTML_TREE` is `lxml`."""
    return elements.kinds([queries.parse_html("")])[0] is Kind.ELEMENT


def _parse_as_set(text: str, language: str) -> int:
    return queries.parse_xml(text) if language == "xml" else queries.parse_html(text)


def parse_as_lxml(text: str, language: str) -> int:
    return elements.parse(text, Method.XML if language == "xml" else Method.HTML)


class Document:
    """A document is one state of a tree. A change in the host gives a successor, and leaves this state readable."""

    #: This is "html" or "xml".
    type = "html"
    #: This is the base while the nodes can go to the host with no further check, and otherwise None.
    direct: int | None = None
    #: Whether this is the current call's page, unchanged.
    is_page = False
    #: Whether a selector stands for the whole of it, so that another must have a tree of its own.
    is_taken = False
    #: Whether the lxml elements have been changed, so that they are the tree and the host's is out of date.
    is_edited = False
    #: Whether a `<base>` element overrides the URL, as it does in a response.
    is_response = False
    url: str | None = None
    successor: "Document | None" = None
    #: These are the lxml elements that have been made for its nodes.
    elements: dict[int, Any] | None = None
    #: This is "xml" where those are to have `lxml.etree`'s classes, whatever the type.
    classes: str | None = None
    _base: int | None = None
    _history: History = None
    _language: str | None = None
    _top = 0

    def __init__(
        self,
        source: str | Callable[[], str],
        language: str = "html",
        parse: Callable[[str, str], int] = _parse_as_set,
    ) -> None:
        self._source = source
        self.type = self._language = language
        self._parse = parse

    @classmethod
    def of_page(cls, source: Callable[[], str]) -> "Document":
        """Returns the document of the current call's response. `source` gives its text."""
        page = cls(source)
        page._language = None
        page._base = page.direct = 0
        page.is_page = True
        borrow(page)
        return page

    def language(self) -> str:
        """Returns the language that the tree was parsed as, which the host chooses for a page."""
        if self._language is None:
            self._language = "html" if queries.name(queries.xpath([0], "/*", "")[0]) == "html" else "xml"
        return self._language

    def source(self) -> str:
        if not isinstance(self._source, str):
            self._source = self._source()
            if self.language() == "xml":
                # The host skips what a server has printed ahead of the declaration.
                self._source = self._source[max(self._source.find("<?xml ", 0, 4096), 0) :]
        return self._source

    def _detach(self) -> None:
        self.source()
        self._base = self.direct = None
        self.is_page = False

    def base(self) -> int:
        """Returns the base, after parsing the text if the host does not have the tree."""
        if self._base is None:
            self._base = self._parse(whole(self.source()), self.language())
            borrow(self)
            changes, history = [], self._history
            while history:
                history, change, nodes = history
                changes.append((change, nodes))
            for change, nodes in reversed(changes):
                change(self.hosted(nodes))
            if self.successor is None and not self.is_edited:
                self.direct = self._base
        return self._base

    def hosted(self, nodes: list[int]) -> list[int]:
        """Returns the host's numbers for nodes."""
        base = self.base()
        return [node + base for node in nodes] if base else nodes

    def own(self, found: list[int]) -> list[int]:
        """Returns the document's numbers for the host's."""
        base = self.base()
        return [node - base for node in found] if base else found

    def top(self) -> int:
        """Returns the number of the root element, for which 0 stands too."""
        if not self._top:
            self._top = self.own(queries.xpath([self.base()], "/*", ""))[0]
        return self._top

    def kind(self, node: int) -> Kind:
        return elements.kinds([node + self.base()])[0]

    def holding(self, node: int) -> "Document":
        """Returns the state to read a node in: the latest, unless the node is a text or has been dropped."""
        if (latest := self.successor) is None:
            return self
        while latest.successor is not None:
            latest = latest.successor
        self.successor = latest
        return self if node and latest.kind(node) in (Kind.TEXT, Kind.OTHER) else latest

    def change(self, change: Change, nodes: list[int]) -> "Document":
        """Changes the host's tree, and returns the successor that it passes to."""
        self.language()
        change(self.hosted(nodes))
        successor = Document(self._source)
        vars(successor).update(vars(self), is_page=False, _history=(self._history, change, nodes))
        borrow(successor)
        self.successor, self.is_page = successor, False
        self._base = self.direct = None
        return successor

    def give_way_to_elements(self) -> None:
        self.is_edited, self.is_page, self.direct = True, False, None


#: A selector of a value or of an lxml element has this document, whose nodes never go to the host.
NO_DOCUMENT = Document("")

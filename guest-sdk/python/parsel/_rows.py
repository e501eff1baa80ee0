"""This module answers the queries of a loop over rows many rows at a time, since each call to the host is slow.

Once a query has been asked of two members of one list, it is asked of the members that follow, before the loop comes to
them. A query changes nothing, and a changed document has no rows, so the answers are those that each would have got.
"""

import json
from collections.abc import Mapping
from typing import Any

from wit_world.imports import bulk
from wit_world.imports.bulk import QueryLanguage

from . import _xpath
from ._document import Document

#: The host is first asked about this many rows, and about twice as many while the loop skips no more than a few.
_FEWEST, _MOST, _FEW = 16, 512, 8
_MAX_REMEMBERED = 1000
_scan = json.JSONDecoder().raw_decode

#: This says, of each query that some loop has asked, whether its answers were of use.
_in_loops: dict[str, bool] = {}


class Column:
    """A column holds one query's answers, by the row's node. `bulk.select-each` says what an answer is."""

    __slots__ = ("answers", "base", "end", "namespaces", "query", "size")

    def __init__(self, query: str, namespaces: Mapping[str, str] | None, place: int) -> None:
        self.query, self.namespaces = query, namespaces and dict(namespaces)
        self.answers: dict[int, Any] = {}
        #: This was the document's base when the answers came. It is another in each call.
        self.base = 0
        #: This is the place of the row after the last answer's.
        self.end = place
        self.size = _FEWEST

    def ask_singly(self) -> None:
        """Notes that the loop needs the nodes of the texts, which an answer does not have."""
        self.answers, _in_loops[self.query] = {}, False


class Rows:
    """The members of one list share this."""

    __slots__ = ("bound", "css", "document", "nodes", "xpath")

    def __init__(self, document: Document, nodes: list[int], bound: dict[str, str] | None) -> None:
        self.document, self.nodes, self.bound = document, nodes, bound
        self.css: dict[str, Column] = {}
        self.xpath: dict[str, Column] = {}

    def ask(
        self, place: int, language: QueryLanguage, query: str, namespaces: Mapping[str, str] | None
    ) -> Column | None:
        """Returns the query's column with the answers from this place on, unless the query is to be asked singly."""
        if type(query) is not str or (is_of_use := _in_loops.get(query)) is False:
            return None
        columns = self.css if language is QueryLanguage.CSS else self.xpath
        if (column := columns.get(query)) is None:
            if len(columns) >= _MAX_REMEMBERED or not query.isascii():
                return None
            column = columns[query] = Column(query, namespaces, place)
            if not is_of_use:
                return None
        if column.namespaces != namespaces or self.nodes[place] in column.answers:
            return None
        if len(_in_loops) >= _MAX_REMEMBERED:
            _in_loops.clear()
        column.size = min(2 * column.size, _MOST) if 0 <= place - column.end <= _FEW else column.size // 4 + 1
        nodes = self.nodes[place : place + column.size]
        bindings = _xpath.bindings({**(self.bound or {}), **(namespaces or {})}, {}) if self.bound or namespaces else ""
        answers = _scan(bulk.select_each(self.document.hosted(nodes), language, query, bindings))[0]
        column.answers, column.end = dict(zip(nodes, answers, strict=False)), place + len(answers)
        column.base, _in_loops[query] = self.document.base(), bool(answers)
        return column

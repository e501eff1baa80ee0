"""This module has the host parse a feed or a sitemap, as lxml would, and reads many of its nodes at a time."""

from parsel._document import Document, parse_as_lxml
from w3lib.encoding import html_body_declared_encoding
from wit_world.imports import document

from ..http.response._encoding import decode


def parse(source: str | bytes) -> Document:
    if isinstance(source, bytes):
        declared = html_body_declared_encoding(source[:256].lstrip().partition(b">")[0] + b">")
        source = decode(source, declared if declared and not declared.startswith("utf-") else "utf-8")
    return Document(source.lstrip(), "xml", parse_as_lxml)


def select(tree: Document, nodes: list[int], query: str, bindings: str = "") -> list[int]:
    return tree.own(document.xpath(tree.hosted(nodes), query, bindings))


def strings(tree: Document, nodes: list[int], query: str) -> list[str]:
    """Returns the value of a query on each node."""
    return document.values(document.xpath(tree.hosted(nodes), query, ""))

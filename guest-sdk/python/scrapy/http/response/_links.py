"""This module reads the URL out of whatever `follow` and `follow_all` are given."""

import contextlib
from typing import Any

from parsel import Selector, SelectorList
from w3lib.html import HTML5_WHITESPACE
from wit_world.imports import document
from wit_world.imports.elements import Kind

from ...link import Link


class _NotALink(ValueError):
    """The selector is of something that has no URL."""


def target(link: Any) -> Any:
    if isinstance(link, Link):
        return link.url
    if isinstance(link, SelectorList):
        raise ValueError("SelectorList is not supported: use follow_all, or pick one selector")
    if not isinstance(link, Selector):
        return link
    if link._document.direct is not None and link._document.kind(link._node) is Kind.ELEMENT:
        # Asking for `root` would import lxml and describe the tree to it.
        tag: Any = link.name
    elif isinstance(root := link.root, str):
        return root.strip(HTML5_WHITESPACE)
    elif (tag := getattr(root, "tag", None)) is None:
        raise _NotALink(f"Unsupported selector: {link}")
    if tag not in ("a", "link"):
        raise _NotALink(f"Only <a> and <link> elements are supported; got <{tag}>")
    if (href := link.attrib.get("href")) is None:
        raise _NotALink(f"<{tag}> element has no href attribute: {link}")
    return href.strip(HTML5_WHITESPACE)


def _hrefs(nodes: list[int]) -> list[str] | None:
    """Reads a selection of elements, or one of texts and attributes, in bulk."""
    if not nodes:
        return []
    others = document.xpath(nodes, "self::*|self::comment()|self::processing-instruction()", "")
    if others and len(others) < len(nodes):
        return None
    values = document.values(document.xpath(nodes, "self::a/@href|self::link/@href", "") if others else nodes)
    return [value.strip(HTML5_WHITESPACE) for value in values]


def targets(links: Any) -> Any:
    """Returns the URLs in a selection, without what is no link. Anything else is returned as it is."""
    if not isinstance(links, SelectorList):
        return links
    if (nodes := links._direct()) is not None and (hrefs := _hrefs(nodes)) is not None:
        return hrefs
    found = []
    for link in links:
        with contextlib.suppress(_NotALink):
            found.append(target(link))
    return found

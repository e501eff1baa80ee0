"""This module reads the URL out of whatever `follow` and `follow_all` are given."""

import contextlib
from typing import Any

from parsel import Selector, SelectorList
from w3lib.html import HTML5_WHITESPACE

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
    root = link.root
    if isinstance(root, str):
        return root.strip(HTML5_WHITESPACE)
    if not hasattr(root, "tag"):
        raise _NotALink(f"Unsupported selector: {link}")
    if root.tag not in ("a", "link"):
        raise _NotALink(f"Only <a> and <link> elements are supported; got <{root.tag}>")
    if (href := root.get("href")) is None:
        raise _NotALink(f"<{root.tag}> element has no href attribute: {link}")
    return href.strip(HTML5_WHITESPACE)


def targets(links: Any) -> Any:
    if not isinstance(links, SelectorList):
        return links
    found = []
    for link in links:
        with contextlib.suppress(_NotALink):
            found.append(target(link))
    return found

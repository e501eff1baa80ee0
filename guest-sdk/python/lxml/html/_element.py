"""This module has what every HTML node can do beyond an XML one."""

import re
from collections.abc import Callable, Iterator, MutableSet
from typing import Any
from urllib.parse import urljoin

from .._element import _Comment, _Element, _ProcessingInstruction
from .._node import SmartString
from .defs import link_attrs

_IN_STYLES = re.compile(r"""(?i)url\(("[^"]*"|'[^']*'|[^)]*)\)|@import ("[^"]*")""")
_IN_REFRESH = re.compile(r"(?i)[^;=]*;\s*(?:url\s*=\s*)?(.*)$")

#: A link is an element, its attribute or None for its text, the URL, and where that starts in the value.
Link = tuple[Any, str | None, str, int]


def _unquoted(found: re.Match[str]) -> tuple[str, int]:
    url, start = found[found.lastindex or 0], found.start(found.lastindex or 0)
    return (url[1:-1], start + 1) if url[:1] in ("'", '"') and url.endswith(url[0]) else (url, start)


def _links_of(element: Any) -> Iterator[Link]:
    values, tag = dict(element._attrib), element._tag
    base = values.get("codebase") if tag == "object" else None
    for name, value in values.items():
        if tag == "object" and name == "archive":
            yield from ((element, name, urljoin(base or "", one[0]), one.start()) for one in re.finditer(r"\S+", value))
        elif name in link_attrs:
            yield element, name, urljoin(base, value) if base and name != "codebase" else value, 0
    if tag == "param" and values.get("valuetype", "").lower() == "ref":
        yield element, "value", values.get("value", ""), 0
    if values.get("http-equiv", "").lower() == "refresh" and (found := _IN_REFRESH.match(values.get("content", ""))):
        yield element, "content", *_unquoted(found)
    for place, style in (None, element._text if tag == "style" else None), ("style", values.get("style")):
        # The last comes first, so that replacing one moves none that is still to come.
        yield from ((element, place, *_unquoted(found)) for found in reversed([*_IN_STYLES.finditer(style or "")]))


class Classes(MutableSet[str]):
    """This is a view of the words in an element's `class`."""

    def __init__(self, element: Any) -> None:
        self._element = element

    def __iter__(self) -> Iterator[str]:
        yield from self._element.get("class", "").split()

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in [*iter(self)]

    def add(self, value: str) -> None:
        self._element.set("class", " ".join(dict.fromkeys([*self, value])))

    def discard(self, value: str) -> None:
        if rest := [name for name in self if name != value]:
            self._element.set("class", " ".join(rest))
        else:
            self._element.attrib.pop("class", None)


class HtmlMixin(_Element):
    _classes = "html"

    drop_tree = _Element._drop
    drop_tag = _Element._unwrap

    def set(self, key: Any, value: Any = None) -> None:
        super().set(key, "" if value is None else value)

    def text_content(self) -> str:
        return SmartString(self._string())

    @property
    def classes(self) -> Classes:
        return Classes(self)

    @classes.setter
    def classes(self, classes: Classes) -> None:
        if classes:
            self.set("class", " ".join(classes))

    @property
    def base_url(self) -> Any:
        return self.getroottree().docinfo.URL

    @property
    def forms(self) -> list[Any]:
        return [*self.iter("form")]

    @property
    def body(self) -> Any:
        return self._top().find("body")

    @property
    def head(self) -> Any:
        return self._top().find("head")

    @property
    def label(self) -> Any:
        return next(iter(self.xpath("//label[@for = $id]", id=self.get("id"))), None) if self.get("id") else None

    def find_class(self, class_name: str) -> Any:
        query = "descendant-or-self::*[contains(concat(' ', normalize-space(@class), ' '), $word)]"
        return self.xpath(query, word=f" {class_name} ")

    def find_rel_links(self, rel: str) -> list[Any]:
        return [link for link in self.iter("a") if link.get("rel", "").lower() == rel.lower()]

    def get_element_by_id(self, id: str, *default: Any) -> Any:
        if found := [*self.xpath("descendant-or-self::*[@id = $id]", id=id), *default]:
            return found[0]
        raise KeyError(id)

    def iterlinks(self) -> Iterator[Link]:
        return (
            link
            for element in self.iter("*")
            if element._attrib or element._tag == "style"
            for link in _links_of(element)
        )

    def rewrite_links(
        self, link_repl_func: Callable[[str], str | None], resolve_base_href: bool = True, base_href: str | None = None
    ) -> None:
        """Replaces each link with what the function gives for it. None removes the link."""
        if base_href is not None:
            self.make_links_absolute(base_href, resolve_base_href)
        elif resolve_base_href:
            self.resolve_base_href()
        for element, name, link, start in self.iterlinks():
            if (new := link_repl_func(link.strip())) == link:
                continue
            old = element.text if name is None else element.get(name, "")
            value = "" if new is None else old[:start] + new + old[start + len(link) :]
            if name is None:
                element.text = value
            elif new is None:
                element.attrib.pop(name, None)
            else:
                element.set(name, value)

    def resolve_base_href(self, handle_failures: str | None = None) -> None:
        bases = self.xpath("//base[@href]")
        for base in bases:
            base.drop_tree()
        if bases and bases[-1].get("href"):
            self.make_links_absolute(bases[-1].get("href"), resolve_base_href=False, handle_failures=handle_failures)

    def make_links_absolute(
        self, base_url: str | None = None, resolve_base_href: bool = True, handle_failures: str | None = None
    ) -> None:
        if (base := self.base_url if base_url is None else base_url) is None:
            raise TypeError("the document has no URL, so base_url must be given")
        if handle_failures not in (None, "ignore", "discard"):
            raise ValueError(f"handle_failures must be None, 'ignore' or 'discard', not {handle_failures!r}")

        def absolute(link: str) -> str | None:
            try:
                return str(urljoin(base, link))
            except ValueError:
                if handle_failures is None:
                    raise
                return link if handle_failures == "ignore" else None

        self.rewrite_links(absolute, resolve_base_href)


class HtmlElement(HtmlMixin):
    pass


class HtmlComment(HtmlMixin, _Comment):
    pass


class HtmlProcessingInstruction(HtmlMixin, _ProcessingInstruction):
    pass

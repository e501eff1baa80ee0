"""This module extracts links. A page costs a few queries of the host, however many links it has."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import urljoin

from parsel import Selector
from parsel.csstranslator import css2xpath
from w3lib.html import HTML5_WHITESPACE
from w3lib.url import canonicalize_url
from wit_world.imports import document

from ..http._urls import escape, join, join_plain
from ..link import Link
from ..utils.misc import arg_to_iter
from ..utils.python import unique as first_of_each
from ..utils.url import url_is_from_any_domain
from ._filters import IGNORED_EXTENSIONS, SCHEMES, any_matches, authority_and_path, compiled

XHTML_NAMESPACE = "http://www.w3.org/1999/xhtml"

_NOFOLLOW = re.compile(r"(?:^|[\s,])nofollow(?:$|[\s,])", re.IGNORECASE)


def _escaped(url: str, page_url: str, encoding: str) -> str | None:
    try:
        url = escape(url, encoding)
        return url if url.startswith(SCHEMES) else urljoin(page_url, url)
    except ValueError:
        return None


def _joined(base: str, value: str) -> str | None:
    try:
        return join(base, value)
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def _absolute(base: str, value: str, encoding: str) -> str | None:
    """Returns a link's URL, or None if it has none. Each rule asks again, and so do pages that share a menu."""
    if url := join_plain(base, value):
        return url
    return None if (url := _joined(base, value)) is None else _escaped(url, base, encoding)


def _strings(nodes: list[int], query: str) -> list[str]:
    return document.values(document.xpath(nodes, query, ""))


def _hosted(selector: Any) -> Any:
    """Returns a selector whose tree the host has. It lacks one that lxml's API has changed."""
    if selector.type not in ("html", "xml"):
        raise ValueError(f"links cannot be extracted from a response whose selector is of type {selector.type!r}")
    return selector if selector.xpath("/*")._direct() is not None else Selector(selector.get(), selector.type)


class _Names:
    """This test takes the names that are allowed, or any if `*` is, except for those that are denied."""

    def __init__(self, allowed: Any, denied: Any = ()) -> None:
        self.allowed, self.denied = set(arg_to_iter(allowed)), set(arg_to_iter(denied))

    def __call__(self, name: str) -> bool:
        return name not in self.denied and (name in self.allowed or "*" in self.allowed)

    def plain(self) -> list[str] | None:
        """Returns the names, if they are all that it takes and CSS can spell them."""
        names = sorted(self.allowed - self.denied)
        return names if all(re.fullmatch(r"[a-z][a-z0-9_-]*", name) for name in names) else None


class LxmlParserLinkExtractor:
    """This extractor takes each link in an attribute. `tag` and `attr` are names, or functions that test a name."""

    def __init__(
        self,
        tag: Any = "a",
        attr: Any = "href",
        process: Callable[[Any], Any] | None = None,
        unique: bool = False,
        strip: bool = True,
        canonicalized: bool = False,
    ) -> None:
        self.scan_tag = tag if callable(tag) else _Names(tag)
        self.scan_attr = attr if callable(attr) else _Names(attr)
        self.process_attr = process if callable(process) else None
        self.unique, self.strip, self._canonicalized = unique, strip, canonicalized
        tags, names = (test.plain() if isinstance(test, _Names) else None for test in (self.scan_tag, self.scan_attr))
        #: These select the elements that have a link, and their links, where CSS can.
        self._queries = None
        if tags and names and len(names) == 1:
            self._queries = [",".join(tag + test for tag in tags) for test in (f"[{names[0]}]", f"::attr({names[0]})")]

    def link_key(self, link: Link) -> str:
        return link.url if self._canonicalized else canonicalize_url(link.url, keep_fragments=True)

    def _found(self, scopes: list[Any], language: str) -> tuple[list[str], list[int]]:
        """Returns the links as they are written, and the host's node for the element of each."""
        values: list[str] = []
        nodes: list[int] = []
        for scope in scopes:
            if self._queries and language == "html":
                nodes += scope.css(self._queries[0])._direct() or ()
                values += scope.css(self._queries[1]).getall()
                continue
            candidates = scope.xpath("descendant-or-self::*[@*]")._direct() or []
            for node, tag in zip(candidates, _strings(candidates, "local-name()"), strict=True):
                for name, value in document.attributes(node) if self.scan_tag(tag) else ():
                    if self.scan_attr(name) and name.partition(":")[0] != "xmlns":
                        nodes.append(node)
                        values.append(value)
        return values, nodes

    def _urls(self, values: list[str], page_url: str, encoding: str, base: str) -> list[str | None]:
        if self.strip:
            values = [value.strip(HTML5_WHITESPACE) for value in values]
        if process := self.process_attr:
            changed = (None if (url := _joined(base, value)) is None else process(url) for value in values)
            return [None if url is None else _escaped(url, page_url, encoding) for url in changed]
        origin = _absolute(base, "/", encoding) or base
        return [
            _absolute(origin if value[:1] == "/" and value[1:2] != "/" else base, value, encoding) for value in values
        ]

    def _links(
        self, scopes: list[Any], language: str, context: tuple[str, str, str], is_wanted: Callable[[str], bool]
    ) -> list[Link]:
        """Returns the links in these regions. Only for those whose URL `is_wanted` is the element read."""
        values, nodes = self._found(scopes, language)
        found: Iterable[tuple[Any, int]] = zip(self._urls(values, *context), nodes, strict=True)
        if self.unique:
            firsts: dict[str | None, int] = {}
            for url, node in found:
                if url not in firsts:
                    firsts[url] = node
            found = firsts.items()
        wanted = [pair for pair in found if pair[0] is not None and is_wanted(pair[0])]
        nodes = [node for _, node in wanted]
        links = [Link(url, text) for (url, _), text in zip(wanted, _strings(nodes, "string()"), strict=True)]
        if document.xpath(nodes, "@rel", ""):
            for link, rel in zip(links, _strings(nodes, "string(@rel)"), strict=True):
                link.nofollow = bool(rel and _NOFOLLOW.search(rel))
        return links

    def _extract_links(self, selector: Any, response_url: str, response_encoding: str, base_url: str) -> list[Link]:
        context = response_url, response_encoding, base_url
        return self._process_links(self._links([_hosted(selector)], selector.type, context, bool))

    def _process_links(self, links: list[Link]) -> list[Link]:
        return first_of_each(links, self.link_key) if self.unique else links

    _deduplicate_if_needed = _process_links

    def extract_links(self, response: Any) -> list[Link]:
        return self._extract_links(response.selector, response.url, response.encoding, response._base_url)


class LxmlLinkExtractor:
    """This extractor takes the links that pass all of its tests. Patterns are searched for in the absolute URL."""

    def __init__(
        self,
        allow: Any = (),
        deny: Any = (),
        allow_domains: str | Iterable[str] = (),
        deny_domains: str | Iterable[str] = (),
        restrict_xpaths: str | Iterable[str] = (),
        tags: str | Iterable[str] = ("a", "area"),
        attrs: str | Iterable[str] = ("href",),
        canonicalize: bool = False,
        unique: bool = True,
        process_value: Callable[[Any], Any] | None = None,
        deny_extensions: str | Iterable[str] | None = None,
        restrict_css: str | Iterable[str] = (),
        strip: bool = True,
        restrict_text: Any = None,
        deny_tags: str | Iterable[str] = (),
        deny_attrs: str | Iterable[str] = (),
    ) -> None:
        self.link_extractor = LxmlParserLinkExtractor(
            _Names(tags, deny_tags), _Names(attrs, deny_attrs), process_value, unique, strip, canonicalized=True
        )
        self.allow_res, self.deny_res, self.restrict_text = compiled(allow), compiled(deny), compiled(restrict_text)
        self.allow_domains, self.deny_domains = set(arg_to_iter(allow_domains)), set(arg_to_iter(deny_domains))
        self.restrict_xpaths = (*arg_to_iter(restrict_xpaths), *map(css2xpath, arg_to_iter(restrict_css)))
        extensions = IGNORED_EXTENSIONS if deny_extensions is None else arg_to_iter(deny_extensions)
        self.deny_extensions = {f".{extension}" for extension in extensions}
        self.canonicalize = canonicalize

    def matches(self, url: str) -> bool:
        """Returns whether a URL passes the tests of pattern and domain."""
        return not (
            (self.allow_res and not any_matches(self.allow_res, url))
            or (self.deny_res and any_matches(self.deny_res, url))
            or (self.allow_domains and not url_is_from_any_domain(url, self.allow_domains))
            or (self.deny_domains and url_is_from_any_domain(url, self.deny_domains))
        )

    def _url_allowed(self, url: str) -> bool:
        if not LxmlLinkExtractor.matches(self, url) or not url.startswith(SCHEMES):
            return False
        name = (parts[2] if (parts := authority_and_path(url)) else "").rpartition("/")[2].lower()
        while (dot := name.find(".")) >= 0:
            if name[dot:] in self.deny_extensions:
                return False
            name = name[dot + 1 :]
        return True

    def _link_allowed(self, link: Link) -> bool:
        return self._url_allowed(link.url) and (not self.restrict_text or any_matches(self.restrict_text, link.text))

    def _canonical(self, links: list[Link]) -> list[Link]:
        for link in links:
            link.url = canonicalize_url(link.url)
        return self.link_extractor._process_links(links)

    def _process_links(self, links: list[Link]) -> list[Link]:
        links = list(filter(self._link_allowed, links))
        return self._canonical(links) if self.canonicalize else links

    def _extract_links(self, *args: Any, **kwargs: Any) -> list[Link]:
        return self.link_extractor._extract_links(*args, **kwargs)

    def _takes_regions_at_once(self) -> bool:
        """Returns whether only the URL decides on a link, and no subclass expects to see each region or link."""
        kind, base = type(self), LxmlLinkExtractor
        steps = ("_extract_links", "_process_links", "_link_allowed")
        is_usual = kind is base or all(getattr(kind, step) is getattr(base, step) for step in steps)
        return is_usual and not self.restrict_text and type(self.link_extractor) is LxmlParserLinkExtractor

    def extract_links(self, response: Any) -> list[Link]:
        page, parser = _hosted(response.selector), self.link_extractor
        context = response.url, response.encoding, response._base_url
        if self._takes_regions_at_once():
            scopes = [page.xpath(query) for query in self.restrict_xpaths] or [page]
            links = parser._links(scopes, page.type, context, self._url_allowed)
            return self._canonical(links) if self.canonicalize else links
        regions = (
            [found for query in self.restrict_xpaths for found in page.xpath(query)] if self.restrict_xpaths else [page]
        )
        links = [link for region in regions for link in self._process_links(self._extract_links(region, *context))]
        return parser._process_links(links)

"""This module defines the response that has text, and so can be queried."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from parsel import SelectorList
from parsel._document import Document
from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom, resolve_encoding
from w3lib.html import get_base_url
from wit_world.imports import response as host_response

from wasmcrawl._json import UNREAD, response_json

from ...selector import Selector
from .._urls import escape, is_plain_link, is_safe, join
from ..request import CallbackT, Request, checked_handler
from . import Response, _encoding, _links, by_name
from ._extras import Extras

#: Scrapy looks for `<base>` in this many characters.
_BASE_SCAN = 4096

#: These are the host's names for encodings that Python knows by another.
_PYTHON_NAMES = {"ISO-8859-8-I": "iso8859-8", "x-mac-cyrillic": "mac-cyrillic"}

#: This stands for JSON that has not been parsed. Subclasses with a parser of their own import it.
_NONE: Any = object()


class TextResponse(Extras, Response):
    """The encoding is the first of: the one given, the byte order mark's, the header's, the body's own and a guess."""

    attributes = (*Response.attributes, "encoding")

    _DEFAULT_ENCODING = "ascii"
    _encoding: str | None = None
    #: This is true of a live response whose Content-Type alone shows that the host reads it as Scrapy would.
    _is_web_page = False
    #: This is true of a live response that the host parses in the language that its class stands for.
    _has_hosts_language = False
    _page_document: Any = None
    _cached_decoded_json: Any = _NONE

    def __init__(self, *args: Any, encoding: str | None = None, **kwargs: Any) -> None:
        self._encoding = encoding
        super().__init__(*args, **kwargs)

    def _set_body(self, body: Any) -> None:
        if isinstance(body, str):
            if self._encoding is None:
                raise TypeError(f"Cannot convert unicode body - {type(self).__name__} has no encoding")
            body = body.encode(self._encoding)
        super()._set_body(body)

    def _bom_encoding(self) -> str | None:
        return read_bom(self.body)[0]

    def _headers_encoding(self) -> str | None:
        return http_content_type_encoding((self.headers.get("Content-Type") or b"").decode("latin-1"))

    def _body_declared_encoding(self) -> str | None:
        declared = html_body_declared_encoding(self.body)
        # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        return "utf-8" if declared and declared.startswith(("utf-16", "utf-32")) else declared

    def _declared_encoding(self) -> str | None:
        return self._encoding or self._bom_encoding() or self._headers_encoding() or self._body_declared_encoding()

    def _body_inferred_encoding(self) -> str:
        return self._hosts_encoding if self._is_live and not self.body.isascii() else _encoding.guess(self.body)

    @cached_property
    def _hosts_encoding(self) -> str:
        name = json.loads(host_response.details())["encoding"]
        return _PYTHON_NAMES.get(name) or resolve_encoding(name) or "utf-8"

    @cached_property
    def _chosen_encoding(self) -> str:
        if self._is_web_page and self._is_live:
            return self._hosts_encoding
        return self._declared_encoding() or self._body_inferred_encoding()

    @property
    def encoding(self) -> str:
        return self._chosen_encoding

    def _link_encoding(self) -> str:
        return self.encoding

    def _has_hosts_text(self) -> bool:
        return self._is_live and (self._is_web_page or self.encoding == self._hosts_encoding or self.body.isascii())

    @cached_property
    def _text(self) -> str:
        if self._is_web_page and self._is_live:
            return host_response.text()
        return _encoding.decode(self.body, resolve_encoding(self.encoding) or self.encoding)

    @property
    def text(self) -> str:
        return self._text

    def json(self) -> Any:
        is_hosts = self._is_live and "_body" not in vars(self)
        if self._cached_decoded_json is _NONE and is_hosts and (value := response_json()) is not UNREAD:
            self._cached_decoded_json = value
        if self._cached_decoded_json is _NONE:
            try:
                self._cached_decoded_json = json.loads(self.body)
            except UnicodeDecodeError:
                self._cached_decoded_json = json.loads(self.text)
        return self._cached_decoded_json

    def _copy_from_host(self) -> None:
        super()._copy_from_host()
        _ = self.encoding

    def _document(self) -> Any:
        if self._page_document is None and self._has_hosts_language and self._has_hosts_text():
            self._page_document = Document.of_page(host_response.text)
        return self._page_document

    @cached_property
    def selector(self) -> Selector:
        return Selector(self)

    def css(self, query: str) -> SelectorList[Selector]:
        return self.selector.css(query)

    def xpath(self, query: str, *args: Any, **kwargs: Any) -> SelectorList[Selector]:
        return self.selector.xpath(query, *args, **kwargs)

    def jmespath(self, query: str, **kwargs: Any) -> SelectorList[Selector]:
        return self.selector.jmespath(query, **kwargs)

    @cached_property
    def _has_hosts_base(self) -> bool:
        """Tells whether the host resolves the page's plain links as `urljoin` does, because it has no `<base>`."""
        return (
            self._is_web_page and self._is_live and bool(is_safe(self._url)) and host_response.urljoin("") == self._url
        )

    @cached_property
    def _base_url(self) -> str:
        if self._has_hosts_base:
            return self._url
        start = self.text[:_BASE_SCAN]
        return escape(get_base_url(start, self.url, self.encoding) if "<base" in start.lower() else self.url, "utf-8")

    def urljoin(self, url: str) -> str:
        """Returns a link as an absolute URL, by the page's own URL and its `<base>`."""
        return join(self._base_url, url)

    def follow(self, url: Any, callback: CallbackT | None = None, *given: Any, **options: Any) -> Request:
        """Returns a request for a link, which may also be a selector of `<a>`, `<link>`, an attribute or a text."""
        if type(url) is not str:
            url = _links.target(url)
        if not given and not options and self._has_hosts_base and type(url) is str and is_plain_link(url):
            return next(self._unresolved((url,), callback))
        options = by_name(given, options) if given else options
        if options.get("encoding") is None:
            options["encoding"] = self.encoding
        return super().follow(url, callback, **options)

    def _chosen_links(self, urls: Any, css: str | None, xpath: str | None) -> Any:
        if (urls is None) + (css is None) + (xpath is None) != 2:
            raise ValueError("Please supply exactly one of the following arguments: urls, css, xpath")
        return self.css(css) if css else self.xpath(xpath) if xpath else () if urls is None else urls

    def follow_all(
        self,
        urls: Any = None,
        callback: CallbackT | None = None,
        *given: Any,
        css: str | None = None,
        xpath: str | None = None,
        **options: Any,
    ) -> Iterator[Request]:
        """Returns a request for each link. Of a selection, what is no link is passed over."""
        links = _links.targets(self._chosen_links(urls, css, xpath))
        if given or options:
            return super().follow_all(links, callback, *given, **options)
        return self._unresolved(links, callback)

    def _unresolved(self, links: Iterable[Any], callback: CallbackT | None) -> Iterator[Request]:
        """Yields requests that leave their links for the host to resolve, wherever it would give the same URL."""
        if callback is not None:
            checked_handler("callback", callback)
        for link in links:
            if type(link) is str and self._has_hosts_base and is_plain_link(link):
                request = object.__new__(Request)
                request._link = link
                request._page = self
                if callback is not None:
                    request.callback = callback
                yield request
            else:
                yield self.follow(link, callback)

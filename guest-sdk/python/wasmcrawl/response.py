"""This module holds what the callbacks and errbacks of a `main.py` plugin are handed."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NoReturn, Self

import parsel
from scrapy.http import HtmlResponse
from scrapy.link import Link
from wit_world.imports import response

from ._call import borrow
from ._json import UNREAD, response_json, whole
from .exceptions import DownloadError, HttpError
from .request import Handler, Request


def request_of_call(url: str, cb_kwargs: dict[str, Any], meta: dict[str, Any]) -> Request:
    """Returns the response's request, without its headers or body. Its `meta` gains `depth` and any `redirect_urls`."""
    details = json.loads(response.details())
    meta = (
        meta | {"depth": details["depth"]} | ({"redirect_urls": details["redirects"]} if details["redirects"] else {})
    )
    return Request(url, method=details["method"], meta=meta, cb_kwargs=cb_kwargs)


class Response(HtmlResponse):
    """Every page has this class, whatever its type. The host decodes and parses it, and resolves its links."""

    @classmethod
    def _of_call(cls, url: str, status: int, cb_kwargs: dict[str, Any], meta: dict[str, Any]) -> Self:
        page = object.__new__(cls)
        page._url, page.status, page._make_request = url, status, partial(request_of_call, url, cb_kwargs, meta)
        page._is_live = page._is_web_page = page._has_hosts_language = True
        borrow(page)
        return page

    @cached_property
    def _header_pairs(self) -> Sequence[tuple[str, str]]:  # type: ignore[override]
        return response.headers() if self._is_live else ()

    def _copy_from_host(self) -> None:
        super()._copy_from_host()
        _ = self._header_pairs

    def _document(self) -> Any:
        """Lets every selector of the response share the host's tree."""
        if (page := super()._document()) is not None:
            page.is_taken = False
        return page

    def _link_encoding(self) -> str:
        return "utf-8"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a response cannot travel with a request; pass on what .get() gives")

    def register_namespace(self, prefix: str, uri: str) -> None:
        self.selector.register_namespace(prefix, uri)

    def remove_namespaces(self) -> None:
        self.selector.remove_namespaces()

    def json(self) -> Any:
        value = response_json() if self._is_live else UNREAD
        return json.loads(self.text) if value is UNREAD else value

    def urljoin(self, url: str | None) -> str:
        return response.urljoin(whole(url or "")) if self._is_live else super().urljoin(url or "")

    def follow(self, url: Any, callback: Handler | None = None, *given: Any, **options: Any) -> Request:
        """Returns a request for a link: its text, an element with an `href`, or a selected text or attribute."""
        link = url.url if isinstance(url, Link) else url
        request = Request("" if isinstance(link, parsel.Selector) else link, callback, *given, **options)
        request._url, request._link, request._page = None, link, self
        return request

    def follow_all(
        self,
        urls: Any = None,
        callback: Handler | None = None,
        *given: Any,
        css: str | None = None,
        xpath: str | None = None,
        **options: Any,
    ) -> Iterator[Request]:
        return (self.follow(link, callback, *given, **options) for link in self._chosen_links(urls, css, xpath))


class Failure:
    """A failure is a request that failed for good. `cause` is a short name such as `status`, `timeout` or `dns`."""

    def __init__(self, facts: dict[str, Any], cb_kwargs: dict[str, Any], meta: dict[str, Any]) -> None:
        self.cause: str = facts["cause"]
        self.request = Request(facts["url"], meta=meta, cb_kwargs=cb_kwargs)
        self.response = Response._of_call(facts["url"], facts["status"], cb_kwargs, meta) if facts["status"] else None
        self.value: Exception = DownloadError(facts["message"])
        if self.response is not None:
            self.value = HttpError(facts["message"], self.response)
        elif self.cause == "timeout":
            self.value = TimeoutError(facts["message"])
        self.type = type(self.value)

    def check(self, *kinds: Any) -> Any:
        """Returns the first of these classes that `value` is an instance of."""
        return next((kind for kind in kinds if isinstance(self.value, kind)), None)

    def getErrorMessage(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return f"<Failure {self.cause}: {self.value}>"

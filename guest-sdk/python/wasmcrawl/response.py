"""This module holds what callbacks and errbacks are handed."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from wit_world.imports import document, extract, response

from ._json import dumps, whole
from .exceptions import DownloadError, HttpError
from .headers import Headers
from .linkextractors import Link
from .request import Handler, Request
from .selector import Queryable, Selector, SelectorList

Target = str | Selector | Link


class Response(Queryable):
    """A response is a downloaded page. Its body stays in the host until it is asked for."""

    def __init__(self, url: str, status: int, cb_kwargs: dict[str, Any], meta: dict[str, Any]) -> None:
        self._ids, self._namespaces = [0], {}
        self.url, self.status, self.cb_kwargs, self._meta = url, status, cb_kwargs, meta

    @cached_property
    def _details(self) -> Any:
        return json.loads(response.details())

    @cached_property
    def meta(self) -> dict[str, Any]:
        """Returns the request's `meta`, with `depth`, and with `redirect_urls` if there were any."""
        redirects = self._details["redirects"]
        return self._meta | {"depth": self._details["depth"]} | ({"redirect_urls": redirects} if redirects else {})

    @cached_property
    def request(self) -> Request:
        """Returns the request, with its URL, method, `meta` and `cb_kwargs`, but not its headers or body."""
        return Request(self.url, method=self._details["method"], meta=self.meta, cb_kwargs=self.cb_kwargs)

    @cached_property
    def headers(self) -> Headers:
        return Headers(response.headers())

    @cached_property
    def body(self) -> bytes:
        return response.body()

    @cached_property
    def text(self) -> str:
        return response.text()

    @property
    def encoding(self) -> str:
        return str(self._details["encoding"]).lower()

    @cached_property
    def selector(self) -> Selector:
        return Selector(self)

    def register_namespace(self, prefix: str, uri: str) -> None:
        self.selector.register_namespace(prefix, uri)

    def xpath(self, query: str, namespaces: Any = None, **variables: Any) -> SelectorList:
        return self.selector.xpath(query, namespaces, **variables)

    def json(self) -> Any:
        return json.loads(self.text)

    def urljoin(self, url: str | None) -> str:
        return response.urljoin(whole(url or ""))

    def follow(self, url: Target, callback: Handler | None = None, **options: Any) -> Request:
        """Returns a request for a link: its text, an element with an `href`, or a selected text or attribute."""
        link = url.url if isinstance(url, Link) else url
        if isinstance(link, Selector):
            request = Request("", callback, **options)
            request._link = node = link._ids[0]
            request._url = lambda: self.urljoin(document.attribute(node, "href") or link.get())
        else:
            request = Request(link, callback, **options)
            request._link, request._url = link, lambda: self.urljoin(link)
        return request

    def follow_all(
        self,
        urls: Iterable[Target] | None = None,
        callback: Handler | None = None,
        *,
        css: str | None = None,
        xpath: str | None = None,
        **options: Any,
    ) -> Iterator[Request]:
        if [urls, css, xpath].count(None) != 2:
            raise ValueError("give exactly one of urls, css and xpath")
        links = self.css(css) if css else self.xpath(xpath) if xpath else urls or ()
        return (self.follow(link, callback, **options) for link in links)

    def schema_org(self, kind: str = "", nested: bool = False) -> list[dict[str, Any]]:
        """Returns the page's schema.org objects of a type, from JSON-LD or else from microdata."""
        return list(json.loads(extract.schema_org(kind, nested)))

    def open_graph(self) -> dict[str, list[str]]:
        tags: dict[str, list[str]] = {}
        for name, content in extract.open_graph():
            tags.setdefault(name, []).append(content)
        return tags

    def sitemap(self) -> list[dict[str, Any]]:
        """Returns the `url`, `lastmod` and `is_sitemap` of each entry of a sitemap, a plain list or a robots.txt."""
        return list(json.loads(extract.sitemap()))

    def csv(
        self, separator: str | None = None, header_line: int | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[dict[str, str]]:
        """Returns the rows of a CSV file, by the names in its header. Cells stay text."""
        reader = extract.csv_open(dumps({"separator": separator, "header_line": header_line, "columns": columns}))
        while batch := extract.csv_rows(reader):
            yield from map(json.loads, batch)

    def __repr__(self) -> str:
        return f"<{self.status} {self.url}>"


class Failure:
    """A failure is a request that failed for good. `cause` is a short name such as `status`, `timeout` or `dns`."""

    def __init__(self, facts: dict[str, Any], cb_kwargs: dict[str, Any], meta: dict[str, Any]) -> None:
        self.cause: str = facts["cause"]
        self.request = Request(facts["url"], meta=meta, cb_kwargs=cb_kwargs)
        self.response = Response(facts["url"], facts["status"], cb_kwargs, meta) if facts["status"] else None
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

"""This module holds what a response can do here beyond Scrapy's API. The host does the work, on the call's own page."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from componentize_py_types import Err
from wit_world.imports import browser, content, extract

from ...exceptions import NotSupported


class JsonReply(NamedTuple):
    """The answer to a request that a rendered page's script has made."""

    url: str
    method: str
    status: int
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


class Extras:
    _is_live: bool
    selector: Any

    def _need_live(self, method: str) -> None:
        if not self._is_live:
            raise NotSupported(f"{method}() works only on the response that the current callback was given")

    def js(self, marker: str = "") -> Any:
        """Returns the JavaScript literal that a script assigns or passes to `marker`, such as `window.STATE`."""
        return self.selector.js(marker)

    def article(self) -> dict[str, Any]:
        """Returns the page's main content as `markdown` and `text`, with its `url`, `title` and other facts."""
        self._need_live("article")
        try:
            return dict(json.loads(content.article()))
        except Err as error:
            raise ValueError(error.value) from None

    def json_replies(self) -> list[JsonReply]:
        """Returns the JSON that a rendered page has fetched, in the order in which it asked."""
        self._need_live("json_replies")
        return [JsonReply(reply.url, reply.method, reply.status, reply.body) for reply in browser.json_replies()]

    def script_results(self) -> list[Any]:
        """Returns the value of each `run` step."""
        self._need_live("script_results")
        return [*map(json.loads, browser.script_results())]

    def screenshots(self) -> list[bytes]:
        """Returns the PNG file of each `screenshot` step."""
        self._need_live("screenshots")
        return browser.screenshots()

    def save_screenshot(self, index: int = 0) -> str:
        """Saves one of the screenshots, counted from 0, and returns its path within `FILES_STORE`."""
        self._need_live("save_screenshot")
        try:
            return browser.save_screenshot(index)
        except Err as error:
            raise ValueError(error.value) from None

    def schema_org(self, kind: str = "", nested: bool = False) -> list[dict[str, Any]]:
        """Returns the page's schema.org objects of a type, from JSON-LD or else from microdata."""
        self._need_live("schema_org")
        return list(json.loads(extract.schema_org(kind, nested)))

    def open_graph(self) -> dict[str, list[str]]:
        self._need_live("open_graph")
        tags: dict[str, list[str]] = {}
        for name, value in extract.open_graph():
            tags.setdefault(name, []).append(value)
        return tags

    def sitemap(self) -> list[dict[str, Any]]:
        """Returns the `url`, `lastmod` and `is_sitemap` of each entry of a sitemap, a plain list or a robots.txt."""
        self._need_live("sitemap")
        return list(json.loads(extract.sitemap()))

    def csv(
        self, separator: str | None = None, header_line: int | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[dict[str, str]]:
        """Returns the rows of a CSV file, by the names in its header. Cells stay text."""
        self._need_live("csv")
        reader = extract.csv_open(json.dumps({"separator": separator, "header_line": header_line, "columns": columns}))
        while batch := extract.csv_rows(reader):
            yield from map(json.loads, batch)

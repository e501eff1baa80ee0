"""This module holds what a response can do here beyond Scrapy's API. The host does the work, on the call's own page."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from componentize_py_types import Err
from wit_world.imports import content, extract

from ...exceptions import NotSupported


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

"""This module reads sitemaps, and finds them in a robots.txt."""

import contextlib
import itertools
import warnings
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from ..exceptions import ScrapyDeprecationWarning
from . import _xml

_BATCH = 1000
_ENTRIES = "//*[local-name()='url' or local-name()='sitemap']"
_OWN_TEXT = "concat(self::*[not(*)], self::*[*]/node()[1][self::text()])"


def _warn_of_str(argument: str) -> None:
    warnings.warn(
        f"Passing `str` type as `{argument}` is deprecated: pass bytes", ScrapyDeprecationWarning, stacklevel=3
    )


class Sitemap:
    """A sitemap yields a dict for each entry, of its children's texts by their names. `alternate` lists its links."""

    def __init__(self, xmltext: str | bytes) -> None:
        if isinstance(xmltext, str):
            _warn_of_str("xmltext")
        self._tree = _xml.parse(xmltext)
        #: This is the root's name: "urlset" or "sitemapindex", if it is a sitemap.
        self.type = _xml.strings(self._tree, [0], "local-name(/*)")[0]

    def _batches(self) -> Iterator[list[int]]:
        entries = _xml.select(self._tree, [0], _ENTRIES)
        return (entries[first : first + _BATCH] for first in range(0, len(entries), _BATCH))

    def _locations(self) -> Iterator[str]:
        """Yields each entry's `loc`, for a fraction of what the entries cost."""
        for batch in self._batches():
            yield from filter(
                None, map(str.strip, _xml.strings(self._tree, batch, "string(*[local-name()='loc'][last()])"))
            )

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self._batches():
            counts = _xml.strings(self._tree, batch, "string(count(*))")
            children = _xml.select(self._tree, batch, "*")
            names, texts = (_xml.strings(self._tree, children, query) for query in ("local-name()", _OWN_TEXT))
            links = [child for child, name in zip(children, names, strict=True) if name == "link"]
            hrefs = iter(_xml.strings(self._tree, links, "string(@href)"))
            fields = zip(names, map(str.strip, texts), strict=True)
            for count in counts:
                entry: dict[str, Any] = {}
                for name, text in itertools.islice(fields, int(count)):
                    if name != "link":
                        entry[name] = text
                    elif href := next(hrefs):
                        entry.setdefault("alternate", []).append(href)
                if "loc" in entry:
                    yield entry


def sitemap_urls_from_robots(robots_text: str | bytes, base_url: str | None = None) -> Iterator[str]:
    """Yields the URL of each `Sitemap:` line, except for those that are not UTF-8."""
    if isinstance(robots_text, str):
        _warn_of_str("robots_text")
        robots_text = robots_text.encode()
    for line in robots_text.splitlines():
        field, colon, value = line.lstrip().partition(b":")
        if colon and field.lower() == b"sitemap":
            with contextlib.suppress(UnicodeDecodeError):
                yield urljoin(base_url or "", value.decode().strip())

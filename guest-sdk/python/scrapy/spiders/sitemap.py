"""This module defines the spider that finds its pages in sitemaps."""

import logging
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from ..http import Request, Response, XmlResponse
from ..utils.gz import _DecompressionMaxSizeExceeded, gunzip, gzip_magic_number
from ..utils.sitemap import Sitemap, sitemap_urls_from_robots
from ._base import Spider

logger = logging.getLogger(__name__)


def regex(x: Any) -> Any:
    return re.compile(x) if isinstance(x, str) else x


def iterloc(it: Iterable[Mapping[str, Any]], alt: bool = False) -> Iterator[str]:
    """Yields each entry's URL, and with `alt` those of its other languages."""
    for entry in it:
        yield from filter(None, (entry["loc"], *(entry.get("alternate", ()) if alt else ())))


class SitemapSpider(Spider):
    """This spider starts from sitemaps or robots.txt files. A page goes to the first rule whose pattern it has."""

    sitemap_urls: Sequence[str] = ()
    sitemap_rules: Sequence[tuple[Any, Any]] = [("", "parse")]
    #: Of the sitemaps in an index, those are read whose URL has one of these patterns.
    sitemap_follow: Sequence[Any] = [""]
    sitemap_alternate_links = False
    _starts = "sitemap_urls"
    _max_size = _warn_size = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._follow = list(map(regex, self.sitemap_follow))
        self._cbs = [
            (regex(pattern), getattr(self, callback) if isinstance(callback, str) else callback)
            for pattern, callback in self.sitemap_rules
        ]

    @classmethod
    def from_crawler(cls, crawler: Any, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider._max_size = getattr(spider, "download_maxsize", crawler.settings.getint("DOWNLOAD_MAXSIZE"))
        spider._warn_size = getattr(spider, "download_warnsize", crawler.settings.getint("DOWNLOAD_WARNSIZE"))
        return spider

    async def start(self) -> AsyncIterator[Any]:
        # A spider may have a second base with a `start`, which must not come before this one.
        async for request in Spider.start(self):
            yield request

    def start_requests(self) -> Iterable[Any]:
        return (Request(url, self._parse_sitemap) for url in self.sitemap_urls)

    def sitemap_filter(self, entries: Iterable[dict[str, Any]]) -> Iterable[dict[str, Any]]:
        """Is given the entries of each sitemap, and yields those that are to be used."""
        yield from entries

    def _get_sitemap_body(self, response: Response) -> bytes | None:
        """Returns the XML, unpacked if need be, or None if the response does not look like a sitemap."""
        if not isinstance(response, XmlResponse) and gzip_magic_number(response):
            return self._unpacked(response)
        return (
            response.body if isinstance(response, XmlResponse) or response.url.endswith((".xml", ".xml.gz")) else None
        )

    def _unpacked(self, response: Response) -> bytes | None:
        meta = response.request.meta if response.request else {}
        try:
            body = gunzip(response.body, max_size=meta.get("download_maxsize", self._max_size))
        except _DecompressionMaxSizeExceeded:
            return None
        if len(response.body) < (limit := meta.get("download_warnsize", self._warn_size)) <= len(body):
            message = "%s body size after decompression (%d B) is larger than the download warning size (%d B)."
            logger.warning(message, response, len(body), limit)
        return body

    def _locations(self, sitemap: Sitemap) -> Iterable[str]:
        is_unfiltered = getattr(self.sitemap_filter, "__func__", None) is SitemapSpider.sitemap_filter
        if is_unfiltered and not self.sitemap_alternate_links:
            return sitemap._locations()
        return iterloc(self.sitemap_filter(sitemap), self.sitemap_alternate_links)

    def _parse_sitemap(self, response: Response) -> Iterator[Request]:
        if response.url.endswith("/robots.txt"):
            for url in sitemap_urls_from_robots(response.body, response.url):
                yield Request(url, self._parse_sitemap)
            return
        sitemap = Sitemap(self._get_sitemap_body(response) or b"")
        if sitemap.type == "sitemapindex":
            for url in self._locations(sitemap):
                if any(pattern.search(url) for pattern in self._follow):
                    yield Request(url, self._parse_sitemap)
        elif sitemap.type == "urlset":
            for url in self._locations(sitemap):
                for pattern, callback in self._cbs:
                    if pattern.search(url):
                        yield Request(url, callback)
                        break
        else:
            logger.warning("Ignoring invalid sitemap: %s", response, extra={"spider": self})

"""The base classes of a project's own DUPEFILTER_CLASS."""

from __future__ import annotations

import logging
from typing import Any, Self

from scrapy.http import Request
from scrapy.utils.request import RequestFingerprinter, referer_str


class BaseDupeFilter:
    """Filters nothing."""

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        return cls()

    def open(self) -> Any:
        pass

    def close(self, reason: str) -> Any:
        pass

    def request_seen(self, request: Request) -> bool:
        return False

    def log(self, request: Request, spider: Any) -> None:
        pass


class RFPDupeFilter(BaseDupeFilter):
    """Filters the requests whose fingerprints it has seen. A subclass keeps them in memory."""

    #: Older subclasses write each fingerprint here if there is a file.
    file = None

    def __init__(self, path: str | None = None, debug: bool = False, *, fingerprinter: Any = None) -> None:
        self.fingerprinter = fingerprinter or RequestFingerprinter()
        self.fingerprints: set[str] = set()
        self.debug, self.logdupes, self.logger = debug, True, logging.getLogger(__name__)
        if path:
            self.logger.warning(
                "%s keeps its fingerprints in memory and not in JOBDIR, so a resumed crawl may fetch a page again",
                type(self).__name__,
            )

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        path, debug = crawler.settings["JOBDIR"], crawler.settings.getbool("DUPEFILTER_DEBUG")
        return cls(path, debug, fingerprinter=crawler.request_fingerprinter)

    def request_fingerprint(self, request: Request) -> str:
        return bytes.hex(self.fingerprinter.fingerprint(request))

    def request_seen(self, request: Request) -> bool:
        known = len(self.fingerprints)
        self.fingerprints.add(self.request_fingerprint(request))
        return len(self.fingerprints) == known

    def log(self, request: Request, spider: Any) -> None:
        spider.crawler.stats.inc_value("dupefilter/filtered")
        if self.debug:
            self.logger.debug("Filtered duplicate request: %s (referer: %s)", request, referer_str(request))
        elif self.logdupes:
            self.logdupes = False
            rest = "no more duplicates will be shown (see DUPEFILTER_DEBUG to show all duplicates)"
            self.logger.debug("Filtered duplicate request: %s - %s", request, rest)

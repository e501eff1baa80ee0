"""The middleware that keeps a crawl within `allowed_domains`."""

from __future__ import annotations

import logging
import re
from typing import Any, Self
from urllib.parse import urlsplit

from scrapy._component import listen
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Request

logger = logging.getLogger(__name__)


def _domains(spider: Any) -> list[str]:
    return list(getattr(spider, "allowed_domains", None) or ())


def _host_regex(domains: list[str]) -> re.Pattern[str]:
    choice = "|".join(re.escape(domain) for domain in domains if domain is not None)
    return re.compile(rf"^(.*\.)?({choice})$" if domains else "")


class OffsiteMiddleware:
    """A subclass decides in `should_follow` or `get_host_regex`, and may allow more than the host would, or less."""

    crawler: Any
    host_regex: re.Pattern[str]
    _known_domains: list[str] | None = None

    def __init__(self, stats: Any) -> None:
        self.stats = stats
        self.domains_seen: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        middleware = cls(crawler.stats)
        middleware.crawler = crawler
        listen(middleware, crawler, "spider_opened", "request_scheduled")
        return middleware

    def spider_opened(self, spider: Any) -> None:
        self._update_host_regex(spider)

    def _update_host_regex(self, spider: Any) -> None:
        if self._known_domains != (domains := _domains(spider)):
            self._known_domains, self.host_regex = domains, self.get_host_regex(spider)

    def get_host_regex(self, spider: Any) -> re.Pattern[str]:
        return _host_regex(_domains(spider))

    def should_follow(self, request: Request, spider: Any) -> bool:
        self._update_host_regex(spider)
        return self.host_regex.search(urlsplit(request.url).hostname or "") is not None

    def request_scheduled(self, request: Request, spider: Any) -> None:
        self._check(request, spider)

    def process_request(self, request: Request, spider: Any = None) -> None:
        self._check(request, spider or self.crawler.spider)

    def _check(self, request: Request, spider: Any) -> None:
        if request.dont_filter or request.meta.get("allow_offsite"):
            return
        host = urlsplit(request.url).hostname or ""
        if self.should_follow(request, spider):
            return
        refusal = f"Filtered offsite request to {host!r}"
        self.stats.inc_value("offsite/filtered")
        if host and host not in self.domains_seen:
            self.domains_seen.add(host)
            self.stats.inc_value("offsite/domains")
            logger.debug("%s: %s", refusal, request)
        raise IgnoreRequest(refusal)

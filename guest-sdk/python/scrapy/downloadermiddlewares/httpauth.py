"""The middleware for HTTP Basic authentication."""

from __future__ import annotations

from typing import Any, Self

from w3lib.http import basic_auth_header

from scrapy._component import listen
from scrapy.http import Request
from scrapy.utils.deprecate import warn_on_deprecated_spider_attribute
from scrapy.utils.url import url_is_from_any_domain


def _header(user: str | None, password: str | None) -> bytes | None:
    return basic_auth_header(user or "", password or "") if user or password else None


class HttpAuthMiddleware:
    """Takes credentials from a request's meta, else from the spider, else from the settings."""

    auth: bytes | None = None
    domain: str | None = None

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        middleware, settings = cls(), crawler.settings
        if auth := _header(settings["HTTPAUTH_USER"], settings["HTTPAUTH_PASS"]):
            if not settings.getpriority("HTTPAUTH_DOMAIN"):
                raise ValueError("Set HTTPAUTH_DOMAIN to the domain that may see the credentials, or to None for all")
            middleware.auth, middleware.domain = auth, settings["HTTPAUTH_DOMAIN"]
        listen(middleware, crawler, "spider_opened")
        return middleware

    def spider_opened(self, spider: Any) -> None:
        if auth := _header(getattr(spider, "http_user", None), getattr(spider, "http_pass", None)):
            warn_on_deprecated_spider_attribute("http_user", "HTTPAUTH_USER")
            self.domain, self.auth = spider.http_auth_domain, auth

    def process_request(self, request: Request, spider: Any = None) -> None:
        own = _header(request.meta.get("http_user"), request.meta.get("http_pass"))
        auth, domain = (own, request.meta.get("http_auth_domain")) if own else (self.auth, self.domain)
        if auth and (not domain or url_is_from_any_domain(request.url, [domain])):
            request.headers.setdefault("Authorization", auth)

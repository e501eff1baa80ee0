"""The middleware for proxies. The host reads `meta["proxy"]`, its credentials and the environment's proxies."""

from __future__ import annotations

from base64 import b64encode
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from scrapy._component import require
from scrapy.http import Request


class HttpProxyMiddleware:
    def __init__(self, auth_encoding: str | None = "latin-1") -> None:
        self.auth_encoding = auth_encoding
        #: The credentials and the proxy for each scheme, which a subclass may fill.
        self.proxies: dict[str, tuple[bytes | None, str]] = {}

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        require(crawler.settings, "HTTPPROXY_ENABLED")
        return cls(crawler.settings["HTTPPROXY_AUTH_ENCODING"])

    def _basic_auth_header(self, username: str, password: str) -> bytes:
        return b64encode(unquote(f"{username}:{password}").encode(self.auth_encoding or "utf-8"))

    def _get_proxy(self, url: str, orig_type: str) -> tuple[bytes | None, str]:
        """Splits a proxy's URL into its encoded credentials and the rest."""
        parts = urlsplit(url if "://" in url else f"{orig_type}://{url}")
        credentials = self._basic_auth_header(parts.username, parts.password or "") if parts.username else None
        return credentials, f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def process_request(self, request: Request, spider: Any = None) -> None:
        chosen = getattr(self, "proxies", {}).get(urlsplit(request.url).scheme)
        if chosen and "proxy" not in request.meta:
            credentials, url = chosen
            request.meta.update(proxy=url, _scheme_proxy=True)
            if credentials:
                request.headers["Proxy-Authorization"] = b"Basic " + credentials

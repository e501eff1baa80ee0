"""The middleware that keeps cookies. A subclass has jars of its own, which it can read, fill and save."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Self
from urllib.parse import urlsplit

from scrapy._component import require
from scrapy.http import Request, Response
from scrapy.http.cookies import CookieJar

logger = logging.getLogger(__name__)

#: The whole list of public suffixes is in the host. These are the top-level domains and the likes of co.uk.
_PUBLIC_SUFFIX = re.compile(r"[^.]*|(ac|com?|edu|gov?|net?|org?)\.[a-z]{2}")


def _text(value: object) -> str:
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        logger.warning("Non UTF-8 encoded cookie found: %r", value)
        return value.decode("latin-1")


class CookiesMiddleware:
    crawler: Any

    def __init__(self, debug: bool = False) -> None:
        self.debug = debug
        self.jars: defaultdict[Any, CookieJar] = defaultdict(CookieJar)

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        require(crawler.settings, "COOKIES_ENABLED")
        middleware = cls(crawler.settings.getbool("COOKIES_DEBUG"))
        middleware.crawler = crawler
        return middleware

    def process_request(self, request: Request, spider: Any = None) -> None:
        if not request.meta.get("dont_merge_cookies"):
            jar = self.jars[request.meta.get("cookiejar")]
            self._process_cookies(self._get_request_cookies(jar, request), jar=jar, request=request)
            request.headers.pop("Cookie", None)
            jar.add_cookie_header(request)
            self._debug_cookie(request)

    def process_response(self, request: Request, response: Response, spider: Any = None) -> Response:
        if not request.meta.get("dont_merge_cookies"):
            jar = self.jars[request.meta.get("cookiejar")]
            self._process_cookies(jar.make_cookies(response, request), jar=jar, request=request)
            self._debug_set_cookie(response)
        return response

    def _process_cookies(self, cookies: Iterable[Any], *, jar: CookieJar, request: Request) -> None:
        host = urlsplit(request.url).hostname or ""
        for cookie in cookies:
            domain = cookie.domain.lstrip(".")
            if _PUBLIC_SUFFIX.fullmatch(domain):
                # A public suffix's cookie is good only for a host of that very name.
                if domain != host:
                    continue
                cookie.domain = host
            jar.set_cookie_if_ok(cookie, request)

    def _format_cookie(self, cookie: dict[str, Any], request: Request) -> str | None:
        """Writes one of a request's cookies as a server would."""
        if missing := next((key for key in ("name", "value") if cookie.get(key) is None), None):
            logger.warning("Invalid cookie found in request %s: %s (%r is missing)", request, cookie, missing)
            return None
        parts = [f"{_text(cookie['name'])}={_text(cookie['value'])}"]
        parts += [f"{key.title()}={_text(cookie[key])}" for key in ("path", "domain") if cookie.get(key) is not None]
        is_secure = cookie.get("secure", request.url.startswith("https:"))
        return "; ".join([*parts, "Secure"] if is_secure else parts)

    def _get_request_cookies(self, jar: CookieJar, request: Request) -> Iterable[Any]:
        given: Any = request.cookies
        listed = [{"name": name, "value": given[name]} for name in given] if isinstance(given, dict) else given
        lines = [line for cookie in listed if (line := self._format_cookie(cookie, request))]
        return jar.make_cookies(Response(request.url, headers={"Set-Cookie": lines}), request) if lines else []

    def _debug_cookie(self, request: Request, spider: Any = None) -> None:
        self._log("Sending cookies to", request, "Cookie")

    def _debug_set_cookie(self, response: Response, spider: Any = None) -> None:
        self._log("Received cookies from", response, "Set-Cookie")

    def _log(self, what: str, message: Request | Response, header: str) -> None:
        if self.debug and (values := message.headers.getlist(header)):
            lines = (f"{header}: {value.decode(errors='replace')}\n" for value in values)
            logger.debug("%s: %s\n%s", what, message, "\n".join(lines))

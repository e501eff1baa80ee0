"""This module turns a request's headers, cookies and `meta` into the host's options."""

import base64
import logging
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from scrapy.http import Request

from . import playwright

logger = logging.getLogger("scrapy.core.downloader")

_FLAGS = (
    "dont_redirect",
    "dont_retry",
    "dont_cache",
    "allow_offsite",
    "dont_merge_cookies",
    "dont_obey_robotstxt",
    "for_files_store",
)
_REDIRECTS = frozenset((301, 302, 303, 307, 308))
ERRORS = range(400, 600)
#: The host frames each request itself. Spiders have these because they were pasted from a browser.
_FRAMING = frozenset(("content-length", "transfer-encoding", "te", "trailer", "upgrade", "proxy-authorization"))
_MAX_COOKIE = 4096

_NO_SERVICE = "there is no scraping service behind the downloader, so the page is fetched as it is"
_IGNORED = dict.fromkeys(("splash", "zyte_api", "zyte_api_automap", "impersonate"), _NO_SERVICE) | {
    "autothrottle_dont_adjust_delay": "every response counts for autothrottle",
    "redirect_ttl": "set REDIRECT_MAX_TIMES",
}


def _text(value: object) -> str:
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")


def _cookies(request: Request) -> Iterator[tuple[str, str, str]]:
    """Yields the name, the value and the attributes of each of a request's cookies."""
    given: Any = request.cookies
    for cookie in (
        [{"name": name, "value": value} for name, value in given.items()] if isinstance(given, Mapping) else given
    ):
        if cookie.get("name") is None or cookie.get("value") is None:
            logger.warning("A cookie of %s is left out, since it has no name or no value", request)
            continue
        attributes = "".join(f"; {key}={_text(cookie[key])}" for key in ("path", "domain") if cookie.get(key))
        is_secure = cookie.get("secure", request.url.startswith("https:"))
        yield _text(cookie["name"]), _text(cookie["value"]), attributes + "; Secure" * bool(is_secure)


def _proxy(request: Request) -> str:
    """Returns the URL of the request's proxy, with the credentials that a middleware may have put in a header."""
    proxy = _text(request.meta["proxy"] or "")
    scheme, _, credentials = _text(request.headers.get("Proxy-Authorization") or b"").strip().partition(" ")
    if not proxy or not scheme or "@" in proxy:
        return proxy
    if scheme.lower() != "basic":
        raise ValueError(f"a proxy's credentials must be of the scheme Basic, not {scheme}")
    user, _, password = base64.urlsafe_b64decode(credentials + "==").partition(b":")
    protocol, separator, address = proxy.rpartition("://")
    return f"{protocol}{separator}{quote(user, safe='')}:{quote(password, safe='')}@{address}"


class Translator:
    """Knows the settings that bear on every request's options."""

    def __init__(self, crawler: Any, *, is_trusted: bool) -> None:
        settings, self._spider, self._is_trusted = crawler.settings, crawler.spider, is_trusted
        self._settings = settings
        self._timeout = settings.getfloat("DOWNLOAD_TIMEOUT")
        self.has_cookies = settings.getbool("COOKIES_ENABLED")
        self._retry_times = settings.getint("RETRY_TIMES")
        self.allowed = [*map(int, settings.getlist("HTTPERROR_ALLOWED_CODES"))]
        #: Every error status reaches the spider's middlewares as a page does.
        self.allows_errors = settings.getbool("HTTPERROR_ALLOW_ALL")
        #: This is the last `Cookie` header that the spider was shown on a request that had been sent.
        self.shown_cookie: bytes | None = None
        self._said: set[str] = set()

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.warning(message)

    def drop_cookie_header(self, request: Request) -> None:
        """With cookies enabled, Scrapy makes that header from the jar alone."""
        if self.has_cookies and b"Cookie" in request.headers and not request.meta.get("dont_merge_cookies"):
            if request.headers.get("Cookie") not in (None, self.shown_cookie) and "download_slot" not in request.meta:
                self.say_once(
                    "A request's Cookie header is dropped, as in Scrapy; give the request cookies=, or set "
                    "COOKIES_ENABLED = False"
                )
            del request.headers["Cookie"]

    def statuses(self, meta: Mapping[str, Any]) -> list[int]:
        """Returns the statuses beyond 2xx that the host is to hand over as pages, and not to follow."""
        if meta.get("handle_httpstatus_all"):
            return [*range(300, 600)]
        of_spider = getattr(self._spider, "handle_httpstatus_list", None)
        listed = meta.get("handle_httpstatus_list", self.allowed if of_spider is None else of_spider)
        unfollowed = _REDIRECTS.intersection([*(of_spider or ()), *meta.get("handle_httpstatus_list", ())])
        pages = {status for status in (ERRORS if self.allows_errors else listed) if isinstance(status, int)}
        return sorted(unfollowed | {status for status in pages - _REDIRECTS if 300 <= status < 1000})

    def of_meta(self, request: Request) -> dict[str, Any]:
        meta = request.meta
        options: dict[str, Any] = {flag: True for flag in _FLAGS if meta.get(flag)}
        for key in _IGNORED.keys() & meta.keys():
            if meta[key] and not (key == "redirect_ttl" and "redirect_times" in meta):
                self.say_once(f"meta[{key!r}] has no effect: {_IGNORED[key]}")
        if meta.get("bindaddress"):
            raise ValueError("meta['bindaddress'] is not supported, and the request would leave from another address")
        if (
            (slot := meta.get("download_slot"))
            and "download_latency" not in meta
            and slot != urlsplit(request.url).hostname
        ):
            self.say_once("meta['download_slot'] has no effect: the pace is kept for each host")
        if "proxy" in meta:
            options["proxy"] = _proxy(request)
        if (jar := meta.get("cookiejar")) is not None:
            options["cookie_jar"] = repr(jar)
        if "playwright" in meta:
            options |= playwright.options_of(meta, self._settings, is_trusted=self._is_trusted)
        if (timeout := float(meta.get("download_timeout") or self._timeout)) != self._timeout:
            options["timeout"] = timeout
            if timeout > self._timeout and self._is_trusted:
                options["extends_timeout"] = True
        if size := meta.get("download_maxsize"):
            options["maxsize"] = int(size)
        if (fails := meta.get("download_fail_on_dataloss")) is not None:
            options["fail_on_dataloss"] = bool(fails)
        if "max_retry_times" in meta or "retry_times" in meta:
            most = meta.get("max_retry_times")
            options["retry_times"] = self._retry_times if most is None else max(int(most), 0)
        return options

    def of_headers(self, request: Request) -> tuple[list[tuple[str, str]], list[str]]:
        """Returns the headers to send, and the names of those that were set to None."""
        pairs, unset = [], []
        for given, values in request.headers.items():
            name = _text(given).lower()
            if name == "host":
                hosts = {_text(value).lower().removesuffix(":443").removesuffix(":80") for value in values}
                if hosts - {urlsplit(request.url).netloc.lower(), urlsplit(request.url).hostname}:
                    self.say_once("A Host header that differs from its URL is not sent: requests go where the URL says")
            elif not values:
                unset.append(name)
            elif name not in _FRAMING and not name.startswith(":"):
                pairs += [(name, _text(value).strip()) for value in values]
        return pairs, unset

    def of_cookies(self, request: Request) -> dict[str, Any]:
        if not self.has_cookies or request.meta.get("dont_merge_cookies"):
            return {}
        options: dict[str, list[Any]] = {}
        for name, value, attributes in _cookies(request):
            # A jar has no room for a larger one, but it is still sent.
            if len(name) + len(value) > _MAX_COOKIE:
                options.setdefault("cookies", []).append((name, value))
            else:
                options.setdefault("set_cookies", []).append(f"{name}={value}{attributes}")
        return options

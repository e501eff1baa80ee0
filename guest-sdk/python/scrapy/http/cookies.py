"""This module lets the standard library's cookie jar work on requests and responses."""

import http.cookiejar
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..utils.httpobj import urlparse_cached
from .request import Request
from .response import Response

IPV4_RE = re.compile(r"\.\d+$", re.ASCII)


def _texts(values: list[bytes]) -> list[str]:
    return [value.decode(errors="replace") for value in values]


class WrappedRequest:
    """This class gives a request the interface of `urllib.request.Request`."""

    def __init__(self, request: Request) -> None:
        self.request = request
        parts = urlparse_cached(request)
        self.full_url, self.type, self.host = request.url, parts.scheme, parts.netloc
        self.origin_req_host = parts.hostname
        self.unverifiable = bool(request.meta.get("is_unverifiable"))

    def get_full_url(self) -> str:
        return self.full_url

    def get_host(self) -> str:
        return self.host

    def get_type(self) -> str:
        return self.type

    def is_unverifiable(self) -> bool:
        return self.unverifiable

    def has_header(self, name: str) -> bool:
        return name in self.request.headers

    def get_header(self, name: str, default: str | None = None) -> str | None:
        return [default, *_texts(self.request.headers.getlist(name))][-1]

    def header_items(self) -> list[tuple[str, list[str]]]:
        return [(name.decode(errors="replace"), _texts(values)) for name, values in self.request.headers.items()]

    def add_unredirected_header(self, name: str, value: str) -> None:
        self.request.headers.appendlist(name, value)


class WrappedResponse:
    """This class gives a response the interface that `http.cookiejar` reads headers through."""

    def __init__(self, response: Response) -> None:
        self.response = response

    def info(self) -> "WrappedResponse":
        return self

    def get_all(self, name: str, default: Any = None) -> list[str]:
        return _texts(self.response.headers.getlist(name))


class CookieJar:
    """This jar is the project's own. The host keeps the jars that requests use by default, and they are not these."""

    def __init__(self, policy: http.cookiejar.CookiePolicy | None = None, check_expired_frequency: int = 10000) -> None:
        self.policy = policy or http.cookiejar.DefaultCookiePolicy()
        self.jar: Any = http.cookiejar.CookieJar(self.policy)
        self.check_expired_frequency = check_expired_frequency
        self.processed = 0

    @property
    def _cookies(self) -> Any:
        return self.jar._cookies

    def make_cookies(self, response: Response, request: Request) -> Sequence[http.cookiejar.Cookie]:
        return list(self.jar.make_cookies(WrappedResponse(response), WrappedRequest(request)))

    def extract_cookies(self, response: Response, request: Request) -> None:
        self.jar.extract_cookies(WrappedResponse(response), WrappedRequest(request))

    def add_cookie_header(self, request: Request) -> None:
        self.jar.add_cookie_header(WrappedRequest(request))
        self.processed += 1

    def set_cookie(self, cookie: http.cookiejar.Cookie) -> None:
        self.jar.set_cookie(cookie)

    def set_cookie_if_ok(self, cookie: http.cookiejar.Cookie, request: Request) -> None:
        self.jar.set_cookie_if_ok(cookie, WrappedRequest(request))

    def set_policy(self, pol: http.cookiejar.CookiePolicy) -> None:
        self.jar.set_policy(pol)

    def clear(self, domain: str | None = None, path: str | None = None, name: str | None = None) -> None:
        self.jar.clear(domain, path, name)

    def clear_session_cookies(self) -> None:
        self.jar.clear_session_cookies()

    def __iter__(self) -> Iterator[http.cookiejar.Cookie]:
        yield from self.jar

    def __len__(self) -> int:
        return len(self.jar)


def potential_domain_matches(domain: str) -> list[str]:
    """Returns the domains whose cookies a host may be sent, each also with a leading dot."""
    labels = domain.split(".")
    domains = [".".join(labels[first:]) for first in range(max(len(labels) - 1, 1))]
    return domains + [f".{one}" for one in domains]

"""This module fingerprints requests, and turns them into other forms and back."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, Self
from weakref import WeakKeyDictionary

from w3lib.url import canonicalize_url

from ..http import Request
from .httpobj import urlparse_cached
from .misc import load_object
from .python import to_bytes

_fingerprint_cache = WeakKeyDictionary[Request, dict[tuple[tuple[bytes, ...] | None, bool, bool], bytes]]()


def fingerprint(
    request: Request, *, include_headers: Iterable[bytes | str] | None = None, keep_fragments: bool = False
) -> bytes:
    """Returns the hash that Scrapy gives a request's method, canonical URL and body, and any headers that are named."""
    names = tuple(sorted(to_bytes(name).lower() for name in include_headers or ()))
    is_verbatim = request._url_is_verbatim()
    known, key = _fingerprint_cache.setdefault(request, {}), (names or None, keep_fragments or is_verbatim, is_verbatim)
    if key not in known:
        sent = [name for name in names if name in request.headers]
        facts = {
            "body": request.body.hex(),
            "headers": {name.hex(): [value.hex() for value in request.headers.getlist(name)] for name in sent},
            "method": request.method,
            "url": request.url if is_verbatim else canonicalize_url(request.url, keep_fragments=keep_fragments),
        }
        known[key] = hashlib.sha1(json.dumps(facts).encode()).digest()
    return known[key]


def request_fingerprint(request: Request, include_headers: Any = None, keep_fragments: bool = False) -> str:
    """Returns `fingerprint` as text, under the name that older releases of Scrapy had."""
    return fingerprint(request, include_headers=include_headers, keep_fragments=keep_fragments).hex()


class RequestFingerprinterProtocol(Protocol):
    def fingerprint(self, request: Request) -> bytes: ...


class RequestFingerprinter:
    """This is the default `REQUEST_FINGERPRINTER_CLASS`."""

    def __init__(self, crawler: Any = None) -> None:
        self._fingerprint = fingerprint

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        return cls(crawler)

    def fingerprint(self, request: Request) -> bytes:
        return self._fingerprint(request)


def request_httprepr(request: Request) -> bytes:
    """Returns roughly what HTTP/1.1 would send."""
    parts = urlparse_cached(request)
    target = parts._replace(scheme="", netloc="", path=parts.path or "/", fragment="").geturl()
    start = f"{request.method} {target} HTTP/1.1\r\nHost: {parts.hostname or ''}".encode()
    return b"\r\n".join([start, *filter(None, [request.headers.to_string()]), b"", request.body])


def referer_str(request: Request) -> str | None:
    referer = request.headers.get("Referer")
    return None if referer is None else str(referer, errors="replace")


def request_from_dict(d: Mapping[str, Any], *, spider: Any = None) -> Request:
    """Returns the request that `to_dict` described. With a spider, the names of its methods become those methods."""
    kind: type[Request] = load_object(d.get("_class", Request))
    arguments = {name: d[name] for name in kind.attributes if name in d}
    for role in ("callback", "errback") if spider else ():
        if name := d.get(role):
            if not hasattr(spider, str(name)):
                raise ValueError(f"Method {name!r} not found in: {spider}")
            arguments[role] = getattr(spider, str(name))
    return kind(**arguments)


def cookie_pairs(cookies: Any) -> list[tuple[str, str]]:
    """Returns the name and the value of each of a request's cookies, as text."""
    pairs = cookies.items() if isinstance(cookies, Mapping) else ((one["name"], one["value"]) for one in cookies)
    return [(_text(name), _text(value)) for name, value in pairs]


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def request_to_curl(request: Request) -> str:
    words = ["curl", "-X", request.method, request.url]
    if request.body:
        words += "--data-raw", _quoted(request.body.decode())
    for name, value in request.headers.to_tuple_list():
        words += "-H", _quoted(f"{name}: {value}")
    if request.cookies:
        words += "--cookie", _quoted("; ".join(map("=".join, cookie_pairs(request.cookies))))
    return " ".join(words)

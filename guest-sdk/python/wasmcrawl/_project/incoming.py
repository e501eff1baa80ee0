"""This module gives back the request that a call is about, as Scrapy would have it after the download."""

import importlib
import operator
from typing import Any
from urllib.parse import urlsplit

from scrapy import exceptions
from scrapy.http import Request
from wit_world.imports import engine

from . import playwright
from .holding import Held
from .options import Translator

#: These are Scrapy's exceptions for the host's causes. Any other cause is the host's refusal, so an `IgnoreRequest`.
_ERRORS = {
    "timeout": "DownloadTimeoutError",
    "dns": "CannotResolveHostError",
    "connect": "DownloadConnectionRefusedError",
    "too_large": "DownloadCancelledError",
    "scheme": "UnsupportedURLSchemeError",
    **dict.fromkeys(("tls", "proxy", "broken_reply", "undecodable", "host_down", "long_wait"), "DownloadFailedError"),
    **dict.fromkeys(("render", "step"), "DownloadFailedError"),
}


def error_of(failure: dict[str, Any]) -> Exception:
    """Returns the exception for the host's `#failure`."""
    kind: type[Exception] = getattr(exceptions, _ERRORS.get(failure["cause"], "IgnoreRequest"))
    return kind("Forbidden by robots.txt" if failure["cause"] == "robots_forbidden" else failure["message"])


class Receiver:
    def __init__(self, crawler: Any, translator: Translator) -> None:
        settings, self._spider, self._translator = crawler.settings, crawler.spider, translator
        self._timeout = settings.getfloat("DOWNLOAD_TIMEOUT")
        self._max_redirects = settings.getint("REDIRECT_MAX_TIMES")
        #: The host adds these headers by default.
        self.defaults = {name: value for name, value in settings.getdict("DEFAULT_REQUEST_HEADERS").items() if value}
        if agent := getattr(self._spider, "user_agent", None) or settings["USER_AGENT"]:
            self.defaults.setdefault("User-Agent", agent)
        #: The project's chain of downloader middlewares adds the defaults, each in its turn.
        self.has_chain = False

    def handler(self, name: str | None) -> Any:
        """A name in angle brackets is the driver's own, such as that of a download that an item waits for."""
        return None if not name or name.startswith("<") else getattr(self._spider, name)

    def rebuilt(self, state: dict[str, Any], facts: engine.RequestFacts) -> Held:
        """Returns the request that a state was made of. `state` is used up."""
        others = state.pop("__request__", {})
        kind = others.pop("__class__", Request)
        if isinstance(kind, str):
            module, _, name = kind.partition(":")
            kind = operator.attrgetter(name)(importlib.import_module(module))
        request: Request = kind.__new__(kind)
        vars(request).update(
            _url=facts.redirects[0][0] if facts.redirects else facts.url,
            _meta=state.pop("__meta__", None),
            _cb_kwargs=state,
            _body=engine.request_body() if facts.has_body else b"",
            method=facts.method,
            priority=facts.priority,
            dont_filter=facts.dont_filter,
            callback=self.handler(facts.callback),
            errback=self.handler(facts.errback),
        )
        vars(request).update(others)
        return Held(request)

    def as_sent(self, held: Held, facts: engine.RequestFacts) -> Request:
        """Brings a request up to the host's latest try of it."""
        request = held.request
        if len(facts.redirects) > held.hops or facts.retries > held.retries:
            request = held.request = self._next_try(held, facts)
        meta = request.meta
        meta["depth"] = facts.depth
        if facts.latency is not None:
            meta["download_latency"] = facts.latency
        if not self.has_chain:
            meta.setdefault("download_timeout", self._timeout)
        if "download_slot" not in meta and (facts.latency is not None or not self.has_chain):
            meta["download_slot"] = urlsplit(facts.url).hostname or ""
        if meta.get("playwright") and meta.get("playwright_page_methods"):
            playwright.take_results(meta)
        self._add_headers(request)
        return request

    def _add_headers(self, request: Request) -> None:
        is_new, headers = request._headers is None, request.headers
        for name, text in engine.request_headers():
            value = text.encode("latin-1")
            if name == "cookie":
                self._translator.shown_cookie = headers[name] = value
            elif is_new:
                headers.appendlist(name, value)
            elif name == "referer":
                headers.setdefault(name, value)
        # The host gives back only the headers that have a value, and a default must not fill in the others.
        for name in vars(request).get("_unset_headers", ()) if is_new else ():
            headers.setdefault(name, None)
        if not self.has_chain:
            for name, value in self.defaults.items():
                headers.setdefault(name, value)

    def _next_try(self, held: Held, facts: engine.RequestFacts) -> Request:
        """As in Scrapy, each retry and each redirect is a copy, with a `meta` of its own."""
        old = held.request
        request: Request = type(old).__new__(type(old))
        meta = dict(old.meta)
        vars(request).update(vars(old), _url=old.url, _meta=meta, _headers=None, priority=facts.priority)
        if facts.retries > held.retries:
            request.dont_filter = True
            meta["retry_times"] = meta.get("retry_times", 0) + facts.retries - held.retries
        if hops := facts.redirects[held.hops :]:
            body = old.body if facts.has_body else b""
            vars(request).update(_url=facts.url, method=facts.method, _body=body, _cookies=None)
            meta["redirect_urls"] = [*meta.get("redirect_urls", ()), old.url, *(url for url, _ in hops[1:])]
            meta["redirect_reasons"] = [*meta.get("redirect_reasons", ()), *(why or "meta refresh" for _, why in hops)]
            meta["redirect_times"] = meta.get("redirect_times", 0) + len(hops)
            meta["redirect_ttl"] = meta.get("redirect_ttl", self._max_redirects) - len(hops)
        held.hops, held.retries = len(facts.redirects), facts.retries
        return request

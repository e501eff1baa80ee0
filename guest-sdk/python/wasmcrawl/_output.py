"""This module turns what a callback yields into the host's calls, and reads a request's state on its way back."""

import json
import pickle
from collections.abc import Mapping
from typing import Any

from scrapy import Request
from scrapy.utils.request import cookie_pairs
from wit_world.imports import output

from ._json import dumps, is_plain, send_if_plain, whole
from .request import Cookies
from .spiders import each, name_of

_FLAGS = ("dont_redirect", "dont_retry", "dont_cache", "allow_offsite")

_NO_SERVICE = 'there is no scraping service behind the downloader; for a browser, give the request render="always"'
_AUTHENTICATION = "give the request an Authorization header"

#: These are the keys of `meta` that would say in Scrapy where a request goes or what it gives away, each with the cure.
_REFUSED = {
    "bindaddress": "the operator chooses the route, with PROXIES",
    "download_slot": "the pace is kept for each host",
    "dont_merge_cookies": 'give the request a jar of its own, with meta["cookiejar"]',
    "dont_obey_robotstxt": "the operator sets ROBOTSTXT_OBEY",
    "referrer_policy": "give the request a Referer header, or set REFERER_ENABLED",
    "http_user": _AUTHENTICATION,
    "http_pass": _AUTHENTICATION,
} | dict.fromkeys(("playwright", "splash", "zyte_api", "zyte_api_automap", "impersonate"), _NO_SERVICE)


def _state(request: Request) -> dict[str, Any]:
    state = request.cb_kwargs | ({"__meta__": request.meta} if request.meta else {})
    # Protocol 0 is text, so a recording can still find a secret in it.
    return state if is_plain(state) else {"__pickle__": pickle.dumps(state, 0).decode("latin-1")}


def read_state(text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns a request's `cb_kwargs` and `meta`."""
    state = {} if text == "null" else json.loads(text)
    if "__pickle__" in state:
        state = pickle.loads(state["__pickle__"].encode("latin-1"))
    return state, state.pop("__meta__", {})


def header_pairs(request: Request) -> list[tuple[str, str]]:
    pairs = []
    for given, values in request._headers.items() if request._headers else ():
        name = given.decode().lower()
        if not values and name in ("authorization", "cookie", "referer"):
            raise ValueError(f"None cannot keep the host from adding {given.decode()}; leave it out or give it a value")
        pairs += [(name, value.decode(request.encoding)) for value in values]
    return pairs


def checked_cookies(cookies: Cookies) -> list[tuple[str, str]]:
    for cookie in () if isinstance(cookies, Mapping) else cookies:
        for key in cookie.keys() - {"name", "value"}:
            if cookie[key] and (key, cookie[key]) != ("path", "/"):
                raise ValueError(f"a request's cookie is for all of its host, and cannot have {key!r}")
    return cookie_pairs(cookies)


def meta_options(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options that the keys of `meta` stand for."""
    if "proxy" in meta:
        raise ValueError("a request cannot choose its proxy; the operator sets PROXIES")
    for key in _REFUSED.keys() & meta.keys():
        if meta[key]:
            raise ValueError(f"meta[{key!r}] would have no effect: {_REFUSED[key]}")
    accepted = range(300, 600) if meta.get("handle_httpstatus_all") else meta.get("handle_httpstatus_list", ())
    return {flag: bool(meta.get(flag)) for flag in _FLAGS} | {
        "accept_statuses": list(accepted),
        "timeout": meta.get("download_timeout"),
        "cookie_jar": str(meta.get("cookiejar", "")),
    }


def _options(request: Request, default: Mapping[str, str]) -> dict[str, Any]:
    role = getattr(request, "_role", None)
    options: dict[str, Any] = {
        "callback": request.callback and name_of(request.callback),
        "errback": request.errback and name_of(request.errback),
        "role": role,
        "method": request.method != "GET" and request.method,
        "headers": request._headers and header_pairs(request),
        "cookies": request._cookies and checked_cookies(request._cookies),
        "priority": request.priority,
        "dont_filter": request.dont_filter,
    }
    if for_browser := getattr(request, "_browser", None):
        options |= for_browser
    if not request.callback and not role:
        options |= default
    if request._cb_kwargs or request._meta:
        options["state"] = _state(request)
        options["errback_state"] = request.errback and options["state"]
    if request._meta:
        options |= meta_options(request.meta)
    return _without_unset(options)


def _without_unset(options: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the defaults, so that an older host can run a plugin that uses none of the newer options."""
    return {name: value for name, value in options.items() if value}


def send(value: Any, default: Mapping[str, str]) -> None:
    if isinstance(value, Request):
        options, link, page = dumps(_options(value, default)), value._link, value._page
        if page is not None and page._is_live and isinstance(link, str):
            output.follow([whole(link)], [], options, value._body)
        elif page is not None and page._is_live and link._document.is_page:
            output.follow([], [link._node], options, value._body)
        else:
            output.request(whole(value.url), options, value._body)
    elif value is not None:
        output.item(dumps(value))


def send_all(result: Any, default: Mapping[str, str]) -> None:
    for value in each(result):
        if type(value) is not dict or not send_if_plain(value):
            send(value, default)

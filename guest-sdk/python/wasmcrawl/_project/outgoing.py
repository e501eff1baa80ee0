"""This module hands requests to the host."""

import json
import re
from typing import Any

from scrapy.http import Request
from wit_world.imports import output

from .._json import whole
from .holding import IN_MEMORY, Held, Holder
from .options import Translator

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode

#: The host gives back a URL of this form as it is.
_is_normal = re.compile(r"https?://[a-z][a-z0-9.-]*/(?!\.)(?!.*/\.)[\w~/%&=+,;:@!$()*.?-]*", re.ASCII).fullmatch
#: A request that has no other attributes shares its options with the others for its callback.
_PLAIN = frozenset(("_url", "_link", "_page", "callback"))
#: These attributes travel as options, or in the state under names of their own.
_APART = _PLAIN | {"errback", "method", "priority", "dont_filter", "_body", "_headers", "_meta", "_cb_kwargs"}
#: This is the name for a callback or an errback that is no method of the spider.
UNNAMED = "<callback>"


class Sender:
    """Sends requests, and keeps in the holder those that the host cannot give back whole."""

    def __init__(self, crawler: Any, holder: Holder, translator: Translator) -> None:
        self._spider, self._holder, self._translator = crawler.spider, holder, translator
        #: The project has downloader middlewares, which must find each request again.
        self.keys_all = False
        #: The project hears of each request that fails, whether or not it has an errback.
        self.hears_failures = False
        #: These headers are never added by the host.
        self.unset: list[str] = []
        self._names: dict[Any, str] = {}
        self._plain: dict[Any, str] = {}
        self._links: list[str] = []
        self._links_options = ""

    def statuses(self, request: Request) -> list[int]:
        return self._translator.statuses(request._meta or {})

    def _name_of(self, handler: Any) -> str:
        if getattr(handler, "__self__", None) is not self._spider:
            return UNNAMED
        if handler not in self._names:
            # A decorator may have hidden the name.
            names = [handler.__name__, *(name for kind in type(self._spider).__mro__ for name in vars(kind))]
            kind, function = type(self._spider), handler.__func__
            self._names[handler] = next((name for name in names if getattr(kind, name, None) is function), UNNAMED)
        return self._names[handler]

    def _handlers(self, request: Request, options: dict[str, Any], others: dict[str, Any]) -> None:
        for role, handler in (("callback", request.callback), ("errback", request.errback)):
            if handler is not None:
                options[role] = self._name_of(handler)
                if options[role] == UNNAMED:
                    others[role] = handler

    def options(self, request: Request, extra: dict[str, Any], held: Held | None = None) -> str:
        """Returns a request's options, with `extra` over them. The request is kept in memory if `held` is given."""
        translator, holder, given = self._translator, self._holder, vars(request)
        meta, others = (
            request._meta or {},
            {name: given[name] for name in given.keys() - _APART if given[name] is not None},
        )
        options = translator.of_meta(request) if meta else {}
        self._handlers(request, options, others)
        unset = self.unset
        if request._headers:
            if not self.keys_all:
                translator.drop_cookie_header(request)
            options["headers"], also = translator.of_headers(request)
            if also:
                unset, others["_unset_headers"] = unset + also, also
        if request._cookies:
            options |= translator.of_cookies(request)
        if request.method != "GET":
            options["method"] = request.method
            if not request._headers or b"Origin" not in request._headers:
                unset = [*unset, "origin"]
        if "retry_times" in options:
            # The host counts only its own retries.
            options["retry_times"] = max(
                options["retry_times"] - meta.get("retry_times", 0) + (held.retries if held else 0), 0
            )
        if statuses := translator.statuses(meta):
            options["accept_statuses"] = statuses
        if request.priority:
            options["priority"] = max(min(int(request.priority), 2**31 - 1), -(2**31))
        if request.dont_filter:
            options["dont_filter"] = True
        if type(request) is not Request:
            others["__class__"] = f"{type(request).__module__}:{type(request).__qualname__}"
            if "<locals>" in others["__class__"]:
                others["__class__"] = type(request)
        if request._url is not None and not _is_normal(request._url):
            others["_url"] = request._url
        options |= extra
        named = {name for name, _ in options.get("headers", ())}
        if unset := [name for name in (*unset, *extra.get("without_headers", ())) if name not in named]:
            options["without_headers"] = unset
        else:
            options.pop("without_headers", None)

        state = None
        if meta or others or request._cb_kwargs:
            what = f"A request for {getattr(request.callback, '__qualname__', 'parse')}"
            state = holder.state_of(request._cb_kwargs or {}, meta, others, what)
        if held is None and state == IN_MEMORY:
            held = Held(request)
        if held is not None or self.keys_all:
            key = options.get("key") or options.setdefault("key", holder.new_key())
            if held is not None:
                # An unresolved link would keep its whole page in memory.
                request._resolve()
                holder.held[key] = held
        if "errback" not in options and (self.hears_failures or "key" in options):
            options["errback"] = UNNAMED
        text = whole(_encode(options))
        return text if state is None else f'{text[:-1]}{"," * bool(options)}"state":{state}}}'

    def send(self, request: Request, extra: dict[str, Any], held: Held | None = None) -> None:
        link = request._link if request._page is not None and request._page._is_live else None
        is_plain = (
            not (extra or held or self.keys_all) and type(request) is Request and _PLAIN.issuperset(vars(request))
        )
        if is_plain and (link is not None or _is_normal(request.url)):
            options = self._plain.get(request.callback) or self._plain_options(request)
        else:
            options = self.options(request, extra, held)
            link = link if request._url is None else None
        if link is not None and not request._body:
            if options is not self._links_options:
                self.flush()
                self._links_options = options
            self._links.append(link)
            return
        if self._links:
            self.flush()
        output.request(whole(request.url), options, request._body)

    def _plain_options(self, request: Request) -> str:
        options = self.options(request, {})
        if request.callback is None or self._name_of(request.callback) != UNNAMED:
            self._plain[request.callback] = options
        return options

    def flush(self) -> None:
        """Sends the links that were gathered to share one call of the host."""
        if links := self._links:
            self._links = []
            output.follow([link if link.isascii() else whole(link) for link in links], [], self._links_options, b"")

"""This module does to a new request what Scrapy does before its scheduler has it."""

import asyncio
from collections.abc import Callable
from functools import cached_property
from typing import Any

from scrapy import signals
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Request, Response
from scrapy.responsetypes import responsetypes
from scrapy.utils.misc import build_from_crawler, load_object
from w3lib.url import parse_data_uri

from .calls import Calls, error_in
from .holding import Held, Holder
from .options import ERRORS
from .outgoing import Sender

_BUILT_IN = {
    "DUPEFILTER_CLASS": "scrapy.dupefilters.RFPDupeFilter",
    "REQUEST_FINGERPRINTER_CLASS": "scrapy.utils.request.RequestFingerprinter",
}
#: A download that something waits for goes ahead of the pages.
_URGENT = 1 << 20
#: This is the callback's name for a request that a coroutine waits for.
AWAITED = "<awaited>"
_NO_REFERER = {"without_headers": ["referer"]}


def data_response(request: Request) -> Response:
    """Returns the response that a `data:` URL holds."""
    uri = parse_data_uri(request.url)
    kind: Any = responsetypes.from_mimetype(uri.media_type)
    named = {"encoding": uri.media_type_parameters.get("charset")} if uri.media_type.startswith("text/") else {}
    response: Response = kind(request.url, body=uri.data, request=request, **named)
    return response


class Scheduler:
    def __init__(self, crawler: Any, calls: Calls, holder: Holder, sender: Sender) -> None:
        self._crawler, self._calls, self._holder, self._sender = crawler, calls, holder, sender
        self._depth_limit = crawler.settings.getint("DEPTH_LIMIT")
        self.dupefilter: Any = None
        if any(crawler.settings[name] != path for name, path in _BUILT_IN.items()):
            self.dupefilter = build_from_crawler(load_object(crawler.settings["DUPEFILTER_CLASS"]), crawler)
        #: Something must be asked about each request. `spider_opened` may still change that.
        self.is_watched = True
        #: This answers a request that needs no download.
        self.answer: Callable[[Request], object]

    def watch_if_needed(self) -> None:
        self.is_watched = bool(self.dupefilter or self._crawler.signals._has_receivers(signals.request_scheduled))

    def _is_dropped(self, request: Request, source: Response | None) -> bool:
        manager, spider = self._crawler.signals, self._crawler.spider
        answers = manager.send_catch_log(
            signals.request_scheduled, request=request, spider=spider, dont_log=IgnoreRequest
        )
        if any(isinstance(error_in(answer), IgnoreRequest) for _, answer in answers):
            return True
        # What is too deep here must not count as seen, as another page may lead to it sooner.
        depth = source.meta.get("depth", 0) + 1 if source is not None and self._depth_limit else 0
        return depth <= self._depth_limit and self.is_duplicate(request)

    def is_duplicate(self, request: Request) -> bool:
        """Asks the project's own dupefilter, if it has one."""
        manager, spider = self._crawler.signals, self._crawler.spider
        if self.dupefilter and not request.dont_filter and self.dupefilter.request_seen(request):
            self.dupefilter.log(request, spider)
            manager.send_catch_log(signals.request_dropped, request=request, spider=spider)
            return True
        return False

    def schedule(self, request: Request, source: Response | None) -> None:
        """Schedules a request that a callback has made of a response, or that has come from elsewhere."""
        if self.is_watched and self._is_dropped(request, source):
            return
        extra: dict[str, Any] = {"is_filtered": True} if self.dupefilter else {}
        if request._meta is not None or not (source is not None and source._is_live):
            self._add_lineage(request, source, extra)
        if request._url is not None and request._url.startswith("data:"):
            self.answer(request)
        else:
            self._calls.emit(self._sender.send, request, extra)

    def _add_lineage(self, request: Request, source: Response | None, extra: dict[str, Any]) -> None:
        """The host takes a request's depth and referer from the call's own page, and must be told of any other."""
        meta = request._meta or {}
        if source is None:
            extra.update(_NO_REFERER, depth=max(int(meta.get("depth", 0)), 0))
        elif "referrer_policy" in meta or not source._is_live:
            extra.update(_NO_REFERER, depth=max(source.meta.get("depth", 0) + 1, 0))
            if self._crawler.settings.getbool("REFERER_ENABLED") and "referer" not in self._sender.unset:
                self._referer.get_processed_request(request, source)
        elif "depth" in meta:
            extra["depth"] = max(source.meta.get("depth", 0) + 1, 0)
        if (meta.get("http_user") or meta.get("http_pass")) and not self._sender.keys_all:
            self._auth.process_request(request)

    @cached_property
    def _referer(self) -> Any:
        return build_from_crawler(load_object("scrapy.spidermiddlewares.referer.RefererMiddleware"), self._crawler)

    @cached_property
    def _auth(self) -> Any:
        middleware = load_object("scrapy.downloadermiddlewares.httpauth.HttpAuthMiddleware")
        return build_from_crawler(middleware, self._crawler)

    def download(self, request: Request, held: Held | None, **options: Any) -> None:
        """Sends a request past the dupefilter and the spider middlewares. Any status is an answer to it."""
        extra = {"is_filtered": True, "priority": _URGENT, **options}
        self._add_lineage(request, None, extra)
        extra["accept_statuses"] = self.download_statuses(request)
        self._calls.emit(self._sender.send, request, extra, held)

    def download_statuses(self, request: Request) -> list[int]:
        return sorted({*ERRORS, *self._sender.statuses(request)})

    def download_inline(self, request: Request) -> "asyncio.Future[Response]":
        future: asyncio.Future[Response] = self._calls.loop.create_future()
        if request.url.startswith("data:"):
            future.set_result(data_response(request))
            return future

        def settle(result: Response | BaseException) -> None:
            if not future.done():
                future.set_exception(result) if isinstance(result, BaseException) else future.set_result(result)

        if self._holder.is_stored:
            self._holder.warn_unstorable("Code that awaits engine.download", "a coroutine cannot be pickled")
        held = Held(request)
        held.waiter = settle
        self._calls.downloads += 1
        future.add_done_callback(self._download_ended)
        try:
            self.download(request, held, callback=AWAITED)
        except Exception as error:
            settle(error)
        return future

    def _download_ended(self, _: object) -> None:
        self._calls.downloads -= 1

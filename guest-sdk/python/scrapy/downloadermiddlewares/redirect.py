"""The middlewares that follow a Location header and a meta refresh."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any, Self
from urllib.parse import urljoin, urlsplit

from w3lib.url import safe_url_string

from scrapy import signals
from scrapy._component import require
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Request, Response
from scrapy.settings import BaseSettings
from scrapy.spidermiddlewares.referer import RefererMiddleware
from scrapy.utils.misc import build_from_crawler, load_object
from scrapy.utils.response import get_meta_refresh

logger = logging.getLogger(__name__)

#: The schemes that a redirect may lead to, with their ports.
_PORTS = {"http": 80, "https": 443}
_BODY_HEADERS = ("Content-Type", "Content-Length", "Content-Encoding", "Content-Language", "Content-Location")

#: Each status that redirects, with the test of whether it turns a method into GET.
_BECOMES_GET: dict[int, Callable[[str], bool]] = {
    301: lambda method: method == "POST",
    302: lambda method: method == "POST",
    303: lambda method: method not in ("GET", "HEAD"),
    307: lambda method: False,
    308: lambda method: False,
}


def _secrets_to_drop(source_url: str, target_url: str) -> tuple[str, ...]:
    """Cookies stay with their host unless TLS is lost, and credentials stay with their origin."""
    source, target = urlsplit(source_url), urlsplit(target_url)
    if source.hostname != target.hostname or target.scheme not in (source.scheme, "https"):
        return "Authorization", "Cookie"
    origins = {(url.scheme, url.port or _PORTS.get(url.scheme)) for url in (source, target)}
    return ("Authorization",) if len(origins) > 1 else ()


class BaseRedirectMiddleware:
    enabled_setting = "REDIRECT_ENABLED"
    crawler: Any = None
    _referer_spider_middleware: RefererMiddleware | None = None

    def __init__(self, settings: BaseSettings) -> None:
        require(settings, self.enabled_setting)
        self.max_redirect_times = settings.getint("REDIRECT_MAX_TIMES")
        self.priority_adjust = settings.getint("REDIRECT_PRIORITY_ADJUST")

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        middleware = cls(crawler.settings)
        middleware.crawler = crawler
        crawler.signals.connect(middleware._engine_started, signals.engine_started)
        return middleware

    def _engine_started(self) -> None:
        settings = self.crawler.settings
        classes = map(load_object, settings.get_component_priority_dict_with_base("SPIDER_MIDDLEWARES"))
        referer = next((cls for cls in classes if isinstance(cls, type) and issubclass(cls, RefererMiddleware)), None)
        if referer and settings.getbool("REFERER_ENABLED"):
            self._referer_spider_middleware = build_from_crawler(referer, self.crawler)

    def handle_referer(self, request: Request, response: Response) -> None:
        """Replaces the Referer of a redirected request with the one that the referrer policy gives."""
        request.headers.pop("Referer", None)
        if self._referer_spider_middleware:
            self._referer_spider_middleware.get_processed_request(request, response)

    def _build_redirect_request(
        self, source_request: Request, response: Response, *, url: str, **kwargs: Any
    ) -> Request:
        target = source_request.replace(url=url, cookies=None, cls=Request, **kwargs)
        for name in _secrets_to_drop(source_request.url, target.url):
            target.headers.pop(name, None)
        target.meta.pop("download_latency", None)
        if urlsplit(source_request.url).scheme != urlsplit(target.url).scheme and target.meta.pop("_scheme_proxy", 0):
            target.meta.pop("proxy", None)
            target.headers.pop("Proxy-Authorization", None)
        self.handle_referer(target, response)
        return target

    def _redirect_request_using_get(self, request: Request, response: Response, redirect_url: str) -> Request:
        target = self._build_redirect_request(request, response, url=redirect_url, method="GET", body=b"")
        for name in _BODY_HEADERS:
            target.headers.pop(name, None)
        return target

    def _redirect(self, redirected: Request, request: Request, *spider_and_reason: Any, reason: Any = None) -> Request:
        """Counts the hop. Subclasses written for older versions pass the spider before the reason."""
        reason, before = spider_and_reason[-1] if reason is None else reason, request.meta
        hops, left = before.get("redirect_times", 0) + 1, before.get("redirect_ttl", self.max_redirect_times)
        if not left or hops > self.max_redirect_times:
            logger.debug("Discarding %s: max redirections reached", request)
            raise IgnoreRequest("max redirections reached")
        redirected.meta.update(
            redirect_times=hops,
            redirect_ttl=left - 1,
            redirect_urls=[*before.get("redirect_urls", ()), request.url],
            redirect_reasons=[*before.get("redirect_reasons", ()), reason],
        )
        redirected.dont_filter, redirected.priority = request.dont_filter, request.priority + self.priority_adjust
        logger.debug("Redirecting (%s) to %s from %s", reason, redirected, request)
        return redirected


class RedirectMiddleware(BaseRedirectMiddleware):
    def process_response(self, request: Request, response: Response, spider: Any = None) -> Request | Response:
        status, meta = response.status, request.meta
        if status not in _BECOMES_GET or meta.get("dont_redirect") or meta.get("handle_httpstatus_all"):
            return response
        of_spider = getattr(spider or getattr(self.crawler, "spider", None), "handle_httpstatus_list", ())
        written = response.headers.get("Location")
        if written is None or status in of_spider or status in meta.get("handle_httpstatus_list", ()):
            return response
        location = safe_url_string(written)
        url = urljoin(request.url, f"//{location.lstrip('/')}" if written.startswith(b"//") else location)
        target = urlsplit(url)
        if target.scheme not in _PORTS:
            return response
        if (fragment := urlsplit(request.url).fragment) and not target.fragment:
            url = target._replace(fragment=fragment).geturl()
        if _BECOMES_GET[status](request.method):
            return self._redirect(self._redirect_request_using_get(request, response, url), request, status)
        return self._redirect(self._build_redirect_request(request, response, url=url), request, status)


class MetaRefreshMiddleware(BaseRedirectMiddleware):
    enabled_setting = "METAREFRESH_ENABLED"

    def __init__(self, settings: BaseSettings) -> None:
        super().__init__(settings)
        self._ignore_tags = settings.getlist("METAREFRESH_IGNORE_TAGS")
        self._maxdelay = settings.getint("METAREFRESH_MAXDELAY")

    def process_response(self, request: Request, response: Response, spider: Any = None) -> Request | Response:
        if not isinstance(response, HtmlResponse) or request.method == "HEAD" or request.meta.get("dont_redirect"):
            return response
        delay, url = get_meta_refresh(response, ignore_tags=self._ignore_tags)
        if (
            not url
            or (delay or 0) >= self._maxdelay
            or {urlsplit(each).scheme for each in (url, request.url)} - {*_PORTS}
        ):
            return response
        return self._redirect(self._redirect_request_using_get(request, response, url), request, "meta refresh")

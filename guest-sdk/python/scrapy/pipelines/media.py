"""The base of the pipelines that download an item's files.

An item waits for one file at a time, parked with that file's request. So a job keeps it as it keeps any request.
"""

from __future__ import annotations

import inspect
import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from typing import Any, Self, TypedDict

from scrapy.http.request import NO_CALLBACK, Request
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.log import failure_to_exc_info
from scrapy.utils.misc import arg_to_iter
from twisted.python.failure import Failure

from wasmcrawl._project.parking import Park

logger = logging.getLogger(__name__)


class FileInfo(TypedDict):
    url: str
    path: str
    checksum: str | None
    status: str


FileInfoOrError = tuple[bool, Any]


class FileException(Exception):
    """A file could not be downloaded or saved."""


class _MediaRequestFiltered(FileException):
    """A file's request was refused, as one to another site is."""


async def _attempt(method: Any, *arguments: Any, **named: Any) -> Any:
    """Returns what a method gives, or its exception as a Failure that keeps no frame, and so no response, alive."""
    try:
        return await ensure_awaitable(method(*arguments, **named))
    except Exception as error:
        if not isinstance(error, FileException) and getattr(method, "__name__", "") != "media_failed":
            logger.exception(f"{getattr(method, '__qualname__', method)} failed")
        error.__cause__ = error.__context__ = None
        return Failure(error.with_traceback(None))


class MediaPipeline(ABC):
    LOG_FAILED_RESULTS: bool = True

    class SpiderInfo:
        def __init__(self, spider: Any) -> None:
            self.spider = spider
            #: These three go by the requests' fingerprints. A result in `downloaded` is a file's, or a Failure.
            self.downloaded: dict[bytes, Any] = {}
            self.downloading: set[bytes] = set()
            self.waiting: defaultdict[bytes, list[Any]] = defaultdict(list)

    def __init__(self, download_func: None = None, *, crawler: Any) -> None:
        self.crawler = crawler
        self._fingerprinter = crawler.request_fingerprinter
        self.allow_redirects = crawler.settings.getbool(self._setting("MEDIA_ALLOW_REDIRECTS"))
        self.handle_httpstatus_list = [*range(100, 300), *range(400, 600)] if self.allow_redirects else None

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        return cls(crawler=crawler)

    def _key_for_pipe(self, key: str, base_class_name: str | None = None, settings: Any = None) -> str:
        """Returns a setting's name with the class's name before it, unless the settings have nothing under that."""
        own = f"{type(self).__name__.upper()}_{key}"
        is_subclass = base_class_name not in (None, type(self).__name__)
        return own if is_subclass and (settings is None or settings.get(own) is not None) else key

    def _setting(self, key: str) -> str:
        return self._key_for_pipe(key, "MediaPipeline", self.crawler.settings)

    def open_spider(self, spider: Any = None) -> None:
        self.spiderinfo = self.SpiderInfo(self.crawler.spider)

    async def process_item(self, item: Any, spider: Any = None) -> Any:
        requests = list(arg_to_iter(self.get_media_requests(item, self.spiderinfo)))
        for request in requests:
            if not isinstance(request, Request):
                raise TypeError(f"get_media_requests must give requests, and gave a {type(request).__name__}")
        return await self._go_on(item, requests[::-1], [])

    async def _unpark(self, item: Any, state: Any, _: Request, outcome: Any) -> Any:
        await self._conclude(item, state[0][-1], outcome)
        return await self._go_on(item, *state)

    async def _go_on(self, item: Any, pending: list[Request], results: list[FileInfoOrError]) -> Any:
        """Takes the results of the pending requests, last first, and parks the item at one that needs a download."""
        info = self.spiderinfo
        while pending:
            request = pending[-1]
            fingerprint = self._fingerprinter.fingerprint(request)
            if fingerprint not in info.downloaded and not await self._is_settled(item, request, fingerprint):
                sent = request.replace(callback=NO_CALLBACK, errback=None)
                self._modify_media_request(sent)
                if self._can_park():
                    return Park(sent, (pending, results), key=f"{type(self).__qualname__}/{fingerprint.hex()}")
                await self._conclude(item, request, await self._download(sent))
            result = info.downloaded[fingerprint]
            if isinstance(result, Failure) and request.errback:
                result = await _attempt(request.errback, result)
            results.append((not isinstance(result, Failure), result))
            pending.pop()
        return await ensure_awaitable(self.item_completed(results, item, info))

    def _can_park(self) -> bool:
        """A subclass's own coroutine may go on after `await super().process_item()`, and then needs the item back."""
        process_item = type(self).process_item
        return process_item is MediaPipeline.process_item or not inspect.iscoroutinefunction(process_item)

    async def _download(self, request: Request) -> Any:
        try:
            return await self.crawler.engine.download_async(request)
        except Exception:
            return Failure()

    async def _is_settled(self, item: Any, request: Request, fingerprint: bytes) -> bool:
        """Returns whether `media_to_download` has given the result, which is then kept."""
        result = await _attempt(self.media_to_download, request, self.spiderinfo, item=item)
        if result is not None:
            self.spiderinfo.downloaded[fingerprint] = result
        return result is not None

    async def _conclude(self, item: Any, request: Request, outcome: Any) -> None:
        """Keeps the result of a download, unless another item that waited for the same one has."""
        info, fingerprint = self.spiderinfo, self._fingerprinter.fingerprint(request)
        if fingerprint in info.downloaded:
            return
        if isinstance(outcome, Failure):
            info.downloaded[fingerprint] = await _attempt(self.media_failed, outcome, request, info)
        else:
            info.downloaded[fingerprint] = await _attempt(self.media_downloaded, outcome, request, info, item=item)

    def _modify_media_request(self, request: Request) -> None:
        if self.handle_httpstatus_list:
            request.meta["handle_httpstatus_list"] = self.handle_httpstatus_list
        else:
            request.meta["handle_httpstatus_all"] = True

    @abstractmethod
    def get_media_requests(self, item: Any, info: SpiderInfo) -> Any:
        """Returns the requests for an item's files."""

    @abstractmethod
    def media_to_download(self, request: Request, info: SpiderInfo, *, item: Any = None) -> Any:
        """Returns a file's result if it needs no download, and None if it does."""

    @abstractmethod
    def media_downloaded(self, response: Any, request: Request, info: SpiderInfo, *, item: Any = None) -> Any:
        """Returns the result for a response of any status."""

    @abstractmethod
    def media_failed(self, failure: Failure, request: Request, info: SpiderInfo) -> Any:
        """Raises the error for a request that got no response, or returns a result in its place."""

    @abstractmethod
    def file_path(
        self, request: Request, response: Any = None, info: SpiderInfo | None = None, *, item: Any = None
    ) -> str:
        """Returns a file's path within the store."""

    def item_completed(self, results: list[FileInfoOrError], item: Any, info: SpiderInfo) -> Any:
        """Returns the item that goes on. Each result is True with a file's details, or False with a Failure."""
        for is_success, failure in results if self.LOG_FAILED_RESULTS else ():
            if not is_success and not failure.check(_MediaRequestFiltered):
                logger.error(f"{type(self).__name__} got no file for {item}", exc_info=failure_to_exc_info(failure))
        return item

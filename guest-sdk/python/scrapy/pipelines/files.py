"""The pipeline that saves the files of an item's `file_urls` under FILES_STORE."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import mimetypes
import os
import time
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any, ClassVar, NoReturn, Self
from urllib.parse import urlsplit

from itemadapter import ItemAdapter
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http.request import NO_CALLBACK, Request
from scrapy.pipelines._stores import (
    FilesStoreProtocol,
    FSFilesStore,
    FTPFilesStore,
    GCSFilesStore,
    S3FilesStore,
    StatInfo,
    learn_folders,
)
from scrapy.pipelines.media import FileException, FileInfo, FileInfoOrError, MediaPipeline, _MediaRequestFiltered
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import md5sum as _md5sum
from twisted.internet.defer import maybeDeferred
from twisted.python.failure import Failure
from wit_world.imports import media

__all__ = [
    "FSFilesStore",
    "FTPFilesStore",
    "FileException",
    "FilesPipeline",
    "FilesStoreProtocol",
    "GCSFilesStore",
    "S3FilesStore",
    "StatInfo",
    "_md5sum",
]

logger = logging.getLogger(__name__)

_DAY = 24 * 3600


def _url_hash(request: Request) -> str:
    return hashlib.sha1(request.url.encode(), usedforsecurity=False).hexdigest()


def _suffix(url: str) -> str:
    """Returns the first suffix that stands for a media type: the path's, the whole URL's, or one that fits the URL."""
    for text in (urlsplit(url).path, url):
        if (suffix := PurePosixPath(text).suffix) in mimetypes.types_map:
            return suffix
    media_type, _ = mimetypes.guess_type(url)
    return (media_type and mimetypes.guess_extension(media_type)) or ""


class FilesPipeline(MediaPipeline):
    MEDIA_NAME = "file"
    #: A file that is older than this many days is fetched again.
    EXPIRES = 90
    DEFAULT_FILES_URLS_FIELD = "file_urls"
    DEFAULT_FILES_RESULT_FIELD = "files"
    STORE_SCHEMES: ClassVar[dict[str, Any]] = {
        "": FSFilesStore,
        "file": FSFilesStore,
        "s3": S3FilesStore,
        "gs": GCSFilesStore,
        "ftp": FTPFilesStore,
    }
    #: The names of this kind of pipeline's settings start with this.
    _KIND = "FILES"

    def __init__(self, store_uri: str | os.PathLike[str], download_func: None = None, *, crawler: Any) -> None:
        if not store_uri:
            raise NotConfigured(f"{self._KIND}_STORE is not set, so {type(self).__name__} has nowhere to save")
        super().__init__(crawler=crawler)
        learn_folders(crawler.settings)
        self.store = self._get_store(os.fspath(store_uri))
        self.expires = crawler.settings.getint(self._setting(f"{self._KIND}_EXPIRES"), self.EXPIRES)
        self.files_urls_field = self._field("FILES_URLS_FIELD")
        self.files_result_field = self._field("FILES_RESULT_FIELD")

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        return cls(crawler.settings[f"{cls._KIND}_STORE"], crawler=crawler)

    def _field(self, name: str) -> str:
        """Returns a field's name from the settings, or else from the class."""
        setattr(self, name, default := getattr(self, name, getattr(self, f"DEFAULT_{name}")))
        field: str = self.crawler.settings.get(self._setting(name), default)
        return field

    def _get_store(self, uri: str) -> Any:
        scheme = urlsplit(uri).scheme if "://" in uri else ""
        if scheme not in self.STORE_SCHEMES:
            raise ValueError(f"{self._KIND}_STORE cannot be a {scheme}:// URL; name a folder")
        return self.STORE_SCHEMES[scheme](uri)

    def open_spider(self, spider: Any = None) -> None:
        super().open_spider(spider)
        if isinstance(self.store, FSFilesStore):
            self.store._prepare()

    def _modify_media_request(self, request: Request) -> None:
        super()._modify_media_request(request)
        # Code that reads the response gets it in memory, as a page. Otherwise a large file goes straight to disk.
        readers = ("media_downloaded", "file_downloaded")
        is_unread = all(getattr(type(self), name) is getattr(FilesPipeline, name) for name in readers)
        if is_unread and self._has_own_store() and self.store._folder is media.Folder.FILES:
            request.meta["for_files_store"] = True
            if self.crawler.settings.getpriority("DOWNLOAD_MAXSIZE"):
                with contextlib.suppress(ValueError):
                    request.meta.setdefault("download_maxsize", self.crawler.settings.getint("DOWNLOAD_MAXSIZE"))

    def _has_own_store(self) -> bool:
        return getattr(self.store.persist_file, "__func__", None) is FSFilesStore.persist_file

    def _requests_for(self, item: Any, field: str) -> list[Request]:
        urls = ItemAdapter(item).get(field, [])
        if not isinstance(urls, list):
            raise TypeError(f"{field} must be a list of URLs, and is a {type(urls).__name__}")
        return [Request(url, callback=NO_CALLBACK) for url in urls]

    def _add_results(self, results: list[FileInfoOrError], item: Any, field: str) -> Any:
        # An item whose class has no such field goes on without the results.
        with contextlib.suppress(KeyError):
            ItemAdapter(item)[field] = [details for is_success, details in results if is_success]
        return item

    def get_media_requests(self, item: Any, info: Any) -> Any:
        return self._requests_for(item, self.files_urls_field)

    def item_completed(self, results: list[FileInfoOrError], item: Any, info: Any) -> Any:
        return self._add_results(results, item, self.files_result_field)

    def file_path(self, request: Request, response: Any = None, info: Any = None, *, item: Any = None) -> str:
        return f"full/{_url_hash(request)}{_suffix(request.url)}"

    def inc_stats(self, *arguments: Any) -> None:
        """Counts a file under the status that is the last argument. Older projects pass the spider before it."""
        self.crawler.stats.inc_value("file_count")
        self.crawler.stats.inc_value(f"file_status_count/{arguments[-1]}")

    def _result(self, request: Request, path: str, checksum: str | None, status: str) -> FileInfo:
        logger.debug("File (%s): %s is at %s", status, request, path)
        return {"url": request.url, "path": path, "checksum": checksum, "status": status}

    def media_to_download(self, request: Request, info: Any, *, item: Any = None) -> Any:
        path = self.file_path(request, info=info, item=item)

        def if_fresh(stat: StatInfo | None) -> FileInfo | None:
            if not stat or time.time() - (stat.get("last_modified") or 0) >= self.expires * _DAY:
                return None
            self.inc_stats("uptodate")
            return self._result(request, path, stat.get("checksum"), "uptodate")

        # A path that cannot be looked up may still do once the response is known. If not, saving says why.
        return maybeDeferred(self.store.stat_file, path, info).addCallbacks(if_fresh, lambda _: None)

    def media_failed(self, failure: Failure, request: Request, info: Any) -> NoReturn:
        if failure.check(IgnoreRequest):
            logger.debug("File (filtered): %s: %s", request, failure.value)
            raise _MediaRequestFiltered(str(failure.value))
        logger.warning("File (unknown-error): %s was not downloaded: %s", request, failure.value)
        raise FileException(str(failure.value))

    async def media_downloaded(self, response: Any, request: Request, info: Any, *, item: Any = None) -> FileInfo:
        if response.status != 200:
            cure = "; MEDIA_ALLOW_REDIRECTS would follow it" if 300 <= response.status < 400 else ""
            logger.warning("File (code: %d): %s gave no %s%s", response.status, request, self.MEDIA_NAME, cure)
            raise FileException("download-error")
        if not (media.response_start(1) if getattr(response, "_is_live", False) else response.body):
            logger.warning("File (empty-content): %s gave an empty %s", request, self.MEDIA_NAME)
            raise FileException("empty-content")
        status = "cached" if "cached" in response.flags else "downloaded"
        self.inc_stats(status)
        try:
            path = self.file_path(request, response=response, info=info, item=item)
            checksum = await ensure_awaitable(self.file_downloaded(response, request, info, item=item))
        except FileException as error:
            logger.warning("File (error): %s was not saved: %s", request, error)
            raise
        except Exception as error:
            logger.exception("File (unknown-error): %s was not saved", request)
            raise FileException(str(error)) from error
        return self._result(request, path, checksum, status)

    async def file_downloaded(self, response: Any, request: Request, info: Any, *, item: Any = None) -> str:
        """Saves a response's body, and returns its checksum."""
        path = self.file_path(request, response=response, info=info, item=item)
        if self._has_own_store() and getattr(response, "_is_live", False):
            checksum: str = self.store._persist_response(path)
            return checksum
        await ensure_awaitable(self.store.persist_file(path, BytesIO(response.body), info))
        return _md5sum(BytesIO(response.body))

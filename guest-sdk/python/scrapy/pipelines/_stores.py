"""The places that media pipelines save into. The host writes the files, and only under FILES_STORE and IMAGES_STORE."""

from __future__ import annotations

import os
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any, NoReturn, Protocol, TypedDict, TypeVar

from componentize_py_types import Err
from scrapy.pipelines.media import FileException
from wit_world.imports import media

T = TypeVar("T")

_SETTINGS = {"FILES_STORE": media.Folder.FILES, "IMAGES_STORE": media.Folder.IMAGES}
#: These are the folders that the settings name. A store is told only its path.
_named: dict[Path, media.Folder] = {}


class StatInfo(TypedDict, total=False):
    checksum: str
    last_modified: float


class FilesStoreProtocol(Protocol):
    def persist_file(self, path: str, buf: BytesIO, info: Any, meta: Any = None, headers: Any = None) -> Any: ...

    def stat_file(self, path: str, info: Any) -> Any: ...


def _local(uri: str | os.PathLike[str]) -> str:
    return os.fspath(uri).removeprefix("file://")


def learn_folders(settings: Any) -> None:
    for name, folder in _SETTINGS.items():
        if settings.get(name):
            _named.setdefault(Path(os.path.abspath(_local(settings[name]))), folder)


def in_host(function: Callable[..., T], *arguments: Any, error: type[Exception] = FileException) -> T:
    """Calls the host, and raises its refusal as the failure of one file."""
    try:
        return function(*arguments)
    except Err as refusal:
        raise error(refusal.value) from None


class FSFilesStore:
    def __init__(self, basedir: str | os.PathLike[str]) -> None:
        self.basedir = _local(basedir)
        whole = Path(os.path.abspath(self.basedir))
        root = next((folder for folder in (whole, *whole.parents) if folder in _named), None)
        if root is None:
            raise ValueError(
                f"files cannot be saved in {self.basedir}; choose a folder within FILES_STORE or IMAGES_STORE"
            )
        self._folder, self._prefix = _named[root], "".join(f"{name}/" for name in whole.relative_to(root).parts)

    def _get_filesystem_path(self, path: str | os.PathLike[str]) -> Path:
        return Path(self.basedir, *os.fspath(path).split("/"))

    def _call(self, function: Callable[..., T], path: str | os.PathLike[str], *content: bytes) -> T:
        return in_host(function, self._folder, self._prefix + os.fspath(path), *content)

    def _prepare(self) -> None:
        media.prepare(self._folder)

    def _persist_response(self, path: str) -> str:
        """Saves the body of the call's response without copying it into the sandbox, and returns its checksum."""
        return self._call(media.save_response, path)

    def persist_file(
        self, path: str | os.PathLike[str], buf: BytesIO, info: Any, meta: Any = None, headers: Any = None
    ) -> None:
        self._call(media.save, path, buf.getvalue())

    def stat_file(self, path: str | os.PathLike[str], info: Any) -> StatInfo:
        found = self._call(media.stat, path)
        return {"checksum": found[0], "last_modified": found[1]} if found else {}


class S3FilesStore(FSFilesStore):
    """The host uploads these files, so there is no client here to subclass or to call."""


class _RemoteStore:
    def __new__(cls, uri: str) -> NoReturn:
        scheme = uri.partition(":")[0]
        raise ValueError(f"a media pipeline cannot upload to {scheme}://; save to a folder, or to s3://")


class GCSFilesStore(_RemoteStore):
    pass


class FTPFilesStore(_RemoteStore):
    pass

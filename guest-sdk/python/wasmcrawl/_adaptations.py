"""This module adjusts well-known packages in a Scrapy project, where they would reach outside the sandbox."""

import os
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from ._native import NO_NETWORK, NativeCodeError

#: The sandbox has no users, and this is the number of nobody.
_NOBODY = 65534


def _filelock() -> None:
    """It warns that it has no `fcntl`, but the sandbox has no file to lock."""
    warnings.filterwarnings("ignore", "only soft file lock")


def _requests(package: ModuleType) -> None:
    """A `ConnectionError` would be taken for the site's fault, and is often caught."""

    def send(_: object, request: Any, *__: object, **___: object) -> NoReturn:
        raise NativeCodeError(f"requests.Session().{request.method.lower()} cannot be used: {NO_NETWORK}")

    package.adapters.HTTPAdapter.send = send


def _tldextract(_: ModuleType) -> None:
    """It would download the list of suffixes and keep that in a file. This leaves it the list that it carries."""
    lists, cache = sys.modules.get("tldextract.suffix_list"), sys.modules.get("tldextract.cache")
    if not lists or not cache:
        return
    fetch = lists.find_first_response

    def find_first_response(kept: object, urls: list[str], *given: object, **named: object) -> object:
        return fetch(kept, [url for url in urls if url.startswith("file:")], *given, **named)

    vars(lists)["find_first_response"] = find_first_response
    cache.DiskCache.run_and_cache = lambda _, func, namespace, kwargs, hashed_argnames: func(**kwargs)


BEFORE_IMPORT: dict[str, Callable[[], None]] = {"filelock": _filelock}
#: Each of these is given its package when that has been imported.
AFTER_IMPORT: dict[str, Callable[[ModuleType], None]] = {"requests": _requests, "tldextract": _tldextract}


def add_user_ids() -> None:
    """Packages such as platformdirs take any system but Windows to have these."""
    for name in ("getuid", "geteuid", "getgid", "getegid"):
        vars(os).setdefault(name, lambda: _NOBODY)

"""This module knows where things are among a plugin's files, and points Python at them as an instance starts."""

import functools
import os
import sys
from importlib.machinery import FileFinder

from . import _stand_ins
from ._bytecode import CachedLoader

STANDARD_LIBRARY = "/python"
#: This folder holds the SDK and the bundled packages.
SITE = "/python/site-packages"
#: This folder holds what `requirements.txt` lists.
PACKAGES = "/packages"
#: This folder holds what a Scrapy project imports without listing it, from the user's own Python.
BORROWED = f"{PACKAGES}/borrowed"
#: A Scrapy project that is run from its source sets this to its own folder.
PROJECT = "/project/"
#: This file holds the path of the plugin's own folder.
_ENTRY = "/entry"


def is_authors(file: str) -> bool:
    return file.startswith(PROJECT)


@functools.cache
def mount() -> None:
    with open(_ENTRY, encoding="utf-8") as entry:
        folder = entry.read()
    os.chdir(folder)
    sys.path[:] = [STANDARD_LIBRARY, folder, os.path.dirname(folder), PACKAGES, SITE]
    if os.path.isdir(BORROWED):
        sys.path.append(BORROWED)
    sys.path_hooks.insert(0, FileFinder.path_hook((CachedLoader, [".py"])))
    sys.path_importer_cache.clear()
    _stand_ins.install([PACKAGES, BORROWED], is_authors)

"""This module decides which imports get a stand-in, and lets code that can do without one take its own way."""

import dis
import functools
import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType

from . import _adaptations
from ._native import NO_NETWORK, StandInLoader

NO_DATABASE = "the sandbox can reach no database or service; run such a pipeline with --native-pipelines"
NO_BROWSER = "the sandbox cannot start a browser; yield a Request with meta['playwright'], or set RENDER"
_NOT_BUILT = "that part of the standard library does not exist in the sandbox"
_UNLISTED = "only Scrapy itself would have brought it; list it in a requirements.txt beside scrapy.cfg"
_NATIVE = "it needs native code, and the sandbox runs only pure Python"


def _by_module(groups: Mapping[str, str]) -> dict[str, str]:
    return {module: reason for reason, modules in groups.items() for module in modules.split()}


_STANDARD = _by_module(
    {
        NO_NETWORK: "ssl",
        _NOT_BUILT: "bz2 ctypes curses fcntl grp lzma mmap pty pwd readline resource syslog termios tkinter tty turtle",
    }
)
#: A Scrapy project may import these without listing them.
_WELL_KNOWN = _by_module(
    {
        NO_NETWORK: "aiohttp cloudscraper curl_cffi httplib2 httpx paramiko pycurl requests treq urllib3 websocket "
        "websockets",
        NO_DATABASE: "MySQLdb asyncpg boto3 botocore bson cassandra confluent_kafka cx_Oracle elasticsearch gridfs "
        "kafka mongoengine motor mysql neo4j oracledb pika psycopg psycopg2 pymongo pymssql pymysql pyodbc redis "
        "sentry_sdk",
        NO_BROWSER: "playwright pyppeteer scrapy_selenium selenium undetected_chromedriver webdriver_manager",
        _UNLISTED: "certifi defusedxml filelock h2 idna platformdirs protego queuelib service_identity tldextract zope",
        _NATIVE: "Crypto Cryptodome OpenSSL PIL cryptography cv2 matplotlib numpy pandas psutil pyarrow pyproj scipy "
        "shapely",
    }
)


def is_scrapy_project() -> bool:
    return os.path.exists("/scrapy.json")


def _catches_import_error(frame: FrameType) -> bool:
    """Returns whether a frame is in a `try` or a `with`, and its code names the error of a missing module."""
    if not {"ImportError", "ModuleNotFoundError"}.intersection(frame.f_code.co_names):
        return False
    return any(entry.start <= frame.f_lasti < entry.end for entry in dis.Bytecode(frame.f_code).exception_entries)  # type: ignore[attr-defined]


def _importers() -> Iterator[FrameType]:
    """Yields the callers, innermost first, that are not part of importing itself."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if "importlib" not in frame.f_code.co_filename and frame.f_globals is not globals():
            yield frame


class _Optional(ModuleSpec):
    """This spec is of a stand-in, which is missing to an importer that is ready for that."""

    def __init__(self, name: str, reason: str, is_authors: Callable[[str], bool]) -> None:
        super().__init__(name, StandInLoader(reason), is_package=True)  # type: ignore[arg-type]
        self._reason, self._is_authors = reason, is_authors

    def _is_probed(self) -> bool:
        """Returns whether the importer is ready for an error, or is a module of a package whose own importer is."""
        for depth, importer in enumerate(_importers()):
            if self._is_authors(importer.f_code.co_filename):
                # An author's pipeline that turned itself off for want of its database would lose items silently.
                return not depth and self._reason != NO_DATABASE and _catches_import_error(importer)
            # The SDK imports on an author's behalf, and catches the error only to explain it.
            if importer.f_globals.get("__name__", "").startswith(("wasmcrawl.", "scrapy.")):
                break
            if _catches_import_error(importer):
                return True
            if importer.f_code.co_name != "<module>":
                break
        return False

    def refuse_probe(self) -> None:
        if self._is_probed():
            raise ModuleNotFoundError(f"{self.name} cannot be used: {self._reason}", name=self.name)

    @property
    def _initializing(self) -> bool:
        """Python reads this at every import of a module that is already loaded, when it asks no finder."""
        self.refuse_probe()
        return False

    @_initializing.setter
    def _initializing(self, _: bool) -> None:
        pass


class _Finder:
    def __init__(self, reasons: dict[str, str], is_authors: Callable[[str], bool]) -> None:
        self.reasons, self._is_authors = reasons, is_authors

    def find_spec(self, name: str, path: object = None, *_: object) -> ModuleSpec | None:
        module = name
        while module and module not in self.reasons:
            module = module.rpartition(".")[0]
        # A module that a real package lacks is simply missing.
        if not module or module != name and not isinstance(getattr(sys.modules[module], "__spec__", None), _Optional):
            return None
        if sys._getframe(2).f_code.co_name == "find_spec":
            # The caller only asks `importlib.util` whether the module is there.
            return None
        spec = _Optional(name, self.reasons[module], self._is_authors)
        spec.refuse_probe()
        return spec


class _Guard:
    """A pure package may fail as it is imported, for want of a native one. This class then makes it a stand-in."""

    def __init__(self, folder: str, finder: _Finder) -> None:
        self._folder, self._finder = folder, finder

    def find_spec(self, name: str, path: object = None, *_: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if path is None else None
        if spec and spec.loader and (spec.origin or "").startswith(self._folder):
            spec.loader.exec_module = functools.partial(self._run, spec.loader.exec_module)  # type: ignore[method-assign]
        return spec

    def _run(self, run: Callable[[ModuleType], None], module: ModuleType) -> None:
        name = module.__name__
        try:
            if prepare := _adaptations.BEFORE_IMPORT.get(name):
                prepare()
            run(module)
            if adapt := _adaptations.AFTER_IMPORT.get(name):
                adapt(module)
        except Exception as error:
            # Such an error names a package that could be listed, or is an importer's own answer.
            if isinstance(error, ModuleNotFoundError):
                raise
            for part in [part for part in sys.modules if f"{part}.".startswith(f"{name}.")]:
                del sys.modules[part]
            self._finder.reasons[name] = f"it cannot be imported in the sandbox ({type(error).__name__}: {error})"
            importlib.import_module(name)


def install(folders: list[str], is_authors: Callable[[str], bool]) -> None:
    """Adds the stand-ins. The folders hold packages, and the later ones lie inside the first.

    Each line of a folder's `native.txt` is a module that could not be installed, and the reason.
    """
    first = _Finder({}, is_authors)
    for listing in filter(os.path.exists, (f"{folder}/native.txt" for folder in folders)):
        with open(listing, encoding="utf-8") as lines:
            for module, reason in (line.strip().split(" ", 1) for line in lines):
                first.reasons[module] = NO_DATABASE if _WELL_KNOWN.get(module) == NO_DATABASE else reason
    sys.meta_path.insert(0, first)
    # For any other plugin, such an import fails the build.
    if is_scrapy_project():
        first.reasons |= _STANDARD
        _adaptations.add_user_ids()
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Guard(folders[0], first))
        sys.meta_path.append(_Finder(_WELL_KNOWN, is_authors))

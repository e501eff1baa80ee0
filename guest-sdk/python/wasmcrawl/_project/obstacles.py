"""This module finds what would stand in a spider's way, for `wasmcrawl doctor`. It calls none of its code."""

import ast
import functools
import importlib
import inspect
import linecache
import opcode
import re
import sys
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from scrapy.settings import BaseSettings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object

from .. import _errors, _mount
from .._native import NO_NETWORK, StandInLoader
from .._stand_ins import NO_BROWSER, NO_DATABASE

_PROCESSES = "the sandbox has no threads or processes"
_FILES = "the sandbox cannot write files; yield items"
_CALLS = "get post put patch delete head request Session session Client AsyncClient ClientSession"
#: Each module that reaches outside, with the reason and the names in it that do so. No names stands for all.
_OUTSIDE = {
    **dict.fromkeys(("requests", "httpx", "aiohttp", "requests_cache"), (NO_NETWORK, f"{_CALLS} CachedSession")),
    "urllib.request": (NO_NETWORK, "urlopen urlretrieve build_opener"),
    "urllib3": (NO_NETWORK, "PoolManager request"),
    "http.client": (NO_NETWORK, "HTTPConnection HTTPSConnection"),
    "socket": (NO_NETWORK, "socket create_connection gethostbyname getaddrinfo"),
    "sqlalchemy": (NO_DATABASE, "create_engine"),
    "selenium": (NO_BROWSER, "Chrome Firefox Edge Safari Remote WebDriver"),
    **dict.fromkeys(("smtplib", "ftplib", "cloudscraper"), (NO_NETWORK, "")),
    **dict.fromkeys(("pymongo", "psycopg", "pymysql", "mysql", "redis", "boto3", "elasticsearch"), (NO_DATABASE, "")),
    **dict.fromkeys(("subprocess", "multiprocessing"), (_PROCESSES, "")),
    "threading": (_PROCESSES, "Thread Timer"),
    "concurrent": (_PROCESSES, "ThreadPoolExecutor ProcessPoolExecutor"),
    "sqlite3": (_FILES, "connect"),
    "_sqlite3": (_FILES, "connect"),
    "tempfile": (_FILES, "NamedTemporaryFile TemporaryFile TemporaryDirectory mkdtemp mkstemp"),
}
_WRITING_METHODS = {"write_text", "write_bytes", "makedirs", "mkdir"}
_OPENS_TO_WRITE = re.compile(r"""(\bopen\(.*(,\s*|mode=)|\.open\()["'][wax][bt+]{0,2}["']""")
_VERDICTS = ("fails if it takes a certain branch", "will fail")
_BROWSERS = ("camoufox", "selenium", "splash", "puppeteer", "pyppeteer")
_BUILT_IN = ("scrapy.", "scrapy_playwright.")
_TABLES = {
    "ITEM_PIPELINES": "pipeline",
    "DOWNLOADER_MIDDLEWARES": "downloader middleware",
    "SPIDER_MIDDLEWARES": "spider middleware",
    "EXTENSIONS": "extension",
    "ADDONS": "add-on",
}


class _Use(NamedTuple):
    name: str
    #: A semicolon parts the reason from its cure, if it has one.
    reason: str
    place: str
    #: No condition stands between a method of the class and the use.
    is_certain: bool

    def __str__(self) -> str:
        return f"uses {self.name} in {self.place}: {self.reason.partition('; ')[0]}"


def _obstacle(what: str, cure: str, *, is_certain: bool = True) -> dict[str, Any]:
    return {"what": what, "cure": cure, "is_certain": is_certain}


@functools.cache
def _stand_in_reason(module: str) -> str | None:
    try:
        spec = (sys.modules.get(module) or importlib.import_module(module.partition(".")[0])).__spec__
    except Exception:
        return None
    return spec.loader._reason if spec and isinstance(spec.loader, StandInLoader) else None


def _module_use(module: str, names: set[str]) -> tuple[str, str] | None:
    """Returns what code with these names does with a module that it may not, and why not."""
    if reason := _stand_in_reason(module):
        return module, reason
    for known, (reason, calls) in _OUTSIDE.items():
        if f"{module}.".startswith(f"{known}.") or known == f"{module}.request" and "request" in names:
            if not calls:
                return known, reason
            if used := sorted(names & set(calls.split())):
                return f"{known}.{used[0]}", reason
    return None


def _value_use(value: Any, names: set[str]) -> tuple[str, str] | None:
    if isinstance(value, ModuleType):
        return _module_use(value.__name__, names)
    if isinstance(value, type) and "_reason" in vars(value):
        return value.__name__, value._reason  # type: ignore[attr-defined]
    if callable(value) and not (isinstance(value, type) and issubclass(value, BaseException)):
        return _module_use(str(getattr(value, "__module__", "")), {getattr(value, "__name__", "")})
    return None


def _imported_within(code: CodeType) -> Iterator[str]:
    pairs = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    return (code.co_names[index] for operation, index in pairs if operation == opcode.opmap["IMPORT_NAME"])


def _opens_to_write(code: CodeType) -> bool:
    lines = {line for _, _, line in code.co_lines() if line}
    return any(_OPENS_TO_WRITE.search(linecache.getline(code.co_filename, line)) for line in lines)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _functions_of(kind: type) -> Iterator[FunctionType]:
    """Yields the methods that a class has from the project's own code."""
    for value in {name: value for base in reversed(kind.__mro__) for name, value in vars(base).items()}.values():
        if isinstance(value, staticmethod | classmethod | property):
            value = value.fget if isinstance(value, property) else value.__func__
        if isinstance(value, FunctionType) and _mount.is_authors(value.__code__.co_filename):
            yield value


@functools.cache
def _examined(function: FunctionType) -> tuple[list[tuple[str, str, str]], list[tuple[str, FunctionType]]]:
    """Returns what a function uses that cannot work, with the reason, and the project's functions that it may call.

    Each comes after the word by which the function refers to it.
    """
    codes = list(_codes(function.__code__))
    names = {name for code in codes for name in code.co_names}
    values = {name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())}
    for module in [value for value in values.values() if isinstance(value, ModuleType)]:
        if _mount.is_authors(vars(module).get("__file__") or ""):
            values = {name: vars(module)[name] for name in sorted(names & vars(module).keys())} | values

    found = {word: _value_use(value, names) for word, value in values.items()}
    found |= {name: _module_use(name, names) for code in codes for name in _imported_within(code) if name}
    found |= {name: (name, _FILES) for name in sorted(names & _WRITING_METHODS)}
    if "open" in names and any(map(_opens_to_write, codes)):
        found["open"] = "open", _FILES

    called = [(word, value) for word, value in values.items() if isinstance(value, FunctionType)]
    for word, kind in values.items():
        methods = _functions_of(kind) if isinstance(kind, type) else ()
        called += [(word, method) for method in methods if method.__name__ in names | {"__init__"}]
    uses = [(word, *use) for word, use in found.items() if use]
    return uses, [(word, each) for word, each in called if _mount.is_authors(each.__code__.co_filename)]


def _words_outside_branches(node: ast.AST) -> Iterator[str]:
    yield from (
        word for field in ("id", "attr", "name", "module") if isinstance(word := getattr(node, field, None), str)
    )
    for child in [node.test] if isinstance(node, ast.If | ast.IfExp) else ast.iter_child_nodes(node):
        if not isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from _words_outside_branches(child)
        if isinstance(child, ast.If) and any(isinstance(inner, ast.Return | ast.Continue) for inner in ast.walk(child)):
            return


@functools.cache
def _always_reaches(function: FunctionType, word: str) -> bool:
    """Returns whether a function has a word outside its branches, and before any that returns."""
    try:
        return word in _words_outside_branches(ast.parse(textwrap.dedent(inspect.getsource(function.__code__))))
    except (OSError, SyntaxError):
        return False


@functools.cache
def _uses(kind: type) -> list[_Use]:
    """Returns one use for each reason why some code of a class cannot work. One that is certain is preferred."""
    bases: list[Any] = [base for base in kind.__mro__[1:] if "_reason" in vars(base)]
    found = [_Use(base.__name__, base._reason, "its bases", is_certain=True) for base in bases]
    #: Each function that is reached, with the calls that lead to it.
    routes: dict[FunctionType, list[tuple[FunctionType, str]]] = {method: [] for method in _functions_of(kind)}
    reached = list(routes)
    for function in reached:
        (uses, called), code = _examined(function), function.__code__
        place = f"{code.co_name} at {code.co_filename.removeprefix(_mount.PROJECT)}:{code.co_firstlineno}"
        for word, name, reason in uses:
            is_certain = all(_always_reaches(*step) for step in (*routes[function], (function, word)))
            found.append(_Use(name, reason, place, is_certain))
        for word, each in called:
            if each not in routes:
                routes[each] = [*routes[function], (function, word)]
                reached.append(each)
    return list({use.reason: use for use in sorted(found[::-1], key=lambda use: use.is_certain)}.values())


def _name_of(component: Any) -> str:
    return component if isinstance(component, str) else f"{component.__module__}.{component.__name__}"


@functools.cache
def _of_component(entry: Any, noun: str) -> list[dict[str, Any]]:
    subject = f"its {noun} {_name_of(entry)}"
    cure = "add --native-pipelines" if noun == "pipeline" else f"leave that {noun} out, or do without what it uses"
    try:
        component = load_object(entry)
    except Exception as error:
        if noun == "pipeline":
            cure = "correct the import, or add --native-pipelines if your own Python has that module"
        return [_obstacle(f"will not start: {subject} cannot be imported: {_errors._message(error)}", cure)]
    if not isinstance(component, type):
        return []
    if "_reason" in vars(component):
        return [_obstacle(f"will not start: {subject} cannot be used: {component._reason}", cure)]  # type: ignore[attr-defined]
    verdicts = ("may need --native-pipelines", "needs --native-pipelines") if noun == "pipeline" else _VERDICTS
    return [
        _obstacle(f"{verdicts[use.is_certain]}: {subject} {use}", cure, is_certain=use.is_certain)
        for use in _uses(component)
    ]


def _of_downloads(settings: BaseSettings) -> Iterator[dict[str, Any]]:
    tables = (settings.getdict(table) for table in ("DOWNLOAD_HANDLERS", "DOWNLOADER_MIDDLEWARES"))
    handlers, middlewares = tables
    own = sorted({_name_of(each) for each in handlers.values() if each and not _name_of(each).startswith(_BUILT_IN)})
    parts = [*own, *(_name_of(key) for key, order in middlewares.items() if order is not None)]
    if browsers := [part for part in parts if any(word in part.split(".")[0] for word in _BROWSERS)]:
        cure = "give its requests meta['playwright'] or set RENDER, or run it with Scrapy"
        yield _obstacle(f"needs a browser of its own, which is never started: it uses {browsers[0]}", cure)
    elif own:
        what = f"has the download handler {own[0]}, which is ignored: its requests go to the site as plain HTTP"
        yield _obstacle(what, "run it with Scrapy, or take that out of DOWNLOAD_HANDLERS")


def of_spider(spider: type, settings: BaseSettings) -> list[dict[str, Any]]:
    found = list(_of_downloads(settings))
    for use in _uses(spider):
        cure = use.reason.partition("; ")[2] or "do without it, or run this spider with Scrapy"
        found.append(_obstacle(f"{_VERDICTS[use.is_certain]}: it {use}", cure, is_certain=use.is_certain))
    for table, noun in _TABLES.items():
        for entry in build_component_list(settings.getdict(table)):
            found += _of_component(entry, noun)
    return found

"""This module finds the author's imports that cannot work, so that the build fails and not the crawl."""

import ast
import importlib
import linecache
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ._mount import is_authors
from ._native import NO_NETWORK
from ._stand_ins import is_scrapy_project

_CANNOT_WORK = {
    NO_NETWORK: "socket ssl requests httpx aiohttp urllib3 urllib.request "
    "http.client ftplib smtplib selenium playwright pymongo psycopg2 psycopg redis boto3",
    "the sandbox has no threads or processes": "threading subprocess multiprocessing concurrent",
}
_REASONS = {module: reason for reason, modules in _CANNOT_WORK.items() for module in modules.split()}

#: An import at the start of a line runs with its module. Only other imports, and refused ones, are worth a parse.
_PLAIN_IMPORT = re.compile(rf"(import|from) (?!.*\b({'|'.join(_REASONS)}|(urllib|http) import)\b)[^;\\]*$".encode())


def _reason(name: str) -> str | None:
    return next((reason for module, reason in _REASONS.items() if f"{name}.".startswith(f"{module}.")), None)


def explained(error: BaseException) -> str:
    """Returns an error's message, with the cure if a module is missing."""
    if not isinstance(error, ModuleNotFoundError) or "cannot be used" in str(error):
        return str(error)
    if reason := _reason(error.name or ""):
        return f"{error.name} cannot be imported: {reason}"
    if (error.name or "").lstrip("_").split(".")[0] in sys.stdlib_module_names:
        return f"{error}: that part of the standard library does not exist in the sandbox"
    neighbour = "scrapy.cfg" if is_scrapy_project() else "the plugin's main.py"
    return f"{error}: list its package in a requirements.txt beside {neighbour}; only pure-Python packages work"


def _imports(node: ast.AST, is_guarded: bool = False) -> Iterator[tuple[str, int, bool]]:
    """Yields each module that the code may import, its line, and whether a failure is expected there."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, node.lineno, is_guarded) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        yield module, node.lineno, is_guarded
        yield from ((f"{module}{'.' * bool(node.module)}{alias.name}", node.lineno, True) for alias in node.names)
    is_guarded |= isinstance(node, ast.Try) or isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test)
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _imports(child, is_guarded)


def _doubtful_imports(file: str) -> list[tuple[str, int, bool]]:
    source = Path(file).read_bytes()
    if all(_PLAIN_IMPORT.match(line) for line in source.splitlines() if b"import" in line):
        return []
    return list(_imports(ast.parse(source, file)))


def _refusal(message: str, file: str, line: int) -> SyntaxError:
    return SyntaxError(message, (file, line, None, linecache.getline(file, line)))


def refuse_listed(file: str) -> list[tuple[str, int, bool]]:
    """Refuses the imports in a file that can never work, and returns those that are still in doubt."""
    imports = _doubtful_imports(file)
    for name, line, is_guarded in imports:
        if (reason := _reason(name)) and (not is_guarded or name in ("urllib.request", "http.client")):
            raise _refusal(f"{name} cannot be imported: {reason}", file, line)
    return imports


def try_all() -> None:
    """Imports now what the author's functions would import when they run."""
    done: set[str] = set()
    while modules := [module for name, module in list(sys.modules.items()) if name not in done]:
        done |= sys.modules.keys()
        for module in modules:
            file = getattr(module, "__file__", None) or ""
            for name, line, is_guarded in refuse_listed(file) if is_authors(file) else ():
                try:
                    importlib.import_module(name, module.__package__)
                except ModuleNotFoundError as error:
                    if not is_guarded:
                        raise _refusal(explained(error), file, line) from None
                except Exception:
                    if not is_guarded:
                        raise

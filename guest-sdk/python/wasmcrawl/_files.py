"""This module holds the data files of a plugin's packages, such as time zones. The sandbox has no files, so
they are packed.
"""

import builtins
import contextlib
import importlib
import io
import os
import stat
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

#: This is where the compiler shows the packages.
PACKAGES = "/2"

_packed: dict[str, bytes] = {}
_open, _stat = io.open, os.stat


def _find(path: object) -> bytes | None:
    return _packed.get(os.path.normpath(path)) if isinstance(path, str | Path) else None


def _open_packed(file: Any, mode: str = "r", buffering: int = -1, *given: Any, **options: Any) -> Any:
    content = _find(file)
    if content is None or set(mode) - set("rbt"):
        return _open(file, mode, buffering, *given, **options)
    return io.BytesIO(content) if "b" in mode else io.TextIOWrapper(io.BytesIO(content), *given, **options)


def _stat_packed(path: Any, **options: Any) -> os.stat_result:
    content = _find(path)
    if content is None:
        return _stat(path, **options)
    return os.stat_result((stat.S_IFREG | 0o444, 0, 0, 1, 0, 0, len(content), 0, 0, 0))


def _get_data(_: object, path: str) -> Any:
    with _open_packed(path, "rb") as file:
        return file.read()


def pack() -> None:
    for folder, _, names in os.walk(PACKAGES):
        if folder == PACKAGES or ".dist-info" in folder:
            continue
        data = [Path(folder, name) for name in names if not name.endswith((".py", ".pyi", ".typed"))]
        _packed.update((str(path), path.read_bytes()) for path in data)
        # `importlib.resources` reaches a file through the package that holds it.
        if data and "__init__.py" in names:
            with contextlib.suppress(Exception):
                importlib.import_module(".".join(Path(folder).relative_to(PACKAGES).parts))
    if not _packed:
        return
    # What reading them would import when it is too late.
    for name in ("gzip", "importlib.resources._adapters", "importlib.readers"):
        importlib.import_module(name)
    vars(builtins)["open"] = vars(io)["open"] = _open_packed
    vars(os)["stat"] = _stat_packed
    SourceFileLoader.get_data = _get_data  # type: ignore[method-assign, assignment]

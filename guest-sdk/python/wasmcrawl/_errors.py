"""This module turns an exception into a message and a traceback, in terms of the author's own files."""

import contextlib
import errno
import itertools
import os
import traceback

from componentize_py_types import Err
from wit_world.imports import host

from . import _mount
from ._imports import explained
from ._json import whole
from ._mount import SITE, STANDARD_LIBRARY, is_authors
from ._stand_ins import is_scrapy_project

_HIDDEN = (f"{SITE}/wasmcrawl/", "/world/", "<frozen importlib", "/python/importlib/__init__.py")


def _is_unseen(file: str) -> bool:
    path = os.path.abspath(file)
    return not is_authors(path) or "/." in path[len(_mount.PROJECT) - 1 :]


def _message(error: BaseException) -> str:
    """Returns the message, with the author's file and line."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        message = error.msg
        places.append((error.filename, error.lineno or 0))
    else:
        message = str(error.value) if isinstance(error, Err) else f"{type(error).__name__}: {explained(error)}"
    if isinstance(error, OSError) and error.errno == errno.EROFS:
        message += ": a plugin can only read its files; yield items, or keep values in wasmcrawl.store"
    if isinstance(error, FileNotFoundError) and is_scrapy_project() and _is_unseen(str(error.filename)):
        message += ": a spider sees only its project's folder, and no name there that starts with a dot"
    own = [f" (at {file.removeprefix(_mount.PROJECT)}:{line})" for file, line in places if is_authors(file)]
    return message + "".join(own[-1:])


def _traceback(error: BaseException) -> str:
    """Returns Python's traceback without the SDK's frames, or nothing if it would name no file."""
    summary = traceback.TracebackException.from_exception(error, lookup_lines=False)
    chained = [summary]
    for one in chained:
        shown = (frame for frame in one.stack if not frame.filename.startswith(_HIDDEN))
        # The standard library's frames come first only where the SDK has called it.
        one.stack[:] = itertools.dropwhile(lambda frame: frame.filename.startswith(STANDARD_LIBRARY), shown)
        chained += filter(None, (one.__cause__, one.__context__, *(one.exceptions or ())))
    if not summary.stack and not isinstance(error, SyntaxError):
        # An error from a native pipeline has its traceback as a note.
        return "\n".join(getattr(error, "__notes__", ())).replace(f'File "{_mount.PROJECT}', 'File "')
    text = "".join(summary.format())
    return text.replace(f'File "{_mount.PROJECT}', 'File "').replace("\ncomponentize_py_types.Err: ", "\nError: ")


def report(error: BaseException) -> str:
    """Gives the host the traceback, and returns the message that the call is to fail with."""
    with contextlib.suppress(Exception):
        host.traceback(whole(_traceback(error)))
    return whole(_message(error))

"""This module lets pass the two writes that projects make as they load, and whose loss costs no item.

They make a folder for their output, which the host makes itself for a feed or a store, and they log to a file.
"""

import errno
import io
import logging
import os
from typing import Any

from .. import _native

_mkdir, _open_log = os.mkdir, logging.FileHandler._open


def _make_no_folder(path: Any, *given: Any, **named: Any) -> None:
    try:
        _mkdir(path, *given, **named)
    except OSError as error:
        # The parent may be one that was not made either, or that the sandbox does not see.
        if error.errno not in (errno.EROFS, errno.ENOENT):
            raise
        if os.path.exists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path) from None


class _Discarding(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


def _open_no_log(handler: logging.FileHandler) -> Any:
    try:
        return _open_log(handler)
    except OSError as error:
        if error.errno != errno.ENOENT and not _native.reaches_outside(error):
            raise
    # The handler is not ready yet, and a logger may already have it.
    handler.stream = stream = _Discarding()  # type: ignore[assignment]
    logging.warning("%s is not written, as the sandbox cannot; LOG_FILE has the whole log", handler.baseFilename)
    return stream


def allow() -> None:
    os.mkdir = _make_no_folder
    logging.FileHandler._open = _open_no_log  # type: ignore[assignment,method-assign]

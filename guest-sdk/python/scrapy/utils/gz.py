"""This module unpacks gzip files."""

import gzip
import io
import zlib
from typing import Any


class _DecompressionMaxSizeExceeded(ValueError):
    """The file holds more than the caller allows."""


def gunzip(data: bytes, *, max_size: int = 0) -> bytes:
    """Returns as much as can be unpacked, even of a file that is cut off or fails its checksum."""
    unpacked = bytearray()
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        try:
            while chunk := file.read1(1 << 16):
                unpacked += chunk
                if 0 < max_size < len(unpacked):
                    raise _DecompressionMaxSizeExceeded(f"the file holds more than {max_size} bytes")
        except (OSError, EOFError, zlib.error):
            if not unpacked:
                raise
    return bytes(unpacked)


def gzip_magic_number(response: Any) -> bool:
    return bool(response.body.startswith(b"\x1f\x8b\x08"))

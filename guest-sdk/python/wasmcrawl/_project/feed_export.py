"""This module runs an exporter for one file of a feed, and collects its bytes for the host."""

import io
from collections.abc import Iterable
from typing import Any

from scrapy.exporters import CsvItemExporter
from scrapy.extensions.postprocessing import PostProcessingManager
from scrapy.utils.misc import build_from_crawler
from wit_world.imports import feeds

from wasmcrawl._json import whole

from .feed_options import FeedOptions


class _FeedFile(io.BytesIO):
    """This file holds only what the host has not taken yet, so an exporter can seek no further back."""

    mode = "wb"

    def __init__(self, name: str, offset: int) -> None:
        super().__init__()
        self.name, self._offset = name, offset

    def tell(self) -> int:
        return self._offset + super().tell()

    def seek(self, position: int, whence: int = io.SEEK_SET, /) -> int:
        if whence == io.SEEK_SET:
            position -= self._offset
            if position < 0:
                raise io.UnsupportedOperation("an exporter cannot go back to what the feed has been given")
        return self._offset + super().seek(position, whence)

    def truncate(self, size: int | None = None, /) -> int:
        return self._offset + super().truncate(None if size is None else size - self._offset)

    def close(self) -> None:
        """Does nothing, since the host has yet to take the last bytes."""

    def take(self) -> bytes:
        content = self.getvalue()
        self._offset += len(content)
        super().seek(0)
        super().truncate()
        return content


class _GuardedRows:
    """This CSV writer has the host's guard against cells that a spreadsheet would run."""

    def __init__(self, writer: Any) -> None:
        self._writer, self.dialect = writer, writer.dialect

    def writerow(self, row: Iterable[Any]) -> Any:
        return self._writer.writerow(feeds.defuse(whole(cell)) if isinstance(cell, str) else cell for cell in row)

    def writerows(self, rows: Iterable[Iterable[Any]]) -> None:
        for row in rows:
            self.writerow(row)


class FileExport:
    """This is one exporter with its post-processing. `offset` is the length of the file that it adds to."""

    def __init__(self, feed: FeedOptions, crawler: Any, name: str, offset: int) -> None:
        self._file = _FeedFile(name, offset)
        plugins = feed.options.get("postprocessing")
        self._target: Any = PostProcessingManager(plugins, self._file, feed.options) if plugins else self._file
        self._exporter = build_from_crawler(feed.exporter_class, crawler, self._target, **feed.exporter_arguments())
        if isinstance(self._exporter, CsvItemExporter) and hasattr(getattr(self._exporter, "csv_writer", 0), "dialect"):
            self._exporter.csv_writer = _GuardedRows(self._exporter.csv_writer)
        self._has_started, self._offered, self._written = False, 0, 0

    def start(self) -> None:
        if not self._has_started:
            self._exporter.start_exporting()
            self._has_started = True

    def write(self, item: Any) -> None:
        self._offered += 1
        self._exporter.export_item(item)
        self._written += 1

    def finish(self) -> None:
        if self._offered and not self._written:
            raise ValueError(f"{type(self._exporter).__name__} failed on every item")
        self._exporter.finish_exporting()
        self._target.close()

    def take(self) -> bytes:
        return self._file.take()

"""This module decides how each feed is written.

Where it can, a feed keeps to one of the host's formats, which stay valid and lose no field, and Python only spells each
item. Any other feed is written by its exporter.
"""

import io
from collections.abc import Mapping
from pyexpat import ExpatError, ParserCreate
from typing import Any

from scrapy.exporters import CsvItemExporter, JsonItemExporter, JsonLinesItemExporter, XmlItemExporter
from scrapy.extensions.postprocessing import GzipPlugin
from scrapy.utils.misc import load_object

from wasmcrawl._json import whole

from .feed_items import FieldReader, approximate
from .feed_options import KNOWN_OPTIONS, OWN_FORMATS, FeedOptions

_COMMON_ARGUMENTS = frozenset(("fields_to_export", "encoding", "indent", "export_empty_fields"))


class FeedFormat:
    """This base class is for a feed whose exporter makes all its bytes. The others are the host's formats."""

    #: This is the host's name for the format.
    word = "exported"
    #: The feed takes an item's JSON as it is, if that is exact.
    takes_json = False

    def __init__(self, feed: FeedOptions) -> None:
        self.arguments = feed.exporter_arguments()

    def render(self, item: Any) -> str | dict[str, Any] | bool:
        """Returns the item's text in the feed, or its fields, or True for the item itself."""
        return True

    def columns(self) -> list[str]:
        """Returns the chosen fields, unless they are renamed: the host also looks for these names in the items."""
        fields = self.arguments["fields_to_export"] or ()
        return [] if isinstance(fields, Mapping) else list(fields)


class _Table(FeedFormat):
    def __init__(self, feed: FeedOptions) -> None:
        super().__init__(feed)
        self.word, self._reader = OWN_FORMATS[feed.format], FieldReader(**self.arguments)
        self.takes_json = self._reader.fields_to_export is None and not self._reader.export_empty_fields

    def render(self, item: Any) -> Any:
        return approximate(self._reader.export_item(item))


class JsonFormat(FeedFormat):
    def __init__(self, feed: FeedOptions) -> None:
        super().__init__(feed)
        self.word = "json" if feed.exporter_class is JsonItemExporter else "jsonl"
        self._exporter = exporter = feed.exporter_class(io.BytesIO(), **self.arguments)
        self.is_ascii = exporter.encoder.ensure_ascii
        self.takes_json = (
            self.arguments.keys() <= _COMMON_ARGUMENTS | {"ensure_ascii"}
            and exporter.encoder.indent is None
            and exporter.fields_to_export is None
            and not exporter.export_empty_fields
        )

    def render(self, item: Any) -> str:
        return whole(self._exporter._as_json(item))


class _Xml(FeedFormat):
    word = "xml"

    def __init__(self, feed: FeedOptions) -> None:
        super().__init__(feed)
        self._file = io.BytesIO()
        self._exporter = XmlItemExporter(self._file, **self.arguments | {"encoding": "utf-8"})

    def render(self, item: Any) -> Any:
        self._file.seek(0)
        self._file.truncate()
        self._exporter.export_item(item)
        element = self._file.getvalue()
        try:
            ParserCreate().Parse(element, True)
        except ExpatError:
            # One bad name or character would spoil the whole file, and the host has a spelling for those.
            return approximate(self._exporter._as_dict(item))
        return element.decode().removesuffix("\n")


class _Csv(FeedFormat):
    word = "csv"

    def __init__(self, feed: FeedOptions) -> None:
        super().__init__(feed)
        self._exporter = CsvItemExporter(io.BytesIO(), **self.arguments)
        self._is_stream = feed.is_stream

    def render(self, item: Any) -> dict[str, Any]:
        return {
            str(name): value if type(value) is str else _cell(value)
            for name, value in self._exporter._cells(item).items()
        }

    def columns(self) -> list[str]:
        # Every row has them all, and a file with no rows has no header. A stream cannot wait to see that.
        return super().columns() if self._is_stream else []


def _cell(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else str(value)


def is_gzipped(feed: FeedOptions) -> bool:
    """Returns whether the feed's only post-processing is what the host does for a name that ends in `.gz`."""
    plugins = [load_object(plugin) for plugin in feed.options.get("postprocessing") or ()]
    return plugins == [GzipPlugin] and feed.options.keys() <= KNOWN_OPTIONS


def format_of(feed: FeedOptions) -> FeedFormat:
    exporter, arguments = feed.exporter_class, feed.exporter_arguments()
    is_processed = bool(feed.options.get("postprocessing"))
    if exporter is None:
        if is_processed:
            raise ValueError(f"the feed {feed} is no text, and cannot have postprocessing; take that option out")
        return _Table(feed)
    if not feed.encoding.startswith("utf-8") or is_processed and not is_gzipped(feed):
        return FeedFormat(feed)
    has_lines = arguments["indent"] is not None
    others = arguments.keys() - _COMMON_ARGUMENTS
    if exporter is JsonLinesItemExporter or exporter is JsonItemExporter and has_lines:
        return JsonFormat(feed)
    if exporter is XmlItemExporter and has_lines and not others:
        return _Xml(feed)
    if exporter is CsvItemExporter and others <= {"join_multivalued"}:
        return _Csv(feed)
    return FeedFormat(feed)

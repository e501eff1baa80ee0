"""Item exporters write items to a binary file, each in one format.

Projects subclass them, and use their attributes and their private methods, so those keep Scrapy's names.
"""

import csv
import logging
import marshal
import pickle
import pprint
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from io import TextIOWrapper
from typing import IO, Any

from itemadapter import ItemAdapter, is_item

from scrapy.item import Item
from scrapy.utils.python import is_listlike, to_bytes, to_unicode
from scrapy.utils.serialize import ScrapyJSONEncoder

__all__ = [
    "BaseItemExporter",
    "CsvItemExporter",
    "JsonItemExporter",
    "JsonLinesItemExporter",
    "MarshalItemExporter",
    "PickleItemExporter",
    "PprintItemExporter",
    "PythonItemExporter",
    "XmlItemExporter",
]

logger = logging.getLogger(__name__)

_COMMON_OPTIONS = {"encoding": None, "fields_to_export": None, "export_empty_fields": False, "indent": None}


class BaseItemExporter(ABC):
    """This base class chooses an item's fields, names them and applies their serializers."""

    encoding: str | None
    fields_to_export: Mapping[str, str] | Iterable[str] | None
    export_empty_fields: bool
    indent: int | None

    def __init__(self, *, dont_fail: bool = False, **kwargs: Any) -> None:
        self._kwargs = kwargs
        self._configure(kwargs, dont_fail=dont_fail)

    def _configure(self, options: dict[str, Any], dont_fail: bool = False) -> None:
        """Takes the common options out of `options`. Any other is an error, unless `dont_fail` is set."""
        for name, default in _COMMON_OPTIONS.items():
            setattr(self, name, options.pop(name, default))
        if options and not dont_fail:
            raise TypeError(f"Unexpected options: {', '.join(options)}")

    def start_exporting(self) -> None:  # noqa: B027
        """Writes what comes before the first item."""

    @abstractmethod
    def export_item(self, item: Any) -> Any:
        """Writes one item."""

    def finish_exporting(self) -> None:  # noqa: B027
        """Writes what comes after the last item. The file stays open."""

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        """Returns the value as the field's `serializer` gives it, if the field has one."""
        return field["serializer"](value) if "serializer" in field else value

    def get_serialized_fields(
        self, item: Any, default_value: Any = None, include_empty: bool | None = None
    ) -> Iterable[tuple[str, Any]]:
        """Returns the name and the value of each field to write. Older subclasses override the private name."""
        return self._get_serialized_fields(item, default_value, include_empty)

    def _get_serialized_fields(
        self, item: Any, default_value: Any = None, include_empty: bool | None = None
    ) -> Iterable[tuple[str, Any]]:
        adapter, chosen = ItemAdapter(item), self.fields_to_export
        # An adapter finds out that it lacks a field by an exception, which is slow.
        present = dict.fromkeys(adapter)
        if chosen is None:
            chosen = list(dict.fromkeys(adapter.field_names()) | present)
        pads = self.export_empty_fields if include_empty is None else include_empty
        for name, title in chosen.items() if isinstance(chosen, Mapping) else [(name, name) for name in chosen]:
            if name in present:
                yield title, self.serialize_field(adapter.get_field_meta(name), name, adapter[name])
            elif pads:
                yield title, default_value

    def _as_dict(self, item: Any) -> dict[str, Any]:
        return dict(self.get_serialized_fields(item))


class _JsonExporter(BaseItemExporter):
    """Options that are not common to all exporters go to the JSON encoder."""

    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        super().__init__(dont_fail=True, **kwargs)
        self.file = file
        self._kwargs = {"ensure_ascii": not self.encoding, "indent": self._item_indent(), **self._kwargs}
        self.encoder = ScrapyJSONEncoder(**self._kwargs)

    def _item_indent(self) -> int | None:
        return None

    def _as_json(self, item: Any) -> str:
        return self.encoder.encode(self._as_dict(item))


class JsonLinesItemExporter(_JsonExporter):
    """This exporter writes each item as a JSON object on a line of its own."""

    def export_item(self, item: Any) -> None:
        self.file.write(to_bytes(f"{self._as_json(item)}\n", self.encoding))


class JsonItemExporter(_JsonExporter):
    """This exporter writes one JSON array."""

    first_item = True

    def _item_indent(self) -> int | None:
        return max(self.indent or 0, 0) or None

    def _beautify_newline(self) -> None:
        self.file.write(b"" if self.indent is None else b"\n")

    def _add_comma_after_first(self) -> None:
        if not self.first_item:
            self.file.write(b",")
            self._beautify_newline()
        self.first_item = False

    def start_exporting(self) -> None:
        self.file.write(b"[")
        self._beautify_newline()

    def export_item(self, item: Any) -> None:
        # An item that fails must not leave a comma behind.
        encoded = to_bytes(self._as_json(item), self.encoding)
        self._add_comma_after_first()
        self.file.write(encoded)

    def finish_exporting(self) -> None:
        self._beautify_newline()
        self.file.write(b"]")


class _TextExporter(BaseItemExporter):
    """This base class writes through a text stream, which it takes off the file at the end."""

    def _open_stream(self, file: IO[bytes], errors: str | None) -> None:
        self.encoding = self.encoding or "utf-8"
        self.stream = TextIOWrapper(file, self.encoding, errors, newline="", write_through=True)

    def finish_exporting(self) -> None:
        self.stream.detach()


class XmlItemExporter(_TextExporter):
    """This exporter writes an element for each item, and in it one for each field and each `value` of a list."""

    def __init__(
        self, file: IO[bytes], *, item_element: str = "item", root_element: str = "items", **kwargs: Any
    ) -> None:
        # That module imports urllib.request, which no other format should pay for.
        from xml.sax.saxutils import XMLGenerator

        super().__init__(**kwargs)
        self.item_element, self.root_element = item_element, root_element
        self._open_stream(file, "xmlcharrefreplace")
        self.xg: Any = XMLGenerator(self.stream, self.encoding or "utf-8")

    def _beautify_newline(self, new_item: bool = False) -> None:
        if self.indent is not None and (new_item or self.indent > 0):
            self.xg.characters("\n")

    def _beautify_indent(self, depth: int = 1) -> None:
        self.xg.characters(" " * (depth * (self.indent or 0)))

    def _write_parent(self, name: str, children: Iterable[tuple[str, Any]], depth: int) -> None:
        self.xg.startElement(name, {})
        self._beautify_newline()
        for child, value in children:
            self._export_xml_field(child, value, depth=depth + 1)
        self._beautify_indent(depth=depth)
        self.xg.endElement(name)

    def _export_xml_field(self, name: str, serialized_value: Any, depth: int) -> None:
        self._beautify_indent(depth=depth)
        if hasattr(serialized_value, "items"):
            self._write_parent(name, serialized_value.items(), depth)
        elif is_listlike(serialized_value):
            self._write_parent(name, (("value", value) for value in serialized_value), depth)
        else:
            self.xg.startElement(name, {})
            self.xg.characters(serialized_value if isinstance(serialized_value, str) else str(serialized_value))
            self.xg.endElement(name)
        self._beautify_newline()

    def start_exporting(self) -> None:
        self.xg.startDocument()
        self.xg.startElement(self.root_element, {})
        self._beautify_newline(new_item=True)

    def export_item(self, item: Any) -> None:
        # A serializer that fails must not leave an element open.
        fields = list(self.get_serialized_fields(item, default_value=""))
        self._beautify_indent(depth=1)
        self._write_parent(self.item_element, fields, 1)
        self._beautify_newline(new_item=True)

    def finish_exporting(self) -> None:
        self.xg.endElement(self.root_element)
        self.xg.endDocument()
        super().finish_exporting()


class CsvItemExporter(_TextExporter):
    """This exporter writes a row for each item. Options that it does not know go to `csv.writer`.

    Without `fields_to_export`, the first item gives the columns. The log names each later field that has none.
    """

    #: This holds the columns, and the fields that the log has named, if the first item gave the columns.
    _noticed_fields: set[str] | None = None

    def __init__(
        self,
        file: IO[bytes],
        include_headers_line: bool = True,
        join_multivalued: str = ",",
        errors: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(dont_fail=True, **kwargs)
        self.include_headers_line, self._join_multivalued = include_headers_line, join_multivalued
        self._headers_not_written = True
        self.fields_to_export = self.fields_to_export or None
        self._open_stream(file, errors)
        self.csv_writer: Any = csv.writer(self.stream, **self._kwargs)

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return field.get("serializer", self._join_if_needed)(value)

    def _join_if_needed(self, value: Any) -> Any:
        is_texts = isinstance(value, list | tuple) and all(isinstance(part, str) for part in value)
        return self._join_multivalued.join(value) if is_texts else value

    def _build_row(self, values: Iterable[Any]) -> Iterable[Any]:
        return [to_unicode(value, self.encoding) if isinstance(value, bytes) else value for value in values]

    def _write_headers_and_set_fields_to_export(self, item: Any) -> None:
        if not self.include_headers_line:
            return
        if not self.fields_to_export:
            self.fields_to_export = list(ItemAdapter(item).field_names())
            self._noticed_fields = set(self.fields_to_export)
        columns = self.fields_to_export
        self.csv_writer.writerow(list(self._build_row(columns.values() if isinstance(columns, Mapping) else columns)))

    def _cells(self, item: Any) -> dict[str, Any]:
        """Returns an item's cells by the names of their columns."""
        fields = dict(self.get_serialized_fields(item, default_value="", include_empty=True))
        return dict(zip(fields, self._build_row(fields.values()), strict=True))

    def export_item(self, item: Any) -> None:
        if self._headers_not_written:
            self._write_headers_and_set_fields_to_export(item)
            self._headers_not_written = False
        if self._noticed_fields is not None and (lost := ItemAdapter(item).keys() - self._noticed_fields):
            self._noticed_fields |= lost
            logger.warning(
                "CSVExporter dropped fields that the first item lacked: %s; list every column in FEED_EXPORT_FIELDS",
                ", ".join(sorted(map(str, lost))),
            )
        fields = self.get_serialized_fields(item, default_value="", include_empty=True)
        self.csv_writer.writerow(list(self._build_row(value for _, value in fields)))


class PickleItemExporter(BaseItemExporter):
    """This exporter writes one pickled dict after another."""

    def __init__(self, file: IO[bytes], protocol: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.file, self.protocol = file, protocol

    def export_item(self, item: Any) -> None:
        self.file.write(pickle.dumps(self._as_dict(item), self.protocol))


class MarshalItemExporter(BaseItemExporter):
    """This exporter writes one marshalled dict after another."""

    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.file = file

    def export_item(self, item: Any) -> None:
        self.file.write(marshal.dumps(self._as_dict(item)))


class PprintItemExporter(BaseItemExporter):
    """This exporter writes each item as `pprint` shows a dict."""

    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.file = file

    def export_item(self, item: Any) -> None:
        self.file.write(f"{pprint.pformat(self._as_dict(item))}\n".encode())


class PythonItemExporter(BaseItemExporter):
    """This exporter has no file. It returns each item as dicts, lists and strings, for another library to write."""

    def _configure(self, options: dict[str, Any], dont_fail: bool = False) -> None:
        super()._configure({"encoding": "utf-8", **options}, dont_fail)

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return field.get("serializer", self._serialize_value)(value)

    def _serialize_value(self, value: Any) -> Any:
        if isinstance(value, str | bytes):
            return to_unicode(value, self.encoding)
        if is_item(value):
            # Only a `scrapy.Item` has its serializers applied when it is nested.
            return self.export_item(value) if isinstance(value, Item) else dict(self._serialize_item(value))
        return list(map(self._serialize_value, value)) if is_listlike(value) else value

    def _serialize_item(self, item: Any) -> Iterator[tuple[str, Any]]:
        return ((name, self._serialize_value(value)) for name, value in ItemAdapter(item).items())

    def export_item(self, item: Any) -> dict[str, Any]:
        return self._as_dict(item)

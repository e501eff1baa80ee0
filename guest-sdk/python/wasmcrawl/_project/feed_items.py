"""This module turns an item into what the host keeps of it: its JSON, and a source that gives the object back."""

import json
import math
import pickle
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Mapping
from typing import Any

from itemadapter import ItemAdapter, is_item
from scrapy.exporters import BaseItemExporter
from scrapy.item import Item
from scrapy.utils.serialize import ScrapyJSONEncoder

from wasmcrawl._json import whole


class FieldReader(BaseItemExporter):
    """This exporter only returns an item's fields."""

    def export_item(self, item: Any) -> dict[str, Any]:
        return self._as_dict(item)


_read_fields = FieldReader().export_item
spell = ScrapyJSONEncoder().default


def fields_of(item: Any) -> dict[str, Any]:
    """Returns all the fields in their order, with their serializers applied."""
    if type(item) is dict:
        return item
    if isinstance(item, Item):
        # This takes a fraction of the time that an adapter does.
        values = item._values
        fields = {
            name: field["serializer"](item[name]) if "serializer" in field else item[name]
            for name, field in item.fields.items()
            if name in values
        }
        if len(fields) == len(values):
            return fields
    return _read_fields(item)


def strict_encoder(default: Callable[[Any], Any], *, ensure_ascii: bool) -> Callable[[Any], str]:
    """Returns a function that writes valid JSON. `JSONEncoder.encode` would build a new encoder for each item."""
    module: Any = json.encoder
    quote = module.encode_basestring_ascii if ensure_ascii else module.encode_basestring
    # The encoder notes the containers that it is in, to find a cycle.
    entered: dict[int, Any] = {}
    encode = module.c_make_encoder(entered, default, quote, None, ": ", ", ", False, False, False)

    def to_json(value: Any) -> str:
        try:
            text = "".join(encode(value, 0))
        except BaseException:
            entered.clear()
            raise
        return text if text.isascii() else whole(text)

    return to_json


def approximate(value: Any) -> Any:
    """Returns the nearest value that JSON can hold: null for NaN, and text for an object that it cannot spell."""
    match value:
        case str():
            return whole(value)
        case float():
            return value if math.isfinite(value) else None
        case None | int():
            return value
        case bytes():
            return value.decode(errors="backslashreplace")
        case list() | tuple() | set() | frozenset():
            return [approximate(part) for part in value]
    if isinstance(value, Mapping) or is_item(value):
        pairs = (value if isinstance(value, Mapping) else ItemAdapter(value)).items()
        return {whole(str(name)): approximate(part) for name, part in pairs}
    try:
        return spell(value)
    except TypeError:
        return whole(str(value))


def source_of(item: Any) -> str:
    return b2a_base64(pickle.dumps(item, 5), newline=False).decode()


def restored(returned: str | dict[str, Any]) -> Any:
    """Returns the item that the host has given back."""
    return pickle.loads(a2b_base64(returned)) if isinstance(returned, str) else returned

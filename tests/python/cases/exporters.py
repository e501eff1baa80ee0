"""The item exporters, on a file of the project's own."""

import io
import json
import marshal
import pickle
import random
from datetime import UTC, datetime, time
from decimal import Decimal

import scrapy
from scrapy import exporters
from scrapy.extensions.feedexport import apply_uri_params
from scrapy.utils.serialize import ScrapyJSONEncoder
from support import logged, raises, same

from wasmcrawl._project.feed_items import approximate, spell, strict_encoder


class Book(scrapy.Item):
    title = scrapy.Field()
    price = scrapy.Field(serializer=lambda price: [price, "$"])


def exported(kind, items, **options):
    file = io.BytesIO()
    exporter = kind(file, **options)
    exporter.start_exporting()
    for item in items:
        exporter.export_item(item)
    exporter.finish_exporting()
    del exporter
    return file.getvalue()


def test_values_have_scrapys_spellings():
    values = [datetime(2020, 1, 2, 3, tzinfo=UTC), time(4, 5), Decimal("1.50"), {1}, Book(price=2)]
    text = ScrapyJSONEncoder().encode([*values, scrapy.Request("http://a/")])
    same(text, '["2020-01-02T03:00:00+00:00", "04:05:00", "1.50", [1], {"price": 2}, "<Request GET http://a/>"]')
    with raises(TypeError, "bytes"):
        ScrapyJSONEncoder().encode(b"")


def test_python_formats_hold_serialized_fields():
    book, fields = Book(price=2, title="é"), {"title": "é", "price": [2, "$"]}
    same(pickle.loads(exported(exporters.PickleItemExporter, [book])), fields)
    same(marshal.loads(exported(exporters.MarshalItemExporter, [book])), fields)
    same(exported(exporters.PprintItemExporter, [book]).decode(), "{'price': [2, '$'], 'title': 'é'}\n")
    same(exporters.PythonItemExporter().export_item({"a": (b"x", {2}), "b": book}), {"a": ["x", [2]], "b": fields})


def test_an_item_that_fails_leaves_the_array_valid():
    file = io.BytesIO()
    exporter = exporters.JsonItemExporter(file)
    exporter.start_exporting()
    exporter.export_item({"a": 1})
    with raises(TypeError):
        exporter.export_item({"a": 1j})
    exporter.finish_exporting()
    same(file.getvalue(), b'[{"a": 1}]')


def test_each_field_that_csv_drops_is_logged_once():
    with logged("scrapy.exporters") as records:
        text = exported(exporters.CsvItemExporter, [{"a": ["x", "y"]}, {"b": 1}, {"b": 2}, {"a": [1], "c": 3}])
    same(text, b'a\r\n"x,y"\r\n""\r\n""\r\n[1]\r\n')
    same([record.args for record in records], [("b",), ("c",)])


def test_a_subclass_for_an_older_scrapy_chooses_the_fields():
    class Older(exporters.JsonLinesItemExporter):
        def _get_serialized_fields(self, item, default_value=None, include_empty=None):
            return [("count", len(item))]

    same(exported(Older, [{"a": 1}]), b'{"count": 1}\n')


def test_an_unknown_option_is_an_error():
    with raises(TypeError, "Unexpected options: colour"):
        exporters.XmlItemExporter(io.BytesIO(), colour=1)


def test_only_named_parameters_are_filled_in():
    same(apply_uri_params("a%20%%b%(x)05d%(y)s%", {"x": 1, "y": "%(x)s"}), "a%20%%b00001%(x)s%")


def test_any_value_has_an_approximation_and_plain_ones_are_their_own():
    chance, to_json = random.Random(7), strict_encoder(spell, ensure_ascii=False)
    plain, odd = [None, True, -3, 10**30, 1.5, "", 'é\n"😀'], [float("inf"), b"\xff", "\ud83d", object(), {1}, 1j]

    def value(leaves, depth=3):
        parts = [value(leaves, depth - 1) for _ in range(chance.randrange(4) if depth else 0)]
        return chance.choice([chance.choice(leaves), parts, {str(part): part for part in parts}])

    for _ in range(300):
        given = value(plain)
        same(to_json(approximate(given)), json.dumps(given, ensure_ascii=False))
        near = approximate(value(plain + odd))
        same(json.loads(to_json(near).encode()), near)


def test_the_encoder_forgets_an_item_that_failed():
    to_json, item = strict_encoder(spell, ensure_ascii=True), {"a": [b""]}
    with raises(TypeError):
        to_json(item)
    item["a"][0] = "é"
    same(to_json(item), '{"a": ["\\u00e9"]}')

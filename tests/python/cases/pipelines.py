"""The values that cross to native pipelines, and the parts of the media pipelines that need no download."""

import collections
import dataclasses
import datetime
import decimal
import json
import random
import sys
import time
import uuid

import scrapy
from scrapy.pipelines.files import _suffix
from scrapy.pipelines.images import _fitted
from support import raises, same

from wasmcrawl._project.native_values import Codec, NotPlain


class Book(scrapy.Item):
    title = scrapy.Field()
    cover = scrapy.Field()


@dataclasses.dataclass(frozen=True, slots=True)
class Shelf:
    books: object


Point = collections.namedtuple("Point", "x y")
ZONE = datetime.timezone(datetime.timedelta(hours=-2))
LEAVES = [
    *(None, True, 1, 1.0, 10**30, "", "é\ud800", b"\0\xff", decimal.Decimal("1.10"), uuid.UUID(int=7)),
    *(datetime.date(2024, 5, 10), datetime.datetime(2024, 5, 10, 1, 2, 3, 4, ZONE), datetime.timedelta(-1, 2, 3)),
]


def codec():
    made = Codec("/nowhere", lambda value: made.lend(value))
    return made


def crossed(encoded):
    return json.loads(json.dumps(encoded))


def generated(source, depth):
    if depth == 0:
        return source.choice(LEAVES)
    one, other = (generated(source, source.randrange(depth)) for _ in "12")
    key = source.choice(LEAVES)
    shapes = [
        [one, other],
        ("list", one),
        {key},
        {"a": one},
        {key: one},
        Book(title=one),
        Shelf(one),
        Point(one, other),
    ]
    return source.choice([*shapes, collections.defaultdict(list, a=one), collections.Counter([key])])


def test_a_value_crosses_unchanged():
    source = random.Random(1)
    for _ in range(500):
        value = generated(source, 4)
        same(repr(codec().decode(crossed(codec().encode(value)))), repr(value))


def test_a_message_cannot_import_or_call_what_it_names():
    for tag in ("object", "item"):
        same(codec().decode([tag, "this", "Zen", {"a": 1}]).__class__.__name__, "Zen")
    assert "this" not in sys.modules
    same(codec().decode(["enum", "builtins", "open", "/scrapy.json"]), "/scrapy.json")
    assert not isinstance(codec().decode(["object", "random", "Random", {}]), random.Random)


def test_an_object_that_cannot_cross_comes_back_as_itself():
    here, there, book = codec(), codec(), Book(title=1, cover=object())
    cover, sent = book["cover"], here.encode(book)
    copy = there.decode(crossed(sent))
    with raises(NotPlain):
        str(copy["cover"])
    copy["title"] = [True, copy["cover"]]
    assert here.update(book, sent, crossed(there.encode(copy))) is book
    same(dict(book), {"title": [True, cover], "cover": cover})


def test_a_file_has_the_suffix_that_scrapy_gives_it():
    suffixes = {
        "a.PDF": ".pdf",
        "a.pdf?x=b.jpg": ".pdf",
        "a?x=b.jpg": ".jpg",
        "a.pdf#f": ".pdf",
        "a.nope": "",
        "a/": "",
    }
    same({path: _suffix(f"http://a.example/{path}") for path in suffixes}, suffixes)


def test_a_thumbnail_has_the_size_that_pillow_gives_it():
    sizes = [(100, 33), (30, 45), (10, 10), (1000, 1), (1, 1000), (21, 5)]
    same([_fitted(size, (20, 20)) for size in sizes], [(20, 7), (13, 20), (10, 10), (20, 1), (1, 20), (20, 5)])


def test_a_struct_time_reaches_native_pipelines_with_its_names():
    codec = Codec("/project", repr)
    ((opens,),) = codec.decode(json.loads(json.dumps(codec.encode({(time.strptime("09:30", "%H:%M"),)}))))
    same((opens.tm_hour, opens.tm_min), (9, 30))

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import scrapy
from parts import Book, Map, Titled, Upper


class Varied(scrapy.Spider):
    name = "varied"
    shelf = "maps"

    async def start(self):
        yield scrapy.Request(self.site)

    def parse(self, response):
        yield Book(tags=["a", "b,c"], title='Café "x" <&>\n', price=Decimal("1.50"), day=datetime(2020, 1, 2, 3, 4, 5))
        yield {"title": "plain", "price": "3"}
        more = {"k": [None, True, {"s": {"x"}}], "b": Book(title="in", price=2)}
        yield {"title": "日本", "price": 1.5, "tags": (1, 2), "day": date(2020, 1, 2), "more": more}
        yield Map("map")
        yield {"title": "nan", "price": float("nan"), "tags": [], "day": None, "more": 10**30}


class Options(Varied):
    """`../expected` holds the files that Scrapy 2.19 writes for this spider."""

    name = "options"
    custom_settings = {
        "FEEDS": {
            **{f"out/plain.{suffix}": {} for suffix in ("jsonl", "json", "csv", "xml", "geo", "txt")},
            **{f"out/indented.{suffix}": {"indent": 2} for suffix in ("json", "xml")},
            **{f"out/compact.{suffix}": {"indent": None} for suffix in ("json", "xml")},
            **{f"out/renamed.{suffix}": {"fields": {"day": "Day", "title": "Title"}} for suffix in ("jsonl", "csv")},
            **{f"out/none.{suffix}": {"item_filter": Titled, "title": "?"} for suffix in ("json", "csv", "xml")},
            "out/not-stored.json": {"item_filter": Titled, "title": "?", "store_empty": False},
            "out/ascii.jsonl": {"encoding": None},
            "out/marked.csv": {"encoding": "utf-8-sig"},
            "out/chinese.csv": {"encoding": "gb18030"},
            "out/tabs.csv": {"item_export_kwargs": {"delimiter": "\t", "join_multivalued": "|"}},
            "out/padded.jsonl": {"item_export_kwargs": {"export_empty_fields": True, "sort_keys": True}},
            "out/classes.jsonl": {"item_classes": [Book, "parts.Map"]},
            "out/upper.jsonl": {"postprocessing": [Upper]},
            "out/batch-%(batch_id)02d-%(next)d.csv": {
                "batch_item_count": 2,
                "fields": ["price", "title"],
                "uri_params": "parts.parameters",
            },
            Path("out/%(name)s-%(shelf)s"): {"format": "jsonlines", "item_filter": "parts.Titled", "title": "plain"},
        }
    }


class Awkward(Varied):
    name = "awkward"

    def parse(self, response):
        yield {"title": "first"}
        yield {"title": "=1+1", "late field": "\x0b"}
        yield {"title": "bytes", "raw": b"x"}
        yield {"title": "unpicklable", "raw": {"a": 1}.values()}


class Numbered(scrapy.Spider):
    """It uses its state, and so the store, on every page."""

    name = "numbered"
    endless_at = None
    padding = 0

    async def start(self):
        yield scrapy.Request(self.site)

    def parse(self, response):
        title = response.css("title::text").get()
        while title == self.endless_at:
            pass
        getattr(self, "state", {})["last"] = title
        yield Book(title=title, day=datetime(2020, 1, 2), tags=["a", "b"], more="x" * int(self.padding))
        yield from response.follow_all(css="a")

"""Items of each kind, and what a project may plug into its feeds."""

import dataclasses
import io

import scrapy
from scrapy.exporters import BaseItemExporter, JsonItemExporter


class Book(scrapy.Item):
    title = scrapy.Field()
    price = scrapy.Field(serializer=lambda price: f"${price}")
    tags = scrapy.Field()
    day = scrapy.Field()
    more = scrapy.Field()


@dataclasses.dataclass
class Map:
    title: str
    price: int = dataclasses.field(default=1, metadata={"serializer": lambda price: [price, price]})


class Numbering(JsonItemExporter):
    """What it writes depends on all that it has written before."""

    count = 0

    def start_exporting(self):
        self.file.write(b'{"features": [\n')

    def get_serialized_fields(self, item):
        self.count += 1
        return [("number", self.count), ("class", type(item).__name__), *super().get_serialized_fields(item)]

    def finish_exporting(self):
        self.file.write(b"\n]}\n")


class Text(BaseItemExporter):
    @classmethod
    def from_crawler(cls, crawler, file, **options):
        return cls(file, crawler.settings["BOT_NAME"], **options)

    def __init__(self, file, prefix, **options):
        super().__init__(**options)
        self.prefix, self.stream = prefix, io.TextIOWrapper(file, encoding="utf-8")

    def export_item(self, item):
        for name, value in self.get_serialized_fields(item):
            print(self.prefix, name, value, file=self.stream)

    def finish_exporting(self):
        self.stream.detach()


class Titled:
    def __init__(self, feed_options):
        self.title = feed_options["title"]

    def accepts(self, item):
        return isinstance(item, dict) and item["title"] == self.title


class Upper:
    def __init__(self, file, feed_options):
        self.file = file

    def write(self, data):
        return self.file.write(bytes(data).upper())

    def close(self):
        pass


def parameters(given, spider):
    return {**given, "next": given["batch_id"] + 10}

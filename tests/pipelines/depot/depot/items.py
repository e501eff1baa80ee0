import dataclasses
import enum

import scrapy


class Grade(enum.StrEnum):
    FINE = "fine"


@dataclasses.dataclass(slots=True)
class Origin:
    port: str


class Crate(scrapy.Item):
    title = scrapy.Field()
    price = scrapy.Field()
    arrived = scrapy.Field()
    grade = scrapy.Field()
    origin = scrapy.Field()
    page = scrapy.Field()
    notes = scrapy.Field()
    file_urls = scrapy.Field()
    files = scrapy.Field()

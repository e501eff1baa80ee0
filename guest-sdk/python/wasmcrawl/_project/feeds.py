"""This module hands a Scrapy project's items to the host, which owns the feeds' files."""

from collections.abc import Callable
from typing import Any

from scrapy.exporters import PprintItemExporter
from scrapy.utils.serialize import ScrapyJSONEncoder
from wit_world.imports import output

from wasmcrawl._json import whole

HOOKS: dict[str, Callable[["Feeds", Any], Any]] = {}


def host_settings(crawler: Any) -> dict[str, Any]:
    """Returns the feeds that the project names, as the host's `FEEDS`."""
    feeds = crawler.settings.getdict("FEEDS")
    names = {str(name): {"overwrite": bool(options.get("overwrite"))} for name, options in feeds.items()}
    return {"FEEDS": names} if names else {}


class Feeds:
    def __init__(self, crawler: Any) -> None:
        self._encode = ScrapyJSONEncoder(ensure_ascii=False, allow_nan=False).encode
        self._as_dict = PprintItemExporter(None)._as_dict  # type: ignore[arg-type]

    def open(self) -> None:
        pass

    def export(self, item: Any) -> None:
        output.item(whole(self._encode(item if type(item) is dict else self._as_dict(item))))

    def close(self) -> None:
        pass

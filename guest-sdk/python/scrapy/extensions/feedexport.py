"""This module has the parts of Scrapy's feed exports that projects name. The host writes the files."""

import re
from collections.abc import Mapping
from typing import Any, Self

from scrapy.utils.misc import load_object

_PARAMETER = re.compile(r"%\((\w+)\)[-+ #0]*\d*(?:\.\d+)?[a-zA-Z]")


def apply_uri_params(uri_template: str, uri_params: Mapping[str, Any]) -> str:
    """Fills in each `%(name)s`, in any of printf's styles. Every other `%` stays."""
    return _PARAMETER.sub(lambda found: found[0] % uri_params, uri_template)


class ItemFilter:
    """This filter takes the items of a feed's `item_classes`, or all items if it has none."""

    def __init__(self, feed_options: dict[str, Any] | None) -> None:
        self.feed_options = feed_options
        self.item_classes = tuple(map(load_object, (feed_options or {}).get("item_classes") or ()))

    def accepts(self, item: Any) -> bool:
        return not self.item_classes or isinstance(item, self.item_classes)


class FeedExporter:
    """This extension stands for the host's feeds. A subclass could not change them, so it is refused."""

    _native = True

    def __init__(self, crawler: Any) -> None:
        self.crawler, self.settings = crawler, crawler.settings

    def __init_subclass__(cls) -> None:
        def refuse(_: Any, crawler: Any) -> None:
            raise NotImplementedError(
                f"{cls.__name__} cannot take the place of FeedExporter, since wasmcrawl writes the feeds itself; "
                "take it out of EXTENSIONS, and use item_filter, FEED_URI_PARAMS or FEED_EXPORTERS"
            )

        cls.from_crawler = classmethod(refuse)  # type: ignore[assignment]

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        return cls(crawler)


class _FeedStorage:
    """A project may import and subclass a storage, but a feed that needs its own is refused."""

    def __init__(self, uri: str, *args: Any, feed_options: dict[str, Any] | None = None, **kwargs: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} cannot run in the sandbox; name the file in FEEDS")


class FileFeedStorage(_FeedStorage):
    pass


class StdoutFeedStorage(_FeedStorage):
    pass


class BlockingFeedStorage(_FeedStorage):
    pass


class FTPFeedStorage(BlockingFeedStorage):
    pass


class S3FeedStorage(BlockingFeedStorage):
    pass


class GCSFeedStorage(BlockingFeedStorage):
    pass

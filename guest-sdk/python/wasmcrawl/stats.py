"""This module holds a plugin's own stats."""

from wit_world.imports import host


def count(key: str, count: int = 1) -> None:
    """Adds to the stat `spider/KEY`, or `component/NAME/KEY`."""
    host.count(key, count)


class _Stats:
    inc_value = staticmethod(count)


class Crawler:
    """This class is the part of Scrapy's crawler that a sandbox can offer: `crawler.stats.inc_value`."""

    stats = _Stats()

"""This module holds the signals that `crawler.signals` connects handlers to."""


class _Signal:
    """A signal is known by its identity. Its name is for messages."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"<signal {self.name}>"


engine_started = _Signal("engine_started")
engine_stopped = _Signal("engine_stopped")
scheduler_empty = _Signal("scheduler_empty")
spider_opened = _Signal("spider_opened")
spider_idle = _Signal("spider_idle")
spider_closed = _Signal("spider_closed")
spider_error = _Signal("spider_error")
memusage_warning_reached = _Signal("memusage_warning_reached")
request_scheduled = _Signal("request_scheduled")
request_dropped = _Signal("request_dropped")
request_reached_downloader = _Signal("request_reached_downloader")
request_left_downloader = _Signal("request_left_downloader")
response_received = _Signal("response_received")
response_downloaded = _Signal("response_downloaded")
headers_received = _Signal("headers_received")
bytes_received = _Signal("bytes_received")
robots_parsed = _Signal("robots_parsed")
item_scraped = _Signal("item_scraped")
item_dropped = _Signal("item_dropped")
item_error = _Signal("item_error")
feed_slot_closed = _Signal("feed_slot_closed")
feed_exporter_closed = _Signal("feed_exporter_closed")

# Older releases of Scrapy had these names too.
stats_spider_opened = spider_opened
stats_spider_closing = stats_spider_closed = spider_closed
item_passed = item_scraped
request_received = request_scheduled

"""The extension that would mail the stats."""

from __future__ import annotations

from scrapy.exceptions import NotConfigured
from scrapy.mail import NO_MAIL


class StatsMailer:
    @classmethod
    def from_crawler(cls, crawler: object) -> None:
        raise NotConfigured(NO_MAIL)

"""The middleware for robots.txt, which the host obeys."""

from __future__ import annotations

from typing import Any

from scrapy._component import HostMiddleware
from scrapy.http import Request


class RobotsTxtMiddleware(HostMiddleware):
    _switch = "ROBOTSTXT_OBEY"
    DOWNLOAD_PRIORITY = 1000

    async def process_request(self, request: Request, spider: Any = None) -> None:
        return None

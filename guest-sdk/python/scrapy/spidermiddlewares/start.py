"""The middleware that marks start requests."""

from __future__ import annotations

from scrapy.http import Request, Response
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware


class StartSpiderMiddleware(BaseSpiderMiddleware):
    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if response is None and "is_start_request" not in request.meta:
            request.meta["is_start_request"] = True
        return request

"""The middleware for compressed responses, which the host decompresses."""

from __future__ import annotations

from typing import Any, Self

from scrapy._component import HostMiddleware, require

ACCEPTED_ENCODINGS = [b"gzip", b"deflate", b"br", b"zstd"]


class HttpCompressionMiddleware(HostMiddleware):
    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        require(crawler.settings, "COMPRESSION_ENABLED")
        return cls(crawler=crawler)

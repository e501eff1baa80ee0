"""This module holds what plugins raise, and what errbacks are handed."""

from typing import Any

from scrapy.exceptions import DropItem, IgnoreRequest, NotConfigured
from scrapy.spidermiddlewares import httperror

__all__ = ["DownloadError", "DropItem", "HttpError", "IgnoreRequest", "NotConfigured"]


class DownloadError(Exception):
    """This error says why a request failed for good. `Failure.cause` has its short name."""


class HttpError(DownloadError, httperror.HttpError):
    """The status was not one that the request accepts."""

    def __init__(self, message: str, response: Any) -> None:
        httperror.HttpError.__init__(self, response, message)

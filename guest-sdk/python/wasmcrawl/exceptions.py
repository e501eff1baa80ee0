"""This module holds what plugins raise, and what errbacks are handed."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .response import Response


class DropItem(Exception):
    """A pipeline raises this to drop its item."""


class IgnoreRequest(Exception):
    """A middleware raises this to fail its request."""


class NotConfigured(Exception):
    """A component's `__init__` raises this to stay out of the crawl."""


class DownloadError(Exception):
    """This error says why a request failed for good. `Failure.cause` has its short name."""


class HttpError(DownloadError):
    """The status was not one that the request accepts."""

    def __init__(self, message: str, response: "Response") -> None:
        super().__init__(message)
        self.response = response

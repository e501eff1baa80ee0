"""What plugins raise, and what errbacks are handed."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .response import Response


class DropItem(Exception):
    """Raised by a pipeline to drop its item."""


class IgnoreRequest(Exception):
    """Raised by a middleware to fail its request."""


class NotConfigured(Exception):
    """Raised by a component's `__init__` to stay out of the crawl."""


class DownloadError(Exception):
    """Why a request failed for good. `Failure.cause` has its short name."""


class HttpError(DownloadError):
    """The status was not one that the request accepts."""

    def __init__(self, message: str, response: "Response") -> None:
        super().__init__(message)
        self.response = response

"""This module holds the exceptions that a project raises to steer the crawl, and those that its errbacks are handed."""

from typing import Any


class NotConfigured(Exception):
    """A component raises this while it is being built, to stay out of the crawl."""


class _InvalidOutput(TypeError):
    """A middleware returned something that its hook does not allow."""


class IgnoreRequest(Exception):
    """A middleware raises this to fail its request."""


class DontCloseSpider(Exception):
    """A handler of `spider_idle` raises this to keep the crawl going."""


class CloseSpider(Exception):
    """A callback raises this to end the crawl."""

    def __init__(self, reason: str = "cancelled") -> None:
        super().__init__()
        self.reason = reason


class StopDownload(Exception):
    """A signal handler raises this to cut a download short. With `fail`, the response goes to the errback."""

    response: Any

    def __init__(self, *, fail: bool = True) -> None:
        super().__init__()
        self.fail = fail


class DownloadConnectionRefusedError(Exception):
    """The server refused the connection."""


class CannotResolveHostError(Exception):
    """The host's name has no address."""


class DownloadTimeoutError(Exception):
    """The download ran out of time."""


class DownloadCancelledError(Exception):
    """The download was given up, as one that is too large is."""


class DownloadFailedError(Exception):
    """The download broke off, for a reason that has no class of its own."""


class ResponseDataLossError(Exception):
    """The body ended before the server had sent all of it."""


class UnsupportedURLSchemeError(Exception):
    """Nothing can download URLs with this scheme."""


class DropItem(Exception):
    """A pipeline raises this to drop its item. `log_level` is the level at which that is logged."""

    def __init__(self, message: object = "", log_level: str | None = None) -> None:
        super().__init__(message)
        self.log_level = log_level


class NotSupported(Exception):
    """The object cannot do what it was asked to."""


class UsageError(Exception):
    """A command was given the wrong arguments."""

    def __init__(self, *given: Any, print_help: bool = True) -> None:
        super().__init__(*given)
        self.print_help = print_help


class ScrapyDeprecationWarning(Warning):
    """Scrapy has deprecated the feature. Unlike a `DeprecationWarning`, this one is shown by default."""


class ContractFail(AssertionError):
    """A callback broke one of its contracts."""

"""Base classes of Scrapy's own components.

The host does the work of those in the `_BASE` tables, so the engine builds only a project's subclasses of them.
"""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

from scrapy import signals
from scrapy.exceptions import NotConfigured

if TYPE_CHECKING:
    from scrapy.http import Request, Response
    from scrapy.settings import BaseSettings

logger = logging.getLogger(__name__)


def require(settings: BaseSettings, switch: str) -> None:
    """Disables the component that is being built, unless a setting is on."""
    if not settings.getbool(switch):
        raise NotConfigured


def listen(component: object, crawler: Any, *names: str) -> None:
    """Connects each of the named signals to the component's method of that name."""
    for name in names:
        crawler.signals.connect(getattr(component, name), getattr(signals, name))


class HostComponent:
    """A component whose work stays with the host even when it is subclassed. What a subclass inherits does nothing."""

    #: The setting that turns the component on.
    _switch: ClassVar[str | None] = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        builtin = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("scrapy."))
        if builtin is not type(self):
            logger.warning(
                "%s cannot change what %s does, since wasmcrawl does that itself: only its own process_* methods and "
                "signal handlers run",
                type(self).__name__,
                builtin.__name__,
            )

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        if cls._switch:
            require(crawler.settings, cls._switch)
        component = cls(*cls._arguments(crawler))
        vars(component).update({"crawler": crawler, "stats": crawler.stats} | vars(component))
        listen(component, crawler, "spider_opened", "spider_closed")
        return component

    @staticmethod
    def _arguments(crawler: Any) -> tuple[Any, ...]:
        """Returns what Scrapy passes to the constructor."""
        return (crawler,)

    def spider_opened(self, spider: Any) -> None:
        pass

    def spider_closed(self, spider: Any, reason: str | None = None) -> None:
        pass


class ImpossibleComponent:
    """A component that cannot work in the sandbox. A crawl that lists it logs the reason, and goes on without it."""

    _reason: ClassVar[str]

    @classmethod
    def from_crawler(cls, crawler: Any) -> NoReturn:
        raise NotConfigured(cls._reason)


class HostMiddleware(HostComponent):
    """A downloader middleware whose work stays with the host."""

    def process_request(self, request: Request, spider: Any = None) -> Any:
        return None

    def process_response(self, request: Request, response: Response, spider: Any = None) -> Response:
        return response

    def process_exception(self, request: Request, exception: Exception, spider: Any = None) -> None:
        return None

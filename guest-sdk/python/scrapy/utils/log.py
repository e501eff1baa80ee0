"""Helpers for logging. The host writes the crawl's log, so nothing here installs a handler."""

from __future__ import annotations

import logging
from collections.abc import Mapping, MutableMapping
from typing import Any

from twisted.python.failure import Failure

logger = logging.getLogger(__name__)

DEFAULT_LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "loggers": {"scrapy": {"level": "DEBUG"}, "twisted": {"level": "ERROR"}},
}


def failure_to_exc_info(failure: object) -> Any:
    """Returns what `logging` takes as `exc_info`, or None for anything but a Failure."""
    return (failure.type, failure.value, failure.getTracebackObject()) if isinstance(failure, Failure) else None


def configure_logging(settings: Any = None, install_root_handler: bool | None = None) -> None:
    """Sends warnings to the log. Its level and its file come from the crawl's settings, and not from this call."""
    logging.captureWarnings(True)
    if isinstance(settings, dict) and settings:
        logger.warning("configure_logging() does not change the log: put %s in settings.py", ", ".join(settings))


def get_scrapy_root_handler() -> logging.Handler | None:
    return next(iter(logging.root.handlers), None)


def install_scrapy_root_handler(settings: Any) -> None:
    configure_logging(settings)


def logformatter_adapter(logkws: Mapping[str, Any]) -> tuple[Any, ...]:
    """Turns the result of a LogFormatter's method into the arguments of `Logger.log`."""
    level, message, args = logkws.get("level", logging.INFO), logkws.get("msg") or "", logkws.get("args")
    if not args:
        return (level, message, logkws) if "%(" in message else (level, message)
    return (level, message, *args) if isinstance(args, tuple) else (level, message, args)


class TopLevelFormatter(logging.Filter):
    """Shortens the names of the loggers beneath the given ones to their first part."""

    def __init__(self, loggers: list[str] | None = None) -> None:
        super().__init__()
        self.loggers = loggers or []

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith(tuple(f"{name}." for name in self.loggers)):
            record.name = record.name.partition(".")[0]
        return True


class StreamLogger:
    """A file whose lines go to a logger."""

    def __init__(self, logger: logging.Logger, log_level: int = logging.INFO) -> None:
        self.logger, self.log_level = logger, log_level

    def write(self, buf: str) -> None:
        for line in buf.rstrip().splitlines():
            self.logger.log(self.log_level, line.rstrip())

    def flush(self) -> None:
        for handler in self.logger.handlers:
            handler.flush()


class LogCounterHandler(logging.Handler):
    """Counts the records of each level in the stats."""

    def __init__(self, crawler: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.crawler = crawler

    def emit(self, record: logging.LogRecord) -> None:
        self.crawler.stats.inc_value(f"log_count/{record.levelname}")


class SpiderLoggerAdapter(logging.LoggerAdapter[logging.Logger]):
    """Adds its own `extra` to that of each call."""

    def process(self, msg: str, kwargs: MutableMapping[str, Any]) -> tuple[str, MutableMapping[str, Any]]:
        kwargs["extra"] = {**(kwargs.get("extra") or {}), **(self.extra or {})}
        return msg, kwargs

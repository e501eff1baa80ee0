"""A Failure is an exception as a value, which is what an errback is given."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Generator
from types import TracebackType
from typing import IO, Any, NoReturn

from twisted._absent import absent_names

__getattr__ = absent_names(__name__)


class NoCurrentExceptionError(Exception):
    pass


def _path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


class Failure(BaseException):
    """Holds the given exception, or else the one that is being handled."""

    #: The request that failed. The engine sets it for an errback.
    request: Any
    value: Any
    type: builtins.type[Any]
    tb: TracebackType | None

    def __init__(
        self, exc_value: Any = None, exc_type: Any = None, exc_tb: Any = None, captureVars: bool = False
    ) -> None:
        error = sys.exception() if exc_value is None else exc_value
        if error is None:
            raise NoCurrentExceptionError("Failure() needs an exception when none is being handled")
        if isinstance(error, Failure):
            vars(self).update(vars(error))
            return
        self.value, self.type = error, exc_type or type(error)
        self.tb = exc_tb or getattr(error, "__traceback__", None)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.value,), {**vars(self), "tb": None}

    @property
    def parents(self) -> list[str]:
        return [_path(cls) for cls in self.type.__mro__]

    def check(self, *errorTypes: Any) -> Any:
        """Returns the first of the classes, or of their dotted names, that the exception belongs to, or None."""
        for kind in errorTypes:
            if issubclass(self.type, kind) if isinstance(kind, type) else kind in self.parents:
                return kind
        return None

    def trap(self, *errorTypes: Any) -> Any:
        """Does as `check`, but raises the exception if it belongs to none of the classes."""
        return self.check(*errorTypes) or self.raiseException()

    def raiseException(self) -> NoReturn:
        raise self.value.with_traceback(self.tb)

    def throwExceptionIntoGenerator(self, g: Generator[Any, Any, Any]) -> Any:
        return g.throw(self.value.with_traceback(self.tb))

    def cleanFailure(self) -> None:
        self.tb = None

    def getErrorMessage(self) -> str:
        return str(self.value)

    def getTracebackObject(self) -> TracebackType | None:
        return self.tb

    def getTraceback(self, elideFrameworkCode: int = 0, detail: str = "default") -> str:
        import traceback

        return "".join(traceback.format_exception(self.type, self.value, self.tb))

    def printTraceback(self, file: IO[str] | None = None, elideFrameworkCode: int = 0, detail: str = "default") -> None:
        (file or sys.stderr).write(self.getTraceback())

    getBriefTraceback = getTraceback
    printBriefTraceback = printDetailedTraceback = printTraceback

    def __repr__(self) -> str:
        return f"<{_path(type(self))} {_path(self.type)}: {self.value}>"

    def __str__(self) -> str:
        return f"[Failure instance: Traceback: {self.type}: {self.value}\n]"

"""This module stands in for what cannot work in the sandbox. Such a module imports, and fails when it is used."""

import errno
import inspect
import logging
import opcode
import re
import sys
from abc import ABCMeta
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any, NoReturn

NO_NETWORK = "the sandbox has no network; yield a Request"

#: This is what the standard library says when the sandbox refuses something, where it has no number for that.
_REFUSALS = re.compile(
    r"can't start new thread|No usable temporary directory|unable to open database file|readonly database"
    r"|disk I/O error|unknown url type: https"
    r"|module 'os' has no attribute '(fork|pipe|popen|system|exec\w+|spawn\w+)'|No module named '_multiprocessing'"
)


class NativeCodeError(ImportError):
    pass


def _is_refusal(error: BaseException) -> bool:
    if isinstance(error, NativeCodeError | PermissionError) or type(error).__name__ == "gaierror":
        return True
    if isinstance(error, OSError) and error.errno in (errno.EROFS, errno.ENOTSUP, errno.ENOSYS):
        return True
    return any(isinstance(part, str) and _REFUSALS.search(part) for part in error.args)


def reaches_outside(error: BaseException) -> bool:
    """Returns whether an error, or one that led to it, came of a stand-in, a socket, a thread, a process or a write."""
    chain = [error]
    for one in chain:
        if _is_refusal(one):
            return True
        wrapped = (one.__cause__, one.__context__, *one.args, *getattr(one, "__dict__", {}).values())
        chain += [inner for inner in wrapped if isinstance(inner, BaseException) and inner not in chain]
    return False


def _discards_result(caller: FrameType) -> bool:
    following = (code for code in caller.f_code.co_code[caller.f_lasti + 2 :: 2] if code != opcode.opmap["CACHE"])
    return next(following, None) == opcode.opmap["POP_TOP"]


class _Placeholder(ABCMeta):
    """A name in a stand-in is a class, so that it can be a base, an annotation or in an `except` clause."""

    _reason: str

    def __getattr__(cls, name: str) -> Any:
        return placeholder(cls.__name__, name, cls._reason)

    def __getitem__(cls, _: object) -> Any:
        return cls

    def __call__(cls, *_: object, **__: object) -> Any:
        """At the top of a module or a class, as in a decorator, the failure waits until the result is used."""
        caller = sys._getframe(1)
        if caller.f_code.co_flags & inspect.CO_OPTIMIZED:
            cls._fail()
        if _discards_result(caller) and not caller.f_code.co_filename.startswith("/packages/"):
            place = f"{caller.f_code.co_filename}:{caller.f_lineno}"
            logging.getLogger(__name__).warning("%s() at %s is skipped: %s", cls.__name__, place, cls._reason)
        return _Placeholder(f"{cls.__name__}()", (Exception,), {"_reason": cls._reason})

    def _fail(cls, *_: object) -> NoReturn:
        raise NativeCodeError(f"{cls.__name__} cannot be used: {cls._reason}")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __call__
    __iter__ = __bool__ = __str__ = __int__ = __float__ = __len__ = __enter__ = __exit__ = __setitem__ = _fail


def placeholder(owner: str, name: str, reason: str) -> type:
    """Returns what stands for the attribute `name` of `owner`."""
    if name.startswith("__") and name != "__version__":
        raise AttributeError(name)
    return _Placeholder(f"{owner}.{name}", (Exception,), {"_reason": reason})


class StandInLoader:
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: placeholder(module.__name__, name, self._reason)


def stand_in(name: str, reason: str) -> ModuleSpec:
    """Returns the spec of a module in which every name is a placeholder."""
    return ModuleSpec(name, StandInLoader(reason), is_package=True)  # type: ignore[arg-type]

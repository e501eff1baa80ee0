"""This module stands in for packages that have only native builds. They import, and fail when they are used."""

from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn


class NativeCodeError(ImportError):
    pass


class _Placeholder(type):
    """A name in a native package is a class, so that it can be a base, an annotation or in an `except` clause."""

    _reason: str

    def __getattr__(cls, name: str) -> Any:
        return placeholder(cls.__name__, name, cls._reason)

    def __getitem__(cls, _: object) -> Any:
        return cls

    def _fail(cls, *_: object, **__: object) -> NoReturn:
        raise NativeCodeError(f"{cls.__name__} cannot be used: {cls._reason}")

    __call__ = __iter__ = __bool__ = __str__ = __int__ = __float__ = _fail


def placeholder(owner: str, name: str, reason: str) -> type:
    if name.startswith("__") and name != "__version__":
        raise AttributeError(name)
    return _Placeholder(f"{owner}.{name}", (Exception,), {"_reason": reason})


class NativeFinder:
    """Each line of the listing is a module's name, and then its package's name and version."""

    def __init__(self, listing: str) -> None:
        with open(listing, encoding="utf-8") as lines:
            self._packages = dict(line.strip().split(" ", 1) for line in lines)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        for module, package in self._packages.items():
            if f"{name}.".startswith(f"{module}."):
                return stand_in(name, f"{package} has only native builds, and the sandbox runs only pure Python")
        return None


def stand_in(name: str, reason: str) -> ModuleSpec:
    """Describes a package in which every name exists, and fails with the reason when it is used."""
    return ModuleSpec(name, _NativeLoader(reason), is_package=True)  # type: ignore[arg-type]


class _NativeLoader:
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: placeholder(module.__name__, name, self._reason)

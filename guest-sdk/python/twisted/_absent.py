"""All of Twisted that is not in this package imports, and fails with the reason when it is used."""

from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

_REASON = (
    "the sandbox has only Twisted's Deferreds, timers and errors, and no network; yield a Request, "
    "or run a database's pipeline with --native-pipelines"
)


def absent_names(module: str) -> Callable[[str], Any]:
    """Returns the `__getattr__` of a module that has only some of its names."""

    def find(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        from wasmcrawl._native import placeholder

        return placeholder(module, name, _REASON)

    return find


class AbsentFinder:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not name.startswith("twisted."):
            return None
        from wasmcrawl._native import stand_in

        return stand_in(name, _REASON)

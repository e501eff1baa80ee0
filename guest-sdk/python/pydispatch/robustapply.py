"""This module calls a function with only those of the keyword arguments that it takes."""

from collections.abc import Callable
from typing import Any


def accepted_names(receiver: Callable[..., Any]) -> frozenset[str] | None:
    """Returns the names of a function's parameters, or None if it takes any name."""
    import inspect

    parameters = inspect.signature(receiver, follow_wrapped=False).parameters
    return None if any(each.kind is each.VAR_KEYWORD for each in parameters.values()) else frozenset(parameters)


def robustApply(receiver: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    names = accepted_names(receiver)
    return receiver(*arguments, **{name: named[name] for name in named if names is None or name in names})

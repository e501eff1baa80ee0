"""This module finds the literals in a script, and loads each as JSON."""

import json
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from ._rewrite import Unreadable, as_json, next_start

#: Valid JSON means the same to chompjs, but for a keyword that has a word or a number right after its comma.
_MISREAD = re.compile(r",(?:(?<=true,)|(?<=false,)|(?<=null,))\w")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


_decode_json = json.JSONDecoder(parse_constant=_refuse).raw_decode


class _Reader:
    def __init__(self, loader: Callable[..., Any], args: Any, kwargs: Any, json_params: Any) -> None:
        if json_params:
            warnings.warn("json_params is deprecated; use loader_kwargs", DeprecationWarning, stacklevel=3)
        self._loader, self._args, self._kwargs = loader, args or (), json_params or kwargs or {}
        self._is_plain = loader is json.loads and not args and self._kwargs.keys() <= {"strict"}

    def read(self, script: str, start: int) -> tuple[Callable[[], Any], int]:
        """Returns a function that gives the value of the literal at `start`, and where the literal ends."""
        if self._is_plain:
            try:
                value, end = _decode_json(script, start)
            except ValueError:
                pass
            else:
                if not _MISREAD.search(script, start, end):
                    return lambda: value, end
        text, end = as_json(script, start)
        return lambda: self.load(text), end

    def load(self, text: str) -> Any:
        return self._loader(text, *self._args, **self._kwargs)


def _script(string: str, unicode_escape: bool) -> str:
    if not isinstance(string, str):
        raise TypeError(f"the script must be a str, not {type(string).__name__}")
    return string.encode().decode("unicode_escape") if unicode_escape else string


def parse_js_object(
    string: str,
    unicode_escape: bool = False,
    loader: Callable[..., Any] = json.loads,
    loader_args: Sequence[Any] | None = None,
    loader_kwargs: Mapping[str, Any] | None = None,
    json_params: Mapping[str, Any] | None = None,
) -> Any:
    """Returns the first object or array in a script. Code inside it becomes a string of its source."""
    if not string:
        raise ValueError("Invalid input")
    script, reader = _script(string, unicode_escape), _Reader(loader, loader_args, loader_kwargs, json_params)
    start = next_start(script, 0)
    return reader.load("") if start is None else reader.read(script, start)[0]()


def parse_js_objects(
    string: str,
    unicode_escape: bool = False,
    omitempty: bool = False,
    loader: Callable[..., Any] = json.loads,
    loader_args: Sequence[Any] | None = None,
    loader_kwargs: Mapping[str, Any] | None = None,
    json_params: Mapping[str, Any] | None = None,
) -> Iterator[Any]:
    """Yields each outermost object or array in a script, and passes over those that cannot be read."""
    script, reader = _script(string or "", unicode_escape), _Reader(loader, loader_args, loader_kwargs, json_params)
    end = 0
    while (start := next_start(script, end)) is not None:
        try:
            load, end = reader.read(script, start)
            value = load()
        except Unreadable as error:
            end = error.position
        except ValueError:
            pass
        else:
            if value or not omitempty:
                yield value

"""This module holds helpers that know nothing of crawling."""

import functools
import gc
import inspect
import re
import sys
import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, Self

_CONTROL_CHARACTER = re.compile(rb"[\x01-\x08\x0b\x0c\x0e-\x1f]")


def is_listlike(x: Any) -> bool:
    return hasattr(x, "__iter__") and not isinstance(x, str | bytes)


def iflatten(x: Iterable[Any]) -> Iterator[Any]:
    for element in x:
        yield from iflatten(element) if is_listlike(element) else (element,)


def flatten(x: Iterable[Any]) -> list[Any]:
    return list(iflatten(x))


def unique(list_: Iterable[Any], key: Callable[[Any], Hashable] = lambda x: x) -> list[Any]:
    """Returns the first element with each key, in order."""
    firsts: dict[Hashable, Any] = {}
    for element in list_:
        firsts.setdefault(key(element), element)
    return list(firsts.values())


def to_unicode(text: str | bytes, encoding: str | None = None, errors: str = "strict") -> str:
    if isinstance(text, bytes):
        return text.decode(encoding or "utf-8", errors)
    if isinstance(text, str):
        return text
    raise TypeError(f"to_unicode must receive a bytes or str object, got {type(text).__name__}")


def to_bytes(text: str | bytes, encoding: str | None = None, errors: str = "strict") -> bytes:
    if isinstance(text, str):
        return text.encode(encoding or "utf-8", errors)
    if isinstance(text, bytes):
        return text
    raise TypeError(f"to_bytes must receive a str or bytes object, got {type(text).__name__}")


def re_rsearch(pattern: str | re.Pattern[str], text: str, chunk_size: int = 1024) -> tuple[int, int] | None:
    """Returns the span of the last match. It searches from the end, `chunk_size` kilobytes at a time."""
    step = chunk_size * 1024
    for start in (*range(len(text) - step, 0, -step), 0):
        if last := deque(re.finditer(pattern, text[start:]), maxlen=1):
            return start + last[0].start(), start + last[0].end()
    return None


def memoizemethod_noargs(method: Callable[..., Any]) -> Callable[..., Any]:
    """Has a method run once for each object, without keeping the object alive."""
    results = weakref.WeakKeyDictionary[Any, Any]()

    @functools.wraps(method)
    def remembered(self: Any, *args: Any, **kwargs: Any) -> Any:
        return results[self] if self in results else results.setdefault(self, method(self, *args, **kwargs))

    return remembered


def binary_is_text(data: bytes) -> bool:
    if not isinstance(data, bytes):
        raise TypeError(f"data must be bytes, got '{type(data).__name__}'")
    return not _CONTROL_CHARACTER.search(data)


def _signature(func: Callable[..., Any]) -> inspect.Signature:
    """Returns the signature, even if its annotations name what is imported only for type checkers."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(func, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(func)


def get_func_args_dict(func: Callable[..., Any], stripself: bool = False) -> Mapping[str, inspect.Parameter]:
    """Returns the parameters that a call can still give."""
    if not callable(func):
        raise TypeError(f"func must be callable, got '{type(func).__name__}'")
    try:
        parameters = _signature(func).parameters
    except ValueError:
        return {}
    bound = {*(func.keywords if isinstance(func, functools.partial) else ()), *(("self",) if stripself else ())}
    return {name: parameter for name, parameter in parameters.items() if name not in bound}


def get_func_args(func: Callable[..., Any], stripself: bool = False) -> list[str]:
    return list(get_func_args_dict(func, stripself))


def get_spec(func: Callable[..., Any]) -> tuple[list[str], dict[str, Any]]:
    """Returns the positional parameters that have no default, and those that have one, with it."""
    if not callable(func):
        raise TypeError(f"{type(func)} is not callable")
    unbound = getattr(func, "__func__", func) if inspect.isroutine(func) else type(func).__call__
    positional = [one for one in _signature(unbound).parameters.values() if one.kind < one.VAR_POSITIONAL]
    defaults = {one.name: one.default for one in positional if one.default is not one.empty}
    return [one.name for one in positional if one.name not in defaults], defaults


def without_none_values(iterable: Any) -> Any:
    if isinstance(iterable, Mapping):
        return {key: value for key, value in iterable.items() if value is not None}
    return type(iterable)(value for value in iterable if value is not None)


def global_object_name(obj: Any) -> str:
    return f"{obj.__module__}.{obj.__qualname__}"


def _looks_like_import_path(value: str) -> bool:
    return all(map(str.isidentifier, value.split(".")))


def garbage_collect() -> None:
    gc.collect()


class MutableChain(Iterator[Any]):
    """This chain of iterables can be extended while it is being read."""

    def __init__(self, *args: Iterable[Any]) -> None:
        self._pending = deque(map(iter, args))

    def extend(self, *iterables: Iterable[Any]) -> None:
        self._pending.extend(map(iter, iterables))

    def __next__(self) -> Any:
        while self._pending:
            for element in self._pending[0]:
                return element
            self._pending.popleft()
        raise StopIteration


class MutableAsyncChain(AsyncIterator[Any]):
    """This is `MutableChain` for iterables of which some are asynchronous."""

    def __init__(self, *args: Any) -> None:
        self._pending = deque[Any]()
        self.extend(*args)

    def extend(self, *iterables: Any) -> None:
        self._pending.extend(aiter(one) if hasattr(one, "__aiter__") else iter(one) for one in iterables)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        while self._pending:
            first = self._pending[0]
            try:
                return await anext(first) if hasattr(first, "__anext__") else next(first)
            except (StopIteration, StopAsyncIteration):
                self._pending.popleft()
        raise StopAsyncIteration

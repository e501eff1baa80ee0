"""Helpers for asynchronous generators."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Any


async def collect_asyncgen(result: AsyncIterable[Any]) -> list[Any]:
    return [value async for value in result]


async def as_async_generator(it: Iterable[Any] | AsyncIterable[Any]) -> AsyncIterator[Any]:
    if not isinstance(it, AsyncIterable):
        for value in it:
            yield value
        return
    async for value in it:
        yield value

"""This module keeps what the host does not hold of a request: in the request's state, or else in memory."""

import asyncio
import io
import json
import logging
import pickle
import random
from collections.abc import Callable
from typing import Any

from scrapy.http import Request, Response
from wit_world.imports import engine

from .._json import is_plain

logger = logging.getLogger("scrapy.core.scheduler")

_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode
_SCALARS = frozenset((str, int, float, bool, type(None)))
#: This is the state of a request that exists only in memory.
IN_MEMORY = '{"__in_memory__":true}'


class Held:
    """A request that is kept in memory, with what its middlewares have made of its current try."""

    #: These are the response or the error that the downloader middlewares ended with.
    response: Response | None = None
    error: BaseException | None = None
    #: They have set these attributes on the host's response, which the callback gets as a new object.
    marks: dict[str, Any] | None = None
    #: The request has been brought up to this many of the host's redirects and retries.
    hops = retries = 0
    #: The downloader middlewares are at work on it, which they began at this URL.
    chain: "asyncio.Task[Any] | None" = None
    url = ""
    #: The middlewares have seen the request already, before it was given back to the host.
    is_processed = False
    #: This is given the response or the failure, in place of a callback.
    waiter: Callable[[Any], object] | None = None

    def __init__(self, request: Request) -> None:
        self.request = request


class LostRequest(Exception):
    def __init__(self) -> None:
        super().__init__(
            "its meta, cb_kwargs or callback was only in the memory of an earlier run, another worker or an instance "
            "that failed; give requests only what can be pickled, and callbacks that are methods of the spider"
        )


class Holder:
    """The requests in memory, by the keys that the host knows them by."""

    def __init__(self, crawler: Any) -> None:
        self.held: dict[int, Held] = {}
        # Keys stay in a job, where they must not match those of another run or worker.
        self._last_key = random.SystemRandom().getrandbits(52)
        self._shared = {"spider": crawler.spider, "crawler": crawler}
        self._unstorable: set[str] = set()
        #: Requests outlive this process, in a job or a recording.
        self.is_stored = False

    def new_key(self) -> int:
        self._last_key += 1
        return self._last_key

    def release(self) -> list[Held]:
        """Forgets the requests that have ended without a call, and returns them."""
        return [held for key in engine.released() if (held := self.held.pop(key, None))]

    def state_of(self, cb_kwargs: dict[str, Any], meta: dict[str, Any], others: dict[str, Any], what: str) -> str:
        """Returns a request's state, which is `IN_MEMORY` if a copy would not do or cannot be made."""
        state = dict(cb_kwargs)
        if meta:
            state["__meta__"] = meta
        if others:
            state["__request__"] = others
        if self.is_stored:
            return self.stored(state, what) or IN_MEMORY
        # Only what cannot be changed is the same when it is copied.
        is_flat = _SCALARS.issuperset(map(type, meta.values())) and _SCALARS.issuperset(map(type, cb_kwargs.values()))
        try:
            return _encode(state) if is_flat and is_plain(state) else IN_MEMORY
        except ValueError:
            return IN_MEMORY

    def stored(self, value: dict[str, Any], what: str) -> str | None:
        """Returns the JSON that a job can keep a value as. If there is none, it says so."""
        try:
            return _encode(value if is_plain(value) else {"__pickle__": self._pickled(value, 0)})
        except Exception:
            # Protocol 0 is text, in which a recording can find a secret, but it cannot write every class.
            try:
                return _encode({"__pickle__": self._pickled(value, pickle.HIGHEST_PROTOCOL)})
            except Exception as error:
                self.warn_unstorable(what, f"{type(error).__name__}: {error}")
        return None

    def warn_unstorable(self, what: str, why: str) -> None:
        self._shared["crawler"].stats.inc_value("scheduler/unserializable")
        if what not in self._unstorable:
            self._unstorable.add(what)
            logger.warning(
                "%s cannot be stored (%s). It is kept in memory, and is lost to a later run, another worker or a "
                "recording. The stat scheduler/unserializable counts such cases",
                what,
                why,
            )

    def _pickled(self, value: Any, protocol: int) -> str:
        names = {id(shared): name for name, shared in self._shared.items()}

        class Writer(pickle.Pickler):
            def persistent_id(self, found: Any) -> str | None:
                return names.get(id(found))

        Writer(buffer := io.BytesIO(), protocol).dump(value)
        return buffer.getvalue().decode("latin-1")

    def read(self, text: str) -> dict[str, Any]:
        """Returns the value that `state_of` or `stored` wrote."""
        value: dict[str, Any] = json.loads(text) or {}
        if "__in_memory__" in value:
            raise LostRequest
        if "__pickle__" not in value:
            return value
        shared = self._shared

        class Reader(pickle.Unpickler):
            def persistent_load(self, name: str) -> Any:
                return shared[name]

        return dict(Reader(io.BytesIO(value["__pickle__"].encode("latin-1"))).load())

"""The store holds JSON values that the host keeps for the plugin. They survive a crash of its instance, and a
job keeps them.

A call's changes count only if it succeeds.
"""

import json
from typing import Any

from wit_world.imports import store

from ._json import dumps


def get(key: str, default: Any = None) -> Any:
    text = store.get(key)
    return default if text is None else json.loads(text)


def set(key: str, value: Any) -> None:
    store.set(key, dumps(value))


def remove(key: str) -> None:
    store.set(key, None)


def keys(prefix: str = "") -> list[str]:
    return store.keys(prefix)

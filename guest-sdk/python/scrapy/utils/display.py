"""Pretty printing, without colours."""

from __future__ import annotations

import pprint as standard
from typing import Any


def pformat(obj: object, *args: Any, **kwargs: Any) -> str:
    return standard.pformat(obj)


def pprint(obj: object, *args: Any, **kwargs: Any) -> None:
    print(pformat(obj))

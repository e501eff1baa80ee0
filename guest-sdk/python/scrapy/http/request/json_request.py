"""This module defines the request that sends JSON."""

import json
import warnings
from collections.abc import Mapping
from typing import Any, Self

from . import Request


class JsonRequest(Request):
    """`data` becomes the body, by `json.dumps` with `dumps_kwargs`, and makes POST the default method."""

    attributes = (*Request.attributes, "dumps_kwargs")

    def __init__(self, *args: Any, dumps_kwargs: Mapping[str, Any] | None = None, **kwargs: Any) -> None:
        self._dumps_kwargs = {"sort_keys": True, **(dumps_kwargs or {})}
        if self._move_data_to_body(kwargs):
            kwargs.setdefault("method", "POST")
        super().__init__(*args, **kwargs)
        self.headers.setdefault("Content-Type", "application/json")
        self.headers.setdefault("Accept", "application/json, text/javascript, */*; q=0.01")

    @property
    def dumps_kwargs(self) -> dict[str, Any]:
        return self._dumps_kwargs

    def _dumps(self, data: Any) -> str:
        return json.dumps(data, **self._dumps_kwargs)

    def _move_data_to_body(self, arguments: dict[str, Any]) -> bool:
        if (data := arguments.pop("data", None)) is None:
            return False
        if arguments.get("body") is not None:
            warnings.warn("Both body and data passed. data will be ignored", stacklevel=3)
            return False
        arguments["body"] = self._dumps(data)
        return True

    def replace(self, *args: Any, cls: Any = None, **kwargs: Any) -> Self:
        self._move_data_to_body(kwargs)
        return super().replace(*args, cls=cls, **kwargs)

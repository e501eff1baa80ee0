"""The built-in contracts."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, ClassVar

from itemadapter import ItemAdapter, is_item

from scrapy.contracts import Contract
from scrapy.exceptions import ContractFail
from scrapy.http import Request


class _TextContract(Contract):
    """Sets the request's argument of the contract's own name."""

    def _value(self) -> Any:
        return " ".join(self.args)

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        return args | {self.name: self._value()}


class _JsonContract(_TextContract):
    def _value(self) -> Any:
        return json.loads(super()._value())


class _PairContract(Contract):
    """Adds a name and a value to the request's argument that is the plural of the contract's name."""

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        table, (name, *words) = f"{self.name}s", self.args
        return args | {table: {**(args.get(table) or {}), name: " ".join(words)}}


class UrlContract(_TextContract):
    name = "url"

    def _value(self) -> Any:
        return self.args[0]


class MethodContract(_TextContract):
    name = "method"


class BodyContract(_TextContract):
    name = "body"


class CallbackKeywordArgumentsContract(_JsonContract):
    name = "cb_kwargs"


class MetadataContract(_JsonContract):
    name = "meta"


class HeaderContract(_PairContract):
    name = "header"


class CookieContract(_PairContract):
    name = "cookie"


def _is_request(output: object) -> bool:
    return isinstance(output, Request)


class ReturnsContract(Contract):
    """`@returns items|requests [MIN [MAX]]` bounds how many of them the callback gives. MIN is 1 if it is left out."""

    name = "returns"
    object_type_verifiers: ClassVar[dict[str, Callable[[Any], bool]]] = {
        **dict.fromkeys(("request", "requests"), _is_request),
        **dict.fromkeys(("item", "items"), is_item),
    }

    def __init__(self, method: Callable[..., Any], *args: str) -> None:
        super().__init__(method, *args)
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Incorrect argument quantity: expected 1, 2 or 3, got {len(args)}")
        self.obj_name, *bounds = args
        self.obj_type_verifier = self.object_type_verifiers[self.obj_name]
        self.min_bound = int(bounds[0]) if bounds else 1
        self.max_bound = int(bounds[1]) if bounds[1:] else float("inf")

    def post_process(self, output: list[Any]) -> None:
        count, low, high = sum(map(self.obj_type_verifier, output)), self.min_bound, self.max_bound
        if not low <= count <= high:
            raise ContractFail(f"Returned {count} {self.obj_name}, expected {low if low == high else f'{low}..{high}'}")


class ScrapesContract(Contract):
    """`@scrapes FIELD...` requires those fields in every item."""

    name = "scrapes"

    def post_process(self, output: list[Any]) -> None:
        for item in map(ItemAdapter, filter(is_item, output)):
            if missing := [field for field in self.args if field not in item]:
                raise ContractFail(f"Missing fields: {', '.join(missing)}")

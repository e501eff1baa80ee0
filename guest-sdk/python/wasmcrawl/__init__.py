"""Write wasmcrawl spiders in Python, with Scrapy's names.

A plugin has no network or environment, and reads only its own files. It is handed a response, and yields items
and further requests. Parsing, link rules, forms and feeds all run in the host.
"""

from . import steps, store
from .component import Component, Reply
from .exceptions import DropItem, IgnoreRequest, NotConfigured
from .item import Field, Item
from .prices import parse_number, parse_price
from .request import FormRequest, JsonRequest, Request
from .response import Failure, Response
from .selector import Selector, SelectorList
from .spiders import Spider
from .stats import count

__all__ = [
    "Component",
    "DropItem",
    "Failure",
    "Field",
    "FormRequest",
    "IgnoreRequest",
    "Item",
    "JsonRequest",
    "NotConfigured",
    "Reply",
    "Request",
    "Response",
    "Selector",
    "SelectorList",
    "Spider",
    "count",
    "parse_number",
    "parse_price",
    "steps",
    "store",
]

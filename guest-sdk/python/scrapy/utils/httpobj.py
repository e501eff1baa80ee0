"""This module parses the URL of a request or a response."""

from typing import Any
from urllib.parse import ParseResult, urlparse
from weakref import WeakKeyDictionary

_parsed = WeakKeyDictionary[Any, ParseResult]()


def urlparse_cached(request_or_response: Any) -> ParseResult:
    """Returns the parts of its URL, which is parsed once for each object."""
    if (parts := _parsed.get(request_or_response)) is None:
        parts = _parsed[request_or_response] = urlparse(request_or_response.url)
    return parts

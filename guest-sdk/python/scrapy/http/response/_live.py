"""This module makes the current call's response, whose parts stay in the host until they are read."""

from collections.abc import Callable
from functools import lru_cache

from wit_world.imports import media
from wit_world.imports import response as host_response

from wasmcrawl._call import borrow

from ...responsetypes import _SNIFFED_BYTES, responsetypes
from ..request import Request
from . import Response
from .html import HtmlResponse
from .xml import XmlResponse

_labelled = lru_cache(maxsize=64)(responsetypes.from_content_type)


def of_call(url: str, status: int, make_request: Callable[[], Request] | None) -> Response:
    """Returns the response, of the class that Scrapy would choose. `make_request` is called at most once."""
    pairs = host_response.headers()
    by_name = dict(pairs)
    if "content-encoding" in by_name:
        # The host has decompressed the body, and Scrapy takes the header away when it does.
        pairs = [pair for pair in pairs if pair[0] != "content-encoding"]
    kind = _labelled(by_name.get("content-type", ""))
    response = object.__new__(kind) if kind is not Response else _unlabelled(url, by_name.get("content-disposition"))
    if kind is HtmlResponse:
        response._is_web_page = response._has_hosts_language = True  # type: ignore[attr-defined]
    elif kind is XmlResponse:
        response._has_hosts_language = True  # type: ignore[attr-defined]
    response._url, response.status, response._header_pairs = url, status, pairs
    response._make_request, response._is_live = make_request, True
    borrow(response)
    return response


def _unlabelled(url: str, disposition: str | None) -> Response:
    """Returns an empty response of the class that its file name or its body suggests."""
    kind = responsetypes.from_content_disposition(disposition) if disposition else Response
    if kind is Response:
        kind = responsetypes.from_args(url=url, body=media.response_start(_SNIFFED_BYTES))
    return object.__new__(kind)

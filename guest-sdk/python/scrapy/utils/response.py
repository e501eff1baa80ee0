"""This module asks questions of responses."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any, NoReturn

import w3lib.html

from ..exceptions import NotSupported
from ..http import Headers, Response, TextResponse
from ..responsetypes import responsetypes
from .misc import load_object

_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def get_base_url(response: TextResponse) -> str:
    """Returns the URL that the page's links are relative to."""
    return response._base_url


def get_meta_refresh(
    response: TextResponse, ignore_tags: Iterable[str] = ("script", "noscript")
) -> tuple[None, None] | tuple[float, str]:
    """Returns the delay and the URL of a `<meta http-equiv="refresh">` near the start of the page."""
    return w3lib.html.get_meta_refresh(response.text[:4096], response._base_url, response.encoding, ignore_tags)


def response_status_message(status: bytes | float | str) -> str:
    return f"{int(status)} {_PHRASES.get(int(status), 'Unknown Status')}"


def response_from_dict(d: Mapping[str, Any]) -> Response:
    """Returns the response that `to_dict` described. If that names no class, the content decides."""
    path = d.get("_class") or responsetypes.from_args(Headers(d.get("headers")), d["url"], body=d.get("body"))
    kind: type[Response] = load_object(path)
    return kind.from_dict(d)


def open_in_browser(response: Response, _openfunc: Any = None) -> NoReturn:
    raise NotSupported(
        f"a spider cannot open a browser from the sandbox; save the page with `wasmcrawl fetch {response.url}`"
    )

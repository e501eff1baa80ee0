"""This module defines the request that submits a form."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlencode, urlsplit

from ...utils.python import is_listlike, to_bytes
from . import Request

if TYPE_CHECKING:
    from ..response.text import TextResponse

FormdataType = Mapping[str, Any] | Iterable[tuple[str, Any]] | None


def _urlencode(seq: Iterable[tuple[Any, Any]], enc: str) -> str:
    pairs = ((name, one) for name, value in seq for one in (value if is_listlike(value) else (value,)))
    return urlencode([(to_bytes(name, enc), to_bytes(value, enc)) for name, value in pairs])


class FormRequest(Request):
    """`formdata` is the body of a POST, which is then the default method. With any other it replaces the query."""

    valid_form_methods = ["GET", "POST"]  # noqa: RUF012

    def __init__(self, *args: Any, formdata: FormdataType = None, **kwargs: Any) -> None:
        if formdata and kwargs.get("method") is None:
            kwargs["method"] = "POST"
        super().__init__(*args, **kwargs)
        if not formdata:
            return
        encoded = _urlencode(formdata.items() if isinstance(formdata, Mapping) else formdata, self.encoding)
        if self.method == "POST":
            self.headers.setdefault("Content-Type", "application/x-www-form-urlencoded")
            self._set_body(encoded)
        else:
            self._set_url(urlsplit(self.url)._replace(query=encoded).geturl())

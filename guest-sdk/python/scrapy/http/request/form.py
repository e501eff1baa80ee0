"""This module defines the request that submits a form."""

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlencode, urlsplit

from w3lib.html import HTML5_WHITESPACE

from ...exceptions import ScrapyDeprecationWarning
from ...utils.python import is_listlike, to_bytes
from . import Request, _html_form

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

    @classmethod
    def from_response(
        cls,
        response: "TextResponse",
        formname: str | None = None,
        formid: str | None = None,
        formnumber: int = 0,
        formdata: FormdataType = None,
        clickdata: Mapping[str, Any] | None = None,
        dont_click: bool = False,
        formxpath: str | None = None,
        formcss: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Submits a form of the page, with `formdata` in place of its own fields. `None` leaves a field out."""
        message = "FormRequest.from_response() is deprecated in Scrapy, in favor of the form2request package"
        warnings.warn(message, ScrapyDeprecationWarning, stacklevel=2)
        form = _html_form.find(response, formname, formid, formnumber, formxpath, formcss)
        given = _html_form.pairs(formdata)
        fields = _html_form.fields(form) + ([] if dont_click else _html_form.clicked(form, clickdata))
        replaced = {name for name, _ in given}
        fields = [pair for pair in fields if pair[0] not in replaced] + [pair for pair in given if pair[1] is not None]
        attributes = form.attrib
        if (method := kwargs.pop("method", attributes.get("method", "GET"))) is not None:
            method = method.upper() if method.upper() in cls.valid_form_methods else "GET"
        if (url := kwargs.pop("url", None)) is None:
            url = attributes.get("action", "").strip(HTML5_WHITESPACE)
        kwargs.setdefault("encoding", response.encoding)
        return cls(url=response.urljoin(url), method=method, formdata=fields, **kwargs)

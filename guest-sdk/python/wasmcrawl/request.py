"""This module defines requests. One does nothing until it is yielded."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

from wit_world.imports import forms

from ._json import dumps, whole
from .headers import Headers, HeadersLike, text

if TYPE_CHECKING:
    from .response import Response

Handler = Callable[..., Any]
#: Cookies are names with their values, or a list of `{"name": …, "value": …}`.
Cookies = Mapping[Any, Any] | list[Mapping[str, Any]]
FormData = Mapping[str, Any] | Iterable[tuple[str, Any]]


def _copied(cookies: Any) -> Cookies:
    return list(cookies) if isinstance(cookies, list) and isinstance(cookies[0], Mapping) else dict(cookies)


class Request:
    """`meta` and `cb_kwargs` travel with a request, so they may hold anything that can be pickled.

    These keys of `meta` are acted on: `dont_redirect`, `dont_retry`, `dont_cache`, `allow_offsite`,
    `handle_httpstatus_list`, `handle_httpstatus_all`, `cookiejar` and `download_timeout`.
    """

    #: This is set for a link of the page, which is resolved as a click would resolve it: its text, or its node.
    _link: str | int | None = None
    #: The role says what the host does with the response, beside or in place of the callback.
    _role: str | None = None
    #: For a middleware, the index says which request it is or was made from.
    _index: int | None = None

    def __init__(
        self,
        url: str,
        callback: Handler | None = None,
        method: str = "GET",
        headers: HeadersLike | None = None,
        body: str | bytes | None = None,
        cookies: Cookies | None = None,
        meta: Mapping[str, Any] | None = None,
        priority: int = 0,
        dont_filter: bool = False,
        errback: Handler | None = None,
        cb_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(url, str):
            raise TypeError(f"a request's URL must be a str, not {type(url).__name__}")
        self._url: str | Callable[[], str] = url
        self.callback, self.errback = callback, errback
        self.method, self.headers = method.upper(), Headers(headers)
        self.body = body.encode() if isinstance(body, str) else body or b""
        self.cookies: Any = _copied(cookies) if cookies else {}
        self.meta, self.cb_kwargs = dict(meta or ()), dict(cb_kwargs or ())
        self.priority, self.dont_filter = priority, dont_filter

    @property
    def url(self) -> str:
        return self._url if isinstance(self._url, str) else self._url()

    @url.setter
    def url(self, url: str) -> None:
        self._url, self._link = url, None

    def replace(self, **changes: Any) -> Self:
        other = copy.copy(self)
        other.meta, other.cb_kwargs = dict(self.meta), dict(self.cb_kwargs)
        for name, value in changes.items():
            getattr(self, name)
            setattr(other, name, value)
        other.headers, other.cookies = Headers(other.headers), _copied(other.cookies or {})
        other.body = other.body.encode() if isinstance(other.body, str) else other.body
        return other

    copy = replace

    def as_sitemap(self) -> Self:
        """Has the host read the response by the spider's `sitemap_rules`."""
        self._role = "sitemap"
        return self

    def follow_rules(self) -> Self:
        """Applies the spider's `rules` to the page, after the callback if the request names one."""
        self._role = "callback_and_rules" if self.callback else "rules"
        return self

    def __repr__(self) -> str:
        return f"<{self.method} {self.url}>"


class JsonRequest(Request):
    def __init__(self, url: str, callback: Handler | None = None, *, data: Any = None, **options: Any) -> None:
        if data is not None:
            options = {"method": "POST", "body": dumps(data)} | options
        super().__init__(url, callback, **options)
        self.headers.setdefault("Content-Type", "application/json")
        self.headers.setdefault("Accept", "application/json, text/javascript, */*; q=0.01")


def _pairs(formdata: FormData | None) -> list[tuple[str, Any]]:
    return list(formdata.items() if isinstance(formdata, Mapping) else formdata or ())


def _fields(formdata: FormData | None, files: Mapping[str, tuple[str, str, bytes]] | None) -> list[forms.Field]:
    fields = []
    for name, value in _pairs(formdata):
        values = value if isinstance(value, list | tuple) else [] if value is None else [value]
        fields += [forms.Field(name, whole(text(one)).encode(), None) for one in values]
    return fields + [forms.Field(name, data, (file, kind)) for name, (file, kind, data) in (files or {}).items()]


class FormRequest(Request):
    """`files` maps a field to a file's name, media type and bytes, and makes the body multipart."""

    def __init__(
        self,
        url: str,
        callback: Handler | None = None,
        *,
        formdata: FormData | None = None,
        files: Mapping[str, tuple[str, str, bytes]] | None = None,
        multipart: bool = False,
        **options: Any,
    ) -> None:
        fields = _fields(formdata, files)
        options.setdefault("method", "POST" if fields else "GET")
        super().__init__(url, callback, **options)
        if fields:
            self._take(forms.encode(url, fields, self.method != "GET", multipart or bool(files)))

    def _take(self, submission: forms.Submission) -> None:
        self.url = submission.url
        if submission.body:
            self.headers["Content-Type"], self.body = submission.body
            self.method = "POST" if self.method == "GET" else self.method

    @classmethod
    def from_response(
        cls,
        response: "Response",
        formname: str | None = None,
        formid: str | None = None,
        formnumber: int = 0,
        formdata: FormData | None = None,
        clickdata: Mapping[str, Any] | None = None,
        dont_click: bool = False,
        formxpath: str | None = None,
        formcss: str | None = None,
        files: Mapping[str, tuple[str, str, bytes]] | None = None,
        **options: Any,
    ) -> Self:
        """Submits a form as a browser would. A field whose value is `None` is left out."""
        if formcss or formxpath:
            found = response.css(formcss) if formcss else response.xpath(formxpath or "")
        elif formname or formid:
            found = response.xpath("//form[@name = $name or @id = $id]", name=formname or "\0", id=formid or "\0")
        else:
            found = response.css("form")[formnumber:]
        if not found:
            raise ValueError(f"no form matches {formcss or formxpath or formname or formid or formnumber!r}")
        button = "".join(f"[{name}={dumps(str(value))}]" for name, value in (clickdata or {}).items())
        without = [name for name, value in _pairs(formdata) if value is None]
        choices = dumps({"click": "" if dont_click else button or None, "without": without})
        request = cls("", **options)
        request._take(forms.submit(found._ids[0], _fields(formdata, files), choices))
        return request

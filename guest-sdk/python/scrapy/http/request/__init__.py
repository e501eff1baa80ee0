"""This module defines `Request`. One does nothing until it is yielded."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, NotRequired, Self, TypedDict

from ...utils.python import global_object_name, to_bytes
from .._urls import escape, is_safe
from ..headers import Headers, HeadersLike

if TYPE_CHECKING:
    from ..response import Response


class VerboseCookie(TypedDict):
    name: str | bytes
    value: str | bytes | bool | float | int
    domain: NotRequired[str | bytes]
    path: NotRequired[str | bytes]
    secure: NotRequired[bool]


CallbackT = Callable[..., Any]
CookiesT = Mapping[Any, Any] | list[VerboseCookie]


def NO_CALLBACK(*args: Any, **kwargs: Any) -> NoReturn:
    """As a request's callback, this says that a component takes the response, and that the spider does not."""
    raise RuntimeError("NO_CALLBACK marks a request whose response is not for the spider, and must not be called")


def checked_handler(role: str, handler: CallbackT) -> CallbackT:
    if not callable(handler):
        raise TypeError(f"{role} must be a callable, got {type(handler).__name__}")
    return handler


def _find_method(obj: Any, func: Any) -> str:
    """Returns the name under which `obj` has this method."""
    if obj and inspect.ismethod(func):
        function = func.__func__
        if getattr(getattr(obj, func.__name__, None), "__func__", None) is function:
            return func.__name__
        for name, method in inspect.getmembers(obj, inspect.ismethod):
            if method.__func__ is function:
                return name
    raise ValueError(f"Function {func} is not an instance method in: {obj}")


class Request:
    """A request says what to download, and which callback is given the response.

    An instance holds only what it was given, and the class has the defaults. So the usual request is cheap to make,
    and whatever sends it can tell from `vars()` that it has nothing else.
    """

    #: These are the arguments of `__init__` that `replace` and `to_dict` carry over. A subclass adds its own.
    attributes: tuple[str, ...] = (
        *("url", "headers", "body", "cookies", "meta", "encoding", "flags", "cb_kwargs"),
        *("callback", "dont_filter", "errback", "method", "priority"),
    )

    callback: CallbackT | None = None
    errback: CallbackT | None = None
    method = "GET"
    priority = 0
    dont_filter = False
    _url: str | None = None
    _body = b""
    _encoding = "utf-8"
    _headers: Headers | None = None
    _cookies: Any = None
    _meta: dict[str, Any] | None = None
    _cb_kwargs: dict[str, Any] | None = None
    _flags: list[str] | None = None
    #: `follow` may leave a link of `_page` unresolved, in place of `_url`, since the host resolves it for less.
    _link: Any = None
    _page: "Response | None" = None

    def __init__(
        self,
        url: str,
        callback: CallbackT | None = None,
        method: str = "GET",
        headers: HeadersLike | None = None,
        body: bytes | str | None = None,
        cookies: CookiesT | None = None,
        meta: Mapping[str, Any] | None = None,
        encoding: str = "utf-8",
        priority: int = 0,
        dont_filter: bool = False,
        errback: CallbackT | None = None,
        flags: Iterable[str] | None = None,
        cb_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if encoding != "utf-8":
            self._encoding = encoding
        if meta:
            self._meta = dict(meta)
        self._set_url(url)
        if callback is not None:
            self.callback = checked_handler("callback", callback)
        if errback is not None:
            self.errback = checked_handler("errback", errback)
        if method != "GET":
            self.method = str(method).upper()
        if headers:
            self._headers = Headers(headers, encoding)
        if body is not None:
            self._set_body(body)
        if cookies:
            self._cookies = cookies
        if priority != 0:
            if not isinstance(priority, int):
                raise TypeError(f"Request priority not an integer: {priority!r}")
            self.priority = priority
        if dont_filter:
            self.dont_filter = dont_filter
        if flags:
            self._flags = list(flags)
        if cb_kwargs:
            self._cb_kwargs = dict(cb_kwargs)

    def _url_is_verbatim(self) -> bool:
        return bool(self._meta and self._meta.get("verbatim_url"))

    def _set_url(self, url: str) -> None:
        if not isinstance(url, str):
            raise TypeError(f"Request url must be str, got {type(url).__name__}")
        if not is_safe(url):
            url = url if self._url_is_verbatim() else escape(url, self._encoding)
            if "://" not in url and not url.startswith(("about:", "data:")):
                raise ValueError(f"Missing scheme in request url: {url}")
        self._url = url
        if self._link is not None:
            self._forget_page()

    def _set_body(self, body: bytes | str | None) -> None:
        self._body = b"" if body is None else to_bytes(body, self.encoding)

    def _forget_page(self) -> None:
        if self._page is not None and (encoding := self._page._link_encoding()) != "utf-8":
            self._encoding = encoding
        del self._link, self._page

    def _resolve(self) -> None:
        """Turns a link into a URL, and lets go of its page."""
        if self._page is not None:
            self._set_url(self._page.urljoin(self._link))

    @property
    def url(self) -> str:
        if self._url is None:
            self._resolve()
        return self._url or ""

    @property
    def body(self) -> bytes:
        return self._body

    @property
    def encoding(self) -> str:
        return self._encoding if self._page is None else self._page._link_encoding()

    @property
    def meta(self) -> dict[str, Any]:
        if self._meta is None:
            self._meta = {}
        return self._meta

    @property
    def cb_kwargs(self) -> dict[str, Any]:
        if self._cb_kwargs is None:
            self._cb_kwargs = {}
        return self._cb_kwargs

    @property
    def headers(self) -> Headers:
        if self._headers is None:
            self._headers = Headers(None, self.encoding)
        return self._headers

    @headers.setter
    def headers(self, given: HeadersLike | None) -> None:
        self._headers = given if given is None or isinstance(given, Headers) else Headers(given, self.encoding)

    @property
    def cookies(self) -> Any:
        if self._cookies is None:
            self._cookies = {}
        return self._cookies

    @cookies.setter
    def cookies(self, given: CookiesT | None) -> None:
        self._cookies = given

    @property
    def flags(self) -> list[str]:
        if self._flags is None:
            self._flags = []
        return self._flags

    @flags.setter
    def flags(self, given: list[str] | None) -> None:
        self._flags = given

    def __repr__(self) -> str:
        return f"<{self.method} {self.url}>"

    def __getstate__(self) -> Any:
        self._resolve()
        return super().__getstate__()

    def copy(self) -> Self:
        return self.replace()

    def replace(self, *args: Any, cls: Any = None, **kwargs: Any) -> Self:
        """Returns a request that has this one's `attributes`, except for those that are given."""
        kept = {name: getattr(self, name) for name in self.attributes if name not in kwargs}
        kind: Any = cls or type(self)
        other: Self = kind(*args, **kept, **kwargs)
        return other

    @classmethod
    def from_curl(cls, curl_command: str, ignore_unknown_options: bool = True, **kwargs: Any) -> Self:
        """Returns the request that a curl command makes. Arguments take the place of what the command says."""
        from ...utils.curl import curl_to_request_kwargs

        return cls(**curl_to_request_kwargs(curl_command, ignore_unknown_options) | kwargs)

    def to_curl(self) -> str:
        from ...utils.request import request_to_curl

        return request_to_curl(self)

    def to_dict(self, *, spider: Any = None) -> dict[str, Any]:
        """Returns what `request_from_dict` takes. The callback and the errback must be methods of `spider`."""
        facts = {name: getattr(self, name) for name in self.attributes} | {"headers": dict(self.headers)}
        for role in ("callback", "errback"):
            if callable(facts[role]):
                facts[role] = _find_method(spider, facts[role])
        return facts if type(self) is Request else facts | {"_class": global_object_name(type(self))}

"""This module defines `Response`, which has bytes and no text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn, Self

from wit_world.imports import response as host_response

from ...exceptions import NotSupported
from ...link import Link
from ...utils.python import global_object_name
from .._urls import join
from ..headers import Headers, HeadersLike
from ..request import CallbackT, Request

#: A copy or a pickle of a response leaves these out, since they refer to what the host holds.
_OF_THE_CALL = frozenset(("_is_live", "_page_document", "_has_hosts_base", "selector"))

_NOT_TEXT = "Response content isn't text"

#: These are the arguments that `follow` takes by position after its callback.
_FOLLOW_ARGUMENTS = (
    *("method", "headers", "body", "cookies", "meta", "encoding"),
    *("priority", "dont_filter", "errback", "cb_kwargs", "flags"),
)


def by_name(given: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
    """Returns the options of `follow`, with those that were given by position."""
    return dict(**dict(zip(_FOLLOW_ARGUMENTS[: len(given)], given, strict=True)), **options)


class Response:
    """A response is a downloaded page, or one that a project has made up.

    The current call's own response skips `__init__`. It asks the host for each part when that is first read, and
    copies the rest if it outlives the call.
    """

    #: These are the arguments of `__init__` that `replace` and `to_dict` carry over. A subclass adds its own.
    attributes: tuple[str, ...] = (
        *("url", "headers", "body", "flags", "status"),
        *("request", "certificate", "ip_address", "protocol"),
    )

    certificate: Any = None
    ip_address: Any = None
    protocol: str | None = None
    _url: str
    _headers: Headers | None = None
    _flags: list[str] | None = None
    #: This is true of the current call's own response, until the call ends.
    _is_live = False
    #: These are the headers as the host gave them, until `headers` is read.
    _header_pairs: Sequence[tuple[str, str]] = ()
    _make_request: Callable[[], Request] | None = None

    def __init__(
        self,
        url: str,
        status: int = 200,
        headers: HeadersLike | None = None,
        body: bytes = b"",
        flags: Iterable[str] | None = None,
        request: Request | None = None,
        certificate: Any = None,
        ip_address: Any = None,
        protocol: str | None = None,
    ) -> None:
        self._set_url(url)
        self.status = int(status)
        self._headers = Headers(headers) if headers else None
        self._set_body(body)
        self._flags = list(flags) if flags else None
        self.request = request
        self.certificate, self.ip_address, self.protocol = certificate, ip_address, protocol

    def _set_url(self, url: str) -> None:
        if not isinstance(url, str):
            raise TypeError(f"{type(self).__name__} url must be str, got {type(url).__name__}")
        self._url = url

    def _set_body(self, body: Any) -> None:
        if body is not None and not isinstance(body, bytes):
            raise TypeError("Response body must be bytes. For a str, use TextResponse or HtmlResponse.")
        self._body = body or b""

    @cached_property
    def _body(self) -> bytes:
        return host_response.body()

    @cached_property
    def request(self) -> Request | None:
        make, self._make_request = self._make_request, None
        return make() if make else None

    def _copy_from_host(self) -> None:
        _ = self._body, self.request

    def _detach(self) -> None:
        self._copy_from_host()
        self._is_live = False

    def __getstate__(self) -> dict[str, Any]:
        if self._is_live:
            self._copy_from_host()
        return {name: value for name, value in vars(self).items() if name not in _OF_THE_CALL}

    @property
    def url(self) -> str:
        return self._url

    @property
    def body(self) -> bytes:
        return self._body

    @property
    def headers(self) -> Headers:
        if self._headers is None:
            self._headers, self._header_pairs = Headers(self._header_pairs), ()
        return self._headers

    @headers.setter
    def headers(self, given: HeadersLike | None) -> None:
        self._headers = given if given is None or isinstance(given, Headers) else Headers(given)
        self._header_pairs = ()

    @property
    def flags(self) -> list[str]:
        if self._flags is None:
            self._flags = []
        return self._flags

    @flags.setter
    def flags(self, given: list[str] | None) -> None:
        self._flags = given

    def _request_for(self, part: str) -> Request:
        if (request := self.request) is None:
            raise AttributeError(f"Response.{part} not available, this response is not tied to any request")
        return request

    @property
    def meta(self) -> dict[str, Any]:
        return self._request_for("meta").meta

    @property
    def cb_kwargs(self) -> dict[str, Any]:
        return self._request_for("cb_kwargs").cb_kwargs

    def __repr__(self) -> str:
        return f"<{self.status} {self.url}>"

    def copy(self) -> Any:
        return self.replace()

    def replace(self, *args: Any, cls: Any = None, **kwargs: Any) -> Any:
        """Returns a response that has this one's `attributes`, except for those that are given."""
        kept = {name: getattr(self, name) for name in self.attributes if name not in kwargs}
        kind: Any = cls or type(self)
        return kind(*args, **kept, **kwargs)

    def to_dict(self) -> dict[str, Any]:
        """Returns what `response_from_dict` takes. The request and the certificate belong to a crawl, and stay out."""
        facts = {name: getattr(self, name) for name in self.attributes if name not in ("request", "certificate")}
        facts["headers"] = dict(self.headers)
        return facts if type(self) is Response else facts | {"_class": global_object_name(type(self))}

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> Self:
        return cls(**{name: value for name, value in d.items() if name != "_class"})

    @property
    def text(self) -> str:
        raise AttributeError(_NOT_TEXT)

    def _refuse_query(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotSupported(_NOT_TEXT)

    css: Callable[..., Any] = _refuse_query
    xpath: Callable[..., Any] = _refuse_query
    jmespath: Callable[..., Any] = _refuse_query

    def _document(self) -> Any:
        """Returns the host's own document of the page, if a selector may use that in place of parsing `text`."""
        return None

    def _link_encoding(self) -> str:
        return "utf-8"

    def urljoin(self, url: str) -> str:
        return join(self.url, url)

    def follow(self, url: Any, callback: CallbackT | None = None, *given: Any, **options: Any) -> Request:
        """Returns a request for a `Link`, or for a URL that may be relative. The options are those of `Request`."""
        options = by_name(given, options) if given else options
        if options.get("encoding", "") is None:
            raise ValueError("encoding can't be None")
        if url is None:
            raise ValueError("url can't be None")
        return Request(self.urljoin(url.url if isinstance(url, Link) else url), callback, **options)

    def follow_all(
        self, urls: Any, callback: CallbackT | None = None, *given: Any, **options: Any
    ) -> Iterator[Request]:
        return (self.follow(url, callback, *given, **options) for url in urls)

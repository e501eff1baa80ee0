"""This module extends Scrapy's requests for a `main.py` plugin, where the host resolves URLs and encodes forms."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Self

import scrapy
from scrapy.http.headers import HeadersLike
from scrapy.http.request._html_form import pairs
from scrapy.utils.python import to_unicode
from wit_world.imports import forms

from ._json import dumps, whole
from .steps import Step

Handler = Callable[..., Any]
#: Cookies are names with their values, or a list of `{"name": …, "value": …}`.
Cookies = Mapping[Any, Any] | list[Any]
FormData = Mapping[str, Any] | Iterable[tuple[str, Any]]
Files = Mapping[str, tuple[str, str, bytes]]


def _copied(cookies: Any) -> Cookies:
    return list(cookies) if isinstance(cookies, list) and isinstance(cookies[0], Mapping) else dict(cookies)


class Request(scrapy.Request):
    """`meta` and `cb_kwargs` travel with a request, so they may hold anything that can be pickled.

    These keys of `meta` are acted on: `dont_redirect`, `dont_retry`, `dont_cache`, `allow_offsite`,
    `handle_httpstatus_list`, `handle_httpstatus_all`, `cookiejar` and `download_timeout`.

    `render` says whether the page is read in a browser, whatever `RENDER` says. `steps` are taken there before it is
    read, and a request that has any is always rendered.

    Unlike in Scrapy, each part can be set, and the URL goes to the host as it is written.
    """

    #: The role says what the host does with the response, beside or in place of the callback.
    _role: str | None = None
    #: For a middleware, the index says which request it is or was made from.
    _index: int | None = None
    #: These are the options for the browser, if there are any.
    _browser: Mapping[str, Any] = {}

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
        encoding: str = "utf-8",
        flags: Iterable[str] | None = None,
        *,
        render: Literal["always", "auto", "off"] | None = None,
        steps: Iterable[Step] = (),
    ) -> None:
        cookies = _copied(cookies) if cookies else None
        super().__init__(
            url, None, method, headers, body, cookies, meta, encoding, priority, dont_filter, None, flags, cb_kwargs
        )
        # A handler may be a method's name, which Scrapy refuses.
        self.callback, self.errback = callback, errback
        if isinstance(render, bool):
            raise TypeError('render must be "always", "auto" or "off"')
        if render or steps:
            self._browser = {"render": render, "steps": list(steps)}

    def _set_url(self, url: str) -> None:
        if not isinstance(url, str):
            raise TypeError(f"a request's URL must be a str, not {type(url).__name__}")
        self._url = url
        if self._link is not None:
            self._link = self._page = None

    def _resolve(self) -> None:
        """Keeps the link, whose element may have a referrer policy."""
        if self._page is not None:
            link = self._link
            self._url = self._page.urljoin(link if isinstance(link, str) else link.attrib.get("href") or link.get())

    def _set_meta(self, meta: dict[str, Any]) -> None:
        self._meta = meta

    def _set_cb_kwargs(self, cb_kwargs: dict[str, Any]) -> None:
        self._cb_kwargs = cb_kwargs

    url = vars(scrapy.Request)["url"].setter(_set_url)
    body = vars(scrapy.Request)["body"].setter(scrapy.Request._set_body)
    meta = vars(scrapy.Request)["meta"].setter(_set_meta)
    cb_kwargs = vars(scrapy.Request)["cb_kwargs"].setter(_set_cb_kwargs)

    def replace(self, *args: Any, cls: Any = None, **kwargs: Any) -> Self:
        keeps_link = self._link is not None and "url" not in kwargs
        other = super().replace(*args, cls=cls, **kwargs | ({"url": ""} if keeps_link else {}))
        other._role, other._index = self._role, self._index
        other._browser = {
            **self._browser,
            **{key: other._browser.get(key) for key in kwargs.keys() & {"render", "steps"}},
        }
        if keeps_link:
            other._url, other._link, other._page = None, self._link, self._page
        return other

    def as_sitemap(self) -> Self:
        """Has the host read the response by the spider's `sitemap_rules`."""
        self._role = "sitemap"
        return self

    def follow_rules(self) -> Self:
        """Applies the spider's `rules` to the page, after the callback if the request names one."""
        self._role = "callback_and_rules" if self.callback else "rules"
        return self


class JsonRequest(scrapy.http.JsonRequest, Request):
    """`data` is written as an item is, so it may hold dates and dataclasses, unless `dumps_kwargs` is given."""

    def _dumps(self, data: Any) -> str:
        return dumps(data) if self.dumps_kwargs == {"sort_keys": True} else super()._dumps(data)


def _fields(formdata: FormData | None, files: Files | None) -> list[forms.Field]:
    fields = []
    for name, value in pairs(formdata):
        values = value if isinstance(value, list | tuple) else [] if value is None else [value]
        texts = (to_unicode(one) if isinstance(one, bytes) else str(one) for one in values)
        fields += [forms.Field(name, whole(text).encode(), None) for text in texts]
    return fields + [forms.Field(name, data, (file, kind)) for name, (file, kind, data) in (files or {}).items()]


class FormRequest(Request, scrapy.FormRequest):
    """`files` maps a field to a file's name, media type and bytes, and makes the body multipart."""

    def __init__(
        self,
        url: str,
        callback: Handler | None = None,
        *,
        formdata: FormData | None = None,
        files: Files | None = None,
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
        response: Any,
        formname: str | None = None,
        formid: str | None = None,
        formnumber: int = 0,
        formdata: FormData | None = None,
        clickdata: Mapping[str, Any] | None = None,
        dont_click: bool = False,
        formxpath: str | None = None,
        formcss: str | None = None,
        files: Files | None = None,
        **options: Any,
    ) -> Self:
        """Submits a form of the callback's page as a browser would. A field whose value is `None` is left out."""
        response._need_live("from_response")
        if formcss or formxpath:
            found = response.css(formcss) if formcss else response.xpath(formxpath or "")
        elif formname or formid:
            found = response.xpath("//form[@name = $name or @id = $id]", name=formname or "\0", id=formid or "\0")
        else:
            found = response.css("form")[formnumber:]
        if not found:
            raise ValueError(f"no form matches {formcss or formxpath or formname or formid or formnumber!r}")
        button = "".join(f"[{name}={dumps(str(value))}]" for name, value in (clickdata or {}).items())
        without = [name for name, value in pairs(formdata) if value is None]
        choices = dumps({"click": "" if dont_click else button or None, "without": without})
        request = cls("", **options)
        request._take(forms.submit(found[0]._hosted(), _fields(formdata, files), choices))
        return request

"""This module makes a selector from a response, and uses the host's tree of it where that is the one that is wanted."""

import functools
from collections.abc import Callable
from typing import Any
from weakref import ref

import parsel
from parsel._document import NO_DOCUMENT, Document, builds_lxml_trees
from parsel.selector import _NOT_SET

__all__ = ["Selector", "SelectorList"]

_TYPES = {"HtmlResponse": "html", "XmlResponse": "xml", "JsonResponse": "json"}


@functools.cache
def _type_of(kind: type) -> str | None:
    """Returns the type that a class of response stands for. For plain text, the content decides."""
    return next((_TYPES[base.__name__] for base in kind.__mro__ if base.__name__ in _TYPES), None)


def _type_on_page(page: Document, response: Any, asked: str | None) -> str | None:
    """Returns the selector's type if the host's tree of the page will do for it."""
    labelled = _type_of(response.__class__)
    if not asked and not builds_lxml_trees():
        return "xml" if labelled == "xml" else "html"
    if labelled == "html" and asked in (None, "html"):
        return "html"
    if wanted := asked or labelled:
        return wanted if wanted != "json" and wanted == page.language() else None
    return None


class SelectorList(parsel.SelectorList["Selector"]):
    __slots__ = ()


class Selector(parsel.Selector):
    """A selector searches a response, or else a text, which is HTML unless `type` says otherwise."""

    __slots__ = ("_response",)
    _response: Callable[[], Any]
    _is_plain = True
    selectorlist_cls = SelectorList

    def __init__(
        self, response: Any = None, text: Any = None, type: Any = None, root: Any = _NOT_SET, **kwargs: Any
    ) -> None:
        if response is None:
            if text is not None:
                kwargs.setdefault("base_url", "about:blank")
                text, type = text.decode(errors="replace") if isinstance(text, bytes) else text, type or "html"
            super().__init__(text=text, type=type, root=root, **kwargs)
            return
        if text is not None:
            raise ValueError(f"{self.__class__.__name__}.__init__() received both response and text")
        page = response._document() if hasattr(response, "_document") else None
        # The call's response holds its selector, and would seem to have been kept if that held it too.
        self._response = (lambda: response) if page is None else ref(response)
        is_free = page is not None and page.is_page and not page.is_taken and not kwargs
        if page is not None and is_free and (found := _type_on_page(page, response, type)):
            self._document, self._node, self._query, self._bound, self._rows = page, 0, (None,), None, None
            page.is_taken, page.type, page.url = True, found, response.url
        else:
            type = type or _type_of(response.__class__)
            super().__init__(text=response.text, type=type, **{"base_url": response.url} | kwargs)
        if self._document is not NO_DOCUMENT:
            self._document.is_response = "base_url" not in kwargs

    @property
    def response(self) -> Any:
        """This is the response that the selector was made from. The results of its queries have none."""
        return self._response() if hasattr(self, "_response") else None

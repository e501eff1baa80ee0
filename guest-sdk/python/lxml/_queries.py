"""This module has XPath queries as objects."""

import functools
from collections.abc import Callable
from typing import Any

from parsel import _xpath
from parsel._document import parse_as_lxml

from ._errors import XPathSyntaxError
from ._tree import root_of


class XPath:
    def __init__(self, path: Any, *, regexp: bool = True, **options: Any) -> None:
        self.path, self._options = _xpath.as_text(path), options
        try:
            _xpath.run([parse_as_lxml("", "xml")], self.path, "")
        except _xpath.QueryError as error:
            if error.args[0] in ("Invalid expression", "Invalid predicate"):
                raise XPathSyntaxError(": ".join(error.args)) from None

    def __call__(self, _etree_or_element: Any, **variables: Any) -> Any:
        return root_of(_etree_or_element).xpath(self.path, **self._options, **variables)

    def __repr__(self) -> str:
        return self.path


def XPathEvaluator(etree_or_element: Any, *, regexp: bool = True, **options: Any) -> Callable[..., Any]:
    return functools.partial(root_of(etree_or_element).xpath, **options)

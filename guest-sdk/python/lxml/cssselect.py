"""This module has CSS selectors as objects."""

import functools
from typing import Any

import cssselect
from cssselect import ExpressionError, SelectorError, SelectorSyntaxError

from ._queries import XPath

__all__ = ["CSSSelector", "ExpressionError", "SelectorError", "SelectorSyntaxError"]

LxmlTranslator, LxmlHTMLTranslator = cssselect.GenericTranslator, cssselect.HTMLTranslator
_TRANSLATORS = {"xml": LxmlTranslator(), "html": LxmlHTMLTranslator(), "xhtml": LxmlHTMLTranslator(xhtml=True)}


@functools.lru_cache(256)
def _translated(css: str, translator: Any) -> str:
    return str(_TRANSLATORS.get(translator, translator).css_to_xpath(css))


class CSSSelector(XPath):
    def __init__(self, css: str, namespaces: Any = None, translator: Any = "xml") -> None:
        self.css, self.path, self._options = css, _translated(css, translator), {"namespaces": namespaces}

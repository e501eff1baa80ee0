"""This module translates CSS, with `::text` and `::attr(name)`, to XPath. A selector's own `css` does not need it."""

import functools
from typing import Any, Protocol, Self

import cssselect
from cssselect import xpath as plain
from cssselect.parser import FunctionalPseudoElement

_DESCENDANTS = "descendant-or-self::"


class XPathExpr(plain.XPathExpr):
    """An expression may end in the texts or in one attribute of the elements that it finds."""

    textnode = False
    attribute: str | None = None

    @classmethod
    def from_xpath(cls, xpath: plain.XPathExpr, textnode: bool = False, attribute: str | None = None) -> Self:
        copy = cls()
        vars(copy).update(vars(xpath), textnode=textnode, attribute=attribute)
        return copy

    def __str__(self) -> str:
        found = super().__str__()
        if self.textnode:
            # A bare `*` is the context, or what a space stands for, and so is where the texts are looked for.
            is_any = found == "*" or found.endswith("::*/*")
            return (found[:-3] if is_any else f"{found}/") + "text()"
        if self.attribute is None:
            return found
        owner = found[:-2] if found.endswith("::*/*") else found
        if plain.is_safe_name(self.attribute):
            return f"{owner}/@{self.attribute}"
        return f"{owner}/attribute::*[name() = {cssselect.GenericTranslator.xpath_literal(self.attribute)}]"

    def join(self, combiner: str, other: plain.XPathExpr, *args: Any, **kwargs: Any) -> Self:
        if not isinstance(other, XPathExpr):
            raise ValueError(f"{type(self).__name__} can only join expressions of its own type, not {type(other)}")
        joined = super().join(combiner, other, *args, **kwargs)
        vars(joined).update(textnode=other.textnode, attribute=other.attribute)
        return joined


class TranslatorProtocol(Protocol):
    def css_to_xpath(self, css: str, prefix: str = ...) -> str: ...


class TranslatorMixin:
    """This class adds pseudo-elements and a cache to one of cssselect's translators."""

    xpathexpr_cls: type[plain.XPathExpr] = XPathExpr

    @functools.cached_property
    def _cache(self) -> Any:
        return functools.lru_cache(256)(super().css_to_xpath)  # type: ignore[misc]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cache"}

    def css_to_xpath(self, css: str, prefix: str = _DESCENDANTS) -> str:
        return str(self._cache(css, prefix))

    def xpath_pseudo_element(self, xpath: plain.XPathExpr, pseudo_element: Any) -> Any:
        """Calls the method that is named after the pseudo-element, so that a subclass can add its own."""
        if isinstance(pseudo_element, FunctionalPseudoElement):
            name, form, arguments = pseudo_element.name, "functional", [pseudo_element]
        else:
            name, form, arguments = pseudo_element, "simple", []
        if translate := getattr(self, f"xpath_{name.replace('-', '_')}_{form}_pseudo_element", None):
            return translate(xpath, *arguments)
        raise cssselect.ExpressionError(f"there is no pseudo-element ::{name}{'()' * len(arguments)}")

    def xpath_attr_functional_pseudo_element(self, xpath: plain.XPathExpr, function: FunctionalPseudoElement) -> Any:
        match function.arguments:
            case [name] if name.type in ("IDENT", "STRING"):
                return XPathExpr.from_xpath(xpath, attribute=name.value)
        raise cssselect.ExpressionError(f"::attr() takes one name, not {function.arguments}")

    def xpath_text_simple_pseudo_element(self, xpath: plain.XPathExpr) -> XPathExpr:
        return XPathExpr.from_xpath(xpath, textnode=True)


class GenericTranslator(TranslatorMixin, cssselect.GenericTranslator):
    pass


class HTMLTranslator(TranslatorMixin, cssselect.HTMLTranslator):
    pass


_TRANSLATORS = {"html": HTMLTranslator(), "xml": GenericTranslator()}


def css2xpath(query: str) -> str:
    return _TRANSLATORS["html"].css_to_xpath(query)

"""This package has parsel's selectors, made from a response."""

from .unified import Selector, SelectorList

__all__ = ["Selector", "SelectorList"]

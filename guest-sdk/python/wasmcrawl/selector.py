"""This module has the selectors, which are Scrapy's."""

from scrapy.selector import Selector, SelectorList

__all__ = ["Selector", "SelectorList"]

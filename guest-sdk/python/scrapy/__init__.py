"""This package has Scrapy's API, so that a Scrapy project runs in wasmcrawl's sandbox as it is."""

from . import _absent  # noqa: F401
from .http import FormRequest, Request
from .item import Field, Item
from .selector import Selector
from .spiders import Spider

__version__ = "2.19.0"
version_info = (2, 19, 0)

__all__ = ["Field", "FormRequest", "Item", "Request", "Selector", "Spider", "__version__", "version_info"]

"""This package picks a page's links by pattern, domain and region."""

from ._filters import IGNORED_EXTENSIONS
from .lxmlhtml import LxmlLinkExtractor as LinkExtractor

__all__ = ["IGNORED_EXTENSIONS", "LinkExtractor"]

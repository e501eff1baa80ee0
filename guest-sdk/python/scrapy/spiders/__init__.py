"""This package holds the kinds of spider."""

from ._base import Spider

__all__ = ["Spider"]

"""This module has `HttpError` where Scrapy has it."""

from ..exceptions import HttpError

__all__ = ["HttpError"]

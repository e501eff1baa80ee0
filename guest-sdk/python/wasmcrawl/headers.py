"""This module has the headers, which are Scrapy's."""

from scrapy.http import Headers

__all__ = ["Headers"]

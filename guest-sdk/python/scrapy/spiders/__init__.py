"""This package holds the kinds of spider."""

from ..http import Request, Response
from ._base import Spider
from .crawl import CrawlSpider, Rule
from .feed import CSVFeedSpider, XMLFeedSpider
from .sitemap import SitemapSpider

__all__ = ["CSVFeedSpider", "CrawlSpider", "Request", "Response", "Rule", "SitemapSpider", "Spider", "XMLFeedSpider"]

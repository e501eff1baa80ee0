"""This package holds the kinds of spider."""

from ._base import Spider
from .crawl import CrawlSpider, Rule
from .feed import CSVFeedSpider, XMLFeedSpider
from .sitemap import SitemapSpider

__all__ = ["CSVFeedSpider", "CrawlSpider", "Rule", "SitemapSpider", "Spider", "XMLFeedSpider"]

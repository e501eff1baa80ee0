"""This module holds what Scrapy spiders import from its spider middlewares."""

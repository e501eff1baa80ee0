"""This package runs a Scrapy project's item pipelines in the user's own Python, for a crawl in the sandbox."""

"""This folder is a Scrapy project whose one spider runs the unit tests in `cases/`, inside the sandbox."""

SPIDER_MODULES = ["runner"]

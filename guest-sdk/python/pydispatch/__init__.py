"""The part of PyDispatcher that Scrapy projects use, over the table that `crawler.signals` uses too."""

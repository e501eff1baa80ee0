"""The part of Twisted that Scrapy projects use: failures, Deferreds, timers and error classes."""

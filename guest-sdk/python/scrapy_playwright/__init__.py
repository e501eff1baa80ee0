"""The names of scrapy-playwright that a project refers to. The host renders its requests, with no Playwright."""

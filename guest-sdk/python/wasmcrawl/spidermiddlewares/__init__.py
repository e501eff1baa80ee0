"""What Scrapy spiders import from its spider middlewares."""

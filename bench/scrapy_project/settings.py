"""The benchmark's jobs as a Scrapy project, tuned for speed in Scrapy."""

SPIDER_MODULES = ["spiders"]
CONCURRENT_REQUESTS = CONCURRENT_REQUESTS_PER_DOMAIN = 64
LOG_LEVEL = "WARNING"
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
ASYNCIO_EVENT_LOOP = "uvloop.Loop"

BOT_NAME = "shop"
SPIDER_MODULES = ["spiders"]
FEED_EXPORT_ENCODING = "utf-8"
FEED_EXPORTERS = {"geo": "parts.Numbering", "txt": "parts.Text"}

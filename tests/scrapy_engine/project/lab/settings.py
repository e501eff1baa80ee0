SPIDER_MODULES = ["lab.spiders"]
USER_AGENT = "lab/1"
LOG_LEVEL = "INFO"

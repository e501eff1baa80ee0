SPIDER_MODULES = ["depot.spiders"]
LOG_LEVEL = "INFO"
RETRY_ENABLED = False
FILES_STORE = "files"
IMAGES_STORE = "images"
DATABASE = "crates.db"

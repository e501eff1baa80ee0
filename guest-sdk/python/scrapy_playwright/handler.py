"""This module defines the class that a project names in `DOWNLOAD_HANDLERS`."""


class ScrapyPlaywrightDownloadHandler:
    """It is never built, since the host renders each request that has `meta["playwright"]`."""

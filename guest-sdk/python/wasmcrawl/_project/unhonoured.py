"""This module says which of Scrapy's settings have no effect here, and why."""

from collections.abc import Iterator
from typing import Any

from scrapy.settings import BaseSettings, default_settings

#: These only tune a part of Scrapy that does not exist here, so a crawl gives the same results without them.
_NOT_NEEDED = {
    "there is no Twisted reactor": "TWISTED_REACTOR TWISTED_REACTOR_ENABLED ASYNCIO_EVENT_LOOP FORCE_CRAWLER_PROCESS "
    "REACTOR_THREADPOOL_MAXSIZE",
    "there is no console to connect to": "TELNETCONSOLE_* REMOTE_CONTROL_*",
    "PLUGIN_MEMORY_LIMIT bounds a spider's memory": "MEMUSAGE_* MEMDEBUG_*",
    "work in progress is bounded without it": "CONCURRENT_ITEMS SCRAPER_SLOT_MAX_ACTIVE_SIZE",
    "the log has a form of its own": "LOG_COLOR LOG_DATEFORMAT LOG_ENCODING LOG_FORMAT LOG_INSTALL_ROOT_HANDLER "
    "LOG_SHORT_NAMES LOG_STDOUT LOG_VERSIONS PERIODIC_LOG_* RETRY_GIVE_UP_LOG_LEVEL DOWNLOAD_WARNSIZE "
    "WARN_ON_GENERATOR_RETURN_VALUE META_COPY_WARN_SKIP_KEYS",
    "LOG_LEVEL=DEBUG shows each request": "AUTOTHROTTLE_DEBUG DUPEFILTER_DEBUG SCHEDULER_DEBUG",
    "cookies are never logged": "COOKIES_DEBUG",
    "the stats are always kept, and --stats-file writes them": "STATS_DUMP DOWNLOADER_STATS",
    "the cache has one format": "HTTPCACHE_STORAGE HTTPCACHE_GZIP HTTPCACHE_DBM_MODULE HTTPCACHE_IGNORE_SCHEMES",
    "TLS and HTTP/2 are negotiated with each server": "DOWNLOADER_CLIENT_TLS_* DOWNLOADER_CLIENTCONTEXTFACTORY "
    "HTTP2_MAX_FRAME_SIZE HTTPX_HTTP2_ENABLED",
    "IPv4 and IPv6 are both looked up": "DNS_RESOLVER TWISTED_DNS_RESOLVER",
    "robots.txt is read as Protego reads it": "ROBOTSTXT_PARSER",
    "requests of one priority go in the order in which they were made": "SCHEDULER_*_QUEUE",
    "RENDER_TABS, RENDER_MEDIA and DOWNLOAD_TIMEOUT take its place": "PLAYWRIGHT_MAX_* PLAYWRIGHT_ABORT_REQUEST "
    "PLAYWRIGHT_*_TIMEOUT PLAYWRIGHT_RESTART_DISCONNECTED_BROWSER PLAYWRIGHT_PROCESS_REQUEST_HEADERS",
    "there is one kind of fingerprint": "REQUEST_FINGERPRINTER_IMPLEMENTATION",
    "only the built-in commands and templates are used": "COMMANDS_MODULE TEMPLATES_DIR",
}

#: Without these, a crawl may give other results than in Scrapy.
_IGNORED = {
    "the host downloads every request itself, and asks no other service": "DOWNLOAD_HANDLERS DOWNLOAD_HANDLERS_BASE "
    "DOWNLOADER",
    "the browser is this machine's Chromium, or RENDER_BROWSER, with the crawl's cookies and headers": "PLAYWRIGHT_*",
    "the built-in scheduler orders the requests; JOBDIR keeps them, and REDIS_URL shares them": "SCHEDULER",
    "items pass the ITEM_PIPELINES in the usual way": "ITEM_PROCESSOR",
    "all hosts have DOWNLOAD_DELAY and CONCURRENT_REQUESTS_PER_DOMAIN": "DOWNLOAD_SLOTS CONCURRENT_REQUESTS_PER_IP",
    "the system chooses the address to connect from": "DOWNLOAD_BIND_ADDRESS",
    "the newest version of TLS that a server has is used": "DOWNLOAD_TLS_*",
    "every transient failure is tried again, and no other": "RETRY_EXCEPTIONS",
    "a retry takes 1 off its request's priority, and a redirect adds 2": "*_PRIORITY_ADJUST",
    "a refresh is ignored in <noscript> and nowhere else": "METAREFRESH_IGNORE_TAGS",
    "replies are always decompressed; DEFAULT_REQUEST_HEADERS can set Accept-Encoding": "COMPRESSION_ENABLED",
    "proxies are used if a request or the environment names one": "HTTPPROXY_ENABLED HTTPPROXY_AUTH_ENCODING",
    "the cache keeps all replies but failures": "HTTPCACHE_IGNORE_HTTP_CODES HTTPCACHE_ALWAYS_STORE "
    "HTTPCACHE_IGNORE_RESPONSE_CACHE_CONTROLS",
    "no mail is sent": "MAIL_* STATSMAILER_RCPTS",
    "nothing is fetched from or stored on FTP or Google Cloud": "FTP_* GCS_* *_STORE_GCS_ACL",
    "objects in S3 get no ACL, and the endpoint's URL decides on TLS": "*_S3_ACL AWS_USE_SSL AWS_VERIFY AWS_MAX_POOL_*",
}


def _reason(name: str, reasons: dict[str, str]) -> str | None:
    for reason, patterns in reasons.items():
        for pattern in patterns.split():
            start, star, end = pattern.partition("*")
            if name.startswith(start) and name.endswith(end) if star else name == pattern:
                return reason
    return None


def note(text: str) -> dict[str, Any]:
    return {"text": text, "is_warning": False}


def warning(text: str) -> dict[str, Any]:
    return {"text": text, "is_warning": True}


def _is_scrapys(name: str) -> bool:
    """A project's own name may begin as one of Scrapy's does."""
    former = ("REQUEST_FINGERPRINTER_IMPLEMENTATION", "CONCURRENT_REQUESTS_PER_IP", "META_COPY_WARN_SKIP_KEYS")
    return name in former or name.startswith("PLAYWRIGHT_") or hasattr(default_settings, name)


def _is_done_anyway(name: str, settings: BaseSettings) -> bool:
    """Returns whether a setting only asks scrapy-playwright for a headless Chromium."""
    if name == "DOWNLOAD_HANDLERS":
        return all("scrapy_playwright." in str(handler) for handler in settings.getdict(name).values())
    if name == "PLAYWRIGHT_LAUNCH_OPTIONS":
        return settings.getdict(name).keys() <= {"headless", "timeout"}
    return name == "PLAYWRIGHT_BROWSER_TYPE" and settings[name] == "chromium"


def notes(settings: BaseSettings) -> Iterator[dict[str, Any]]:
    """Yields a line for each of Scrapy's settings that is set and is not honoured."""
    for name in settings:
        if not settings.getpriority(name) or not isinstance(name, str) or not _is_scrapys(name):
            continue
        value, default = settings[name], getattr(default_settings, name, None)
        if _is_done_anyway(name, settings):
            continue
        if reason := _reason(name, _NOT_NEEDED):
            yield note(f"{name} is not needed here: {reason}")
        elif (reason := _reason(name, _IGNORED)) and value != default and (value or default):
            yield warning(f"{name} is ignored, which may change the results: {reason}")

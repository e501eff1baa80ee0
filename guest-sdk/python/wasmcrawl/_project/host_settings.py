"""This module derives the host's settings from a Scrapy project's. The host decides which of them count."""

import contextlib
import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings
from scrapy.utils.misc import load_object
from scrapy.utils.project import data_path

from . import feeds, unhonoured

#: The host has settings of these names, but the project's are acted on in the sandbox, or are translated.
_NOT_PASSED = (
    *("ITEM_PIPELINES", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS"),
    *("FEED", "HTTPAUTH_", "HTTPERROR_"),
)
#: The host's defaults for these are safer than Scrapy's.
_OUR_DEFAULTS = ("DOWNLOAD_VERIFY_CERTIFICATES", "DOWNLOAD_MAXSIZE", "LOG_LEVEL", "HTTPCACHE_DIR")
#: In Scrapy 0 is no limit for these, and the host takes only a real one.
_NO_LIMIT = {
    "DOWNLOAD_MAXSIZE": "1024 GiB",
    "URLLENGTH_LIMIT": "1 GiB",
    "DOWNLOAD_TIMEOUT": 10**8,
    "CONCURRENT_REQUESTS": 4096,
    "DNSCACHE_SIZE": 10**6,
}
#: Projects often have settings of their own with these names, which are the host's too.
_AMBIGUOUS = (
    *("PROXIES", "REDIS_URL", "ALLOWED_DOMAINS", "DEDUPE_FIELDS"),
    *("ITEM_SCHEMA", "ITEM_KEY", "COMPONENTS", "RENDER"),
)
_STORES = ("FILES_STORE", "IMAGES_STORE")
_FOLDERS = (*_STORES, "JOBDIR", "HISTORY_DIR", "HTTPCACHE_DIR")
_PATHS = (*_FOLDERS, "LOG_FILE", "DOWNLOAD_CA_FILE", "REDIS_CA_FILE", "ITEM_SCHEMA")
#: Scrapy reads these attributes of a spider in place of the settings.
_ATTRIBUTES = {name: name.upper() for name in ("user_agent", "download_timeout", "download_maxsize", "download_delay")}
_ATTRIBUTES["max_concurrent_requests"] = "CONCURRENT_REQUESTS_PER_DOMAIN"
#: The host writes these headers itself.
_MANAGED_HEADERS = ("host", "content-length", "transfer-encoding", "upgrade", "te", "trailer", "proxy-authorization")

_TABLES = {
    "downloadermiddlewares": "DOWNLOADER_MIDDLEWARES",
    "spidermiddlewares": "SPIDER_MIDDLEWARES",
    "extensions": "EXTENSIONS",
}
#: Each built-in component, with the host's settings that turn its work off. A subclass does that work itself.
_REPLACED_BY_A_SUBCLASS: dict[str, dict[str, Any]] = {
    "downloadermiddlewares.retry.RetryMiddleware": {"RETRY_ENABLED": False},
    "downloadermiddlewares.redirect.RedirectMiddleware": {"REDIRECT_ENABLED": False},
    "downloadermiddlewares.redirect.MetaRefreshMiddleware": {"METAREFRESH_ENABLED": False},
    "downloadermiddlewares.cookies.CookiesMiddleware": {"COOKIES_ENABLED": False},
    "extensions.closespider.CloseSpider": {
        f"CLOSESPIDER_{limit}": 0 for limit in ("ITEMCOUNT", "PAGECOUNT", "ERRORCOUNT", "TIMEOUT")
    },
    "spidermiddlewares.referer.RefererMiddleware": {"REFERER_ENABLED": False},
    "spidermiddlewares.depth.DepthMiddleware": {"DEPTH_LIMIT": 0, "DEPTH_PRIORITY": 0},
    "spidermiddlewares.urllength.UrlLengthMiddleware": {"URLLENGTH_LIMIT": _NO_LIMIT["URLLENGTH_LIMIT"]},
}
#: A subclass of one of these leaves the work to the host, so it keeps that work on.
_KEPT_BY_A_SUBCLASS: dict[str, dict[str, Any]] = {
    "downloadermiddlewares.robotstxt.RobotsTxtMiddleware": {"ROBOTSTXT_OBEY": False},
    "downloadermiddlewares.httpcache.HttpCacheMiddleware": {"HTTPCACHE_ENABLED": False},
    "extensions.throttle.AutoThrottle": {"AUTOTHROTTLE_ENABLED": False},
    "extensions.logstats.LogStats": {"LOGSTATS_INTERVAL": 0},
}


def _path_of(component: Any) -> str:
    return f"{component.__module__}.{component.__qualname__}" if isinstance(component, type) else str(component)


def _table_of(built_in: str) -> str:
    return _TABLES[built_in.split(".")[0]]


def _is_disabled(settings: BaseSettings, built_in: str) -> bool:
    table = _table_of(built_in)
    entries = [*settings.getdict(f"{table}_BASE").items(), *settings.getdict(table).items()]
    return {_path_of(key): order for key, order in entries}.get(f"scrapy.{built_in}") is None


def _is_gone(settings: BaseSettings, built_in: str) -> bool:
    """Returns whether a built-in component is disabled, and no subclass of it is enabled."""
    if not _is_disabled(settings, built_in):
        return False
    for key, order in settings.getdict(_table_of(built_in)).items():
        # A component that cannot be imported is reported when it is built.
        with contextlib.suppress(Exception):
            if order is not None and f"scrapy.{built_in}" in map(_path_of, load_object(key).__mro__):
                return False
    return True


def filters_offsite(settings: BaseSettings) -> bool:
    return not _is_disabled(settings, "downloadermiddlewares.offsite.OffsiteMiddleware")


def _level(value: Any) -> int:
    return value if isinstance(value, int) else logging.getLevelNamesMapping().get(str(value).upper(), logging.INFO)


def log_threshold(settings: BaseSettings, hosts_level: str) -> int:
    """Returns a level below which the log shows nothing. `hosts_level` is what the operator's other settings give."""
    own = [_level(settings["LOG_LEVEL"])] if settings.getpriority("LOG_LEVEL") else []
    return min(logging.INFO, _level(hosts_level), *own)


def _plain(value: Any) -> Any:
    """Returns a value as JSON can hold it."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | set | frozenset | range):
        return [_plain(entry) for entry in value]
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _group(priority: int | None) -> str:
    """Returns the host's name for a priority. An add-on counts as the project."""
    named = (name for name in ("cmdline", "spider") if (priority or 0) >= SETTINGS_PRIORITIES[name])
    return next(named, "project" if priority else "default")


class Derivation:
    """The host's settings by their priorities, with the lines for the log about what is not honoured."""

    def __init__(self, settings: BaseSettings, host_names: list[str], layout: dict[str, Any]) -> None:
        self._settings, self._host_names, self._layout = settings, host_names, layout
        self._values: dict[str, tuple[str, Any]] = {"HTML_TREE": ("default", "lxml")}
        self._notes: list[dict[str, Any]] = []

    def _put(self, name: str, value: Any, origin: str) -> None:
        """Gives a setting of the host's the priority that the project's setting `origin` has."""
        self._values[name] = _group(self._settings.getpriority(origin)), value

    def _is_projects_own(self, name: str) -> bool:
        """Returns whether the project reads a setting itself, or has a component that does."""
        if name not in _AMBIGUOUS or _group(self._settings.getpriority(name)) == "cmdline":
            return False
        tables = (self._settings.getdict(table) for table in ("ITEM_PIPELINES", *_TABLES.values()))
        parts = [self._settings["SCHEDULER"], *(key for table in tables for key in table)]
        if name == "REDIS_URL" and any("redis" in _path_of(part).lower() for part in parts):
            return True
        read = re.compile(rf"""(?m)^[^#\n]*\b{name}\b(?!["']?\s*(?::|=[^=]))""".encode())
        assigned_from_environment = re.compile(rf"""\b{name}\b["']?\s*[:=].*""".encode())
        sources = (path.read_bytes() for path in Path(self._layout["root"]).rglob("*.py"))
        return any(name.encode() in text and read.search(assigned_from_environment.sub(b"", text)) for text in sources)

    def _value(self, name: str) -> Any:
        settings, default = self._settings, getattr(default_settings, name, None)
        value = _plain(settings[name])
        if isinstance(default, bool):
            return settings.getbool(name)
        if name in _NO_LIMIT and value in (0, "0", None):
            return _NO_LIMIT[name]
        if isinstance(default, int | float):
            return value or 0
        if name in _STORES and value:
            # A media pipeline refuses any other remote store itself, with the cure.
            value = value.removeprefix("file://")
            value = None if "://" in value.removeprefix("s3://") else value
        if name == "HTTPCACHE_DIR":
            value = data_path(value)
        if name in _PATHS and value and os.path.isabs(value) and Path(value).is_relative_to(self._layout["root"]):
            return self._layout.get("real_root", "") + value.removeprefix(self._layout["root"])
        return value

    def _copy_same_names(self) -> None:
        settings = self._settings
        for name in self._host_names:
            if name not in settings or name.startswith(_NOT_PASSED):
                continue
            if self._is_projects_own(name):
                text = f"{name} is left to the project's code; to give it wasmcrawl's meaning, set it in wasmcrawl.toml"
                self._notes.append(unhonoured.note(text))
            elif settings.getpriority(name) or name not in _OUR_DEFAULTS:
                self._put(name, self._value(name), name)

    def _translate_headers(self) -> None:
        headers = {}
        for name, value in _plain(self._settings.getdict("DEFAULT_REQUEST_HEADERS")).items():
            if name.lower() in _MANAGED_HEADERS or name.startswith(":"):
                self._notes.append(unhonoured.note(f"{name} in DEFAULT_REQUEST_HEADERS is left to the downloader"))
            elif value is not None:
                headers[name] = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        self._put("DEFAULT_REQUEST_HEADERS", headers, "DEFAULT_REQUEST_HEADERS")

    def _translate(self) -> None:
        settings = self._settings
        if not settings.getbool("LOG_ENABLED"):
            self._put("LOG_LEVEL", "OFF", "LOG_ENABLED")
        elif settings.getpriority("LOG_LEVEL") and isinstance(level := settings["LOG_LEVEL"], int):
            self._put("LOG_LEVEL", logging.getLevelName(min(max(-(-level // 10), 1), 5) * 10), "LOG_LEVEL")
        if (jitter := settings.getfloat("DOWNLOAD_DELAY_JITTER")) != default_settings.DOWNLOAD_DELAY_JITTER:
            self._put("RANDOMIZE_DOWNLOAD_DELAY", jitter > 0, "DOWNLOAD_DELAY_JITTER")
            if jitter > 0:
                self._notes.append(unhonoured.note("DOWNLOAD_DELAY_JITTER is taken as 0.5: delays vary by half"))
        if (policy := _path_of(settings["HTTPCACHE_POLICY"])).endswith(".RFC2616Policy"):
            self._put("HTTPCACHE_REVALIDATE", True, "HTTPCACHE_POLICY")
            self._notes.append(unhonoured.note("HTTPCACHE_POLICY has each cached reply checked with its server"))
        elif policy != default_settings.HTTPCACHE_POLICY:
            self._notes.append(unhonoured.warning("HTTPCACHE_POLICY is ignored: all replies but failures are cached"))

    def _turn_off_disabled(self) -> None:
        settings = self._settings
        for components, is_off in ((_REPLACED_BY_A_SUBCLASS, _is_disabled), (_KEPT_BY_A_SUBCLASS, _is_gone)):
            for built_in, values in components.items():
                table = _table_of(built_in)
                origin = max(table, f"{table}_BASE", key=lambda name: settings.getpriority(name) or 0)
                if settings.getpriority(origin) and is_off(settings, built_in):
                    for name, value in values.items():
                        self._put(name, value, origin)

    def _derive(self) -> None:
        self._copy_same_names()
        self._translate_headers()
        self._translate()
        self._turn_off_disabled()
        self._notes += unhonoured.notes(self._settings)

    def _grouped(self) -> dict[str, Any]:
        groups: dict[str, Any] = {"notes": self._notes}
        for name, (group, value) in self._values.items():
            groups.setdefault(group, {})[name] = value
        return groups

    def of_project(self) -> dict[str, Any]:
        """Returns the settings that are known before there is a spider."""
        self._derive()
        return self._grouped()

    def of_crawl(self, crawler: Crawler) -> dict[str, Any]:
        self._derive()
        for attribute, name in _ATTRIBUTES.items():
            if (value := getattr(crawler.spider, attribute, None)) is not None:
                self._values[name] = "spider", _plain(value) or _NO_LIMIT.get(name, _plain(value))
        for name, value in feeds.host_settings(crawler).items():
            self._put(name, value, name if self._settings.getpriority(name) else "FEED_URI")
        return self._grouped()

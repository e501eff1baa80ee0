"""This module asks questions of URLs. It has w3lib's functions too, as Scrapy's long had."""

import re
import warnings
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import ParseResult, urlparse

import w3lib.url
from w3lib.url import any_to_uri, parse_url

UrlT = str | bytes | ParseResult

_DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21}
_POSIX_PATH = re.compile(r"(?:\.\.?|\.[^/.]+|~)?/.")


def __getattr__(name: str) -> Any:
    if name.startswith("__") or not hasattr(w3lib.url, name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(w3lib.url, name)


def url_is_from_any_domain(url: UrlT, domains: Iterable[str]) -> bool:
    """Returns whether the URL's host, with its port, is one of the domains or is under one."""
    host = parse_url(url).netloc.lower()
    return bool(host) and f".{host}".endswith(tuple(f".{domain.lower()}" for domain in domains))


def url_is_from_spider(url: UrlT, spider: Any) -> bool:
    allowed = getattr(spider, "allowed_domains", None)
    if isinstance(allowed, property):
        warnings.warn(f"{spider.__name__}.allowed_domains is a property, so only its name is matched", stacklevel=2)
        allowed = None
    return url_is_from_any_domain(url, [spider.name, *(allowed or ())])


def url_has_any_extension(url: UrlT, extensions: Iterable[str]) -> bool:
    return parse_url(url).path.lower().endswith(tuple(extensions))


def add_http_if_no_scheme(url: str) -> str:
    if re.match(r"\w+://", url):
        return url
    return f"http:{url}" if urlparse(url).netloc else f"http://{url}"


def _is_filesystem_path(string: str) -> bool:
    is_windows = "\\" in string and (bool(PureWindowsPath(string).drive) or string.startswith("\\\\"))
    return is_windows or bool(_POSIX_PATH.match(string))


def guess_scheme(url: str) -> str:
    """Adds `file://` to what looks like a path, and `http://` to anything else that has no scheme."""
    return any_to_uri(url) if _is_filesystem_path(url) else add_http_if_no_scheme(url)


def strip_url(
    url: str,
    strip_credentials: bool = True,
    strip_default_port: bool = True,
    origin_only: bool = False,
    strip_fragment: bool = True,
) -> str:
    """Returns the URL without these parts. An origin has no credentials, and the path `/`."""
    parts = urlparse(url)
    netloc = parts.netloc.rpartition("@")[2] if strip_credentials or origin_only else parts.netloc
    if strip_default_port and parts.port and parts.port == _DEFAULT_PORTS.get(parts.scheme):
        netloc = netloc.rpartition(":")[0]
    if origin_only:
        parts = parts._replace(path="/", params="", query="")
    return parts._replace(netloc=netloc, fragment="" if strip_fragment else parts.fragment).geturl()

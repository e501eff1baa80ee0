"""This module escapes and joins URLs as Scrapy does, and passes over w3lib and urllib where the answer is plain."""

import re
from functools import lru_cache
from urllib.parse import urljoin, urlsplit

from w3lib.url import safe_url_string

# No parser escapes, drops or reorders anything in these. A segment is not empty, and neither `.` nor `..`.
_CHARACTER = r"[\w\-.~!$&()*+,=@%:]"
_SEGMENT = rf"(?!(?:\.|%2[eE]){{1,2}}(?:[/?#]|\Z)){_CHARACTER}++"
_SEGMENTS = rf"(?:{_SEGMENT}(?:/|(?=[?#]|\Z)))*+"
_TAIL = r"(?:\?[\w\-.~!$&()*+,=@%:;/?]++)?+(?:#[\w\-.~!$&()*+,=@%:;/?]++)?+"
_ORIGIN = r"https?://(?:[a-z0-9\-]++\.)*+[a-z0-9\-]++(?::(?:(?:[1-5][0-9]|6[0-4])[0-9]{3}|[1-9][0-9]{0,3}))?+"
_RELATIVE = rf"(?![^/?#:]*+:|[?#]|\Z)(?:\./|(?:\.\./)*+){_SEGMENTS}"

#: This matches an absolute URL that escaping leaves as it is.
is_safe = re.compile(rf"{_ORIGIN}/{_SEGMENTS}{_TAIL}", re.ASCII).fullmatch

#: This matches a link that urllib and a browser resolve to the same URL, given a base that `is_safe`.
is_plain_link = re.compile(rf"(?:(?:{_ORIGIN})?+/{_SEGMENTS}|{_RELATIVE}){_TAIL}", re.ASCII).fullmatch

_BEFORE_QUERY = re.compile(r"[^?#]*")
_BARE_ORIGIN = re.compile(r"^(?:https?|ftp|wss?)://[^/?#]++(?!/)")
_EMPTY_PART = re.compile(r"\?#|[?#]\Z")
_BAD_HOST = re.compile(r"https?://(?:[^/?#]*@)?[^/?#@]*?(?:[ <>^|]|%20)[^/?#@]*+(?!@)").match
_PATH = re.compile(r"https?://[^/?#]*+(/[^?#]*)")
_DOTS = {".": 1, "%2e": 1, "..": 2, ".%2e": 2, "%2e.": 2, "%2e%2e": 2}


def _without_dot_segments(path: str) -> str:
    kept: list[str] = []
    dots = 0
    for segment in path.split("/")[1:]:
        dots = _DOTS.get(segment.lower(), 0)
        if dots == 2:
            del kept[-1:]
        elif not dots:
            kept.append(segment)
    return "/" + "/".join([*kept, ""] if dots else kept)


def escape(url: str, encoding: str) -> str:
    """Returns the URL as a request sends it. `encoding` is that of its query.

    An empty path, a bad host, backslashes and dot segments are treated as in w3lib 2.6, which needs a native module.
    """
    if is_safe(url):
        return url
    if "\\" in url and url.lstrip()[:4].lower() == "http":
        url = _BEFORE_QUERY.sub(lambda start: start[0].replace("\\", "/"), url, count=1)
    url = _BARE_ORIGIN.sub(r"\g<0>/", safe_url_string(url, encoding))
    if _BAD_HOST(url):
        raise ValueError(f"Invalid host in url: {url}")
    if ("/." in url or "/%2" in url) and (found := _PATH.match(url)):
        return url[: found.start(1)] + _without_dot_segments(found[1]) + url[found.end() :]
    return url


@lru_cache(maxsize=16)
def _origin_and_folder(base: str) -> tuple[str, str] | None:
    if not is_safe(base):
        return None
    parts = urlsplit(base)
    return f"{parts.scheme}://{parts.netloc}", parts.path.rpartition("/")[0]


def join_plain(base: str, link: str) -> str | None:
    """Returns what `escape(join(base, link))` would, or None if that takes a parser."""
    if not is_plain_link(link) or not (parts := _origin_and_folder(base)):
        return None
    origin, folder = parts
    if link[0] == "/":
        return origin + link
    if link.startswith(("http://", "https://")):
        return link
    while link.startswith("../"):
        link, folder = link[3:], folder.rpartition("/")[0]
    return f"{origin}{folder}/{link.removeprefix('./')}"


def join(base: str, link: str) -> str:
    """Returns what urllib's `urljoin` did until Python 3.14, which keeps a `?` or a `#` that has nothing after it."""
    if type(link) is not str:
        return urljoin(base, link)
    if joined := join_plain(base, link):
        return joined
    if _EMPTY_PART.search(link) and urlsplit(link).scheme in ("", urlsplit(base).scheme):
        rest, _, fragment = link.partition("#")
        path, _, query = rest.partition("?")
        link = path + (query and f"?{query}") + (fragment and f"#{fragment}")
        base = base.partition("#")[0]
    return urljoin(base, link)

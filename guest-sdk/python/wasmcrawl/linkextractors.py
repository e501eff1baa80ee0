"""This module picks links by pattern and region. The host does it, with the syntax of Rust's `regex` crate."""

import re
from collections.abc import Iterable
from typing import Any

from scrapy.link import Link
from wit_world.imports import extract

from ._json import dumps

__all__ = ["Link", "LinkExtractor"]

Patterns = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]


def patterns(given: Patterns) -> list[str]:
    def source(one: str | re.Pattern[str]) -> str:
        return one if isinstance(one, str) else "(?i)" * bool(one.flags & re.IGNORECASE) + one.pattern

    return [source(given)] if isinstance(given, str | re.Pattern) else list(map(source, given))


class LinkExtractor:
    """Links to files such as PDFs and images are skipped, unless `deny_extensions` is given."""

    def __init__(
        self,
        allow: Patterns = (),
        deny: Patterns = (),
        allow_domains: str | Iterable[str] = (),
        deny_domains: str | Iterable[str] = (),
        restrict_xpaths: str | Iterable[str] = (),
        restrict_css: str | Iterable[str] = (),
        deny_extensions: Iterable[str] | None = None,
        unique: bool = True,
    ) -> None:
        domains = [rf"^\w+://([^/]*\.)?{re.escape(domain)}(:\d+)?/" for domain in patterns(deny_domains)]
        endings = [rf"(?i)^[^?]*\.{re.escape(ending)}(\?|$)" for ending in deny_extensions or ()]
        self._rule = {
            "allow": patterns(allow),
            "deny": patterns(deny) + domains + endings,
            "domains": patterns(allow_domains),
            "within_css": patterns(restrict_css),
            "within_xpath": patterns(restrict_xpaths),
            "files": deny_extensions is not None,
        }

    def extract_links(self, response: Any) -> list[Link]:
        """Returns the distinct links of the callback's response."""
        response._need_live("extract_links")
        return list(map(Link, extract.links(dumps(self._rule))))

"""This module holds the kinds of spider."""

import functools
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from typing import Any

import scrapy

from .linkextractors import LinkExtractor, Patterns, patterns
from .plugin import Plugin
from .request import Handler, Request
from .response import Response

__all__ = ["CSVFeedSpider", "CrawlSpider", "Rule", "SitemapSpider", "Spider", "XMLFeedSpider"]


def name_of(handler: Handler | str) -> str:
    name = handler if isinstance(handler, str) else getattr(handler, "__name__", "<lambda>")
    if name == "<lambda>":
        raise TypeError("a callback must be a method or a named function; pass it values with cb_kwargs")
    return name


class _Starts:
    """An overriding `start` may read these requests with `for`, or with `async for` as in Scrapy."""

    def __init__(self, requests: Any) -> None:
        self._requests = requests

    def __iter__(self) -> Iterator[Any]:
        return each(self._requests)

    async def __aiter__(self) -> AsyncIterator[Any]:
        for request in self:
            yield request


class Spider(Plugin, scrapy.Spider):  # type: ignore[misc]
    """A request that names no callback goes to `parse`.

    It may have `should_follow(url)`, `spider_opened()`, `spider_idle()` and `closed(reason)`.
    """

    #: The spider may crawl these domains, each with its subdomains. Empty allows every public host. `__init__`
    #: may narrow them.
    allowed_domains: Sequence[str] = ()
    #: The URLs on the command line take the place of these.
    start_urls: Sequence[str] = ()
    custom_settings: Mapping[str, Any] | None = None
    #: Lets requests with `allow_offsite` or `dont_filter` leave the allowed domains.
    may_leave_domains = False
    #: These are the prefixes that XPath may use, each with its namespace.
    namespaces: Sequence[tuple[str, str]] = ()

    #: These are the options of a request with no callback.
    _default: Mapping[str, str] = {}
    #: A spider that derives from Scrapy's own gets responses of the classes that Scrapy would choose.
    _takes_scrapy_responses = False

    def __init__(self, *given: Any, **arguments: Any) -> None:
        super().__init__(*given, **arguments)
        if isinstance(self.start_urls, tuple):
            self.start_urls = list(self.start_urls)

    def start(self) -> Any:
        """Yields the first requests, in the same order each time. It may be `async`."""
        return _Starts(self.start_requests())

    def start_requests(self) -> Iterable[Request]:
        return map(Request, getattr(self, self._starts))

    @staticmethod
    def _declared_rules(spider: Any) -> dict[str, Any]:
        """Returns the manifest's rules for the class, or for its instance."""
        return {}


class Rule:
    """A rule says which links to take, and where their pages go. One with no callback is followed."""

    def __init__(
        self,
        link_extractor: LinkExtractor | None = None,
        callback: Handler | str | None = None,
        *,
        follow: bool | None = None,
    ) -> None:
        if follow is False and not callback:
            raise ValueError("a rule with no callback that is not followed would do nothing")
        if not isinstance(link_extractor, LinkExtractor | None):
            raise TypeError("the host runs this rule, so it needs wasmcrawl's LinkExtractor; or use scrapy's Rule too")
        links = (link_extractor or LinkExtractor())._rule
        self._rule = links | {"callback": name_of(callback) if callback else None, "follow": bool(follow)}


class CrawlSpider(Spider):
    """A link goes to the first rule that takes it."""

    rules: Sequence[Rule] = ()
    _default: Mapping[str, str] = {"callback": "parse_start_url", "role": "callback_and_rules"}

    def parse_start_url(self, response: Response) -> Any:
        return ()

    def _compile_rules(self) -> None:
        """Scrapy's spiders call this after they have set `rules` in `__init__`. Here they need not."""

    @staticmethod
    def _declared_rules(spider: Any) -> dict[str, Any]:
        return {"rules": [] if isinstance(spider.rules, property) else [rule._rule for rule in spider.rules]}


class SitemapSpider(Spider):
    """This spider starts from sitemaps or robots.txt files. A page goes to the first rule whose pattern it has."""

    sitemap_urls: Sequence[str] = ()
    sitemap_rules: Sequence[tuple[Patterns, Handler | str]] = (("", "parse"),)
    sitemap_follow: Patterns = ()
    _starts = "sitemap_urls"

    @staticmethod
    def _declared_rules(spider: Any) -> dict[str, Any]:
        rules = [{"allow": patterns(allow), "callback": name_of(callback)} for allow, callback in spider.sitemap_rules]
        return {"sitemap_rules": rules, "sitemap_follow": patterns(spider.sitemap_follow)}


def each(result: Any) -> Iterator[Any]:
    """Returns what a callback gave, whether it returned it, yielded it or is `async`."""
    if hasattr(result, "__anext__"):
        while True:
            try:
                yield _finished(anext(result))
            except StopAsyncIteration:
                return
    elif hasattr(result, "__await__"):
        yield from each(_finished(result))
    elif isinstance(result, Iterable) and not isinstance(result, Mapping | str | bytes):
        yield from result
    else:
        yield result


def awaited(result: Any) -> Any:
    """Returns what a method returned, whether or not it is `async`."""
    return _finished(result) if hasattr(result, "__await__") else result


def _finished(awaitable: Any) -> Any:
    try:
        next(awaitable.__await__())
    except StopIteration as done:
        return done.value
    raise RuntimeError("there is nothing to wait for in the sandbox; yield a request")


class XMLFeedSpider(Spider, scrapy.spiders.XMLFeedSpider):  # type: ignore[misc]
    """This spider calls `parse_node` with each element named `itertag`."""

    _results = staticmethod(each)

    def parse(self, response: Any, **kwargs: Any) -> Iterator[Any]:
        response = self.adapt_response(response)
        return self.parse_nodes(response, response.xpath(f"//{self.itertag}"))


class CSVFeedSpider(Spider, scrapy.spiders.CSVFeedSpider):  # type: ignore[misc]
    """This spider calls `parse_row` with each row. The separator and the header are found unless they are given."""

    _results = staticmethod(each)

    def _rows(self, response: Any) -> Iterable[dict[str, str]]:
        is_for_host = response._is_live and self.quotechar in (None, '"')
        return response.csv(self.delimiter, columns=self.headers) if is_for_host else super()._rows(response)

    def parse(self, response: Any, **kwargs: Any) -> Any:
        return self._parse(response)


@functools.cache
def adopted(kind: type[scrapy.Spider]) -> type[Spider]:
    """Returns a plugin's class for a spider that derives from Scrapy's own, whose rules then run in Python."""
    namespace: dict[str, Any] = {"__module__": __name__, "_takes_scrapy_responses": True}
    if kind._parse is not scrapy.Spider._parse:
        namespace["_default"] = {"callback": "_parse"}
    return type(kind.__name__, (kind, Spider), namespace)

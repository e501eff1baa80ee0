"""This module defines the spider that follows links by rules."""

import copy
import inspect
import warnings
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from ..exceptions import ScrapyDeprecationWarning
from ..http import HtmlResponse, Request, Response
from ..link import Link
from ..linkextractors import LinkExtractor
from ..utils.misc import arg_to_iter
from ._base import Spider

Method = Callable[..., Any] | str | None


def _same_links(links: Any) -> Any:
    return links


def _same_request(request: Request, response: Response) -> Request:
    return request


def _is_asynchronous(result: object) -> bool:
    return hasattr(result, "__aiter__") or inspect.isawaitable(result)


class Rule:
    """A rule says which links to take, and where their pages go. One with no callback is followed by default."""

    def __init__(
        self,
        link_extractor: Any = None,
        callback: Method = None,
        cb_kwargs: dict[str, Any] | None = None,
        follow: bool | None = None,
        process_links: Method = None,
        process_request: Method = None,
        errback: Method = None,
    ) -> None:
        self.link_extractor = link_extractor or LinkExtractor()
        self.callback: Any = callback
        self.errback: Any = errback
        self.process_links: Any = process_links or _same_links
        self.process_request: Any = process_request or _same_request
        self.cb_kwargs = cb_kwargs or {}
        self.follow = not callback if follow is None else follow

    def _compile(self, spider: Spider) -> None:
        """Replaces the names of methods with the spider's methods."""
        for role in ("callback", "errback", "process_links", "process_request"):
            if isinstance(name := getattr(self, role), str):
                setattr(self, role, getattr(spider, name, None))
                if getattr(self, role) is None:
                    spider.logger.warning("A rule's %s is %r, and the spider has no such method", role, name)


class CrawlSpider(Spider):
    """A link goes to the first rule that takes it. The start URLs' own pages go to `parse_start_url`."""

    rules: Sequence[Rule] = ()
    _rules: list[Rule]
    _follow_links = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._compile_rules()
        if type(self)._parse_response is not CrawlSpider._parse_response:
            message = f"The CrawlSpider._parse_response method, which the {type(self).__name__} class overrides, is"
            warnings.warn(f"{message} deprecated: override parse_with_rules", ScrapyDeprecationWarning, stacklevel=2)

    @classmethod
    def from_crawler(cls, crawler: Any, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider._follow_links = crawler.settings.getbool("CRAWLSPIDER_FOLLOW_LINKS", True)
        return spider

    def _compile_rules(self) -> None:
        self._rules = [copy.copy(rule) for rule in self.rules]
        for rule in self._rules:
            rule._compile(self)

    def parse_start_url(self, response: Any, **kwargs: Any) -> Any:
        return ()

    def process_results(self, response: Response, results: Any) -> Any:
        """Is given what a page's callback returned, and returns what is to go on."""
        return results

    def _build_request(self, rule_index: int, link: Link) -> Request:
        meta = {"rule": rule_index, "link_text": link.text}
        return Request(link.url, self._callback, errback=self._errback, meta=meta)

    def _requests_to_follow(self, response: Response) -> Iterator[Any]:
        taken = set[Link]()
        for index, rule in enumerate(self._rules if isinstance(response, HtmlResponse) else ()):
            links = rule.link_extractor.extract_links(response)
            is_last = rule is self._rules[-1]
            for link in rule.process_links([link for link in links if link not in taken] if taken else links):
                if not is_last:
                    taken.add(link)
                yield rule.process_request(self._build_request(index, link), response)

    def _output(self, response: Response, results: Any, follow: bool) -> Iterator[Any]:
        """Yields what a callback gave, if one was called, and then the requests for the page's links."""
        if results is not None:
            yield from arg_to_iter(self.process_results(response, results))
        if follow and self._follow_links:
            yield from self._requests_to_follow(response)

    async def _awaited_output(self, response: Response, results: Any, follow: bool) -> AsyncIterator[Any]:
        if hasattr(results, "__aiter__"):
            results = [result async for result in results]
        elif inspect.isawaitable(results):
            results = await results or ()
        for result in self._output(response, results, follow):
            yield result

    async def parse_with_rules(
        self, response: Response, callback: Any, cb_kwargs: Mapping[str, Any], follow: bool = True
    ) -> AsyncIterator[Any]:
        results = callback(response, **cb_kwargs) or () if callback else None
        async for result in self._awaited_output(response, results, follow):
            yield result

    def _parse_response(self, response: Response, callback: Any, cb_kwargs: Any, follow: bool = True) -> Any:
        message = "The CrawlSpider._parse_response method is deprecated: use parse_with_rules"
        warnings.warn(message, ScrapyDeprecationWarning, stacklevel=2)
        return self.parse_with_rules(response, callback, cb_kwargs, follow)

    def _parse(self, response: Response, **kwargs: Any) -> Any:
        return self.parse_with_rules(response, self.parse_start_url, kwargs, follow=True)

    def _callback(self, response: Response, **cb_kwargs: Any) -> Any:
        rule = self._rules[response.meta["rule"]]
        arguments = rule.cb_kwargs | cb_kwargs
        if type(self).parse_with_rules is not CrawlSpider.parse_with_rules:
            return self.parse_with_rules(response, rule.callback, arguments, rule.follow)
        # This runs for each page, and a plain generator costs far less than a task.
        results = rule.callback(response, **arguments) or () if rule.callback else None
        return (self._awaited_output if _is_asynchronous(results) else self._output)(response, results, rule.follow)

    def _errback(self, failure: Any) -> Iterable[Any]:
        return self._handle_failure(failure, self._rules[failure.request.meta["rule"]].errback)

    def _handle_failure(self, failure: Any, errback: Callable[[Any], Any] | None) -> Iterator[Any]:
        yield from arg_to_iter(errback(failure)) if errback else ()

"""This module defines the spiders that read a feed: XML by the node, and CSV by the row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..exceptions import NotSupported
from ..http import Response, TextResponse
from ..selector import Selector
from ..utils.iterators import csviter, xmliter_lxml
from ..utils.misc import arg_to_iter
from ._base import Spider


class _FeedSpider(Spider):
    #: This reads what the method for one node or row has returned.
    _results: Callable[[Any], Iterable[Any]] = staticmethod(arg_to_iter)

    def adapt_response(self, response: Any) -> Any:
        """Is given the response before it is read, and returns the one to read."""
        return response

    def process_results(self, response: Any, results: Iterable[Any]) -> Iterable[Any]:
        """Is given what one node or row gave, and returns what is to go on."""
        return results

    def _parse_each(self, response: Response, parts: Iterable[Any], parse: Callable[..., Any]) -> Iterator[Any]:
        for part in parts:
            yield from self.process_results(response, self._results(parse(response, part)))


class XMLFeedSpider(_FeedSpider):
    """This spider calls `parse_node` with each element named `itertag`.

    With the `iterator` "iternodes" each is a document of its own. With "xml" or "html" it is a node of the whole.
    """

    iterator = "iternodes"
    itertag = "item"
    #: These are the prefixes that XPath may use, each with its namespace.
    namespaces: Sequence[tuple[str, str]] = ()

    def parse_node(self, response: Any, selector: Any) -> Any:
        if not (older := getattr(self, "parse_item", None)):
            raise NotImplementedError(f"{type(self).__name__} needs a parse_node")
        return older(response, selector)

    def parse_nodes(self, response: Response, nodes: Iterable[Selector]) -> Iterator[Any]:
        return self._parse_each(response, nodes, self.parse_node)

    def _register_namespaces(self, selector: Selector) -> None:
        for prefix, namespace in self.namespaces:
            selector.register_namespace(prefix, namespace)

    def _iternodes(self, response: Response) -> Iterator[Selector]:
        for node in xmliter_lxml(response, self.itertag):
            self._register_namespaces(node)
            yield node

    def _parse(self, response: Response, **kwargs: Any) -> Any:
        response = self.adapt_response(response)
        if self.iterator == "iternodes":
            return self.parse_nodes(response, self._iternodes(response))
        if self.iterator not in ("xml", "html"):
            raise NotSupported(f"the iterator is {self.iterator!r}, and must be 'iternodes', 'xml' or 'html'")
        if not isinstance(response, TextResponse):
            raise ValueError("Response content isn't text")
        whole = Selector(response, type=self.iterator)
        self._register_namespaces(whole)
        return self.parse_nodes(response, whole.xpath(f"//{self.itertag}"))


class CSVFeedSpider(_FeedSpider):
    """This spider calls `parse_row` with each row, as a dict. The first row has the keys, unless `headers` does."""

    delimiter: str | None = None
    quotechar: str | None = None
    headers: Sequence[str] | None = None

    def parse_row(self, response: Any, row: dict[str, str]) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a parse_row")

    def _rows(self, response: Any) -> Iterable[dict[str, str]]:
        return csviter(response, self.delimiter, self.headers, quotechar=self.quotechar)

    def parse_rows(self, response: Response) -> Iterator[Any]:
        return self._parse_each(response, self._rows(response), self.parse_row)

    def _parse(self, response: Response, **kwargs: Any) -> Any:
        return self.parse_rows(self.adapt_response(response))

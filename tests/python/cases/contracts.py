"""The contracts in callbacks' docstrings."""

import inspect
from unittest import TestResult

from scrapy import Request, Spider
from scrapy.contracts import Contract, ContractsManager
from scrapy.exceptions import ContractFail
from scrapy.http import Response
from scrapy.settings import Settings
from scrapy.utils.misc import load_object
from support import same


class HasHeader(Contract):
    name = "has_header"

    def pre_process(self, response):
        if self.args[0] not in response.headers:
            raise ContractFail("no header")


class Shop(Spider):
    name = "shop"

    def listing(self, response, page):
        """Text may come first.

        @url https://a.example/
        @cb_kwargs {"page": 2}
        @method POST
        @body a=1
        @header X-Key two words
        @cookie c 1
        @returns items 1 1
        @returns requests 2
        @scrapes page price
        """
        yield {"page": page}
        yield Request(response.url)

    async def product(self, response):
        """@url https://a.example/p
        @has_header ETag
        @returns items 1
        """
        yield {"a": 1}

    def broken(self, response):
        """@url https://a.example/b
        @returns items 1
        """
        raise KeyError

    def misspelt(self, response):
        """@retruns items"""

    def without_url(self, response):
        """@returns items 1"""


async def test_each_contract_is_reported_under_its_callback():
    manager = ContractsManager([*map(load_object, Settings()["SPIDER_CONTRACTS_BASE"]), HasHeader])
    results = TestResult()
    broken, listing, product = filter(None, manager.from_spider(Shop(), results))
    same((listing.method, listing.body, listing.headers["X-Key"]), ("POST", b"a=1", b"two words"))
    same((listing.cookies, listing.dont_filter), ({"c": "1"}, True))
    for request in (broken, listing, product):
        output = request.callback(Response(request.url), **request.cb_kwargs)
        assert not (await output if inspect.isawaitable(output) else output)
    same(results.testsRun, 5)
    same([str(case) for case, _ in results.errors], ["[shop] misspelt (contract)", "[shop] broken (callback)"])
    same(
        [(str(case), text.splitlines()[-1].partition(": ")[2]) for case, text in results.failures],
        [
            ("[shop] listing (@returns post-hook)", "Returned 1 requests, expected 2..inf"),
            ("[shop] listing (@scrapes post-hook)", "Missing fields: price"),
            ("[shop] product (@has_header pre-hook)", "no header"),
        ],
    )

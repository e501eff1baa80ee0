"""Contracts are checks of a callback that are written in its docstring, one `@name arguments` a line."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import AsyncIterable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ClassVar
from unittest import TestCase, TestResult

from scrapy.http import Request
from scrapy.utils.asyncgen import collect_asyncgen
from scrapy.utils.log import failure_to_exc_info
from scrapy.utils.misc import arg_to_iter

_Callback = Callable[..., Any]

_CONTRACT_LINE = re.compile(r"^[ \t]*@(\w+)(.*)", re.MULTILINE)


class _Case(TestCase):
    """Names one step of a callback's check in the report."""

    def __init__(self, method: Any, step: str) -> None:
        super().__init__()
        self._title = f"[{method.__self__.name}] {method.__name__} ({step})"

    def __str__(self) -> str:
        return self._title


@contextmanager
def _reporting(case: TestCase, results: TestResult) -> Iterator[None]:
    try:
        yield
    except Exception:
        results.addError(case, sys.exc_info())


def _run_check(check: _Callback, subject: Any, case: TestCase, results: TestResult) -> None:
    results.startTest(case)
    with _reporting(case, results):
        try:
            check(subject)
        except AssertionError:
            results.addFailure(case, sys.exc_info())
        else:
            results.addSuccess(case)
    results.stopTest(case)


def _surround(request: Request, around: Callable[[Any, list[Any]], Any]) -> Request:
    """Runs a request's callback to its end within a context, which gets the response and the list of outputs."""
    callback: Any = request.callback

    def plain(response: Any, **cb_kwargs: Any) -> list[Any]:
        outputs: list[Any] = []
        with around(response, outputs):
            result = callback(response, **cb_kwargs)
            if inspect.iscoroutine(result):
                result.close()
            if inspect.iscoroutine(result) or isinstance(result, AsyncIterable):
                raise TypeError("A callback with contracts must be defined with `async def` to be asynchronous")
            outputs += arg_to_iter(result)
        return outputs

    async def waiting(response: Any, **cb_kwargs: Any) -> list[Any]:
        outputs: list[Any] = []
        with around(response, outputs):
            result = callback(response, **cb_kwargs)
            result = await result if inspect.isawaitable(result) else result
            outputs += await collect_asyncgen(result) if isinstance(result, AsyncIterable) else arg_to_iter(result)
        return outputs

    is_async = inspect.iscoroutinefunction(callback) or inspect.isasyncgenfunction(callback)
    request.callback = wraps(callback)(waiting if is_async else plain)
    return request


class Contract:
    """A subclass has a `name`, and any of `adjust_request_args`, `pre_process` and `post_process`."""

    name: ClassVar[str]
    request_cls: type[Request] | None = None

    def __init__(self, method: _Callback, *args: str) -> None:
        self.args = args
        self.testcase_pre = _Case(method, f"@{self.name} pre-hook")
        self.testcase_post = _Case(method, f"@{self.name} post-hook")

    def adjust_request_args(self, args: dict[str, Any]) -> dict[str, Any]:
        return args

    def add_pre_hook(self, request: Request, results: TestResult) -> Request:
        if not (check := getattr(self, "pre_process", None)):
            return request

        @contextmanager
        def before(response: Any, outputs: list[Any]) -> Iterator[None]:
            _run_check(check, response, self.testcase_pre, results)
            yield

        return _surround(request, before)

    def add_post_hook(self, request: Request, results: TestResult) -> Request:
        if not (check := getattr(self, "post_process", None)):
            return request

        @contextmanager
        def after(response: Any, outputs: list[Any]) -> Iterator[None]:
            yield
            _run_check(check, outputs, self.testcase_post, results)

        return _surround(request, after)


class ContractsManager:
    """Makes the requests that test a spider's contracts."""

    def __init__(self, contracts: Iterable[type[Contract]]) -> None:
        self.contracts = {contract.name: contract for contract in contracts}

    def tested_methods_from_spidercls(self, spidercls: type) -> list[str]:
        methods = inspect.getmembers(spidercls, callable)
        return [name for name, method in methods if _CONTRACT_LINE.search(method.__doc__ or "")]

    def extract_contracts(self, method: _Callback) -> list[Contract]:
        lines = _CONTRACT_LINE.findall(method.__doc__ or "")
        if unknown := [name for name, _ in lines if name not in self.contracts]:
            raise KeyError(f"@{unknown[0]} is not a contract: list its class in SPIDER_CONTRACTS")
        return [self.contracts[name](method, *arguments.split()) for name, arguments in lines]

    def from_spider(self, spider: Any, results: TestResult) -> list[Request | None]:
        requests = []
        for name in self.tested_methods_from_spidercls(type(spider)):
            method = getattr(spider, name)
            with _reporting(_Case(method, "contract"), results):
                requests.append(self.from_method(method, results))
        return requests

    def from_method(self, method: _Callback, results: TestResult) -> Request | None:
        """Returns the request that tests a callback, or None if its contracts give no URL."""
        contracts = self.extract_contracts(method)
        cls = next((contract.request_cls for contract in reversed(contracts) if contract.request_cls), Request)
        parameters = [each for each in inspect.signature(cls).parameters.values() if each.kind < each.VAR_POSITIONAL]
        arguments = {each.name: each.default for each in parameters if each.default is not each.empty}
        arguments |= {"callback": method, "dont_filter": True}
        for contract in contracts:
            arguments = contract.adjust_request_args(arguments)
        if any(each.name not in arguments for each in parameters):
            return None
        request = cls(**arguments)
        for contract in reversed(contracts):
            request = contract.add_pre_hook(request, results)
        for contract in contracts:
            request = contract.add_post_hook(request, results)

        @contextmanager
        def only_reporting(response: Any, outputs: list[Any]) -> Iterator[None]:
            with _reporting(_Case(method, "callback"), results):
                yield
            outputs.clear()

        request.errback = lambda failure: results.addError(_Case(method, "errback"), failure_to_exc_info(failure))
        return _surround(request, only_reporting)

"""This module runs the project's downloader middlewares. The host's own policies have their places in the chain."""

import inspect
from collections.abc import Callable
from typing import Any

from scrapy.http import Request, Response
from wit_world.imports.engine import Step

from . import components
from .components import BuiltIn
from .options import Translator

#: These only fill in a request. They run here if the project's own may depend on their order, or one is turned off.
_FILLING = ("HttpAuthMiddleware", "DownloadTimeoutMiddleware", "DefaultHeadersMiddleware", "UserAgentMiddleware")
#: The middlewares that come after one of these never see a response that the host takes this step with.
_STEPS = {"RetryMiddleware": Step.RETRY, "MetaRefreshMiddleware": Step.REFRESH, "RedirectMiddleware": Step.REDIRECT}

#: A chain ends with a request to schedule, a response, an error, or nothing, where the host is to go on by itself.
Result = Request | Response | Exception | None


async def _answer(method: Callable[..., Any], may_be_none: bool, *given: Any) -> Request | Response | None:
    answer = method(*given)
    if answer is not None and inspect.isawaitable(answer):
        answer = await answer
    if isinstance(answer, Request | Response) or may_be_none and answer is None:
        return answer
    name = getattr(getattr(method, "func", method), "__qualname__", "a middleware")
    raise TypeError(f"{name} must return {'None, ' * may_be_none}a Response or a Request, not {type(answer).__name__}")


class DownloaderChain:
    def __init__(self, crawler: Any, translator: Translator) -> None:
        spider, settings = crawler.spider, crawler.settings
        entries = components.listed(crawler, "DOWNLOADER_MIDDLEWARES")
        built = components.build(crawler, entries)
        self.middlewares = components.own(built)
        translator.has_cookies &= components.has(built, "CookiesMiddleware")
        authenticates = any(getattr(spider, name, None) for name in ("http_user", "http_pass")) or any(
            settings[name] for name in ("HTTPAUTH_USER", "HTTPAUTH_PASS")
        )
        lacks_defaults = not all(components.has(built, name) for name in _FILLING[2:])
        #: The host need not ask a chain that has nothing of the project's.
        self.is_needed = bool(self.middlewares or authenticates or lacks_defaults)
        if self.is_needed:
            built = [
                one
                for entry in built
                for one in (components.build(crawler, [entry], _FILLING) if isinstance(entry, BuiltIn) else [entry])
            ]
        self._on_request: list[Callable[..., Any]] = []
        self._on_response: list[Callable[..., Any] | Step] = []
        self._on_error: list[Callable[..., Any] | Step] = []
        for one in built:
            if not isinstance(one, BuiltIn):
                self._on_request += filter(None, [components.method(one, "process_request", 1, spider)])
                self._on_response[:0] = filter(None, [components.method(one, "process_response", 2, spider)])
                self._on_error[:0] = filter(None, [components.method(one, "process_exception", 2, spider)])
            elif one.name == "CookiesMiddleware":
                self._on_request.append(translator.drop_cookie_header)
            elif one.name in _STEPS:
                self._on_response.insert(0, _STEPS[one.name])
                self._on_error.insert(0, _STEPS[one.name])
        self.sees_responses = any(map(callable, self._on_response))
        self.sees_errors = any(map(callable, self._on_error))

    async def before(self, request: Request) -> Result:
        try:
            for method in self._on_request:
                if (answer := await _answer(method, True, request)) is not None:
                    return answer
        except Exception as error:
            return await self.failed(request, error, Step.DELIVER)
        return None

    async def failed(self, request: Request, error: Exception, step: Step) -> Result:
        try:
            for method in self._on_error:
                if method is step:
                    return None
                if callable(method) and (answer := await _answer(method, True, request, error)) is not None:
                    return answer
        except Exception as other:
            return other
        return error

    async def after(self, request: Request, response: Response, step: Step) -> Result:
        status = response.status
        try:
            for method in self._on_response:
                if method is step and response.status == status:
                    break
                if callable(method):
                    answer = await _answer(method, False, request, response)
                    if not isinstance(answer, Response):
                        return answer
                    response = answer
        except Exception as error:
            return error
        return response

"""This module carries a hook's JSON to the author's method, and back."""

import inspect
import json
from collections.abc import Mapping
from functools import cache
from typing import Any

import scrapy
from wit_world.imports import output

from ._json import dumps
from ._output import checked_cookies, header_pairs, meta_options, send_all
from .component import Reply
from .exceptions import DropItem, IgnoreRequest
from .request import Request
from .response import Failure, Response
from .spiders import awaited, each

#: This table lists each signal, with what its method is given.
SIGNALS = {
    "engine_started": (),
    "engine_stopped": (),
    "spider_opened": (),
    "spider_idle": (),
    "spider_closed": ("reason",),
    "spider_error": ("url", "reason"),
    "request_scheduled": ("url",),
    "request_dropped": ("url", "reason"),
    "response_received": ("url", "status"),
    "item_scraped": ("item",),
    "item_dropped": ("item", "reason"),
    "item_error": ("item", "reason"),
}

#: This table lists each method that is a hook, with the host's name for it.
HOOKS = {name: name for name in (*SIGNALS, "should_follow", "process_item", "process_request", "process_response")} | {
    "process_exception": "process_failure",
    "process_spider_input": "process_input",
    "process_spider_output": "process_output",
    "closed": "spider_closed",
    "open_spider": "spider_opened",
    "close_spider": "spider_closed",
}


def of(plugin: Any) -> dict[str, str]:
    """Returns the hooks that a class or an instance has, each with the name of its method."""
    return {hook: method for method, hook in HOOKS.items() if callable(getattr(plugin, method, None))}


@cache
def _parameters(method: Any) -> list[str]:
    return list(inspect.signature(method).parameters)


def _invoke(method: Any, *given: Any) -> Any:
    """A method may take fewer values than there are, and Scrapy's take the spider too."""
    names = _parameters(method)
    return awaited(method(*given[: len(names) - 1], spider=None) if "spider" in names else method(*given[: len(names)]))


def _request(view: dict[str, Any]) -> Request:
    meta = {"depth": view["depth"], "retry_times": view["retries"]}
    request = Request(view["url"], None, view["method"], view["headers"], view["body"], None, meta, view["priority"])
    request._index = view["index"]
    return request


def _view(request: scrapy.Request, originals: list[dict[str, Any]]) -> dict[str, Any]:
    """The host takes no more than this from a middleware, so what else it has set is refused."""
    unreachable = meta_options(request.meta) | {"callback": request.callback, "errback": request.errback}
    for name, value in (unreachable | {"cookies": request.cookies}).items():
        if value:
            raise ValueError(f"this middleware cannot set a request's {name}; the spider can")
    index = getattr(request, "_index", None)
    is_unseen = index is not None and originals[index]["body"] is None and not request.body
    body = None if is_unseen else request.body.decode()
    facts = {"url": request.url, "method": request.method, "headers": header_pairs(request), "body": body}
    return facts | {"priority": request.priority, "index": index}


def _with_cookie_header(request: scrapy.Request) -> scrapy.Request:
    """A downloader middleware's cookies are for this try, and stay out of the jar."""
    if not request.cookies:
        return request
    cookies = dict(checked_cookies(request.cookies))
    if any(";" in name + value for name, value in cookies.items()):
        raise ValueError("a cookie cannot hold a `;`")
    given = (pair.strip() for header in request.headers.getlist("cookie") for pair in header.decode().split(";"))
    kept = [pair for pair in given if pair.partition("=")[0] not in cookies]
    request = request.replace(cookies={})
    request.headers["cookie"] = "; ".join([*kept, *map("=".join, cookies.items())])
    return request


def _download_hook(method: Any, hook: str, given: dict[str, Any]) -> dict[str, Any]:
    request, originals = _request(given["request"]), [given["request"]]
    if hook == "process_request":
        result = _invoke(method, request)
    elif hook == "process_response":
        result = _invoke(method, request, Response._of_call(given["url"], given["status"], {}, {}))
    else:
        result = _invoke(method, request, Failure(given["failure"], {}, {}))
    if isinstance(result, Reply):
        return {"respond": {"status": result.status, "headers": list(result.headers.items()), "body": result.body}}
    if isinstance(result, scrapy.Request):
        return {"reschedule": _view(_with_cookie_header(result), originals)}
    if result is not None and not isinstance(result, Response):
        raise TypeError(f"{method.__name__} returned a {type(result).__name__}, and not a Request, a Reply or None")
    return {"request": _view(_with_cookie_header(request), originals)} if hook == "process_request" else {}


def _answer(method: Any, hook: str, given: Any, default: Mapping[str, str]) -> Any:
    if hook == "process_item":
        (item,) = each(_invoke(method, given))
        if item is None:
            raise TypeError("process_item must return the item, or raise DropItem")
        output.item(dumps(item))
    elif hook == "should_follow":
        return [bool(awaited(method(url))) for url in given]
    elif hook in SIGNALS:
        send_all(_invoke(method, *(given[name] for name in SIGNALS[hook])), default)
    elif hook == "process_input":
        _invoke(method, Response._of_call(given["url"], given["status"], {}, {}))
    elif hook == "process_output":
        page = Response._of_call(given["url"], given["status"], {}, {}) if given["status"] else None
        results = list(each(_invoke(method, page, [*given["items"], *map(_request, given["requests"])])))
        return {
            "items": [one for one in results if one is not None and not isinstance(one, scrapy.Request)],
            "requests": [_view(one, given["requests"]) for one in results if isinstance(one, scrapy.Request)],
        }
    else:
        return _download_hook(method, hook, given)
    return None


def call(method: Any, hook: str, text: str, default: Mapping[str, str]) -> str:
    try:
        answer = _answer(method, hook, json.loads(text), default)
    except (DropItem, IgnoreRequest) as dropped:
        answer = {"drop": str(dropped) or type(dropped).__name__}
    return "" if answer is None else dumps(answer)

"""This module turns scrapy-playwright's keys of `meta` into the host's options, and refuses those that have none."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from scrapy.settings import BaseSettings
from wit_world.imports import browser, media

from .. import steps
from ..steps import ElementState, Step

#: These are Playwright's timeout in milliseconds, and the longest in seconds that a step may have.
_TIMEOUT, _LONGEST = 30_000, 86_400

_NO_PAGE = "a callback gets no live page; list what it would do in playwright_page_methods"
_REFUSED = {
    "playwright_include_page": _NO_PAGE,
    "playwright_page": _NO_PAGE,
    "playwright_page_init_callback": _NO_PAGE,
    "playwright_page_event_handlers": "no handler is called; response.json_replies() has the JSON that a page fetched",
}
#: Each table of `meta` has these keys, which ask for what is done anyway.
_NEEDLESS = {
    "playwright_page_goto_kwargs": ("wait_until", "timeout"),
    "playwright_context_kwargs": ("java_script_enabled",),
}
#: These arguments of a page's methods change nothing that a callback could see.
_NEEDLESS_ARGUMENTS = ("no_wait_after", "strict", "force", "delay", "polling", "animations")

_UNTIL_TRUE = """async () => {
  for (const end = Date.now() + %s; ; await new Promise((done) => setTimeout(done, 50))) {
    const value = await (%s)();
    if (value) return;
    if (Date.now() > end) throw new Error("wait_for_function has timed out");
  }
}"""


def _seconds(milliseconds: float | None) -> float:
    return min((_TIMEOUT if milliseconds is None else milliseconds) / 1000 or _LONGEST, _LONGEST)


def _applied(expression: str, arg: Any) -> str:
    """Returns a function that evaluates an expression, and calls it with an argument if it is a function."""
    inner = expression.strip().rstrip(";")
    return f"() => {{ const it = ({inner}\n); return typeof it === 'function' ? it({json.dumps(arg)}) : it }}"


def _wait_for_selector(selector: str, *, state: ElementState | None = None, timeout: float | None = None) -> Step:
    return steps.wait_for(selector, state=state or "visible", timeout=_seconds(timeout))


def _fill(selector: str, value: str, *, timeout: float | None = None) -> Step:
    return steps.fill(selector, value, timeout=_seconds(timeout))


def _select_option(selector: str, value: Any = None, *, label: Any = None, timeout: float | None = None) -> Step:
    chosen = label if value is None else value
    if not isinstance(chosen, str):
        raise TypeError("only one value or one label can be chosen")
    return _fill(selector, chosen, timeout=timeout)


def _evaluate(expression: str, arg: Any = None) -> Step:
    return steps.run(expression if arg is None else _applied(expression, arg))


def _wait_for_function(expression: str, *, arg: Any = None, timeout: float | None = None) -> Step:
    return steps.run(_UNTIL_TRUE % (1000 * _seconds(timeout), _applied(expression, arg)))


def _screenshot(*, path: Any = None, full_page: bool = False, type: str = "png", timeout: float | None = None) -> Step:
    if type != "png" or path and not str(path).lower().endswith(".png"):
        raise TypeError("a screenshot can only be a PNG file")
    return steps.screenshot(full_page=bool(full_page))


_METHODS: dict[str, Callable[..., Step | None]] = {
    "wait_for_selector": _wait_for_selector,
    "wait_for_timeout": lambda timeout: steps.wait(timeout / 1000),
    # A page is always waited for until its requests have ended.
    "wait_for_load_state": lambda state=None, *, timeout=None: None,
    "wait_for_function": _wait_for_function,
    "click": lambda selector, *, timeout=None: steps.click(selector, timeout=_seconds(timeout)),
    "hover": lambda selector, *, timeout=None: steps.hover(selector, timeout=_seconds(timeout)),
    "fill": _fill,
    "type": lambda selector, text, *, timeout=None: _fill(selector, text, timeout=timeout),
    "check": lambda selector, *, timeout=None: _fill(selector, "true", timeout=timeout),
    "uncheck": lambda selector, *, timeout=None: _fill(selector, "false", timeout=timeout),
    "select_option": _select_option,
    "press": lambda selector, key, *, timeout=None: steps.press(key, selector=selector, timeout=_seconds(timeout)),
    "evaluate": _evaluate,
    "screenshot": _screenshot,
}


def _page_methods(meta: Mapping[str, Any]) -> list[Any]:
    listed = meta.get("playwright_page_methods") or ()
    return list(listed.values() if isinstance(listed, Mapping) else listed)


def _step_of(call: Any) -> Step | None:
    name = getattr(call, "method", call)
    if not hasattr(call, "kwargs") or not isinstance(name, str) or name not in _METHODS:
        shown = getattr(name, "__name__", name)
        raise ValueError(f"PageMethod({shown!r}) is not supported; these are: {', '.join(_METHODS)}")
    named = {key: value for key, value in call.kwargs.items() if key not in _NEEDLESS_ARGUMENTS}
    try:
        inspect.signature(_METHODS[name]).bind(*call.args, **named)
        return _METHODS[name](*call.args, **named)
    except TypeError as error:
        raise ValueError(f"PageMethod({name!r}) is not supported with these arguments: {error}") from None


def _refusals(meta: Mapping[str, Any], settings: BaseSettings, *, is_trusted: bool) -> Iterator[str]:
    yield from (f"meta[{key!r}] is not supported: {cure}" for key, cure in _REFUSED.items() if meta.get(key))
    for table, needless in _NEEDLESS.items():
        for key, value in (meta.get(table) or {}).items():
            if key not in needless or value is False:
                yield f"meta[{table!r}] cannot have {key!r}: the browser takes the request's headers, cookies and proxy"
    # A request that should go through a proxy must never go without one.
    tables = [settings.getdict("PLAYWRIGHT_LAUNCH_OPTIONS"), *settings.getdict("PLAYWRIGHT_CONTEXTS").values()]
    if any(table.get("proxy") for table in tables):
        yield "a proxy in PLAYWRIGHT_LAUNCH_OPTIONS or PLAYWRIGHT_CONTEXTS is not supported: set meta['proxy']"
    has_path = any(getattr(call, "kwargs", {}).get("path") for call in _page_methods(meta))
    if has_path and is_trusted and not settings.get("FILES_STORE"):
        yield "PageMethod('screenshot') can save to a path only within FILES_STORE, which is not set"


def options_of(meta: Mapping[str, Any], settings: BaseSettings, *, is_trusted: bool) -> dict[str, Any]:
    """Returns the options for a request whose `meta` has the key `playwright`."""
    if not meta["playwright"]:
        return {"render": "off"}
    taken = [step for call in _page_methods(meta) if (step := _step_of(call))]
    for refusal in _refusals(meta, settings, is_trusted=is_trusted):
        raise ValueError(refusal)
    options: dict[str, Any] = {"render": "always"} | ({"steps": taken} if taken else {})
    if (context := meta.get("playwright_context", "default")) != "default":
        options["cookie_jar"] = f"playwright_context {context}"
    return options


def take_results(meta: Mapping[str, Any]) -> None:
    """Gives each of a request's page methods its result from the call's response, and saves its screenshots."""
    scripts, pictures = iter(browser.script_results()), iter(browser.screenshots())
    for call in _page_methods(meta):
        if call.method in ("evaluate", "wait_for_function"):
            call.result = json.loads(next(scripts, "null"))
        elif call.method == "screenshot":
            call.result = next(pictures, None)
            if call.result and (path := call.kwargs.get("path")):
                media.save(media.Folder.FILES, str(path).removeprefix("./"), call.result)

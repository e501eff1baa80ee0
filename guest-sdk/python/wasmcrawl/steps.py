"""This module makes the steps that a request takes in the browser, as in `Request(url, steps=[click("#more")])`.

A selector is CSS, an XPath that begins with `//`, or `text=` and an element's text. A `timeout` is in seconds, and
replaces `RENDER_MAX_WAIT`.
"""

from typing import Any, Literal

Step = dict[str, dict[str, Any]]
ElementState = Literal["attached", "visible", "hidden", "detached"]


def _step(name: str, **fields: Any) -> Step:
    return {name: {field: value for field, value in fields.items() if value is not None}}


def wait_for(selector: str, *, state: ElementState = "attached", timeout: float | None = None) -> Step:
    return _step("wait_for", selector=selector, state=state, timeout=timeout)


def wait(seconds: float) -> Step:
    return _step("wait", seconds=seconds)


def click(selector: str, *, timeout: float | None = None) -> Step:
    return _step("click", selector=selector, timeout=timeout)


def hover(selector: str, *, timeout: float | None = None) -> Step:
    return _step("hover", selector=selector, timeout=timeout)


def fill(selector: str, value: str | float | bool, *, timeout: float | None = None) -> Step:
    """Replaces a field's text, chooses a `select`'s option, or sets a checkbox to `True` or `False`."""
    if value is None:
        raise TypeError(f"there is no value to fill {selector!r} with")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return _step("fill", selector=selector, value=text, timeout=timeout)


def press(key: str, *, selector: str | None = None, timeout: float | None = None) -> Step:
    """Presses a key, such as `Enter` or `Control+A`, in an element or else wherever the focus is."""
    return _step("press", key=key, selector=selector, timeout=timeout)


def scroll_to_end(*, limit: int | None = None) -> Step:
    """Scrolls until no more comes, or until more has come `limit` times."""
    return _step("scroll_to_end", limit=limit)


def click_until_gone(selector: str, *, limit: int | None = None) -> Step:
    """Clicks an element until it is gone, hidden or disabled, or `limit` times."""
    return _step("click_until_gone", selector=selector, limit=limit)


def run(script: str) -> Step:
    """Runs an expression or a function in the page. The spider must set `may_leave_domains`."""
    return _step("run", script=script)


def screenshot(*, full_page: bool = False) -> Step:
    return _step("screenshot", full_page=full_page)

"""This module defines what a request lists in `meta["playwright_page_methods"]`."""

from typing import Any


class PageMethod:
    """A call of a method of Playwright's page. By the time of the callback, `result` is what that has returned."""

    def __init__(self, method: Any, *args: Any, **kwargs: Any) -> None:
        self.method, self.args, self.kwargs = method, args, kwargs
        self.result: Any = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for method '{self.method}'>"

"""This package fills items from a response, through itemloaders."""

from typing import Any

import itemloaders

from ..item import Item
from ..selector import Selector


class ItemLoader(itemloaders.ItemLoader):  # type: ignore[misc,unused-ignore]
    """This loader's queries run on `selector`, or else on `response`, which its context has too."""

    default_item_class: type = Item
    default_selector_class = Selector

    def __init__(
        self, item: Any = None, selector: Any = None, response: Any = None, parent: Any = None, **context: Any
    ) -> None:
        if selector is None and hasattr(type(response), "selector"):
            # The response's own selector has the host's tree of the page, which another would parse again.
            is_usual = self.default_selector_class is Selector
            selector = response.selector if is_usual else self.default_selector_class(response)
        super().__init__(item=item, selector=selector, parent=parent, response=response, **context)

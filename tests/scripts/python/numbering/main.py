"""A pipeline that numbers items through its store, and fails where an item's title tells it to."""

from wasmcrawl import Component, store


class Numbering(Component):
    name = "numbering"

    def process_item(self, item, spider):
        number = store.get("next", 0)
        store.set("next", number + 1)
        if item["title"] in ("/panic", "/error"):
            raise ValueError("as asked")
        return {"title": item["title"], "number": number}

"""This module spells Python's values in JSON as Scrapy's feeds do."""

import json
from datetime import date, time
from decimal import Decimal
from typing import Any

from itemadapter import ItemAdapter, is_item
from twisted.internet.defer import Deferred

from scrapy.http import Request, Response


class ScrapyJSONEncoder(json.JSONEncoder):
    """This encoder also takes dates, times, decimals, sets and items, and describes requests and responses."""

    def default(self, o: Any) -> Any:
        match o:
            case date() | time():
                return o.isoformat()
            case Decimal():
                return str(o)
            case set():
                return list(o)
            case Request():
                return f"<{type(o).__name__} {o.method} {o.url}>"
            case Response():
                return f"<{type(o).__name__} {o.status} {o.url}>"
            case Deferred():
                return str(o)
        return ItemAdapter(o).asdict() if is_item(o) else super().default(o)

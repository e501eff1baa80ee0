"""This module holds pipelines, middlewares and extensions."""

from dataclasses import dataclass, field

from .plugin import Plugin


@dataclass
class Reply:
    """A reply is a response that a downloader middleware makes up."""

    body: str = ""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class Component(Plugin):
    """A component's methods say which kind it is. As in Scrapy, each may take a last parameter `spider`.

    A pipeline has `process_item(item)`, which returns the item or raises `DropItem`.

    A downloader middleware has `process_request(request)`, `process_response(request, response)` or
    `process_exception(request, failure)`. Each may return a `Request` or a `Reply`, or raise `IgnoreRequest`.

    A spider middleware has `process_spider_input(response)`, which may raise `IgnoreRequest`, or
    `process_spider_output(response, result)`, which yields what is to go on.

    Any kind hears a signal by having a method of its name.
    """

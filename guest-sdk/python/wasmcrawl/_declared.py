"""This module reads what a spider declares, and refuses what the host would not act on."""

import json
from typing import Any

from wit_world.imports import declarations

from ._inspection import attributes, own_classes
from ._json import dumps
from .spiders import Spider

_AUTHENTICATION = "the operator sets HTTPAUTH_USER and HTTPAUTH_PASS, or a request has an Authorization header"

#: These are the names that mean something on Scrapy's classes and nothing here, each with what to do instead.
_UNSUPPORTED = {
    "from_crawler": "take arguments in __init__, and hear a signal with a method of its name",
    "update_settings": "use custom_settings",
    "sitemap_filter": "choose among response.sitemap() in a callback",
    "process_start": "process_spider_output is given the start requests too",
    "process_start_requests": "process_spider_output is given the start requests too",
}
_UNSUPPORTED_ON_SPIDERS = {
    "allowed_domain": "write allowed_domains, as a list",
    "allowedDomains": "write allowed_domains",
    "http_user": _AUTHENTICATION,
    "http_pass": _AUTHENTICATION,
    "http_auth_domain": _AUTHENTICATION,
    "user_agent": "put USER_AGENT in custom_settings",
    "download_delay": "put DOWNLOAD_DELAY in custom_settings",
    "max_concurrent_requests": "put CONCURRENT_REQUESTS_PER_DOMAIN in custom_settings",
    "_requests_to_follow": "use should_follow, or LinkExtractor.extract_links in a callback",
}
_FOR_THE_ENGINE = {"from_crawler", "update_settings"}


def refuse_unsupported(plugin: Any) -> None:
    """`plugin` is a class or its instance. A name that its own code reads is the author's to use."""
    kind = plugin if isinstance(plugin, type) else type(plugin)
    own = own_classes(kind)
    written = {name for owner in (*own, plugin) for name in vars(owner)}
    # Scrapy's own kinds of spider call their methods themselves, except for those that the engine would.
    called = {name for base in kind.__mro__ if base not in own for name in vars(base)} - _FOR_THE_ENGINE
    for name, cure in (_UNSUPPORTED | _UNSUPPORTED_ON_SPIDERS if issubclass(kind, Spider) else _UNSUPPORTED).items():
        if name in written - called and getattr(plugin, name) is not None and name not in attributes(kind)[0]:
            raise TypeError(f"{name} would have no effect: {cure}")


def listed(spider: Any, name: str) -> list[str]:
    """A property has no value until the spider has started."""
    value = getattr(spider, name)
    if isinstance(value, str):
        raise TypeError(f"{name} must be a list, not a str")
    return [] if isinstance(value, property) else list(value or ())


def of(spider: Any, kind: type[Spider]) -> dict[str, Any]:
    """Returns what a class or its instance declares, by the manifest's names. It shares nothing with the spider."""
    declared = {
        "allowed_domains": listed(spider, "allowed_domains"),
        "settings": spider.custom_settings or {},
        "namespaces": dict(spider.namespaces),
        "may_leave_domains": spider.may_leave_domains,
        "stateless": spider.stateless,
    }
    return dict(json.loads(dumps(declared | kind._declared_rules(spider))))


def amend(spider: Spider, before: dict[str, Any]) -> None:
    """Tells the host what the spider has changed, and notes that in `before`."""
    changes = {name: value for name, value in of(spider, type(spider)).items() if value != before[name]}
    if changes:
        declarations.amend(dumps(changes))
        before |= changes

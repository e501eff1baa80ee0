"""This module holds what spiders and components have in common."""

import logging
from collections.abc import Sequence
from typing import Any

from .stats import Crawler


class Plugin:
    """A spider's arguments, or a component's settings, are the named parameters of `__init__`, the class's plain
    attributes, and those that its code reads from `self` but never sets. One that has only an annotation is required.
    """

    name: str
    #: Lets it run on all cores, each core with an instance of its own.
    stateless = False
    #: These arguments are kept out of recordings. One with a name such as `password` or `token` is kept out anyway.
    secret_arguments: Sequence[str] = ()
    logger = logging.getLogger("plugin")
    crawler = Crawler()

    def __init__(self, *_: Any, **arguments: Any) -> None:
        vars(self).update(arguments)

    def log(self, message: object, level: int = logging.DEBUG) -> None:
        self.logger.log(level, message)

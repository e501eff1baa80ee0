"""A MailSender can be built, so that a component that has one loads. It cannot send."""

from __future__ import annotations

from typing import Any, NoReturn, Self

from scrapy.exceptions import NotSupported

NO_MAIL = "mail cannot be sent, since the sandbox has no network; send it from the script that runs wasmcrawl"


class MailSender:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        return cls()

    @classmethod
    def from_settings(cls, settings: Any) -> Self:
        return cls()

    def send(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotSupported(NO_MAIL)

"""A MailSender can be built, so that a component that has one loads. It cannot send."""

from __future__ import annotations

from typing import Any, NoReturn, Self

from scrapy.exceptions import NotSupported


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
        raise NotSupported(
            "the sandbox has no network, so it cannot send mail; send it from the script that runs wasmcrawl"
        )

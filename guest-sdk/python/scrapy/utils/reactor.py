"""There is always one reactor, asyncio's, so a project's choice of one changes nothing."""

from __future__ import annotations

import asyncio

from twisted._absent import absent_names

__getattr__ = absent_names(__name__)


def _accept(*args: object, **kwargs: object) -> None:
    pass


install_reactor = verify_installed_reactor = verify_installed_asyncio_event_loop = _accept
set_asyncio_event_loop_policy = _accept


def set_asyncio_event_loop(event_loop_path: str | None) -> asyncio.AbstractEventLoop:
    return asyncio.get_running_loop()


def is_reactor_installed() -> bool:
    return True


is_asyncio_reactor_installed = is_reactor_installed

"""This module serves the modules of Scrapy that have no file here, so that a project that names them still loads."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

#: The classes of each module whose work the host does. They can be listed, disabled and subclassed.
_HOST_CLASSES = {
    "extensions.httpcache": "DummyPolicy RFC2616Policy FilesystemCacheStorage DbmCacheStorage",
    "extensions.logcount": "LogCount",
    "extensions.memdebug": "MemoryDebugger",
    "extensions.memusage": "MemoryUsage",
    "extensions.remote_control": "RemoteControl",
    "extensions.spiderstate": "SpiderState",
    "extensions.telnet": "TelnetConsole",
    "extensions.throttle": "AutoThrottle",
}

#: The extensions of each module that decline to run, and why.
_DECLINING_CLASSES = {
    "extensions.debug": ("StackTraceDump Debugger", "the sandbox gets no signals from the operating system"),
    "extensions.statsmailer": ("StatsMailer", "the sandbox cannot send mail; mail what --stats-file writes"),
}

#: Why each of the other modules cannot work. Any name in them, or beneath them, imports and then fails when it is used.
_CANNOT_WORK = {
    "Scrapy's commands do not run in the sandbox; use wasmcrawl's, such as `wasmcrawl crawl NAME`": (
        "cmdline commands utils.benchserver utils.template utils.versions"
    ),
    "the sandbox has no console; use `wasmcrawl shell URL`": "shell utils.console",
    "the sandbox has no network; yield a Request": "resolver utils.ftp utils.ssl utils.boto",
    "wasmcrawl has its own scheduler, downloader and reader of robots.txt": (
        "core pqueues squeues robotstxt middleware extension interfaces utils.engine utils.ossignal utils.reactorless"
    ),
}


class _Importer:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not name.startswith("scrapy."):
            return None
        inner = name.removeprefix("scrapy.")
        if inner in _HOST_CLASSES or inner in _DECLINING_CLASSES:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        for reason, modules in _CANNOT_WORK.items():
            if any(f"{inner}.".startswith(f"{module}.") for module in modules.split()):
                from wasmcrawl._native import stand_in

                return stand_in(name, reason)
        return None

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from scrapy._component import HostComponent, ImpossibleComponent

        inner = module.__name__.removeprefix("scrapy.")
        names, reason = _DECLINING_CLASSES.get(inner) or (_HOST_CLASSES[inner], None)
        base = ImpossibleComponent if reason else HostComponent
        for name in names.split():
            setattr(module, name, type(name, (base,), {"_reason": reason, "__module__": module.__name__}))


# As the last finder, it is asked only about what has no file.
sys.meta_path.append(_Importer())

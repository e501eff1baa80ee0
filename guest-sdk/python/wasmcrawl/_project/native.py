"""This module stands in for the item pipelines that run in the user's own Python under --native-pipelines.

host/plugin/native/wasmcrawl_native is the other side. Media pipelines stay here, in their places in the order.
"""

import functools
import inspect
import json
import logging
import sys
from importlib.machinery import ModuleSpec
from typing import Any, ClassVar

from scrapy import signals
from scrapy.exceptions import DontCloseSpider, DropItem
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.misc import load_object
from wit_world.imports import engine, native_pipelines

from .. import _mount
from .._native import stand_in
from . import components

logger = logging.getLogger("wasmcrawl")


def pipelines(crawler: Any, entries: list[Any]) -> list[Any] | None:
    """Returns the objects that take the place of ITEM_PIPELINES, or None if the pipelines are not native."""
    if not native_pipelines.is_enabled():
        return None
    if not entries:
        return []
    by_path = {
        entry if isinstance(entry, str) else f"{entry.__module__}.{entry.__qualname__}": entry for entry in entries
    }
    link = _Link(crawler)
    crawler.signals.connect(_warn_of_job, signals.spider_opened)
    built = []
    for number, stage in enumerate(link.start(list(by_path))):
        if isinstance(stage, str):
            built += components.build(crawler, [_load(by_path[stage])])
        else:
            # The log calls a pipeline by the name of its class.
            name = " or ".join(stage) if len(stage) < 5 else f"{stage[0]} or one of the {len(stage) - 1} after it"
            built.append(type(name, (NativeStage,), {})(link, number))
    return built


def _warn_of_job() -> None:
    if engine.is_stored():
        logger.warning(
            "A job cannot tell what native pipelines have committed, and opens them again on each run: they should "
            "commit each item, append to their files, and accept an item twice after a kill"
        )


def _load(entry: Any) -> Any:
    """Imports a media pipeline. Its module may also import a database's driver, which only its neighbours need."""
    while True:
        try:
            return load_object(entry)
        except ModuleNotFoundError as error:
            if not error.name or "." in error.name or error.name in _Absent.names:
                raise
            if not _Absent.names:
                sys.meta_path.append(_Absent())
            _Absent.names.add(error.name)


class _Absent:
    """Finds stand-ins for the packages that are installed only in the user's Python."""

    names: ClassVar[set[str]] = set()

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package = name.partition(".")[0]
        reason = f"media pipelines stay in the sandbox, which lacks {package}; list it in requirements.txt"
        return stand_in(name, reason) if package in self.names else None


class _Link:
    """Sends commands to the pipelines' process, and meanwhile acts on its notes and answers its questions."""

    def __init__(self, crawler: Any) -> None:
        from .native_values import Codec

        self._crawler = crawler
        self.codec: Codec = Codec(_mount.PROJECT, lambda value: self.codec.lend(value))
        #: The pipelines used these attributes of the spider last time, so the next command brings them.
        self._attributes: list[str] = []
        self._relayed: set[str] = set()

    def start(self, paths: list[str]) -> Any:
        crawler = self._crawler
        crawler.signals.connect(self._stop, signals.engine_stopped, weak=False)
        self._attributes = list(vars(crawler.spider))
        level = logging.getLevelNamesMapping().get(str(crawler.settings["LOG_LEVEL"]).upper(), logging.DEBUG)
        module = crawler.spidercls.__module__
        return self.command("start", module=module, paths=paths, settings=self._settings(), log_level=level)

    def _settings(self) -> dict[str, Any]:
        """Returns what the spider and the add-ons have set. The other side reads the rest from the project itself."""
        from .native_values import NotPlain

        settings, declared = self._crawler.settings, self._crawler.spidercls.custom_settings or {}
        changed = {}
        for name in settings:
            priority, value = settings.getpriority(name), settings[name]
            is_projects = priority in (SETTINGS_PRIORITIES["default"], SETTINGS_PRIORITIES["project"])
            value = value.copy_to_dict() if isinstance(value, BaseSettings) else value
            if not is_projects and not (name in declared and declared[name] == value):
                try:
                    changed[name] = self.codec.encode_plain(value), priority
                except NotPlain as kind:
                    logger.debug(f"the native pipelines are not given this value of {name}, which holds a {kind}")
        return changed

    def command(self, name: str, /, **arguments: Any) -> Any:
        """Returns a command's result, or raises its error with the traceback from the other side."""
        message = {"do": name, "attributes": self._ask_attribute(*self._attributes), **arguments}
        while True:
            reply = json.loads(native_pipelines.exchange(json.dumps(message)))
            for kind, *parts in reply.get("notes", ()):
                try:
                    getattr(self, f"_note_{kind}")(*parts)
                except Exception:
                    logger.exception(f"a native pipeline's change of {kind} failed")
            if "ask" not in reply:
                break
            kind, *parts = reply["ask"]
            message = {"answer": getattr(self, f"_ask_{kind}")(*parts)}
        self._attributes = reply.get("attributes", [])
        if "error" not in reply:
            return reply["result"]
        error: Any = self.codec.exception(*reply["error"])
        error.is_from_native_pipeline = True
        if reply["log_level"]:
            error.log_level = reply["log_level"]
        if reply["traceback"]:
            error.add_note(reply["traceback"].rstrip())
        raise error

    def _ask_nothing(self) -> None:
        return None

    def _ask_stats(self) -> Any:
        return self.codec.encode(dict(self._crawler.stats.get_stats()))

    def _ask_stat(self, key: str) -> Any:
        value = self._crawler.stats.get_value(key)
        return {} if value is None else self.codec.encode({key: value})

    def _ask_attribute(self, *names: str) -> dict[str, Any]:
        spider, found = self._crawler.spider, {}
        for name in names:
            value = vars(spider)[name] if name in vars(spider) else inspect.getattr_static(spider, name, self)
            if value is not self:
                try:
                    found[name] = self.codec.encode(value)
                except RecursionError:
                    found[name] = self.codec.lend(value)
        return found

    def _note_log(self, name: str, level: int, text: str) -> None:
        logging.getLogger(name).log(level, "%s", text)

    def _note_stats(self, method: str, arguments: Any) -> None:
        getattr(self._crawler.stats, method)(*self.codec.decode(arguments))

    def _note_attribute(self, name: str, encoded: Any) -> None:
        setattr(self._crawler.spider, name, self.codec.decode(encoded))

    def _note_close(self, reason: str) -> None:
        self._crawler.engine.close_spider(self._crawler.spider, reason)

    def _note_connect(self, name: str) -> None:
        def relay(**named: Any) -> None:
            if self._relay(name, named):
                raise DontCloseSpider

        if name not in self._relayed and name != "engine_stopped":
            self._relayed.add(name)
            self._crawler.signals.connect(relay, getattr(signals, name), weak=False)

    def _relay(self, name: str, named: dict[str, Any]) -> Any:
        def described(error: BaseException) -> tuple[str, str, bool]:
            return type(error).__name__, str(error), isinstance(error, DropItem)

        arguments: dict[str, Any] = {key: named[key] for key in ("item", "reason") if key in named}
        if "response" in named:
            response = named["response"]
            arguments["response"] = (response.url, response.status) if hasattr(response, "status") else None
        if "exception" in named:
            arguments["exception"] = described(named["exception"])
        if "failure" in named:
            arguments["failure"] = described(named["failure"].value)
        try:
            return self.command("signal", name=name, arguments=self.codec.encode(arguments))
        finally:
            self.codec.lent.clear()

    def _stop(self) -> None:
        self.command("stop")
        native_pipelines.finish()


class NativeStage:
    """Stands for a run of native pipelines with no media pipeline between them."""

    def __init__(self, link: _Link, stage: int) -> None:
        self._codec = link.codec
        self._command = functools.partial(link.command, stage=stage)

    def open_spider(self) -> None:
        self._command("open")

    def close_spider(self) -> None:
        self._command("close")

    def process_item(self, item: Any) -> Any:
        try:
            sent = self._codec.encode(item)
            result = self._command("item", item=sent)
            if "changed" in result:
                return self._codec.update(item, sent, result["changed"])
            return self._codec.decode(result["other"]) if "other" in result else item
        finally:
            self._codec.lent.clear()

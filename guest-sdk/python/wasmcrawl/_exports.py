"""This module implements the plugin's exports, in terms of the author's class."""

import functools
import importlib
import inspect
import itertools
import json
import logging
import os
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from componentize_py_types import Err
from scrapy.http.response import _live
from wit_world import exports
from wit_world.exports.manifest import Description
from wit_world.imports import host

from . import _bytecode, _call, _declared, _errors, _hooks, _imports, _inspection, _mount, spiders
from ._json import dumps, whole
from ._output import read_state, send, send_all
from .exceptions import NotConfigured
from .response import Failure, Response, request_of_call

P = ParamSpec("P")
T = TypeVar("T")


def _reported(export: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(export)
    def guarded(*given: P.args, **named: P.kwargs) -> T:
        try:
            return export(*given, **named)
        except BaseException as error:
            raise Err(_errors.report(error)) from None
        finally:
            _call.end()

    return guarded


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level, text = host.Level(min(max(record.levelno // 10 - 1, 0), 3)), whole(self.format(record))
        # The host escapes line breaks, so that no message can pass for another line. A traceback needs them.
        first, *others = text.split("\n") if record.exc_info or record.stack_info else (text,)
        for line in (first, *(f"  | {other}" for other in others)):
            host.log(level, line)


class _Loaded:
    """This class holds the author's class, and then its one instance."""

    def __init__(self, main: ModuleType) -> None:
        self.main, self.kind = main, _inspection.plugin_in(main)
        self.parameters = _inspection.parameters(self.kind)
        self.hooks = _hooks.of(self.kind)
        self.declared = _declared.of(self.kind, self.kind) if issubclass(self.kind, spiders.Spider) else {}
        self.default = getattr(self.kind, "_default", {})
        self.instance: Any = None

    def describe(self) -> Description:
        kind: Any = self.kind
        _declared.refuse_unsupported(kind)
        declared = _inspection.arguments(kind).items()
        arguments = [
            {"name": name, "required": must, "secret": name in kind.secret_arguments} for name, must in declared
        ]
        details = {"hooks": list(self.hooks), "arguments": arguments, "stateless": kind.stateless}
        if not issubclass(kind, spiders.Spider):
            return Description("component", kind.name, [], dumps(details))
        details |= self.declared | {
            "start_urls": _declared.listed(kind, kind._starts),
            "callbacks": _inspection.callbacks(kind, self.main),
        }
        return Description("spider", kind.name, details.pop("allowed_domains"), dumps(details))

    def _setting(self, name: str, text: str) -> Any:
        """A setting from the command line is text that may stand for a number or a list."""
        value = json.loads(text)
        default = self.parameters[name].default if name in self.parameters else getattr(self.kind, name, None)
        if not isinstance(value, str) or not isinstance(default, int | float | list | tuple | dict):
            return value
        is_list = isinstance(default, list | tuple) and not value.startswith("[")
        return [entry.strip() for entry in value.split(",") if entry.strip()] if is_list else json.loads(value)

    def create(self) -> None:
        given = dict(host.arguments())
        if not issubclass(self.kind, spiders.Spider):
            given = {name: self._setting(name, text) for name, text in given.items()}
        self.instance = self.kind.__new__(self.kind)
        vars(self.instance).update({name: value for name, value in given.items() if name not in self.parameters})
        takes_any = self.kind.__init__.__code__.co_flags & inspect.CO_VARKEYWORDS
        self.instance.__init__(**{name: value for name, value in given.items() if takes_any or name in self.parameters})
        _declared.refuse_unsupported(self.instance)
        for hook, method in _hooks.of(self.instance).items():
            if hook not in self.hooks:
                raise TypeError(f"{method} would never be called: make it a method of the class")

    def amend(self) -> None:
        """The host takes a spider's changes to what it declares during `init`, and refuses them later."""
        if self.declared:
            _declared.amend(self.instance, self.declared)

    def handler(self, name: str) -> Any:
        return getattr(self.instance, name, None) or getattr(self.main, name)


_plugin: _Loaded
logging.basicConfig(handlers=[_Log()], level=logging.DEBUG, format="%(message)s")


@functools.cache
def _project() -> Any:
    """Returns the module that stands in for all of this one if the plugin is a Scrapy project."""
    return importlib.import_module("wasmcrawl._project.exports") if os.path.exists("/scrapy.json") else None


def _load() -> None:
    """Runs the author's top-level code. Every instance does so, in its first call."""
    global _plugin
    _mount.mount()
    _plugin = _Loaded(importlib.import_module("main"))


class Compiler(exports.Compiler):
    def compile(self, source: bytes) -> bytes | None:
        return _bytecode.compiled(source)


class Manifest(exports.Manifest):
    def describe(self) -> Description:
        """The host keeps the answer, so the checks that need the source are made here and not at every start."""
        try:
            if project := _project():
                return project.describe()  # type: ignore[no-any-return]
            _mount.mount()
            _imports.refuse_listed(os.path.abspath("main.py"))
            main = importlib.import_module("main")
            _imports.try_all()
            return _Loaded(main).describe()
        except BaseException as error:
            host.abort(_errors.report(error))
            raise


class Spider(exports.Spider):
    #: This holds the start requests that are still to come, and how many have gone.
    _starts: tuple[Iterator[Any], int] | None = None

    @_reported
    def init(self) -> None:
        # A project's spider was made in a hook, before the host had the crawl's settings.
        if _project():
            return
        _load()
        _plugin.create()
        spider = _plugin.instance
        if urls := host.operators_urls():
            # A subclass, since the attribute may be a property.
            spider.__class__ = type(_plugin.kind.__name__, (_plugin.kind,), {spider._starts: urls})
            vars(spider).pop(spider._starts, None)
        _plugin.amend()

    @_reported
    def start(self, skip: int, limit: int) -> int:
        if project := _project():
            return int(project.start(skip, limit))
        kept, Spider._starts = Spider._starts, None
        requests, taken = kept if kept and kept[1] <= skip else (spiders.each(_plugin.instance.start()), 0)
        sent = 0
        for request in itertools.islice(requests, skip - taken, skip - taken + limit):
            send(request, _plugin.default)
            sent += 1
        _plugin.amend()
        Spider._starts = requests, skip + sent
        return sent

    @_reported
    def callback(self, name: str, state: str, url: str, status: int) -> None:
        if project := _project():
            return project.callback(name, state, url, status)  # type: ignore[no-any-return]
        cb_kwargs, meta = read_state(state)
        if _plugin.instance._takes_scrapy_responses:
            page = _live.of_call(url, status, functools.partial(request_of_call, url, cb_kwargs, meta))
        else:
            page = Response._of_call(url, status, cb_kwargs, meta)
        send_all(_plugin.handler(name)(page, **cb_kwargs), _plugin.default)

    @_reported
    def errback(self, name: str, state: str, failure: str) -> None:
        if project := _project():
            return project.errback(failure)  # type: ignore[no-any-return]
        send_all(_plugin.handler(name)(Failure(json.loads(failure), *read_state(state))), _plugin.default)


class Hooks(exports.Hooks):
    @_reported
    def call(self, hook: str, input: str) -> str:
        if project := _project():
            return str(project.hook(hook, input))
        if hook != "init":
            answer = _hooks.call(getattr(_plugin.instance, _plugin.hooks[hook]), hook, input, _plugin.default)
            if hook == "spider_opened":
                _plugin.amend()
            return answer
        _load()
        try:
            _plugin.create()
        except NotConfigured:
            return "false"
        return "true"

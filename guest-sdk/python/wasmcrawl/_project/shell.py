"""This module is the Python prompt of `wasmcrawl shell`. The host hands it a line whenever the crawl is idle."""

import ast
import asyncio
import codeop
import contextlib
import inspect
import io
import linecache
import sys
import traceback
from collections.abc import Coroutine
from typing import Any

import scrapy
from scrapy.crawler import Crawler
from scrapy.http import Request, Response
from scrapy.responsetypes import responsetypes
from scrapy.utils.misc import load_object
from w3lib.url import any_to_uri
from wit_world.imports import engine

from .._errors import _traceback

_HELP = """\
  request, response          the page that was fetched last
  fetch(url, redirect=True)  fetches another page; it takes a Request too
  spider, settings, crawler  the project's own objects
  scrapy, item               the module, and an empty item"""
_AWAITED_FETCH = "__fetch__"
_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


class _AwaitFetches(ast.NodeTransformer):
    """A download happens only once the sandbox's call has returned, so each `fetch` must suspend the code."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if not (isinstance(node.func, ast.Name) and node.func.id == "fetch"):
            return node
        node.func.id = _AWAITED_FETCH
        return ast.copy_location(ast.Await(node), node)

    def _leave(self, node: ast.AST) -> ast.AST:
        return node

    visit_FunctionDef = visit_Lambda = visit_ClassDef = visit_GeneratorExp = _leave  # noqa: N815


def _fetch_in_a_function(*_: object, **__: object) -> None:
    raise RuntimeError("fetch() works at the prompt and in `async def`, but not in an ordinary function")


def _view(_: Response) -> None:
    raise RuntimeError("the sandbox cannot open a browser; save the page with `wasmcrawl fetch URL > page.html`")


class Shell:
    def __init__(self, crawler: Crawler, options: dict[str, Any]) -> None:
        self._crawler, self._options = crawler, options
        self._printed, self._errors = io.StringIO(), ""
        self._names: dict[str, Any] = {}
        self._lines: list[str] = []
        self._count = 0
        self._task: asyncio.Task[None] | None = None
        self._has_ended = False

    async def _fetch(self, request_or_url: Request | str, redirect: bool = True, **options: Any) -> None:
        request = request_or_url
        if isinstance(request, str):
            request = Request(any_to_uri(request), dont_filter=True, **options)
            request.meta.update({} if redirect else {"dont_redirect": True})
        response = await self._crawler.engine.download_async(request)
        self._names.update(request=request, response=response)

    async def _open(self) -> None:
        crawler, options = self._crawler, self._options
        self._names.update(
            {"__name__": "__console__", _AWAITED_FETCH: self._fetch, "fetch": _fetch_in_a_function, "view": _view},
            scrapy=scrapy,
            crawler=crawler,
            spider=crawler.spider,
            settings=crawler.settings,
            item=load_object(crawler.settings["DEFAULT_ITEM_CLASS"])(),
            request=None,
            response=None,
            shelp=lambda: print(_HELP),
            exit=sys.exit,
            quit=sys.exit,
        )
        if "file" in options:
            with open(options["file"], "rb") as file:
                url, body = options["url"], file.read()
            request, kind = Request(url), responsetypes.from_args(filename=url, body=body)
            self._names.update(request=request, response=kind(url, body=body, request=request))
        elif "url" in options:
            await self._fetch(options["url"], options["redirect"])
        if options["code"] is not None:
            await self._print_value(options["code"])

    async def _evaluate(self, tree: Any, mode: str, name: str) -> Any:
        code = compile(ast.fix_missing_locations(_AwaitFetches().visit(tree)), name, mode, _FLAGS)
        result = eval(code, self._names)
        return await result if code.co_flags & inspect.CO_COROUTINE else result

    def _name_for(self, source: str) -> str:
        """Returns a name for some source, under which a traceback finds its lines."""
        self._count += 1
        name = f"<input {self._count}>"
        linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
        return name

    async def _print_value(self, source: str) -> None:
        """Scrapy takes one expression. Statements may come before it here."""
        name = self._name_for(source)
        tree = ast.parse(source.strip(), name)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        await self._evaluate(tree, "exec", name)
        if isinstance(last, ast.Expr):
            print(await self._evaluate(ast.Expression(last.value), "eval", name))

    async def _push(self, line: str) -> None:
        lines, self._lines = [*self._lines, line], []
        source, is_complete = "\n".join(lines), codeop.CommandCompiler()
        is_complete.compiler.flags |= _FLAGS
        if not self._has_ended and is_complete(source) is None:
            self._lines = lines
        else:
            name = self._name_for(source)
            await self._evaluate(ast.Interactive(ast.parse(source, name).body), "single", name)

    async def _guarded(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            with contextlib.redirect_stdout(self._printed):
                await work
        except SystemExit:
            self._has_ended = True
        except Exception as error:
            self._errors += _traceback(error) or "".join(traceback.format_exception_only(error))

    def _words(self) -> list[str]:
        names = [name for name in self._names if not name.startswith("_")]
        return names + [f"{name}.{inner}" for name in names for inner in dir(self._names[name]) if inner[0] != "_"]

    def turn(self, given: dict[str, str | None]) -> dict[str, Any]:
        """Runs a line, where None is the end of input. Without one, it only says what has happened meanwhile."""
        session = self._crawler.engine._session
        session.begin()
        if self._task is None:
            self._has_ended = self._options["code"] is not None
            self._task = session.run(self._guarded(self._open()))
        elif "line" in given:
            self._has_ended = given["line"] is None
            self._task = session.run(self._guarded(self._push(given["line"] or "")))
        if not self._task.done():
            # A download that the host refuses gives the crawl nothing to stay open for.
            engine.stay_open(0)
        session.end()
        turn: dict[str, Any] = {"printed": self._printed.getvalue(), "errors": self._errors}
        self._errors = ""
        self._printed.seek(0)
        self._printed.truncate()
        turn["has_ended"] = self._task.done() and self._has_ended
        if self._task.done() and not self._has_ended:
            turn.update(prompt="... " if self._lines else ">>> ", words=self._words())
        return turn

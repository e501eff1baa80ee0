"""This module runs the project's coroutines within the host's calls, and holds the output that a call cannot take."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from twisted.python.failure import Failure
from wit_world.imports import engine
from wit_world.imports.engine import Problem

from .. import _errors
from .._json import whole
from .loop import CallLoop


def error_in(answer: Any) -> BaseException | None:
    """Returns what a signal's receiver has raised, if it has."""
    return answer.value if isinstance(answer, Failure) else answer if isinstance(answer, BaseException) else None


class Calls:
    def __init__(self, loop: CallLoop, flush: Callable[[], None]) -> None:
        self.loop, self.flush = loop, flush
        #: These have begun in some call, and wait for a timer or a download.
        self.tasks: set[asyncio.Task[Any]] = set()
        #: The host acts on the output of the current call. It does not in a download hook.
        self.takes_output = False
        self.has_output = False
        self.backlog: list[tuple[Callable[..., object], tuple[Any, ...]]] = []
        #: This many downloads are awaited, which no waiting within a call can bring about.
        self.downloads = 0
        self._errors: list[tuple[Problem, str, BaseException]] = []

    def emit(self, send: Callable[..., object], *given: Any) -> None:
        """Makes a call to the host's output now, or else in the next call that can take it."""
        if self.takes_output:
            send(*given)
            self.has_output = True
        else:
            self.backlog.append((send, given))

    def close(self, reason: object) -> None:
        """Has the crawl end in good order."""
        self.emit(engine.close, whole(str(reason or "cancelled")))

    def report(self, problem: Problem, what: str, error: BaseException) -> None:
        """Has an error logged and counted as the call ends. `what` says what failed."""
        self._errors.append((problem, what, error))

    def count_failures(self, answers: Iterable[tuple[Any, Any]], *quiet: type[Exception]) -> None:
        """Counts the receivers of a signal that raised an exception, which the signal manager has logged."""
        for _, answer in answers:
            if (error := error_in(answer)) and not isinstance(error, quiet):
                self.report(Problem.COMPONENT_ERROR, "", error)

    def fail(self, what: str, error: BaseException, cure: str = "") -> None:
        self.emit(lambda: engine.fail(f"{what}: {_errors.report(error)}{cure}"))

    def spawn(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        task = asyncio.Task(work, loop=self.loop, eager_start=True)
        if not task.done():
            self.tasks.add(task)
            task.add_done_callback(self._ended)
        elif error := task.exception():
            raise error
        return task

    def _ended(self, task: "asyncio.Task[Any]") -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.report(Problem.COMPONENT_ERROR, "a component failed", error)

    def finish(self, is_done: Callable[[], bool]) -> None:
        """Keeps the call until some work is done, if it waits only for time to pass."""
        self.loop.run_ready()
        self.loop.sleep_while(lambda: not is_done() and not self.downloads)

    def begin(self) -> None:
        self.has_output = False
        self.takes_output = True
        if self.backlog:
            self.send_backlog()

    def begin_without_output(self) -> None:
        self.has_output = self.takes_output = False

    def send_backlog(self, only: Callable[..., object] | None = None) -> None:
        backlog, self.backlog = self.backlog, []
        for send, given in backlog:
            if only and send != only:
                self.backlog.append((send, given))
                continue
            try:
                send(*given)
                self.has_output = True
            except Exception as error:
                self.report(Problem.SPIDER_ERROR, "an earlier callback's output was refused", error)

    def end(self, own: str = "") -> None:
        """Ends a call. If all that came of it is the error of the callback that `own` names, the call fails.

        Then a job can try that page again, and the host saves it for `wasmcrawl parse`.
        """
        self.loop.run_ready()
        try:
            self.flush()
        except Exception as error:
            self.report(Problem.SPIDER_ERROR, own or "a request was refused", error)
        self.takes_output = False
        if not self._errors:
            return
        errors, self._errors = self._errors, []
        if not self.has_output and len(errors) == 1 and own and errors[0][1] == own:
            raise errors[0][2]
        for problem, what, raised in errors:
            engine.report(problem, whole(f"{what}: {_errors.report(raised)}") if what else "")

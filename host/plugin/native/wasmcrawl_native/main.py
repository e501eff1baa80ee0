"""This module starts Scrapy's reactor, and serves the crawl's commands until the crawl ends."""

from __future__ import annotations

import logging
import queue
import re
import signal
import sys
import threading
import time
import traceback
from typing import IO, Any

from .channel import Channel, CrawlLog, Message

#: The reactor is kept waiting for this many seconds at most, and only while commands come within `PAUSE` of each other.
BURST = 0.02
PAUSE = 0.005


def _outcome_of(error: BaseException) -> Message:
    summary = traceback.TracebackException.from_exception(error)
    plumbing = re.compile(r"^<(wasmcrawl_native|frozen importlib)|twisted.internet.defer\.py$")
    summary.stack[:] = [frame for frame in summary.stack if not plumbing.search(frame.filename)]
    message = str(error)
    if isinstance(error, ModuleNotFoundError):
        message += f" in {sys.executable}; activate the project's virtual environment, or install it there"
    is_drop = any(cls.__name__ == "DropItem" for cls in type(error).__mro__)
    return {
        "error": [type(error).__name__, message, is_drop],
        "log_level": getattr(error, "log_level", None) if is_drop else None,
        "traceback": "".join(summary.format()) if summary.stack and not is_drop else "",
    }


def _prepare(launch: Message, channel: Channel, log: CrawlLog, start: Message) -> Any:
    """Imports the project, installs its reactor, and returns its `Pipelines`."""
    if sys.version_info < (3, 10):  # noqa: UP036
        raise RuntimeError(f"--native-pipelines needs Python 3.10 or later, and {sys.executable} is older")
    from scrapy.utils.reactor import install_reactor
    from twisted.python.log import PythonLoggingObserver  # type: ignore[import-not-found]

    from . import project
    from .pipelines import Pipelines

    logging.captureWarnings(True)
    logging.root.addHandler(log)
    logging.root.setLevel(start["log_level"])
    logging.getLogger("twisted").setLevel(logging.ERROR)
    PythonLoggingObserver("twisted").start()
    settings = project.load_settings(launch)
    spidercls = project.load_spider(launch, settings, start["module"])
    own = settings.copy()
    spidercls.update_settings(own)
    if own["TWISTED_REACTOR"] and "twisted.internet.reactor" not in sys.modules:
        install_reactor(own["TWISTED_REACTOR"], own["ASYNCIO_EVENT_LOOP"])
    return Pipelines(launch, channel, spidercls, settings)


class Server:
    def __init__(self, channel: Channel, pipelines: Any) -> None:
        from twisted.internet import reactor

        self._channel, self._pipelines = channel, pipelines
        self._reactor: Any = reactor
        self._is_free = threading.Semaphore(0)
        self._is_stopping = False
        self.exit: SystemExit | None = None

    def run(self, first: Message) -> None:
        listener = threading.Thread(target=self._listen, args=[first], daemon=True)
        self._reactor.callWhenRunning(listener.start)
        self._reactor.run(installSignalHandlers=False)
        # A thread that outlived this would keep the pipelines alive, and their open files would never be written out.
        if self._is_stopping:
            self._is_free.release()
            listener.join()

    def _listen(self, command: Message | None) -> None:
        """Waits for commands while the reactor has other things to do."""
        from twisted.internet.defer import ensureDeferred

        while True:
            self._reactor.callFromThread(ensureDeferred, self._serve(command))
            self._is_free.acquire()
            if self._is_stopping:
                return
            command = self._channel.receive()

    async def _serve(self, command: Message | None) -> None:
        """Carries out a command and those that follow it closely, since waking the reactor costs more than most do."""
        end = time.monotonic() + BURST
        while command and command.get("do") != "stop":
            try:
                await self._carry_out(command)
            except SystemExit as exit:
                self.exit = exit
                break
            try:
                if time.monotonic() > end:
                    raise queue.Empty
                command = self._channel.receive(timeout=PAUSE)
            except queue.Empty:
                return self._is_free.release()
        await self._stop()

    async def _carry_out(self, command: Message) -> None:
        try:
            self._pipelines.mirror.update(command.pop("attributes"))
            outcome = {"result": await getattr(self._pipelines, f"do_{command.pop('do')}")(**command)}
        # A pipeline that exits must not be taken for one that failed on one item.
        except SystemExit:
            raise
        except BaseException as error:
            outcome = _outcome_of(error)
        try:
            outcome["attributes"] = self._pipelines.mirror.end_command()
        except Exception as error:
            outcome = _outcome_of(error)
        self._channel.conclude(outcome)

    async def _stop(self) -> None:
        self._is_stopping = True
        try:
            await self._pipelines.do_stop()
        finally:
            self._reactor.stop()


def run(incoming: IO[bytes], launch: Message) -> None:
    # A service manager signals every process at once, and the crawl still has items to hand over then.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    channel = Channel(incoming)
    log = CrawlLog(channel)
    if not (start := channel.receive()):
        return
    try:
        pipelines = _prepare(launch, channel, log, start)
    except Exception as error:
        channel.conclude(_outcome_of(error))
        return channel.wait_for_end()
    server = Server(channel, pipelines)
    server.run(start)
    if server.exit:
        sys.exit(f"wasmcrawl: a pipeline called sys.exit({server.exit.code!r})")
    # Stopping the reactor has waited for its thread pools, where adbapi's last statements run.
    log.is_connected = False
    channel.conclude({"result": None})
    channel.wait_for_end()

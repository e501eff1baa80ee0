"""This module carries JSON lines between the pipelines and the crawl.

The crawl sends a command and waits. Until the command's outcome is sent, the pipelines may ask it questions. What they
only tell it, such as a stat, is a note, which travels with the next line.
"""

from __future__ import annotations

import json
import logging
import os
import queue
import sys
import threading
import time
from collections import deque
from typing import IO, Any

#: The host takes only what follows this for a message.
MARK = "\x1e"
#: Once the crawl has gone, the pipelines have this many seconds to close.
GRACE = 10

Message = dict[str, Any]


class Unanswered(Exception):
    """The crawl is not waiting for a command, so it cannot be asked."""


class Channel:
    def __init__(self, incoming: IO[bytes]) -> None:
        self._incoming = incoming
        self._outgoing = open(os.dup(1), "wb", buffering=0)  # noqa: SIM115
        # What a pipeline or its subprocess prints must reach neither this channel nor a feed on standard output.
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        #: A line is empty when the crawl lets this process end, and None when the crawl has gone.
        self._lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._notes: deque[tuple[Any, ...]] = deque()
        self._lock = threading.RLock()
        self._is_awaited = False
        self.has_closed = False
        threading.Thread(target=self._read, name="wasmcrawl-input", daemon=True).start()

    def _read(self) -> None:
        for line in self._incoming:
            self._lines.put(line.strip())
            # The crawl now waits for the exit, however long that takes. Python cannot exit while this thread reads.
            if line.isspace():
                return
        self.has_closed = True
        self._lines.put(None)
        time.sleep(GRACE)
        try:
            print(f"wasmcrawl: the crawl has ended, and its pipelines did not close within {GRACE} s", flush=True)
        finally:
            os._exit(1)

    def receive(self, timeout: float | None = None) -> Message | None:
        """Waits for a command, or raises `queue.Empty`. There is none if the crawl has ended."""
        line = self._lines.get(timeout=timeout)
        if not line:
            return None
        self._is_awaited = True
        command: Message = json.loads(line)
        return command

    def wait_for_end(self) -> None:
        """Returns once the crawl has read the last message, or has gone."""
        if not self.has_closed:
            self._lines.get()

    def note(self, *note: Any) -> None:
        self._notes.append(note)

    def ask(self, *question: Any) -> Any:
        with self._lock:
            if not self._is_awaited or self.has_closed:
                raise Unanswered
            self._send({"ask": question})
            line = self._lines.get()
            if line and "answer" in (message := json.loads(line)):
                return message["answer"]
            # The instance that was asked has trapped. This line is its successor's command, which is answered next.
            self._is_awaited = False
            self._lines.put(line)
            raise Unanswered

    def conclude(self, outcome: Message) -> None:
        """Answers the command, if the crawl still waits for that."""
        with self._lock:
            if self._is_awaited:
                self._is_awaited = False
                self._send(outcome)

    def _send(self, message: Message) -> None:
        if notes := [self._notes.popleft() for _ in range(len(self._notes))]:
            message["notes"] = notes
        line = memoryview(f"{MARK}{json.dumps(message)}\n".encode())
        try:
            while line:
                line = line[self._outgoing.write(line) :]
        except OSError:
            self.has_closed = True


class CrawlLog(logging.Handler):
    """Sends records to the crawl's log, or to standard error once nothing can reach that."""

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel
        self.is_connected = True

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self.format(record)
            if self._channel.has_closed or not self.is_connected:
                print(f"{record.levelname}: {text}", file=sys.stderr)
                return
            self._channel.note("log", record.name, record.levelno, text)
            # The line is shown now, and not when a slow command ends or never after a crash.
            self._channel.ask("nothing")
        except Unanswered:
            pass
        except Exception:
            self.handleError(record)

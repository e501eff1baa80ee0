#!/usr/bin/env python3
"""Measures what hosts that hang cost the healthy ones in a broad crawl. docs/performance.md has the method."""

import asyncio
import contextlib
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from common import BINARY, ROOT

HOSTS, PAGES, BAD_EVERY, REPLY_SECONDS, RUNS = 5000, 2, 100, 0.02, 3
FAULTS = ["none", "never answers", "hangs after robots.txt", "trickles a body"]


def response(status: int, body: str, length: int | None = None) -> bytes:
    head = f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\nContent-Length: {length or len(body)}\r\n\r\n"
    return (head + body).encode()


async def serve(fault: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Each host has robots.txt and a row of pages. One host in a hundred has the fault."""
    with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
        while head := (await reader.readuntil(b"\r\n\r\n")).decode():
            path, host = head.split()[1], re.findall(r"h(\d+)\.localhost", head)[0]
            own = fault if int(host) % BAD_EVERY == 0 else "none"
            await asyncio.sleep(REPLY_SECONDS)
            if path == "/robots.txt" and own != "never answers":
                writer.write(response(404, ""))
            elif own == "none":
                writer.write(response(200, f'<title>{host}</title><a href="{(int(path[1:]) + 1) % PAGES}">next</a>'))
            elif own == "trickles a body":
                writer.write(response(200, "", length=1 << 20))
                while not reader.at_eof():
                    writer.write(b" ")
                    await writer.drain()
                    await asyncio.sleep(0.5)
            else:
                await reader.read()


async def crawl(fault: str, binary: str) -> float:
    """Returns the seconds until the feed has every page of the healthy hosts."""
    hosts = [n for n in range(HOSTS) if fault != "none" or n % BAD_EVERY]
    wanted = PAGES * (HOSTS - HOSTS // BAD_EVERY)
    server = await asyncio.start_server(lambda *ends: serve(fault, *ends), "127.0.0.1", 0, backlog=1024)
    with contextlib.closing(server), tempfile.TemporaryDirectory() as folder:
        urls, out, port = Path(folder, "urls.txt"), Path(folder, "items.jsonl"), server.sockets[0].getsockname()[1]
        urls.write_text("".join(f"http://h{n}.localhost:{port}/0\n" for n in hosts))
        words = ["crawl", "tree", "--urls", str(urls), "-o", str(out), "-sAUTOTHROTTLE_ENABLED=false", "-LERROR"]
        began, count = time.perf_counter(), 0
        out.touch()
        process = await asyncio.create_subprocess_exec(binary, *words, cwd=ROOT)
        with out.open("rb") as feed:
            while count < wanted:
                has_ended = process.returncode is not None
                await asyncio.sleep(0.02)
                count += feed.read().count(b"\n")
                if has_ended and count < wanted:
                    sys.exit(f"{fault}: the crawl ended with {count} of {wanted} items")
        seconds = time.perf_counter() - began
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        return seconds


async def main(binary: str = BINARY) -> None:
    turns = [[await crawl(fault, binary) for fault in FAULTS] for _ in range(RUNS)]
    medians = [statistics.median(runs) for runs in zip(*turns, strict=True)]
    for fault, seconds in zip(FAULTS, medians, strict=True):
        print(f"{fault}: {seconds:.1f} s, {seconds / medians[0]:.2f} times")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

#!/usr/bin/env python3
"""Measures how soon wasmcrawl answers in a project of 1,000 spiders. docs/performance.md has the method."""

import argparse
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import BINARY

SPIDERS, RUNS = 1000, 11


def make(project: Path) -> None:
    """Builds one spider, and copies it with other digits in its name."""
    for words in (["genspider", "spider-0000", "a.example"], ["build"]):
        subprocess.run([BINARY, *words], cwd=project, check=True, capture_output=True)
    built = (project / "plugins/spider_0000.wasm").read_bytes()
    for number in range(1, SPIDERS):
        (project / f"plugins/{number}.wasm").write_bytes(built.replace(b"spider-0000", b"spider-%04d" % number))


def to_exit(words: list[str], folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def to_first_request(project: Path) -> float:
    with socket.create_server(("127.0.0.1", 0)) as site:
        site.settimeout(60)
        words = [BINARY, "crawl", "spider-0000", f"http://127.0.0.1:{site.getsockname()[1]}/", "-LERROR"]
        began = time.perf_counter()
        with subprocess.Popen(words, cwd=project) as crawl, site.accept()[0] as connection:
            connection.recv(1)
            seconds = time.perf_counter() - began
            crawl.kill()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="a command to compare with, such as `scrapy list`; it runs in this folder")
    peer = parser.parse_args().peer
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        make(project)
        print(f"the first list, which compiles them all: {to_exit([BINARY, 'list'], project):.0f} s")
        if len(set(subprocess.check_output([BINARY, "list"], cwd=project).split())) != SPIDERS:
            sys.exit("spiders are missing from the list")
        ways: dict[str, Callable[[], float]] = {
            "list": lambda: to_exit([BINARY, "list"], project),
            "first request": lambda: to_first_request(project),
        }
        ways |= {"peer": lambda: to_exit(shlex.split(peer), Path())} if peer else {}
        turns = [{name: way() for name, way in ways.items()} for _ in range(RUNS)]
    for name in ways:
        print(f"{name}: {statistics.median(turn[name] for turn in turns) * 1000:.0f} ms")


if __name__ == "__main__":
    main()

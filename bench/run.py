#!/usr/bin/env python3
"""Measures crawlers on the same jobs, and checks their items. docs/performance.md has the method."""

import argparse
import json
import re
import shlex
import statistics
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import sites
from common import BINARY, UNPACED, timed

WASMCRAWL = f"{shlex.quote(BINARY)} crawl {{url}} -O {{out}} {' '.join(UNPACED)}"

#: Each way to run wasmcrawl, with its flags and the jobs that it can do.
VARIANTS = {
    "wasmcrawl": ("{job}", "shop docs tree"),
    "wasmcrawl, Python": ("{job}-py", "shop tree"),
    "wasmcrawl, JavaScript": ("{job}-js", "shop tree"),
    "with JOBDIR": ("{job} -s JOBDIR={out}.job", "shop tree"),
    "with a pipeline": ("{job} -s ITEM_PIPELINES=tidy -s tidy.fields=name", "shop"),
}

#: This runs a crawler's `crawl` command on the Scrapy project beside this file.
IN_PROJECT = "env -C bench/scrapy_project {} crawl {{job}} -a url={{url}} -O {{out}}"


def measure(command: str, job: str, url: str) -> tuple[dict[str, float], sites.Items]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "items.jsonl")
        words = [word.format(job=job, url=url, out=out) for word in shlex.split(command)]
        cost, process = timed(["taskset", "-c", "1", *words])
        if process.returncode:
            sys.exit(f"`{command}` failed:\n{process.stderr}")
        items = [json.loads(line) for line in out.read_bytes().splitlines()]
    by_path = {urlsplit(item.pop("url")).path: item for item in items}
    if len(by_path) < len(items):
        sys.exit(f"`{command}` gave an item of {job} twice")
    return cost, by_path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", default="shop,docs,tree")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--depth", type=int, default=4, help="of the tree; 6 makes 1,111,111 pages")
    parser.add_argument("--only", help="a pattern for the ways to run wasmcrawl, beside the plain one", default="")
    parser.add_argument("--peer", action="append", default=[], help="NAME=COMMAND, with {job}, {url} and {out}")
    parser.add_argument("--scrapy", help="Scrapy's command, to run it and wasmcrawl on the same Scrapy project")
    parser.add_argument("--json", type=Path, help="a file for the medians")
    arguments = parser.parse_args()
    results: dict[str, dict[str, dict[str, float]]] = {}
    with sites.served(arguments.depth) as jobs:
        for job in arguments.jobs.split(","):
            url, expected = jobs[job]
            commands = {
                name: f"{WASMCRAWL} {flags}"
                for name, (flags, able) in VARIANTS.items()
                if job in able and re.search(f"^wasmcrawl$|{arguments.only}", name)
            }
            if arguments.scrapy:
                ours = IN_PROJECT.format(shlex.quote(BINARY)) + " -s ALLOW_PRIVATE_HOSTS=localhost,127.0.0.1"
                theirs = IN_PROJECT.format(shlex.quote(arguments.scrapy))
                commands |= {"wasmcrawl, as Scrapy": ours, "Scrapy": theirs}
            commands |= dict(peer.split("=", 1) for peer in arguments.peer)
            runs: dict[str, list[dict[str, float]]] = {name: [] for name in commands}
            # They take turns, so that a change in the machine's speed falls on all alike. The first turn warms up.
            for name, command in [*commands.items()] * (arguments.runs + 1):
                cost, items = measure(command, job, url)
                expected = expected or items
                if items != expected:
                    sys.exit(f"{name} gave wrong items for {job}")
                runs[name].append(cost)
            results[job] = {
                name: {key: round(statistics.median(cost[key] for cost in costs[1:]), 2) for key in costs[0]}
                for name, costs in runs.items()
            }
            for name, cost in results[job].items():
                ratio = cost["cpu"] / results[job]["wasmcrawl"]["cpu"]
                print(f"{job:5} {name:22} {cost['cpu']:6.2f} s {ratio:6.2f}x {cost['peak_mb']:5.0f} MB", flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()

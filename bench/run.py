#!/usr/bin/env python3
"""Measures crawlers on the same jobs, and checks their items. docs/performance.md has the method."""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import sites

ROOT = Path(__file__).resolve().parent.parent
UNPACED = "-s AUTOTHROTTLE_ENABLED=false -s ROBOTSTXT_OBEY=false -s CONCURRENT_REQUESTS_PER_DOMAIN=64 -L WARNING"
WASMCRAWL = f"target/release/wasmcrawl crawl {{url}} -O {{out}} {UNPACED}"

#: Each way to run wasmcrawl, with its flags and the jobs that it can do.
VARIANTS = {
    "wasmcrawl": ("{job}", "shop docs tree"),
    "with JOBDIR": ("{job} -s JOBDIR={out}.job", "shop tree"),
    "with a pipeline": ("{job} -s ITEM_PIPELINES=tidy -s tidy.fields=name", "shop"),
}


def measure(command: str, job: str, url: str) -> tuple[dict[str, float], sites.Items]:
    with tempfile.TemporaryDirectory() as folder:
        out, usage = Path(folder, "items.jsonl"), Path(folder, "usage")
        words = [word.format(job=job, url=url, out=out) for word in shlex.split(command)]
        timed = ["time", "-o", str(usage), "-f", "%U %S %M", "taskset", "-c", "1"]
        subprocess.run(timed + words, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
        user, system, kilobytes = map(float, usage.read_text().split())
        items = [json.loads(line) for line in out.read_bytes().splitlines()]
    by_path = {urlsplit(item.pop("url")).path: item for item in items}
    if len(by_path) < len(items):
        sys.exit(f"`{command}` gave an item of {job} twice")
    return {"cpu": user + system, "peak_mb": kilobytes / 1024}, by_path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", default="shop,docs,tree")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--depth", type=int, default=4, help="of the tree; 6 makes 1,111,111 pages")
    parser.add_argument("--peer", action="append", default=[], help="NAME=COMMAND, with {job}, {url} and {out}")
    parser.add_argument("--json", type=Path, help="a file for the medians")
    arguments = parser.parse_args()
    results: dict[str, dict[str, dict[str, float]]] = {}
    with sites.served(arguments.depth) as jobs:
        for job in arguments.jobs.split(","):
            url, expected = jobs[job]
            commands = {name: f"{WASMCRAWL} {flags}" for name, (flags, able) in VARIANTS.items() if job in able}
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
                print(f"{job:5} {name:16} {cost['cpu']:6.2f} s {ratio:6.2f}x {cost['peak_mb']:5.0f} MB", flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()

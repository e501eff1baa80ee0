#!/usr/bin/env python3
"""Measures what each feature adds to a crawl, at one size and at ten times that. docs/performance.md has the method."""

import argparse
import json
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urljoin

import sites
from common import BINARY, UNPACED, timed

COPIES = (1, 10)
SHOP = "crawl shop --urls {listings}"
SCRAPE = "scrape --urls {products} -sRENDER=off"
FILES = "crawl --spider {spider} --urls {products} -O {out}.jsonl"
CHANGES = SHOP + " --changes -sITEM_KEY=url -sHISTORY_DIR={out}.history -O {out}.jsonl"
CACHED = SHOP + " -sHTTPCACHE_ENABLED=true -sHTTPCACHE_DIR={out}.cache -O {out}.jsonl"
SUFFIXES = ["jsonl", "json", "csv", "xml", "jsonl.gz", "jsonl.zst", "parquet", "sqlite"]

#: Each group's first line is the crawl that the others are compared with. Of several commands, the last is measured.
GROUPS = [
    {f".{suffix}": [f"{SHOP} -O {{out}}.{suffix}"] for suffix in SUFFIXES}
    | {
        ".sqlite, updated by key": [SHOP + " -sITEM_KEY=url -o {out}.sqlite"] * 2,
        "--changes, first run": [CHANGES],
        "--changes, next run": [CHANGES] * 2,
        "the cache, being filled": [CACHED],
        "the cache, being read": [CACHED] * 2,
        "the library": ["embed"],
    },
    {"scrape": [SCRAPE + " -O {out}.jsonl"], "scrape to a folder": [SCRAPE + " -O {out}/:markdown"]},
    {"without files": [FILES], "FILES_STORE": [FILES + " -sFILES_STORE={out}"]},
]

FILES_SPIDER = """import wasmcrawl

class Files(wasmcrawl.Spider):
    name = "files"

    def parse(self, response):
        yield {"name": response.css("h1::text").get(), "file_urls": [response.url + "?download"]}
"""


def run(command: str, names: dict[str, Path]) -> tuple[dict[str, float], int]:
    """Returns a command's cost, and the number of items that it scraped."""
    stats = Path(f"{names['out']}.stats")
    if command == "embed":
        settings = [flag.removeprefix("-s") for flag in UNPACED if flag.startswith("-s")]
        program = str(Path(BINARY).with_name("examples") / "embed")
        words = [program, "plugins/shop.wasm", *names["listings"].read_text().split(), *settings]
    else:
        words = [BINARY, *(word.format(**names) for word in shlex.split(command)), *UNPACED, f"--stats-file={stats}"]
    cost, process = timed(["taskset", "-c", "1", *words])
    if process.returncode:
        sys.exit(f"`{command}` failed:\n{process.stderr}")
    return cost, process.stdout.count("\n") or json.loads(stats.read_text())["item_scraped_count"]


def measure(commands: list[str], start: str, copies: int, spider: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        names = {name: Path(folder, name) for name in ("listings", "products", "out")} | {"spider": spider}
        shops = [urljoin(start, f"/copy{copy}/shop/") for copy in range(copies)]
        names["listings"].write_text("".join(f"{shop}l/0.html\n" for shop in shops))
        names["products"].write_text("".join(f"{shop}p/{n}.html\n" for shop in shops for n in range(sites.PRODUCTS)))
        cost, count = [run(command, names) for command in commands][-1]
    if count != copies * sites.PRODUCTS:
        sys.exit(f"`{commands[-1]}` gave {count} items")
    return cost


def build_files_spider(project: Path) -> Path:
    (project / "plugins/files").mkdir(parents=True)
    (project / "plugins/files/main.py").write_text(FILES_SPIDER)
    (project / "wasmcrawl.toml").touch()
    subprocess.run([BINARY, "build", "-LERROR"], cwd=project, check=True)
    return project / "plugins/files.wasm"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", help="a pattern for the features' names", default="")
    parser.add_argument("--feed", action="append", default=[], help="a further feed, such as a postgres:// URL")
    arguments = parser.parse_args()
    GROUPS[0] |= {feed.partition(":")[0]: [f"{SHOP} -O {shlex.quote(feed)}"] for feed in arguments.feed}
    with sites.served(depth=1) as jobs, tempfile.TemporaryDirectory() as project:
        spider = build_files_spider(Path(project))
        for group in GROUPS:
            chosen = [name for name in group if re.search(arguments.only, name)]
            plain = 0.0
            for name in dict.fromkeys([next(iter(group)), *chosen] if chosen else []):
                cpu, line = [], f"{name:24}"
                for copies in COPIES:
                    costs = [measure(group[name], jobs["shop"][0], copies, spider) for _ in range(arguments.runs)]
                    cpu.append(statistics.median(cost["cpu"] for cost in costs))
                    line += f" {cpu[-1]:6.2f} s {statistics.median(cost['peak_mb'] for cost in costs):4.0f} MB"
                plain = plain or cpu[-1]
                print(f"{line}  grows {cpu[1] / cpu[0]:4.1f}x  costs {cpu[1] / plain:4.2f}x", flush=True)


if __name__ == "__main__":
    main()

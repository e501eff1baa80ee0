#!/usr/bin/env python3
"""Measures how a shared job scales, and what it costs its server. docs/workers.md has the method."""

import contextlib
import http.server
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import sites
from common import BINARY, ROOT, UNPACED

SLOW_PAGES, LINKS, REPLY_SECONDS, CONCURRENCY = 5000, 50, 0.1, 16


class SlowSite(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self) -> None:
        time.sleep(REPLY_SECONDS)
        first = int(self.path[1:]) * LINKS + 1
        body = "".join(f'<a href="{n}">{n}</a>' for n in range(first, min(first + LINKS, SLOW_PAGES))).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server:
    def __init__(self, folder: str) -> None:
        self.folder, self.port = folder, str(sites.free_port())

    def ask(self, *words: str) -> str:
        return subprocess.run(["redis-cli", "-p", self.port, *words], capture_output=True, text=True).stdout.strip()

    def used(self) -> tuple[float, float]:
        """CPU seconds, and bytes in and out."""
        info = dict(line.split(":", 1) for line in self.ask("INFO").splitlines() if ":" in line)
        cpu = sum(float(value) for name, value in info.items() if name.startswith("used_cpu") and "thread" not in name)
        return cpu, float(info["total_net_input_bytes"]) + float(info["total_net_output_bytes"])

    def crawl(self, workers: int, spider: str, url: str, *flags: str) -> int:
        """Returns the count of distinct items."""
        out = Path(self.folder, "items.jsonl")
        self.ask("FLUSHALL")
        words = [BINARY, "crawl", spider, url, *UNPACED, f"-sREDIS_URL=redis://127.0.0.1:{self.port}", *flags]
        feeds = [["-O", str(out)] if worker == 0 else [] for worker in range(workers)]
        if any([process.wait() for process in [subprocess.Popen(words + feed, cwd=ROOT) for feed in feeds]]):
            sys.exit("a worker failed")
        urls = [json.loads(line)["url"] for line in out.read_bytes().splitlines()]
        if len(set(urls)) < len(urls):
            sys.exit("an item came twice")
        return len(urls)


@contextlib.contextmanager
def redis() -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder)
        words = ["redis-server", "--bind", "127.0.0.1", "--port", server.port, "--appendonly", "yes", "--save", ""]
        with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL) as process:
            try:
                while server.ask("PING") != "PONG":
                    if process.poll() is not None:
                        sys.exit("redis-server did not start")
                yield server
            finally:
                process.terminate()


def cost(server: Server, label: str, pages: int, items: int, workers: int, *words: str) -> float:
    before, began = server.used(), time.perf_counter()
    if server.crawl(workers, *words) != items:
        sys.exit(f"{label}: items are missing")
    seconds = time.perf_counter() - began
    cpu, traffic = (after - earlier for after, earlier in zip(server.used(), before, strict=True))
    print(
        f"{label}: {seconds:.1f} s; a page costs the server {cpu / pages * 1e6:.0f} µs and {traffic / pages:.0f} bytes"
    )
    return seconds


def main() -> None:
    http.server.ThreadingHTTPServer.request_queue_size = 128
    with (
        redis() as server,
        sites.served(5) as jobs,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), SlowSite) as slow,
    ):
        threading.Thread(target=slow.serve_forever, daemon=True).start()
        shop_pages = sites.PRODUCTS + sites.PRODUCTS // sites.LISTED
        cost(server, "shop, 1 worker", shop_pages, sites.PRODUCTS, 1, "shop", jobs["shop"][0])
        cost(server, "tree, 1 worker", 111_111, 111_111, 1, "tree", jobs["tree"][0])

        server.crawl(1, "tree", jobs["tree"][0], "-sCLOSESPIDER_PAGECOUNT=11111")
        for key, count, what in [("seen", "SCARD", "a URL that was seen"), ("queue", "ZCARD", "a waiting request")]:
            name = f"wasmcrawl:{{tree}}:{key}"
            held = int(server.ask("MEMORY", "USAGE", name, "SAMPLES", "0"))
            print(f"{what} holds {held / int(server.ask(count, name)):.0f} bytes")

        words = ("tree", f"http://127.0.0.1:{slow.server_port}/0", f"-sCONCURRENT_REQUESTS={CONCURRENCY}")
        one, four = (cost(server, f"slow site, {n} of 4 workers", SLOW_PAGES, SLOW_PAGES, n, *words) for n in (1, 4))
        print(f"four workers finish {one / four:.2f} times sooner")


if __name__ == "__main__":
    main()

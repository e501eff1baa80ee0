#!/usr/bin/env python3
"""Measures the CPU that a crawl of one page takes with a Python spider, with and without an edit before it."""

import argparse
import http.server
import os
import statistics
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from common import BINARY, ROOT, children_cpu

RUNS = 11
SPIDER = ROOT / "plugins/tree_py/main.py"


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<title>One page</title>")

    def log_message(self, format: str, *_: object) -> None:
        pass


def crawl(project: Path, url: str) -> float:
    """Returns the CPU seconds of the crawl and of all that it starts."""
    words, before = [BINARY, "crawl", "tree-py", url, "-sAUTOTHROTTLE_ENABLED=false"], children_cpu()
    run = subprocess.run(words, cwd=project, capture_output=True, text=True)
    if run.returncode or "One page" not in run.stdout:
        sys.exit(run.stderr)
    return children_cpu() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", type=int, default=0, help="how many modules it has beside main.py")
    parser.add_argument("--requirements", default="", help="its packages, with spaces between")
    options = parser.parse_args()
    site = http.server.HTTPServer(("127.0.0.1", 0), Page)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    url = f"http://localhost:{site.server_port}/"
    with tempfile.TemporaryDirectory() as folder:
        project, source = Path(folder), SPIDER.read_text()
        plugin = project / "plugins/tree_py"
        plugin.mkdir(parents=True)
        (project / "wasmcrawl.toml").touch()
        (plugin / "requirements.txt").write_text("\n".join(options.requirements.split()))
        for name in ("main", *(f"module_{number}" for number in range(options.modules))):
            (plugin / f"{name}.py").write_text(source)
        print(f"the first crawl: {crawl(project, url):.2f} s")
        edited, unedited = [], []
        for _ in range(RUNS):
            (plugin / "main.py").write_text(f"{source}# {os.urandom(8).hex()}\n")
            edited.append(crawl(project, url))
            unedited.append(crawl(project, url))
        print(f"the plugin: {plugin.with_suffix('.wasm').stat().st_size / 1e6:.0f} MB")
    print(f"after an edit: {statistics.median(edited):.2f} s\nwith no edit: {statistics.median(unedited):.2f} s")


if __name__ == "__main__":
    main()

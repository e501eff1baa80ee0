#!/usr/bin/env python3
"""Tries large inputs, and inputs past each limit, under caps on memory and time. docs/limits.md has the method."""

import gzip
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import BINARY, timed

MIB = 1 << 20
CAPS = ["prlimit", f"--data={2048 * MIB}", "timeout", "20"]


def listing(count: int) -> str:
    row = '<div class=row><a href="http://a.example/{0}">tea &amp; {0}</a><p>{0}.50</div>'
    return "<!doctype html>" + "".join(map(row.format, range(count)))


def records(count: int) -> str:
    return json.dumps([{"@type": "Product", "name": f"tea {n}", "offers": {"price": n}} for n in range(count)])


def urlset(count: int) -> str:
    entry = "<url><loc>http://a.example/{}</loc><lastmod>2025-01-01</lastmod></url>"
    return f"<urlset>{''.join(map(entry.format, range(count)))}</urlset>"


def feed(count: int) -> str:
    return "<rss>" + "".join(f"<item><title>tea {n}</title><link>/{n}</link></item>" for n in range(count)) + "</rss>"


#: Each has a file's name, its content for a count of records, and a shell line that gives as many results.
GROWING: dict[str, tuple[str, Callable[[int], str], str]] = {
    "CSS": ("a.html", listing, "css .row > a::attr(href)"),
    "XPath": ("a.html", listing, "xpath //div[a]/p/preceding-sibling::a/@href"),
    "visible text": ("a.html", listing, "text .row"),
    "pattern": ("a.html", listing, r"re (\d+)\.50"),
    "links": ("a.html", listing, "links"),
    "deep HTML": ("a.html", lambda count: "<div>x" * count, "css div::text"),
    "deep XML": ("a.xml", lambda count: "<a>x" * count, "xpath //a/text()"),
    "XML feed": ("a.xml", feed, "xpath //item/title/text()"),
    "sitemap": ("a.xml", urlset, "sitemap"),
    "JSON-LD": (
        "a.html",
        lambda count: f"<script type=application/ld+json>{records(count)}</script>",
        "schema Product",
    ),
    "CSV": ("a.csv", lambda count: "name,price\n" + "".join(f'"tea, {n}",{n}\n' for n in range(count)), "csv"),
}
USUAL = 20_000

ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
#: Each has a file's name, its content, a shell line, and words that the refusal must have.
PAST: dict[str, tuple[str, str | bytes, str, str]] = {
    "body": ("a.html", " " * (65 * MIB), "css a", "DOWNLOAD_MAXSIZE"),
    "gzip of 1 GiB": ("a.xml", gzip.compress(bytes(MIB)) * 1024, "sitemap", "DOWNLOAD_MAXSIZE"),
    "60 MiB of tags": ("a.html", "<br>" * (15 * MIB), "css a", "PLUGIN_MEMORY_LIMIT"),
    "XML entities": ("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><a>&e12;</a>', "xpath //a", "entities"),
    "literal depth": ("a.html", f"<script>x = {'[' * 100_000}</script>", "js x", "127"),
    "CSV columns": ("a.csv", ("a," * 100_000 + "\n") * 2, "csv", "columns"),
    "CSS length": ("a.html", "<p>", "css " + "a " * 10_000, "2048"),
    "CSS nesting": ("a.html", "<p>", "css " + ":not(" * 100 + "a" + ")" * 100, "nest"),
    "XPath nesting": ("a.html", "<p>", "xpath " + "(" * 10_000, "nest"),
    "pattern size": ("a.html", "<p>", r"re ((\w{100}){100}){100}", "large"),
    "costly query": ("a.html", listing(USUAL), "xpath //*[//*[//*[//b]]]", "PLUGIN_TIMEOUT"),
}


def ask(name: str, content: str | bytes, line: str) -> tuple[dict[str, float], int, str, str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        cost, process = timed([*CAPS, BINARY, "shell", str(path), "-sPLUGIN_TIMEOUT=5"], line)
    return cost, process.returncode, process.stdout, process.stderr


def main() -> None:
    failed = []
    for label, (name, content, line) in GROWING.items():
        costs = []
        for count in (USUAL, 10 * USUAL):
            cost, code, out, _ = ask(name, content(count), line)
            failed += [label] if code or len(json.loads(out)) != count else []
            costs.append(f"{cost['cpu'] * 1000:4.0f} ms {cost['peak_mb']:4.0f} MB")
        print(f"{label:14}", " -> ".join(costs))
    for label, (name, text, line, words) in PAST.items():
        cost, code, _, log = ask(name, text, line)
        failed += [label] if code != 1 or words not in log else []
        print(f"{label:14} {cost['cpu']:5.2f} s {cost['peak_mb']:4.0f} MB  {log[:130].splitlines()[:1]}")
    if failed:
        sys.exit(f"wrong: {', '.join(failed)}")


if __name__ == "__main__":
    main()

"""The benchmark's three sites, served by nginx on loopback."""

import contextlib
import html
import json
import random
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Items = dict[str, dict[str, Any]]

PRODUCTS, LISTED = 10_000, 20
MANUALS = {"python": "/usr/share/doc/python3.11/html", "postgres": "/usr/share/doc/postgresql-doc-15/html"}
VOCABULARY = (
    "apron bowl carafe colander crêpe flask funnel grater griddle jar ladle mortar mug napkin platter saucer "
    "skillet spatula teapot timer tongs whisk wok 抹茶 süß B&B 2<3 matte glazed enamel birch wool"
)


def phrase(dice: random.Random, length: int) -> str:
    return " ".join(dice.choices(VOCABULARY.split(), k=length))


def wrapped(tag: str, texts: list[str], attributes: str = "") -> str:
    return "".join(f"<{tag}{attributes}>{html.escape(text)}</{tag}>" for text in texts)


def framed(dice: random.Random, title: str, content: str) -> str:
    """Like a real shop's page, it is mostly menus, icons and a script's data."""
    icon = '<svg class="glyph" viewBox="0 0 16 16"><path d="M2 2h12v12z"/></svg>'
    menu = "\n".join(
        f'<li class="menu-entry tier-{n % 4}"><a class="menu-link" href="/aisle/{n}" data-event="menu/{n}">'
        f"{icon}{wrapped('span', [phrase(dice, 2)])}</a></li>"
        for n in range(48)
    )
    data = json.dumps([{"label": phrase(dice, 6)} for _ in range(48)]).replace("<", "\\u003c")
    about = "\n".join(f'<li><a href="/about/{n}">{html.escape(phrase(dice, 2))}</a>' for n in range(24))
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8">{wrapped("title", [title])}'
        f"<script>var catalogue = {data}</script></head><body><nav><ul>{menu}</ul></nav>"
        f"<main>{content}</main><footer><ul>{about}</ul></footer></body></html>"
    )


def product(number: int) -> tuple[dict[str, Any], str]:
    """The item that `plugins/shop` should give, and the page that it comes from."""
    dice = random.Random(number)
    item: dict[str, Any] = {
        "sku": f"K{number}",
        "name": phrase(dice, 4),
        "price": f"{dice.uniform(1, 500):.2f}",
        "stock": str(dice.randint(0, 99)),
        "image": f"/photos/{number}.webp",
        "description": phrase(dice, 60),
        "tags": phrase(dice, dice.randint(2, 6)).split(),
        "reviewers": [phrase(dice, 2) for _ in range(dice.randint(4, 11))],
    }
    facts = "\n".join(f"<tr>{wrapped('td', [phrase(dice, 1), phrase(dice, 3)])}" for _ in range(14))
    reviews = "\n".join(
        f'<div class="review">{wrapped("span", [name], " class=author")}<time>2025-05-05</time>'
        f"{wrapped('p', [phrase(dice, 50)])}</div>"
        for name in item["reviewers"]
    )
    content = (
        f'<article class="product" data-sku="{item["sku"]}">{wrapped("h1", [item["name"]])}'
        f'<img class="photo" src="{item["image"]}"><p class="price"><span class="amount">{item["price"]}</span> €</p>'
        f'<p class="stock"><b>{item["stock"]}</b> left</p><div id="description">{wrapped("p", [item["description"]])}'
        f'</div><div class="tags">{wrapped("a", item["tags"], " class=tag")}</div><table>{facts}</table>{reviews}'
    )
    return item, framed(dice, item["name"], content + "</article>")


def write_shop(root: Path) -> Items:
    """Listings are in `shop/l`, and products in `shop/p`."""
    items, listings = {}, PRODUCTS // LISTED
    for folder in ("shop/l", "shop/p"):
        (root / folder).mkdir(parents=True)
    for listing in range(listings):
        links = ""
        for number in range(listing * LISTED, (listing + 1) * LISTED):
            item, page = product(number)
            items[f"/shop/p/{number}.html"] = item
            (root / f"shop/p/{number}.html").write_text(page, "utf-8")
            links += f'<li><a class="product-link" href="../p/{number}.html">{html.escape(item["name"])}</a>'
        near = range(max(listing - 5, 0), min(listing + 11, listings))
        pager = " ".join(f'<a href="{other}.html">{other + 1}</a>' for other in near)
        page = framed(random.Random(~listing), "Catalogue", f'<ul>{links}</ul><div class="pager">{pager}</div>')
        (root / f"shop/l/{listing}.html").write_text(page, "utf-8")
    return items


def tree_items(depth: int) -> Items:
    """The root is `t`, and each page links to its own name with one more digit."""
    names = ["t", *(f"t{number:0{digits}}" for digits in range(1, depth + 1) for number in range(10**digits))]
    return {f"/tree/{name}": {"title": name} for name in names}


def configuration(root: Path, port: int, depth: int) -> str:
    children = "".join(f'<a href="${{name}}{digit}">{digit}</a>' for digit in range(10))
    manuals = " ".join(f"location /{name}/ {{ alias {folder}/; }}" for name, folder in MANUALS.items())
    scratch = " ".join(f"{use}_temp_path {root};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    return f"""daemon off; master_process off; pid {root}/pid; events {{ worker_connections 4096; }}
        http {{ access_log off; sendfile on; tcp_nopush on; keepalive_requests 10000000; {scratch}
            types {{ }} default_type "text/html; charset=utf-8";
            server {{ listen 127.0.0.1:{port}; root {root}; {manuals}
                location ~ "^/copy[0-9]+(/.*)$" {{ alias {root}$1; }}
                location ~ "^/tree/(?<name>t[0-9]{{{depth}}})$" {{ return 200 '<title>$name</title>'; }}
                location ~ "^/tree/(?<name>t[0-9]*)$" {{ return 200 '<title>$name</title>{children}'; }} }} }}"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return int(spare.getsockname()[1])


@contextlib.contextmanager
def served(depth: int) -> Iterator[dict[str, tuple[str, Items | None]]]:
    """Gives each job's start URL and its items by path. The manuals' items are not known beforehand.

    The shop is also served under `/copy0`, `/copy1` and so on, to make a larger site.
    """
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        shop = write_shop(root)
        links = "".join(f'<a href="{name}/index.html">{name}</a>' for name in MANUALS)
        (root / "manuals.html").write_text(f"<title>Manuals</title>{links}")
        port = free_port()
        (root / "conf").write_text(configuration(root, port, depth))
        with subprocess.Popen(["taskset", "-c", "0", "nginx", "-e", root / "errors", "-c", root / "conf"]) as server:
            try:
                while not (root / "pid").exists():
                    if server.poll() is not None:
                        raise RuntimeError("nginx did not start")
                    time.sleep(0.01)
                origin = f"http://127.0.0.1:{port}"
                yield {
                    "shop": (f"{origin}/shop/l/0.html", shop),
                    "docs": (f"{origin}/manuals.html", None),
                    "tree": (f"{origin}/tree/t", tree_items(depth)),
                }
            finally:
                server.terminate()

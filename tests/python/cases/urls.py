"""URLs are escaped and joined as in Scrapy, and the shortcuts for plain ones change no answer."""

import random
from urllib.parse import urljoin

from scrapy import Request
from scrapy.http import HtmlResponse, _urls
from support import raises, same
from w3lib.url import safe_url_string

PIECES = [
    "a",
    "B",
    "1",
    ".",
    "..",
    "./",
    "../",
    "/",
    "/",
    "//",
    "?",
    "#",
    ":",
    ";",
    "=",
    "&",
    "%2e",
    "%2E",
    "%41",
    "é",
    "'",
    "[",
    "|",
    "\\",
    "@",
    "http://",
    "https://",
    "a.example",
    ":80",
    ":0",
    ":99999",
]
BASES = ("http://a.example/", "https://a.example:8443/x/y.html?q=/1#f", "http://a.example/x/y/", "http://a.example/x")


def generated(seed):
    chance = random.Random(seed)
    return ("".join(chance.choices([*PIECES, " "], k=chance.randint(1, 7))) for _ in range(20_000))


def test_a_safe_url_is_one_that_w3lib_leaves_alone():
    urls = [url for tail in generated(1) for url in (f"http://a.example{tail}", f"http://a.example/{tail}")]
    safe = list(filter(_urls.is_safe, urls))
    assert len(safe) > 2000
    assert all(_urls.is_safe(f"http://a.example:{port}/") for port in (8, 8080, 18471, 60999))
    for url in safe:
        same(safe_url_string(url, "cp1252"), url)
        assert not {".", ".."} & set(url.partition("?")[0].partition("#")[0].split("/")), url


def test_a_plain_link_is_joined_as_urllib_joins_it():
    links = list(filter(_urls.is_plain_link, generated(2)))
    assert len(links) > 1000
    for base in BASES:
        for link in links:
            same((base, link, _urls.join_plain(base, link)), (base, link, urljoin(base, link)))
            assert _urls.is_safe(_urls.join_plain(base, link)), link


def test_a_request_escapes_its_url():
    for given, sent in {
        "http://B.example/a/../b/./c": "http://b.example/b/c",
        "HTTP://a.example:80": "http://a.example:80/",
        " http://a.example/a b?#": "http://a.example/a%20b",
        "http://a.example/%2e/a\\b?c\\": "http://a.example/a/b?c%5C",
    }.items():
        same(Request(given).url, sent)
    same(Request("http://a.example/é?é", encoding="latin-1").url, "http://a.example/%C3%A9?%E9")
    same(Request("http://a.example/é", meta={"verbatim_url": True}).url, "http://a.example/é")
    for url in ("/path", "mailto:a@b", "http://a b/"):
        with raises(ValueError, "url"):
            Request(url)


def test_urljoin_escapes_nothing_and_drops_empty_parts():
    page = HtmlResponse("http://a.example/x/y?q#f")
    for link, joined in {
        "": "/x/y?q#f",
        "/é": "/é",
        "#": "/x/y?q",
        "?": "/x/y?q",
        "a?#": "/x/a",
        "../../..": "/",
    }.items():
        same(page.urljoin(link), f"http://a.example{joined}")


def test_a_base_counts_only_near_the_start():
    for padding, joined in ((0, "http://a.example/b/x"), (9000, "http://a.example/x")):
        same(HtmlResponse("http://a.example/", body=b" " * padding + b'<base href="/b/">').urljoin("x"), joined)

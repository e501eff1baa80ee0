"""Requests, responses, headers and items."""

import copy
import pickle
import warnings

from scrapy import Field, FormRequest, Item, Request, Spider
from scrapy.exceptions import NotSupported
from scrapy.http import Headers, HtmlResponse, JsonRequest, JsonResponse, Response, TextResponse, XmlResponse
from scrapy.http.cookies import CookieJar
from scrapy.loader import ItemLoader
from scrapy.responsetypes import responsetypes
from scrapy.utils.request import fingerprint, request_from_dict
from support import raises, same

URL = "http://a.example/x/y?q#f"


def page(markup):
    return HtmlResponse(URL, body=markup, encoding="utf-8")


def test_headers_match_in_any_case_and_keep_every_value():
    headers = Headers([("x-a", "1"), ("X-A", 2), ("b", None)])
    same((headers["x-A"], headers.getlist(b"X-a"), headers["B"]), (b"2", [b"1", b"2"], None))
    for other in (headers.copy(), copy.deepcopy(headers), pickle.loads(pickle.dumps(headers, 0))):
        other.appendlist("x-a", "3")
        same(other.to_string(), b"X-A: 1\r\nX-A: 2\r\nX-A: 3")
    same(dict(headers.to_unicode_dict()), {"X-A": "1,2", "B": ""})


def test_a_request_holds_only_what_it_was_given():
    same(vars(Request(URL, print)), {"_url": URL, "callback": print})


def test_a_request_comes_back_from_its_dict():
    spider = Spider("a")
    sent = JsonRequest(URL, spider.parse, data={"b": 1, "a": "é"}, meta={"k": 1}, priority=2)
    same(sent.body, b'{"a": "\\u00e9", "b": 1}')
    back = request_from_dict(sent.to_dict(spider=spider), spider=spider)
    same(
        (type(back), back.callback, back.method, back.body, back.meta),
        (JsonRequest, spider.parse, "POST", sent.body, {"k": 1}),
    )


def test_a_fingerprint_ignores_the_order_of_the_query_and_the_fragment():
    same(fingerprint(Request("http://a.example/?b=1&a=2#f")), fingerprint(Request("http://a.example/?a=2&b=1")))
    same(fingerprint(Request("http://example.org")).hex(), "7873d70c33756a15fed7649ba909e064bf9c5844")


def test_a_curl_command_makes_a_request_and_back():
    request = Request.from_curl("curl a.example/p -H 'A: b' -b 'c=d' -d e=f -d \"g='\"")
    same(request.to_curl(), "curl -X POST http://a.example/p --data-raw 'e=f&g='\\''' -H 'A: b' --cookie 'c=d'")


def test_a_form_is_read_as_scrapy_reads_it():
    form = page(
        "<form><input name=a value=1 disabled><select name=s><option> x </option></select><input type=checkbox name=n>"
        "<input type=checkbox name=c checked><input name=z><input type=submit name=i value=2><button name=j></form>"
    )
    with warnings.catch_warnings(action="ignore"):
        same(
            FormRequest.from_response(form, formdata={"z": None, "a": "3"}).url,
            "http://a.example/x/y?s=x&c=on&i=2&a=3#f",
        )
        same(FormRequest.from_response(form, clickdata={"name": "j"}, method="POST").body, b"a=1&s=x&c=on&z=&j=")
        with raises(ValueError, "No clickable"):
            FormRequest.from_response(form, clickdata={"name": "k"})


def test_the_mark_beats_the_header_and_the_header_beats_the_page():
    for label, body, encoding, text in (
        ("cp1251", b"\xef\xbb\xbf\xc3\xa9", "utf-8", "é"),
        ("latin1", b"<meta charset=utf-8>\x81\xe9", "cp1252", "<meta charset=utf-8>\x81é"),
        ("nonsense", b"<meta charset=koi8-r>\xe9", "koi8-r", "<meta charset=koi8-r>И"),
        ("", b"<meta charset=utf-16>\xc3\xa9", "utf-8", "<meta charset=utf-16>é"),
        ("", b"\xc3\xa9", "utf-8", "é"),
        ("", "привет мир как дела у тебя сегодня".encode("cp1251"), "cp1251", "привет мир как дела у тебя сегодня"),
    ):
        response = TextResponse(URL, headers={"Content-Type": f"text/html; charset={label}"}, body=body)
        same((response.encoding, response.text), (encoding, text))


def test_follow_all_passes_over_what_is_no_link():
    response = page('<a href=" 1 ">2</a><a name=n></a><img src=3><link href=/4><p href=5>')
    for query, paths in {"a, link, p": ["x/1", "4"], "img::attr(src)": ["x/3"], "link, a::text": ["x/2", "4"]}.items():
        same(
            [request.url for request in response.follow_all(css=query)], [f"http://a.example/{path}" for path in paths]
        )
    with raises(ValueError, "no href"):
        response.follow(response.css("a")[1])


def test_the_class_goes_by_the_header_then_the_name_then_the_body():
    for media, name, body, kind in (
        ("application/json", "a.html", b"", JsonResponse),
        ("image/png", "a.rss", b"", XmlResponse),
        ("", "a", b"<HTML>", HtmlResponse),
        ("application/ld+json", "a", b"{}", TextResponse),
        ("application/pdf", "a", b"\x01", Response),
    ):
        same(responsetypes.from_args(Headers({"Content-Type": media}), f"http://a.example/{name}", body=body), kind)
    with raises(NotSupported, "isn't text"):
        Response(URL).css("a")


def test_a_jar_sends_a_cookie_only_under_its_path():
    jar, inside, outside = CookieJar(), Request(URL), Request("http://a.example/z")
    jar.extract_cookies(Response(URL, headers={"Set-Cookie": "a=b; Path=/x"}), Request(URL))
    jar.add_cookie_header(inside)
    jar.add_cookie_header(outside)
    same((inside.headers.get("Cookie"), outside.headers.get("Cookie")), (b"a=b", None))


class Book(Item):
    title = Field(output_processor="".join)
    keys = Field()


def test_an_item_takes_only_its_fields():
    class Novel(Book):
        year = Field()

    same(list(Novel.fields), ["title", "keys", "year"])
    same(dict(pickle.loads(pickle.dumps(Book(keys=1), 0))), {"keys": 1})
    with raises(KeyError, "Book does not support field: year"):
        Book(year=1)
    with raises(AttributeError, "item['title']"):
        Book().title = "a"


def test_a_loader_fills_an_item_from_a_response():
    loader = ItemLoader(Book(), response=page("<h1>a</h1><h1>b</h1>"))
    loader.add_css("title", "h1::text")
    same(dict(loader.load_item()), {"title": "ab"})

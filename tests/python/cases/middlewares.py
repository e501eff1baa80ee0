"""Scrapy's own middlewares, as a project's subclasses use them."""

import re

from scrapy import Request, Spider
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.downloadermiddlewares.defaultheaders import DefaultHeadersMiddleware
from scrapy.downloadermiddlewares.httpauth import HttpAuthMiddleware
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware
from scrapy.downloadermiddlewares.redirect import MetaRefreshMiddleware, RedirectMiddleware
from scrapy.downloadermiddlewares.retry import RetryMiddleware, get_retry_request
from scrapy.downloadermiddlewares.useragent import UserAgentMiddleware
from scrapy.dupefilters import RFPDupeFilter
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.spidermiddlewares.depth import DepthMiddleware
from scrapy.spidermiddlewares.httperror import HttpError, HttpErrorMiddleware
from scrapy.spidermiddlewares.referer import RefererMiddleware
from scrapy.spidermiddlewares.urllength import UrlLengthMiddleware
from scrapy.utils.test import get_crawler
from support import logged, raises, same

URL = "https://a.example/page"


def built(cls, **settings):
    crawler = get_crawler(Spider, settings)
    crawler.spider = crawler._create_spider("a", allowed_domains=["a.example"])
    return cls.from_crawler(crawler)


def answer(request, status=200, **headers):
    return Response(request.url, status=status, headers=headers, request=request)


def test_a_retry_counts_and_then_gives_up():
    retry, request = built(RetryMiddleware, RETRY_TIMES=1), Request(URL, priority=5)
    with logged("scrapy.downloadermiddlewares.retry") as records:
        again = retry.process_response(request, answer(request, 503))
        same((again.meta, again.priority, again.dont_filter, request.meta), ({"retry_times": 1}, 4, True, {}))
        same(retry.process_response(again, answer(again, 503)).status, 503)
        same(retry.process_exception(request, KeyError()), None)
        assert retry.process_exception(request, OSError())
        assert get_retry_request(again, spider=retry.crawler.spider, reason="empty", max_retry_times=2)
    same([record.levelname for record in records], ["DEBUG", "ERROR", "DEBUG", "DEBUG"])
    counted = {key: count for key, count in retry.crawler.stats.get_stats().items() if key.startswith("retry/")}
    reasons = {f"retry/reason_count/{why}": 1 for why in ("503 Service Unavailable", "builtins.OSError", "empty")}
    same(counted, {"retry/count": 3, "retry/max_reached": 1} | reasons)


def test_an_older_retry_subclass_passes_the_spider_around():
    class Older(RetryMiddleware):
        EXCEPTIONS_TO_RETRY = (KeyError,)

        def _retry(self, request, reason, spider):
            return super()._retry(request, reason, spider).replace(flags=[spider.name])

    same(built(Older).process_exception(Request(URL), KeyError()).flags, ["a"])


def test_a_redirect_keeps_secrets_only_where_they_belong():
    redirect = built(RedirectMiddleware)
    request = Request(URL, headers={"Authorization": "a", "Cookie": "c"})
    for location, kept in [
        ("https://a.example:443/b", [b"Authorization", b"Cookie"]),
        ("https://a.example:8443/b", [b"Cookie"]),
        ("http://a.example/b", []),
        ("//b.example/b", []),
    ]:
        same(sorted(redirect.process_response(request, answer(request, 302, Location=location)).headers), kept)
    same(redirect.process_response(request, answer(request, 302, Location="file:///etc/passwd")).status, 302)


def test_a_redirect_changes_the_method_and_is_counted():
    redirect, post = built(RedirectMiddleware, REDIRECT_MAX_TIMES=1), Request(f"{URL}#top", method="POST", body="x")
    for status, expected in [(307, ("POST", b"x")), (302, ("GET", b""))]:
        hop = redirect.process_response(post, answer(post, status, Location="b"))
        same((hop.method, hop.body), expected)
    same((hop.url, hop.priority), ("https://a.example/b#top", 2))
    same(hop.meta, {"redirect_times": 1, "redirect_ttl": 0, "redirect_urls": [post.url], "redirect_reasons": [302]})
    with raises(IgnoreRequest, "max redirections"):
        redirect.process_response(hop, answer(hop, 302, Location="c"))
    page = HtmlResponse(URL, body=b'<meta http-equiv="refresh" content="5; url=/next">')
    same(built(MetaRefreshMiddleware).process_response(Request(URL), page).url, "https://a.example/next")


def test_headers_are_added_only_where_they_are_missing_and_allowed():
    auth = built(HttpAuthMiddleware, HTTPAUTH_USER="u", HTTPAUTH_PASS="p", HTTPAUTH_DOMAIN="a.example")
    own, foreign = Request(URL, headers={"Accept": "mine"}), Request("https://b.example/")
    for middleware in (auth, built(UserAgentMiddleware, USER_AGENT="bot"), built(DefaultHeadersMiddleware)):
        middleware.process_request(own)
        middleware.process_request(foreign)
    expected = {"Accept": "mine", "Authorization": "Basic dTpw", "User-Agent": "bot", "Accept-Language": "en"}
    same((dict(own.headers.to_unicode_dict()), "Authorization" in foreign.headers), (expected, False))
    with raises(ValueError, "HTTPAUTH_DOMAIN"):
        built(HttpAuthMiddleware, HTTPAUTH_USER="u")


def test_cookies_stay_in_their_jar_and_off_public_suffixes():
    cookies, first = built(CookiesMiddleware), Request("https://a.co.uk/", cookies={"given": 1})
    cookies.process_request(first)
    cookies.process_response(first, answer(first, **{"Set-Cookie": ["set=2", "wide=3; Domain=co.uk"]}))
    later = [Request(first.url), Request(first.url, meta={"cookiejar": 1}), Request("https://b.co.uk/")]
    for request in later:
        cookies.process_request(request)
    same([request.headers.get("Cookie") for request in later], [b"given=1; set=2", None, None])


def test_an_offsite_subclass_chooses_the_hosts():
    class Wider(OffsiteMiddleware):
        def get_host_regex(self, spider):
            return re.compile(r"^[ab]\.example$")

    for cls, refused in [(OffsiteMiddleware, "b.example"), (Wider, "www.a.example")]:
        offsite = built(cls)
        offsite.spider_opened(offsite.crawler.spider)
        offsite.process_request(Request(URL))
        offsite.process_request(Request(f"https://{refused}/", dont_filter=True))
        with raises(IgnoreRequest, refused):
            offsite.process_request(Request(f"https://{refused}/"))


def test_a_requests_list_of_statuses_beats_the_settings():
    errors = built(HttpErrorMiddleware, HTTPERROR_ALLOWED_CODES=[404])
    errors.process_spider_input(answer(Request(URL), 404))
    errors.process_spider_input(answer(Request(URL, meta={"handle_httpstatus_all": True}), 500))
    with raises(HttpError):
        errors.process_spider_input(answer(Request(URL, meta={"handle_httpstatus_list": [500]}), 404))


def test_deep_and_long_requests_are_dropped_and_items_pass():
    depth = built(DepthMiddleware, DEPTH_LIMIT=2, DEPTH_PRIORITY=3)
    (child,) = depth.process_spider_output(answer(Request(URL, meta={"depth": 1})), [Request(URL)])
    same((child.meta["depth"], child.priority), (2, -6))
    same(list(depth.process_spider_output(answer(child), [Request(URL), {"a": 1}])), [{"a": 1}])
    length = built(UrlLengthMiddleware, URLLENGTH_LIMIT=len(URL))
    same(list(length.process_spider_output(answer(child), [child, Request(f"{URL}s")])), [child])


def test_each_referrer_policy_sends_what_the_standard_says():
    origin = "https://a.example/"
    for policy, expected in {
        "scrapy-default": [URL, URL, None],
        "no-referrer": [None, None, None],
        "same-origin": [URL, None, None],
        "origin": [origin, origin, origin],
        "strict-origin": [origin, origin, None],
        "origin-when-cross-origin": [URL, origin, origin],
        "unknown, strict-origin-when-cross-origin": [URL, origin, None],
        "unsafe-url": [URL, URL, URL],
    }.items():
        page = answer(Request("https://user:secret@a.example/page#top"), **{"Referrer-Policy": policy})
        links = [Request(url) for url in (origin, "https://b.example/", "http://a.example/")]
        sent = built(RefererMiddleware).process_spider_output(page, links)
        same([request.headers.to_unicode_dict().get("Referer") for request in sent], expected)


def test_a_dupefilter_subclass_says_what_is_the_same():
    class ByPath(RFPDupeFilter):
        def request_fingerprint(self, request):
            return request.url.partition("?")[0].encode().hex()

    for cls, expected in [(RFPDupeFilter, [False, True, False]), (ByPath, [False, True, True])]:
        seen = built(cls).request_seen
        same([seen(Request(f"{URL}?{query}")) for query in ("a=1&b=2", "b=2&a=1", "c=3")], expected)

"""Link extractors, and the kinds of spider."""

import gzip

from scrapy import Request, Spider
from scrapy.http import HtmlResponse, Response, TextResponse, XmlResponse
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, CSVFeedSpider, Rule, SitemapSpider, XMLFeedSpider
from scrapy.utils.sitemap import Sitemap
from support import logged, same

SITE = "http://a.example"


def page(*links, request=None):
    markup = "".join(f'<p><a href="{link}">{number}</a></p>' for number, link in enumerate(links))
    return HtmlResponse(f"{SITE}/x/y", body=markup, encoding="cp1252", request=request)


def found(extractor, response):
    return [(link.url.removeprefix(SITE), link.text) for link in extractor.extract_links(response)]


class Stepwise(LinkExtractor):
    def _link_allowed(self, link):
        return super()._link_allowed(link)


def test_links_are_escaped_distinct_and_not_of_files():
    response = page(
        "#", "a", " a", "a#1", "mailto:x", "//b.example", "a.PDF", "a.tar.gz;x", "a?x.pdf", "é?é", "http://["
    )
    links = [("/x/y", "0"), ("/x/a", "1"), ("/x/a#1", "3"), ("http://b.example/", "5"), ("/x/a?x.pdf", "8")]
    for extractor in (
        LinkExtractor(),
        LinkExtractor(restrict_css="p"),
        Stepwise(restrict_css="p"),
        LinkExtractor(tags="*"),
    ):
        same(found(extractor, response), [*links, ("/x/%C3%A9?%E9", "9")])


def test_each_option_narrows_or_changes_the_links():
    response = page("a?z&b", "a?b&z", "http://b.example/c")
    same(found(LinkExtractor(canonicalize=True, deny_domains="b.example"), response), [("/x/a?b=&z=", "0")])
    same(found(LinkExtractor(allow=r"(?<=\?)b"), response), [("/x/a?b&z", "1")])
    same(
        found(LinkExtractor(restrict_text="2", process_value=lambda url: url + " d"), response),
        [("http://b.example/c%20d", "2")],
    )


def test_links_are_those_of_the_tree_as_it_has_been_changed():
    response = page("a", "b", "c")
    response.css("p")[0].drop()
    response.css("a")[0].root.set("rel", "x,NoFollow")
    same([(link.text, link.nofollow) for link in LinkExtractor().extract_links(response)], [("1", True), ("2", False)])


class Crawling(CrawlSpider):
    name = "crawling"
    rules = (Rule(LinkExtractor(allow="a$"), "plain", {"n": 1}), Rule(LinkExtractor(deny="c$"), "waiting", follow=True))

    def plain(self, response, n):
        return {"n": n}

    async def waiting(self, response):
        yield {"text": response.meta["link_text"]}


async def test_a_link_goes_to_the_first_rule_that_takes_it():
    first, second = [request async for request in Crawling()._parse(page("b", "a", "c"))]
    same((first.url, first.meta, second.url), (f"{SITE}/x/a", {"rule": 0, "link_text": "1"}, f"{SITE}/x/b"))
    same(list(first.callback(page("d", request=first))), [{"n": 1}])
    item, request = [result async for result in second.callback(page("d", request=second))]
    same((item, request.url), ({"text": "0"}, f"{SITE}/x/d"))


def test_a_sitemap_gives_its_entries_across_batches():
    entries = "".join(
        f"<url><loc> {SITE}/{n} </loc><i:link href='{SITE}/de'/><i:image><i:loc>b</i:loc></i:image></url>"
        for n in range(2100)
    )
    body = f"\n<urlset xmlns='urn:s' xmlns:i='urn:i'><url><x/></url>{entries}</urlset>".encode()
    same(list(Sitemap(body)), [{"loc": f"{SITE}/{n}", "alternate": [f"{SITE}/de"], "image": ""} for n in range(2100)])
    spider = SitemapSpider("a", sitemap_rules=[("/209.", "parse")])
    requests = spider._parse_sitemap(Response(f"{SITE}/map", body=gzip.compress(body)))
    same([request.url for request in requests], [f"{SITE}/{n}" for n in range(2090, 2100)])


def test_a_node_of_a_feed_is_a_document_of_its_own():
    class Feed(XMLFeedSpider):
        namespaces = (("n", "urn:g"),)

        def parse_node(self, response, node):
            return {"titles": node.xpath("//title/text()").getall(), "id": node.xpath("n:id/text()").get()}

    body = b"<rss xmlns:g='urn:g'><title>all</title><item><title>one</title><g:id>1</g:id></item></rss>"
    same(list(Feed("a")._parse(XmlResponse(SITE, body=body))), [{"titles": ["one"], "id": "1"}])


def test_a_row_of_the_wrong_length_is_logged():
    spider = CSVFeedSpider("a", delimiter=";", quotechar="'", parse_row=lambda response, row: row)
    with logged("scrapy.utils.iterators") as records:
        same(list(spider._parse(TextResponse(SITE, body=b"a;b\n1\n'2;';3\n"))), [{"a": "2;", "b": "3"}])
    same(len(records), 1)


async def test_start_requests_is_used_only_where_scrapy_would_send_nothing():
    class Older(Spider):
        def start_requests(self):
            yield Request(f"{SITE}/old")

    with logged("older") as records:
        for urls, path in (([], "/old"), ([f"{SITE}/new"], "/new")):
            same([request.url async for request in Older("older", start_urls=urls).start()], [SITE + path])
    same(len(records), 2)


async def test_a_sitemap_spider_starts_from_its_sitemaps_whatever_its_second_base_does():
    class Listing(Spider):
        async def start(self):
            yield Request("https://a.example/list")

    class Both(SitemapSpider, Listing):
        name = "both"
        sitemap_urls = ("https://a.example/sitemap.xml",)

    same([request.url async for request in Both().start()], ["https://a.example/sitemap.xml"])

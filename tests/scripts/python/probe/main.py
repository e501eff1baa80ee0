"""Does what each page's JSON body tells it to, and reports all that it is handed."""

import idioms

from wasmcrawl import FormRequest, Selector, Spider, parse_number, parse_price
from wasmcrawl.linkextractors import LinkExtractor
from wasmcrawl.spidermiddlewares.httperror import HttpError


class Probe(idioms.Idioms, Spider):
    name = "probe"
    allowed_domains = ["localhost"]
    custom_settings = {"DEFAULT_REQUEST_HEADERS": {"X-Probe": "1"}, "RETRY_TIMES": 1}

    def __init__(self, copies="1", **kwargs):
        super().__init__(**kwargs)
        self.copies, self.calls = int(copies), 0

    async def start(self):
        for url in self.start_urls:
            for copy in range(self.copies):
                yield FormRequest(f"{url}?copy={copy}" if copy else url)

    def should_follow(self, url):
        return "unwanted" not in url

    def parse(self, response):
        self.calls += 1
        if response.url.endswith("/extract"):
            yield extract(response)
            return
        if response.url.endswith("/content"):
            yield content(response)
            return
        if response.url.endswith("/idioms"):
            yield from self.idioms(response)
            return
        orders = response.json() if response.body.startswith(b"{") else {}
        yield from map(self.request, orders.get("requests", ()))
        if "html" in orders:
            for row in Selector(text=orders["html"]).css("li"):
                yield {"id": row.attrib.get("id"), "bold": row.css("b::text").getall()}
            return
        yield orders.get("item") or {
            "url": response.url,
            "status": response.status,
            "depth": response.meta["depth"],
            "redirects": response.meta.get("redirect_urls", []),
            "type": response.headers.get("Content-Type"),
            "bytes": len(response.body),
            "label": getattr(self, "label", None),
            "calls": self.calls,
        }

    def tagged(self, response, id):
        yield {"tag": id}
        yield from self.parse(response)

    def failed(self, failure):
        page = failure.value.response if failure.check(HttpError) else None
        facts = {"url": failure.request.url, "cause": failure.cause, "status": page and page.status}
        return facts | {"body": page and page.text, "tag": failure.request.cb_kwargs.get("id")}

    def request(self, order):
        meta = dict.fromkeys(order.get("flags", ()), True)
        return FormRequest(
            order["url"],
            self.tagged if "tag" in order else None,
            method=order.get("method", "POST" if "file" in order else "GET"),
            formdata=order.get("fields"),
            files={"upload": ("a.txt", "text/plain", order["file"].encode())} if "file" in order else None,
            meta=meta | {"handle_httpstatus_list": order.get("accept", []), "download_timeout": order.get("timeout")},
            errback=self.failed,
            cb_kwargs=order.get("tag"),
        )


def content(response):
    note, nothing, other = response.css(".note"), response.css("aside"), Selector(text="<li><a href=a>a</a>")
    try:
        mistake = note.rows()
    except ValueError as error:
        mistake = "select the table" in str(error)
    return {
        "article": response.article(),
        "markdown": [response.css("h1, .note").markdown(), nothing.markdown(), other.markdown()],
        "rows": response.css("table").rows(),
        "mistake": mistake,
        "numbers": [note.number(), nothing.number(), parse_number("-1 234,5"), parse_number("1.125", ".")],
        "prices": [note.price(), parse_price("free"), parse_price("1,125", ",")],
    }


def extract(response):
    row = response.xpath("//td[. = $name]/..", name="it's")
    try:
        mistake = response.xpath("//a[")
    except Exception as error:
        mistake = "`//a[⚠`" in str(error)
    links = LinkExtractor(deny="no", restrict_xpaths="//td", deny_extensions=[], allow_domains="localhost")
    return {
        "chained": row.css("td").xpath("./b/text()").getall(),
        "count": row.xpath("count(td)").get(),
        "texts": row.css("td").texts(),
        "attrs": [row[0].name, list(row.attrib.items())],
        "re": [row.re(r"(\d+)\.(\d+)"), response.selector.re("og:[a-z]+")],
        "js": response.js("prices"),
        "attribute": response.css("tr::attr(data-x)").js(),
        "og": response.open_graph()["og:title"][0],
        "links": [link.url for link in links.extract_links(response)],
        "xml": Selector(text="<A><link>x</link></A>", type="xml").xpath("/A/link/text()").get(),
        "extensions": [len(response.css("td[class!='a]']")), len(response.xpath("set:difference(//td, //td[1e0])"))],
        "missed": len(response.css("table > tr")),
        "mistake": mistake,
        "schema": response.schema_org("Thing")[0]["name"],
    }

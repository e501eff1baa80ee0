//! The call's own response, in a Scrapy project and in a plugin that imports `scrapy`.

use crate::support::*;

const SPIDER: &str = r#"
import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

class A(CrawlSpider):
    name = "a"
    start_urls = ["START"]
    rules = [Rule(LinkExtractor(allow="(?<=/)latin"), "page", {"by": "rule"})]

    def parse_start_url(self, response):
        self.kept, self.later = response, response.follow("sub/based", self.based)
        yield from response.follow_all(css="a.other", callback=self.page)

    def page(self, response, by="link"):
        text = getattr(response, "text", None)
        facts = [type(response).__name__, getattr(response, "encoding", None), text and response.css("b::text").get()]
        yield {"url": response.url, "facts": [*facts, by, self.kept.css("a::text").get()]}
        yield self.later

    def based(self, response):
        yield response.follow("end", self.page)
"#;

/// The values are those that Scrapy gives.
fn responses_are_scrapys(folder: &Folder, file: &str) {
    let site = Site::new();
    let start = "<a href=latin>first</a><a class=other href=plain></a><a class=other href=./binary></a><a class=other>";
    site.raw("/", reply(200, &["Content-Type: text/html"], start))
        .raw("/latin", reply(200, &["Content-Type: text/html"], b"<meta charset=latin1><b>\xE9</b>"))
        .raw("/plain", reply(200, &["Content-Type: text/plain; charset=latin1"], "<b>é</b>"))
        .raw("/binary", reply(200, &["Content-Type: application/pdf"], b"\x01"))
        .raw("/sub/based", reply(200, &["Content-Type: text/html"], "<base href=/other/>"))
        .raw("/other/end", reply(200, &[], "<html><b>é</b>"));
    folder.write("wasmcrawl.toml", "AUTOTHROTTLE_ENABLED = false\nALLOW_PRIVATE_HOSTS = ['localhost']\n");
    folder.write(file, SPIDER.replace("START", &site.url("/")));
    let run = folder.run("crawl a -O items.jsonl");
    let written = std::fs::read_to_string(folder.path("items.jsonl")).unwrap_or_default();
    run.ok();
    let items: Vec<Value> = written.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let expected = [
        ("/latin", json!(["HtmlResponse", "cp1252", "é", "rule", "first"])),
        ("/plain", json!(["TextResponse", "cp1252", "Ã©", "link", "first"])),
        ("/binary", json!(["Response", null, null, "link", "first"])),
        ("/other/end", json!(["HtmlResponse", "utf-8", "é", "link", "first"])),
    ];
    assert_eq!(items.len(), expected.len(), "{items:?}");
    for (path, facts) in expected {
        assert!(items.contains(&json!({"url": site.url(path), "facts": facts})), "{path} in {items:?}");
    }
}

#[test]
fn a_python_project_gets_scrapys_responses_and_may_keep_them() {
    let folder = Folder::empty();
    folder.write("scrapy.cfg", "[settings]\ndefault = settings\n");
    folder.write("settings.py", "SPIDER_MODULES = ['spiders']\n");
    responses_are_scrapys(&folder, "spiders.py");
}

#[test]
fn a_python_plugin_may_import_scrapy() {
    responses_are_scrapys(&Folder::empty(), "plugins/a/main.py");
}

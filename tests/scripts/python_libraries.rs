//! The interpreter's own parsel, lxml, chompjs and regex. The checks in `libraries/` pass with the originals too.

use super::python_project;
use crate::support::*;

/// Runs each function of a module whose name starts with `check_`.
fn passes(source: &str) {
    let item = "{'ran': len([check() for name, check in vars(checks).items() if name.startswith('check_')])}";
    let folder = python_project("import checks", item);
    folder.write("plugins/a/checks.py", source);
    let run = folder.crawl("a -s HTML_TREE=lxml").ok();
    assert_eq!(run.items(), [json!({"ran": source.matches("\ndef check_").count()})]);
}

#[test]
fn parsel_answers_as_the_original_does() {
    passes(include_str!("libraries/queries.py"));
}

#[test]
fn lxml_answers_as_the_original_does() {
    passes(include_str!("libraries/trees.py"));
}

#[test]
fn chompjs_answers_as_the_original_does() {
    passes(include_str!("libraries/literals.py"));
}

#[test]
fn regex_answers_as_the_original_does() {
    passes(include_str!("libraries/patterns.py"));
}

#[test]
fn what_the_libraries_cannot_do_fails_with_the_reason() {
    for (expression, reason) in [
        ("regex.compile('a{e<=1}')", "fuzzy matching is not supported"),
        ("lxml.etree.XSLT(None)", "lxml.etree.XSLT cannot be used"),
    ] {
        python_project("import regex, lxml.etree", expression).crawl("a").exits(3).logs(reason);
    }
}

/// Makes a Scrapy project whose one spider, `a`, starts at the site's first page.
fn scrapy_project(site: &Site, top: &str, methods: &str) -> Folder {
    let folder = crate::scrapy_projects::project("");
    let class = format!("class A(scrapy.Spider):\n    name = 'a'\n    start_urls = ['{}']", site.url("/"));
    folder.write("shop/spiders/a.py", format!("import scrapy\n{top}\n{class}\n{methods}\n"));
    folder
}

#[test]
fn selectors_and_elements_outlive_their_callback() {
    let site = Site::new();
    site.raw("/", reply(200, &[], "<p>a<b>x</b>c</p><ul><li>1<li>2</ul>")).pages(&["/next"]);
    let methods = "    def parse(self, response):
        self.bold, self.rows = response.css('b'), response.css('li')
        self.bold.drop()
        self.text, self.element = response.css('p::text')[0], response.css('ul')[0].root
        yield response.follow('/next', self.later)
    def later(self, response):
        self.element[0].text = '0'
        yield {'kept': [self.bold.get(), self.text.get(), self.rows.css('::text').getall()]}";
    let run = scrapy_project(&site, "", methods).crawl("a").ok();
    assert_eq!(run.items(), [json!({"kept": ["<b>x</b>", "ac", ["0", "2"]]})]);
}

#[test]
fn a_scrapy_project_imports_what_cannot_work_and_fails_only_where_it_uses_that() {
    let site = Site::new();
    site.pages(&["/"]);
    let top = "import requests, ssl, pymongo
from PIL import Image
try:
    import numpy
except ImportError:
    numpy = None
session = requests.Session()
class Store(pymongo.MongoClient):
    picture: Image.Image | None";
    let methods = "    def parse(self, response):
        try:
            session.get(response.url)
        except requests.RequestException:
            yield {'caught': 'by the wrong clause'}
        except ImportError as error:
            yield {'numpy': numpy, 'error': str(error)}";
    let folder = scrapy_project(&site, top, methods);
    folder.write("requirements.txt", "--no-index\nScrapy==1.0\nlxml==3.0\nabsent==1\n-e .\n");
    let run = folder.crawl("a").ok().logs("absent==1 is not installed").logs("`-e .` is not installed");
    let error = "requests.Session().get cannot be used: the sandbox has no network; yield a Request";
    assert_eq!(run.items(), [json!({"numpy": null, "error": error})]);
    assert!(!run.log.contains("lxml"), "{}", run.log);
}

//! `wasmcrawl doctor` says for each spider what stands in its way.

use super::*;

#[test]
fn the_doctor_names_each_obstacle_and_passes_a_spider_that_only_imports_a_module() {
    let folder = project("");
    folder.write(
        "shop/helpers.py",
        "import requests\ndef get(url): return requests.get(url)\ndef tidy(text): return text",
    );
    let pipelines = "import sqlite3
class Database:
    def open_spider(self): self.connection = sqlite3.connect('a.db')
class File:
    def open_spider(self): self.file = open('a.txt', 'w')";
    folder.write("shop/pipelines.py", pipelines);
    let using = |table: &str, entry: &str| format!("custom_settings = {{'{table}': {entry}}}");
    let spiders = [
        ("fine", "def parse(self, response): helpers.tidy(open('a', 'r'))".into(), "ok       the spider fine is ready"),
        ("calling", "def parse(self, response): helpers.get(1)".into(), " in get at shop/helpers.py:2"),
        (
            "seldom",
            "def parse(self, response):\n    if response.status > 200: helpers.get(1)".into(),
            "note     seldom fails if",
        ),
        ("native", "def parse(self, response):\n    import numpy".into(), "uses numpy"),
        ("broken", "import missing".into(), "No module named 'missing'"),
        ("database", using("ITEM_PIPELINES", "{'shop.pipelines.Database': 1}"), "needs --native-pipelines"),
        ("writing", using("ITEM_PIPELINES", "{'shop.pipelines.File': 1}"), "needs --native-pipelines"),
        ("lacking", using("EXTENSIONS", "{'shop.none.Such': 1}"), "cannot be imported"),
        ("browsing", using("DOWNLOAD_HANDLERS", "{'https': 'scrapy_camoufox.handler.Handler'}"), "needs a browser"),
        ("rendering", using("DOWNLOAD_HANDLERS", "{'https': 'scrapy_playwright.handler.Handler'}"), "is ready"),
        ("handled", using("DOWNLOAD_HANDLERS", "{'https': 'other.Handler'}"), "download handler other.Handler"),
    ];
    for (name, body, _) in &spiders {
        folder.write(&format!("shop/spiders/{name}.py"), spider(name, body) + "from shop import helpers");
    }
    let run = folder.run("doctor").exits(1).logs("found 8 problems");
    for (name, _, finding) in &spiders {
        let about: Vec<_> = run.out.lines().filter(|line| line.contains(&format!(" {name} "))).collect();
        assert!(about.iter().any(|line| line.contains(finding)), "{name}: {}", run.out);
    }
    folder.run("doctor fine").ok();
}

#[test]
fn the_doctors_cure_for_a_private_start_url_works_in_settings_py() {
    let folder = project("ALLOW_PRIVATE_HOSTS = []");
    folder.write("shop/spiders/a.py", spider("a", "start_urls = ['http://localhost:81/']"));
    assert!(
        folder.run("doctor").exits(1).out.contains("\"localhost:81\" to the list ALLOW_PRIVATE_HOSTS in settings.py")
    );
    folder.write("shop/settings.py", folder.read("shop/settings.py").replace("= []", "= ['localhost:81']"));
    folder.run("doctor").ok();
}

#[test]
fn a_spider_that_reaches_for_the_scheduler_is_told_what_to_use() {
    let folder = project("");
    let has_one = "{'title': str(hasattr(self.crawler.engine, 'scheduler'))}\n    self.crawler.engine.scheduler";
    folder.write("shop/spiders/a.py", yielding("a", has_one));
    folder.run("crawl a").titled(&["False"]).logs("engine.crawl()");
}

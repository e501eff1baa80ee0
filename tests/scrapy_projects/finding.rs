//! Finding a project and its spiders, and starting one.

use super::*;

#[test]
fn spiders_are_found_in_nested_packages_and_a_broken_module_spoils_no_other() {
    let folder = project("");
    folder.write("shop/spiders/a.py", yielding("maps", "{'from': 'a'}"));
    folder.write("shop/spiders/north/__init__.py", yielding("in a package", "{}"));
    folder.write("shop/spiders/north/b.py", yielding("maps", "{'from': 'b'}"));
    folder.write("shop/spiders/no_package/c.py", yielding("unseen", "{}"));
    folder.write("shop/spiders/broken.py", format!("{}\n1 / 0", yielding("law", "{}")));
    folder.write("shop/spiders/computed.py", yielding("x", "{'from': 'computed'}") + "Spider.name = 'po' + 'etry'");
    for _listed_and_then_cached in 0..2 {
        let run = folder.run("list").ok().logs("File \"shop/spiders/broken.py\", line 8").logs("are both named maps");
        assert_eq!(run.out, "in a package\nmaps\npoetry\n");
    }
    assert_eq!(folder.run("crawl maps").ok().logs("are both named maps").sorted("from"), ["b"]);
    assert_eq!(folder.run("crawl poetry").ok().sorted("from"), ["computed"]);
    folder.run("crawl law").exits(1).logs("ZeroDivisionError");
    folder.run("crawl mops").exits(1).logs("there is no spider named");
}

#[test]
fn a_crawl_imports_only_its_own_module_once_and_sees_each_edit() {
    let folder = project("");
    folder.write("shop/spiders/other.py", "print('imported the other')");
    for word in ["one", "two"] {
        let body = format!(
            "print('imported')\ndef __init__(self): print('created')\nasync def start(self): yield {{'word': '{word}'}}"
        );
        folder.write("shop/spiders/a.py", spider("a", &body));
        let run = folder.run("crawl a").ok();
        assert_eq!(run.sorted("word"), [word]);
        assert_eq!(["imported", "created"].map(|line| run.log.matches(line).count()), [1, 1], "{}", run.log);
    }
    folder.run("list").ok().logs("imported the other");
    assert!(!folder.run("list").ok().log.contains("imported"));
    folder.write("shop/spiders/other.py", yielding("b", "{}"));
    assert_eq!(folder.run("list").ok().out, "a\nb\n");
}

#[test]
fn a_module_that_never_ends_or_fills_the_memory_costs_only_its_own_spiders() {
    let folder = project("");
    folder.write("shop/spiders/a.py", "while True: pass");
    folder.write("shop/spiders/b.py", "held = bytearray(300 << 20)");
    for name in ["c", "d", "e"] {
        folder.write(&format!("shop/spiders/{name}.py"), yielding(name, "{}") + "held = bytearray(90 << 20)");
    }
    folder.run("settings --get BOT_NAME").ok();
    let run = folder.run("list -s PLUGIN_TIMEOUT=5 -s PLUGIN_MEMORY_LIMIT=200MiB").ok();
    assert_eq!(run.logs("PLUGIN_TIMEOUT").logs("PLUGIN_MEMORY_LIMIT").out, "c\nd\ne\n");
}

#[test]
fn an_instance_that_replaces_a_trapped_one_is_created_as_the_first_was() {
    let (site, folder) = (Site::new(), project("CONCURRENT_REQUESTS = 1\nPLUGIN_MEMORY_LIMIT = '200 MiB'"));
    site.page("/", &["/trap", "/after"]).pages(&["/trap", "/after"]);
    let parse = "
def __init__(self, url, word):
    self.start_urls, self.word = [url], word + self.name
def parse(self, response):
    held = bytearray(300 << 20 if 'trap' in response.url else 0)
    yield {'title': response.css('title::text').get() + self.word + self.settings['MARK']}
    yield from response.follow_all(css='a')";
    folder.write("shop/spiders/a.py", spider("a", parse));
    folder
        .run(&format!("crawl a -a url={} -a word=w -s MARK=!", site.url("/")))
        .exits(3)
        .titled(&["/wa!", "/afterwa!"]);
}

#[test]
fn domains_from_init_count_and_entries_that_are_no_domains_allow_nothing() {
    let (site, folder) = (Site::new(), project(""));
    site.page("/", &[&site.url_on("127.0.0.1", "/away")]).pages(&["/away"]);
    let init = "allowed_domains = ['example.com']\ndef __init__(self, url, domain): self.url, self.allowed_domains = url, [domain]";
    folder.write("shop/spiders/a.py", spider("a", &format!("{init}{FOLLOWING}")));
    let crawl = |more: &str| folder.run(&format!("crawl a -a url={} {more}", site.url("/")));
    crawl("-a domain=localhost").ok().titled(&["/"]);
    crawl("-a domain=http://localhost/").logs("it is ignored").titled(&[]);
    let off = r#"DOWNLOADER_MIDDLEWARES={"scrapy.downloadermiddlewares.offsite.OffsiteMiddleware":null}"#;
    crawl(&format!("-a domain=localhost -s {off}")).ok().titled(&["/", "/away"]);
}

#[test]
fn several_spiders_run_at_once_beside_the_plugins_of_wasmcrawl_toml() {
    let (site, folder) = (Site::new(), project(""));
    site.pages(&["/"]);
    for name in ["a", "b"] {
        folder.write(&format!("shop/spiders/{name}.py"), yielding(name, "{'title': self.name + self.word}"));
    }
    folder.run("crawl a b -a word=1").ok().titled(&["a1", "b1"]);
    folder.run("crawl --all -a word=2").ok().titled(&["a2", "b2"]);

    folder.write("plugins/numbering.wasm", std::fs::read(built("numbering")).unwrap());
    folder.write("wasmcrawl.toml", "[spiders.a]\nITEM_PIPELINES = ['numbering']");
    let fields = |name: &str| folder.run(&format!("crawl {name} -a word=3")).ok().items()[0].as_object().unwrap().len();
    assert!(fields("a") > fields("b"));
}

#[test]
fn each_module_of_a_large_project_keeps_its_own_code_in_the_cache() {
    let folder = project("");
    // The folder's name makes each source new to the cache.
    let module = |name: &str| format!("{}# {}", spider(name, ""), folder.path("").display());
    let mut names: Vec<_> = (1000..1520).map(|number| format!("s{number}")).collect();
    names.iter().for_each(|name| folder.write(&format!("shop/spiders/{name}.py"), module(name)));
    folder.write("shop/spiders/s1510_broken.py", "def (");
    assert_eq!(folder.run("list").logs("SyntaxError").out.lines().collect::<Vec<_>>(), names);
    names[519] = "s1519_edited".into();
    folder.write("shop/spiders/s1519.py", module(&names[519]));
    assert_eq!(folder.run("list").out.lines().collect::<Vec<_>>(), names);
}

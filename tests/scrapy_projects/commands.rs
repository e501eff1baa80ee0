//! The commands other than `crawl` and `list`, with the flags that Scrapy has.

use super::*;

#[test]
fn runspider_needs_no_project_and_sees_only_what_its_file_mentions() {
    let folder = Folder::empty();
    let item = "{'title': helper.WORD + open('own.txt').read() + open(self.urls).read(), 'seen': sorted(os.listdir())}";
    folder.write("my-spider.py", yielding("one", item) + "import helper");
    for (name, content) in [("helper.py", "WORD = 'a'"), ("own.txt", "b"), ("named.txt", "c"), ("diary.txt", "")] {
        folder.write(name, content);
    }
    folder.run("runspider my-spider.py -a urls=named.txt -s OWN=1 -o out.txt:jsonlines").ok();
    let item: Value = serde_json::from_str(&folder.read("out.txt")).unwrap();
    assert_eq!(item, json!({"title": "abc", "seen": ["helper.py", "my-spider.py", "named.txt", "own.txt"]}));
    folder.run("runspider helper.py").exits(1).logs("no subclass of scrapy.Spider");
    folder.run("runspider missing.py").exits(1);

    let inside = project("WORD = 'own'");
    inside.write("loose.py", yielding("loose", "{'title': self.settings['WORD']}"));
    inside.run("runspider loose.py").ok().titled(&["own"]);
}

#[test]
fn parse_takes_a_callback_with_its_arguments_or_finds_it_by_a_rule() {
    let (site, folder) =
        (Site::new(), project("ITEM_PIPELINES = {'shop.spiders.a.Mark': 1}\nFEEDS = {'own.jsonl': {}}"));
    site.page("/book", &["/next"]).pages(&["/next"]);
    let module = "from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule
class Mark:
    def open_spider(self): self.mark = 'piped'
    def process_item(self, item): return {self.mark: True}
class Books(CrawlSpider):
    name, allowed_domains = 'a', ['localhost']
    rules = [Rule(LinkExtractor('/book'), 'book')]
    def book(self, response, word='none'):
        yield {'word': word, 'page': response.meta.get('page')}
        yield from response.follow_all(css='a', callback=self.book)";
    folder.write("shop/spiders/a.py", module);
    let parse = |more: &str| folder.run(&format!("parse {} {more}", site.url("/book")));
    let items = |more: &str| -> Vec<Value> {
        parse(more).ok().out.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("item ")?).ok()).collect()
    };
    assert_eq!(
        items(r#"--spider a -c book --cbkwargs {"word":"w"} --meta {"page":2}"#),
        [json!({"word": "w", "page": 2})]
    );
    assert_eq!(items("--rules --pipelines"), [json!({"piped": true})]);
    assert!(site.hits_on("/next").is_empty() && !folder.path("own.jsonl").exists());
    assert_eq!(items("-r -d 2 -O out.jsonl").len(), 2);
    assert_eq!(folder.read("out.jsonl").lines().count(), 2);
    parse("-c nothing").exits(1).logs("no callback 'nothing'");
}

#[test]
fn fetch_and_the_shell_go_through_the_projects_settings_and_middlewares() {
    let (site, folder) =
        (Site::new(), project("USER_AGENT = 'shop/1'\nDOWNLOADER_MIDDLEWARES = {'shop.stamp.Stamp': 1}"));
    folder.write(
        "shop/stamp.py",
        "class Stamp:\n    def process_request(self, request): request.headers['X-Stamp'] = '1'",
    );
    site.page("/", &[])
        .raw("/in", reply(302, &["Location: /", "Set-Cookie: a=1"], ""))
        .raw("/gone", reply(404, &[], "no"));
    assert_eq!(folder.run(&format!("fetch {}", site.url("/in"))).ok().out, html("/", &[]));
    assert_eq!(folder.run(&format!("fetch {}", site.url("/gone"))).out, "no");
    assert!(folder.run(&format!("fetch --no-redirect --headers {}", site.url("/in"))).ok().out.starts_with("302"));

    let value = |words: &[&str]| run_words(&folder, &[&["shell"], words].concat()).ok().out;
    let code = "response.status, response.css('title::text').get(), settings['USER_AGENT']";
    assert_eq!(value(&[&site.url("/in"), "-c", code]), "(200, '/', 'shop/1')\n");
    assert_eq!(value(&[&site.url("/in"), "--no-redirect", "-c", "response.status"]), "302\n");
    folder.write("page.html", html("saved", &[]));
    assert_eq!(value(&["page.html", "-c", "response.css('title::text').get()"]), "saved\n");
    run_words(&folder, &["shell", "-c", "1 / 0"]).exits(1).logs("ZeroDivisionError");

    let lines = "for path in '/gone', '/':\n    fetch(response.urljoin(path))\n    print(response.status)\n\nfetch('ftp://localhost/')\n1 / 0\nspider.name\n";
    folder.write("lines", lines);
    let input = std::fs::File::open(folder.path("lines")).unwrap();
    let run = Run::of(folder.command(&format!("shell {}", site.url("/in"))).stdin(input).output().unwrap());
    assert_eq!(run.exits(1).logs("IgnoreRequest").logs("ZeroDivisionError").out, "404\n200\n'default'\n");
    assert_eq!(site.hits().last().unwrap().header("cookie"), Some("a=1"));
    assert!(
        site.hits().iter().all(|hit| [hit.header("user-agent"), hit.header("x-stamp")] == [Some("shop/1"), Some("1")])
    );
}

#[test]
fn the_python_shell_needs_no_project() {
    let site = Site::new();
    site.pages(&["/"]);
    assert_eq!(run_words(&Folder::empty(), &["shell", &site.url("/"), "-c", "response.status"]).ok().out, "200\n");
}

#[test]
fn genspider_writes_a_scrapy_spider_from_each_template() {
    let (site, folder) = (Site::new(), project("NEWSPIDER_MODULE = 'shop.spiders'"));
    site.page("/", &["/a"]).pages(&["/a"]);
    for template in ["basic", "crawl", "csvfeed", "sitemap", "xmlfeed"] {
        folder.run(&format!("genspider -t {template} my-{template} {}", site.url("/"))).ok();
    }
    assert!(folder.path("shop/spiders/my_basic.py").exists());
    assert_eq!(folder.run("list").ok().out, "my-basic\nmy-crawl\nmy-csvfeed\nmy-sitemap\nmy-xmlfeed\n");
    folder.run("crawl my-basic").ok().titled(&["/"]);
    folder.run("crawl my-crawl").ok().titled(&["/a"]);
    folder.run("genspider my-basic example.com").exits(1).logs("--force");
    let manifest: Value = serde_json::from_str(&folder.run("inspect my-basic --json").ok().out).unwrap();
    assert_eq!([&manifest["allowed_domains"], &manifest["callbacks"]], [&json!(["localhost"]), &json!(["parse"])]);
}

#[test]
fn a_projects_spider_has_jobs_recordings_and_saved_failures() {
    let (site, folder) = (Site::new(), project(""));
    site.page("/", &["/a"]).pages(&["/a"]);
    folder.write("shop/spiders/a.py", spider("a", FOLLOWING));
    let crawl = |more: &str| folder.run(&format!("crawl a -a url={} {more}", site.url("/")));
    crawl("-s JOBDIR=job -o a.jsonl").ok();
    assert!(folder.run("job job").ok().out.contains("has finished: 2 items"));
    crawl("--record").ok();
    folder.run("check").ok();
    folder.write("shop/spiders/a.py", spider("a", &FOLLOWING.replace("'title':", "1 / 0:")));
    folder.run("check").exits(1);
    crawl("").exits(3);
    let mut saved = folder.path(".wasmcrawl/failures/a").read_dir().unwrap().flatten().map(|entry| entry.path());
    let saved = saved.find(|path| path.extension().is_some_and(|suffix| suffix == "json")).unwrap();
    run_words(&folder, &["parse", saved.to_str().unwrap()]).exits(3).logs("ZeroDivisionError");
}

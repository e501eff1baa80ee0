//! `HISTORY_DIR` and `--changes`: the same crawl, night after night.

mod conditional;
mod failures;
mod kills;

use crate::support::*;

const CHANGES: &str = "--changes -s ITEM_KEY=url -s HISTORY_DIR=history -s RETRY_TIMES=0";

/// A site, and a project that crawls it with `tree`, which gives each page's URL and title.
struct Nights {
    site: Site,
    folder: Folder,
}

impl Nights {
    fn new() -> Self {
        Self { site: Site::new(), folder: Folder::with(&["tree", "probe", "numbering"]) }
    }

    fn run(&self, words: &str) -> Run {
        self.folder.crawl(&format!("tree {} {CHANGES} {words}", self.site.url("/")))
    }

    /// Returns each change in a feed as its kind and its path, in the order of that text.
    fn changes_in(&self, feed: &str) -> Vec<String> {
        let text = |row: &Row| format!("{} {}", row["_change"], row["url"].replace(&self.site.url(""), ""));
        let mut changes: Vec<_> = self.folder.rows(feed).iter().map(text).collect();
        changes.sort();
        changes
    }

    #[track_caller]
    fn gives(&self, words: &str, changes: &[&str]) -> Run {
        let run = self.run(&format!("-O changes.jsonl {words}")).ok();
        assert_eq!(self.changes_in("changes.jsonl"), changes, "{}", run.log);
        run
    }

    /// Runs a first night.
    #[track_caller]
    fn begin(&self) {
        self.run("-O changes.jsonl").ok();
    }
}

#[test]
fn every_kind_of_feed_gets_what_is_new_changed_or_gone_and_then_nothing() {
    let (nights, server) = (Nights::new(), Postgres::start());
    let feeds = every_feed(&server, "changes");
    let night = |expected: &[&str]| {
        nights.run(&format!("{} -s EXPECT_MIN_ITEMS=3 -s FEED_EXPORT_FIELDS=url,title", flags("-O", &feeds))).ok();
        feeds.iter().for_each(|feed| assert_eq!(nights.changes_in(feed), expected, "{feed}"));
    };
    nights.site.page("/", &["/a", "/b", "/c"]).pages(&["/a", "/b", "/c", "/d"]);
    night(&["new /", "new /a", "new /b", "new /c"]);
    nights.site.page("/", &["/a", "/b", "/d"]).raw("/b", page("other", &[]));
    night(&["changed /b", "gone /c", "new /d"]);
    assert!(nights.folder.titles("changes.csv").contains(&"/c".into()));
    night(&[]);
    nights.site.page("/", &["/a", "/b", "/c", "/d"]);
    night(&["new /c"]);
}

#[test]
fn changes_are_appended_to_a_file_and_update_a_table() {
    let nights = Nights::new();
    nights.site.page("/", &["/a"]).pages(&["/a", "/b"]);
    assert_eq!(nights.run("-o log.csv -o state.sqlite -o -").ok().sorted("_change"), ["new", "new"]);
    nights.site.page("/", &["/b"]);
    assert_eq!(nights.run("-o log.csv -o state.sqlite -o -").ok().sorted("_change"), ["gone", "new"]);
    assert_eq!(nights.changes_in("log.csv"), ["gone /a", "new /", "new /a", "new /b"]);
    assert_eq!(nights.changes_in("state.sqlite"), ["gone /a", "new /", "new /b"]);
}

#[test]
fn only_a_difference_in_a_field_that_counts_is_a_change() {
    let folder = Folder::with(&["probe"]);
    let night = |items: &[Value], words: &str| {
        let words = format!("probe {} --changes -s ITEM_KEY=id -s HISTORY_DIR=history {words}", serve(items).url("/0"));
        folder.crawl(&words).ok().items()
    };
    night(&[json!({"id": 1, "a": 1, "at": 1}), json!({"id": 2, "form": 1}), json!({"id": 2, "form": 2})], "");
    let later = [json!({"id": 2, "form": 2}), json!({"at": 2, "a": 1, "id": 1}), json!({"id": 2, "form": 1})];
    assert!(night(&later, "-s HISTORY_IGNORE_FIELDS=at").is_empty());
    assert_eq!(night(&later, ""), [json!({"_change": "changed", "at": 2, "a": 1, "id": 1})]);
}

#[test]
fn a_file_that_is_already_in_the_store_is_no_change() {
    let Nights { site, folder } = Nights::new();
    site.json("/", json!({"item": {"url": "a", "file_urls": [site.url("/file")]}})).pages(&["/file"]);
    let night = || folder.crawl(&format!("probe {} {CHANGES} -s FILES_STORE=files", site.url("/"))).ok();
    assert_eq!([night().items().len(), night().counts("file_status_count/uptodate", 1).items().len()], [1, 0]);
}

#[test]
fn a_run_without_the_flag_writes_all_items_and_moves_the_history_on() {
    let nights = Nights::new();
    nights.site.page("/", &["/a"]).pages(&["/a"]);
    let words = format!("tree {} -s ITEM_KEY=url -s HISTORY_DIR=history", nights.site.url("/"));
    nights.folder.crawl(&words).ok().titled(&["/", "/a"]);
    nights.site.page("/", &[]);
    nights.folder.crawl(&format!("{words} -s EXPECT_MIN_ITEMS=2")).exits(4);
    nights.gives("", &["gone /a"]);
}

#[test]
fn a_job_compares_all_its_runs_and_then_leaves_the_feeds_alone() {
    let nights = Nights::new();
    nights.site.page("/", &["/a", "/list"]).page("/list", &["/b"]).pages(&["/a", "/b", "/c"]);
    nights.begin();
    nights.site.page("/", &["/list", "/c"]).raw("/list", status(503));
    nights.gives("-s JOBDIR=job -s CLOSESPIDER_PAGECOUNT=1", &[]);
    nights.folder.crawl(&format!("tree {} -s JOBDIR=job", nights.site.url("/"))).exits(1).logs("HISTORY_DIR");
    nights.gives("-s JOBDIR=job", &["gone /a", "new /c"]);
    nights.gives("-s JOBDIR=job", &["gone /a", "new /c"]).logs("already finished");
    nights.site.raw("/list", page("back", &["/b"]));
    nights.gives("-s JOBDIR=job --retry-failed", &["changed /list"]);

    nights.gives("-s JOBDIR=job --restart -s CLOSESPIDER_PAGECOUNT=1", &[]);
    nights.gives("", &[]);
    nights.run("-s JOBDIR=job").exits(1).logs("out of date");
}

#[test]
fn what_would_give_wrong_changes_is_refused_before_any_request() {
    let nights = Nights::new();
    nights.site.pages(&["/"]);
    nights.begin();
    nights.folder.write("other/tree/notes.txt", "");
    let hits = nights.site.count();
    for (words, cause) in [
        ("-s ITEM_KEY=", "ITEM_KEY"),
        ("-s HISTORY_DIR=", "HISTORY_DIR"),
        ("-s ITEM_KEY=title", "have the key url"),
        (&format!("-s REDIS_URL=redis://127.0.0.1:{}", closed_port()), "REDIS_URL"),
        ("-O pages.md", "Markdown"),
        ("-s HISTORY_DIR=other", "not a history"),
    ] {
        nights.run(words).exits(1).logs(cause);
    }
    nights.folder.sqlite("history/tree/history.sqlite").execute_batch("PRAGMA user_version = 2").unwrap();
    nights.run("").exits(1).logs("newer wasmcrawl");
    nights.folder.write("history/tree/history.sqlite", "not a database, but long enough to be taken for one");
    nights.run("").exits(1).logs("damaged");
    assert_eq!(nights.site.count(), hits);
}

#[test]
fn a_second_crawl_cannot_use_a_history_at_the_same_time() {
    let nights = Nights::new();
    nights.site.stream("/", hang);
    let mut first = nights.folder.spawn(&format!("crawl tree {} {CHANGES}", nights.site.url("/")));
    nights.site.wait_for("/");
    nights.run("").exits(1).logs("another crawl");
    _ = (first.kill(), first.wait());
}

#[test]
fn scrape_gives_changes() {
    let nights = Nights::new();
    let night = |text: &str| {
        nights.site.raw("/", reply(200, &["Content-Type: text/html"], format!("<title>a</title><p>{text}")));
        nights
            .folder
            .run(&format!("scrape {} --changes -s HISTORY_DIR=history -O changes.jsonl", nights.site.url("/")))
            .ok();
        nights.changes_in("changes.jsonl").join(",")
    };
    assert_eq!(["One.", "One.", "Two."].map(night), ["new /", "", "changed /"]);
}

#[test]
fn a_python_scrapy_project_gives_changes_in_its_own_feeds() {
    let nights = Nights { site: Site::new(), folder: Folder::empty() };
    nights.folder.write("scrapy.cfg", "[settings]\ndefault = settings\n");
    nights.folder.write(
        "settings.py",
        "SPIDER_MODULES = ['spiders']\nITEM_KEY = ['url']\nHISTORY_DIR = 'history'\nFEED_STORE_EMPTY = False\n\
         FEEDS = {'a.csv': {'format': 'csv', 'overwrite': True, 'fields': {'url': 'url', 'day': 'Day'}}, 'a.jsonl': {'format': 'jsonl'}}",
    );
    nights.folder.write(
        "spiders.py",
        "import datetime, scrapy
class Tree(scrapy.Spider):
    name = 'tree'
    def parse(self, response):
        assert response.status == 200 and b'If-None-Match' not in response.request.headers
        yield {'url': response.url, 'day': datetime.date(2020, 1, 2)}
        yield from response.follow_all(css='a')",
    );
    let night = |links: &[&str]| {
        conditional::versioned(&nights.site, "/", &links.concat(), links);
        let run = nights.folder.crawl(&format!("tree {} --changes", nights.site.url("/"))).ok();
        (nights.changes_in("a.csv").join(","), run.stats["history/not_modified"].as_u64())
    };
    nights.site.pages(&["/a", "/b"]);
    assert_eq!(night(&["/a"]), ("new /,new /a".into(), None));
    assert_eq!(night(&["/b"]), ("gone /a,new /b".into(), None));
    assert!(nights.folder.rows("a.csv").iter().all(|row| row["Day"] == "2020-01-02"));
    assert_eq!(night(&["/b"]), (String::new(), Some(1)));
    assert_eq!(nights.changes_in("a.jsonl"), ["gone /a", "new /", "new /a", "new /b"]);
}

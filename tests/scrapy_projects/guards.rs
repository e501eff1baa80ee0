//! What keeps a project's names, stats, log and files within their bounds.

use super::{project, spider, yielding};

#[test]
fn a_built_spiders_name_cannot_choose_the_server_of_a_feed() {
    let folder = project("");
    folder.write("shop/spiders/a.py", yielding("t&port=1", "{'n': 1}"));
    folder.run("build -o built.wasm").ok();
    let run = folder.run("crawl built.wasm:t&port=1 -O %(name)s.jsonl");
    assert_ne!(run.code, Some(0));
    run.logs("cannot stand for %(name)s");
}

#[test]
fn stats_past_their_limit_are_left_out_with_a_warning() {
    let folder = project("");
    folder.write("shop/spiders/a.py", yielding("a", "self.crawler.stats.set_value('large', 'x' * 5_000_000) or {}"));
    assert!(folder.crawl("a").ok().logs("stats may take 4 MiB").stats["large"].is_null());
}

#[test]
fn one_calls_errors_are_all_counted_and_logged_up_to_a_limit() {
    let folder = project("");
    let body =
        "async def start(self):\n    yield {'n': 1}\n    for _ in range(900):\n        yield {'a' * 2000: object()}";
    folder.write("shop/spiders/a.py", spider("a", body));
    let run =
        folder.crawl("a -O out.jsonl").exits(3).counts("item_error_count", 900).logs("further lines are left out");
    assert!(run.log.matches("could not be written").count() < 900);
}

#[test]
fn a_dotenv_file_that_links_out_of_the_project_is_not_read() {
    let (folder, outside) = (project("# dotenv"), tempfile::tempdir().unwrap());
    std::fs::write(outside.path().join("keys"), "LINKED_KEY=outside\n").unwrap();
    std::os::unix::fs::symlink(outside.path().join("keys"), folder.path("other.env")).unwrap();
    folder.write(".env", "OWN_KEY=inside\n");
    let read = "{'seen': [open(name).read() for name in ('.env', 'other.env') if os.path.exists(name)], 'keys': ['OWN_KEY', 'LINKED_KEY']}";
    folder.write("shop/spiders/a.py", yielding("a", read));
    let run = folder.run("crawl a").ok();
    assert!(run.out.contains("inside") && !run.out.contains("outside"), "{}", run.out);
}

#[test]
fn a_scrapy_cfg_whose_lines_end_in_carriage_returns_is_read() {
    let folder = project("");
    folder.write("scrapy.cfg", "[settings]\rdefault = shop.settings\r");
    folder.write("shop/spiders/a.py", yielding("a", "{}"));
    assert_eq!(folder.run("list").ok().out, "a\n");
}

//! Nothing is gone because a page on the way to it failed, or because the run stopped early.

use super::*;

fn shop() -> Nights {
    let nights = Nights::new();
    nights.site.page("/", &["/list", "/other"]).page("/list", &["/", "/deep", "/shared"]).page("/deep", &["/a"]);
    nights.site.page("/other", &["/shared", "/b"]).pages(&["/a", "/b", "/shared"]);
    nights.begin();
    nights
}

#[test]
fn what_lies_behind_a_failure_stays_and_the_rest_goes() {
    let failures = [status(503), status(403), Vec::new(), redirect(302, "/broken"), redirect(302, "http://b.invalid/")];
    for failure in failures {
        let nights = shop();
        nights.site.raw("/list", failure).raw("/broken", status(500)).page("/other", &[]);
        nights.gives("", &["gone /b"]).counts("history/kept", 4);
        nights.gives("", &[]).counts("history/kept", 4);
        nights.site.page("/list", &["/deep"]);
        nights.gives("", &["gone /shared"]);
    }
}

#[test]
fn a_page_that_is_not_there_is_gone_with_all_that_only_it_led_to() {
    let nights = shop();
    nights.site.raw("/list", status(404));
    nights.gives("", &["gone /a", "gone /deep", "gone /list"]);
}

#[test]
fn a_new_url_that_fails_may_be_an_old_page() {
    let nights = shop();
    for link in ["/list?session=1", "/list?session=2", "/list?session=2"] {
        nights.site.page("/", &[link, "/other"]).raw(link, status(503));
        nights.gives("", &[]);
    }
    nights.site.page("/", &["/other"]);
    nights.gives("", &["gone /a", "gone /deep", "gone /list"]);
}

#[test]
fn an_item_may_have_moved_to_the_page_of_its_list_that_failed() {
    let nights = Nights::new();
    nights.site.page("/", &["/a", "/?page=2"]).page("/?page=2", &["/b"]).pages(&["/a", "/b"]);
    nights.begin();
    nights.site.page("/", &["/?page=2"]).raw("/?page=2", status(500));
    nights.gives("", &[]);
    nights.site.page("/?page=2", &["/a"]);
    nights.gives("", &["gone /b"]);
}

#[test]
fn what_a_rule_or_a_limit_keeps_the_crawl_from_is_not_gone() {
    let nights = shop();
    nights.gives("-s DEPTH_LIMIT=1", &[]);
    nights.site.raw("/", page("renamed", &["/list", "/other"]));
    nights.gives("-s CLOSESPIDER_PAGECOUNT=1", &["changed /"]);
    nights.site.robots("User-agent: *\nDisallow: /list").page("/other", &["/shared"]);
    nights.gives("", &["gone /b"]);
}

#[test]
fn a_failed_callback_or_item_hides_what_its_page_had() {
    let Nights { site, folder } = Nights::new();
    let night = || folder.crawl(&format!("probe {} {CHANGES}", site.url("/")));
    site.json("/", json!({"item": {"url": "home"}, "requests": [{"url": "/a"}, {"url": "/b"}]}));
    site.json("/a", json!({"item": {"url": "a"}})).json("/b", json!({"item": {"url": "b"}}));
    night().ok();
    site.raw("/a", reply(200, &["Content-Type: application/json"], "{")).json("/b", json!({"item": {"url": null}}));
    assert_eq!(night().exits(3).counts("history/kept", 2).out, "");
}

#[test]
fn a_result_that_is_not_good_changes_neither_the_feeds_nor_the_history() {
    let nights = shop();
    let before = nights.folder.read("changes.jsonl");
    nights.site.page("/other", &["/shared"]);
    nights.run("-O changes.jsonl -o log.jsonl -s EXPECT_MIN_ITEMS=7").exits(4);
    nights.folder.write("none.json", r#"{"required": ["price"]}"#);
    nights.run("-O changes.jsonl -o log.jsonl -s ITEM_SCHEMA=none.json").exits(4);
    nights.site.stream("/a", hang);
    let child =
        nights.folder.spawn(&format!("crawl tree {} {CHANGES} -O changes.jsonl -o log.jsonl", nights.site.url("/")));
    wait_until(|| nights.site.hits_on("/a").len() == 4);
    ["INT", "TERM"].iter().for_each(|name| signal(&child, name));
    assert!(!child.wait_with_output().unwrap().status.success());
    assert_eq!(nights.folder.read("changes.jsonl"), before);
    nights.site.pages(&["/a"]);
    nights.gives("-o log.jsonl", &["gone /b"]);
    assert_eq!(nights.changes_in("log.jsonl"), ["gone /b"]);
}

#[test]
fn changes_that_a_feed_did_not_take_come_with_the_next() {
    let nights = shop();
    nights.site.page("/other", &["/shared"]);
    let strict = nights.folder.sqlite("state.sqlite");
    strict.execute_batch("CREATE TABLE items (url, title CHECK (title <> '/b'))").unwrap();
    nights.run("-o log.jsonl -o state.sqlite").exits(1);
    strict.execute_batch("DROP TABLE items").unwrap();
    nights.site.page("/deep", &[]);
    nights.gives("-o log.jsonl -o state.sqlite", &["gone /a", "gone /b"]);
    ["log.jsonl", "state.sqlite"].iter().for_each(|feed| assert_eq!(nights.changes_in(feed), ["gone /a", "gone /b"]));
}

#[test]
fn changes_that_were_not_taken_lapse_with_a_full_run_and_never_share_a_name_with_the_next_nights() {
    let fail_a_feed = |feeds: &str| {
        let nights = shop();
        nights.site.page("/other", &["/shared"]);
        nights
            .folder
            .sqlite("state.sqlite")
            .execute_batch("CREATE TABLE items (url, title CHECK (title <> '/b'))")
            .unwrap();
        nights.run(&format!("{feeds} -o state.sqlite")).exits(1);
        nights
    };
    let nights = fail_a_feed("");
    nights.folder.crawl(&format!("tree {} -s ITEM_KEY=url -s HISTORY_DIR=history", nights.site.url("/"))).ok();
    nights.gives("", &[]);

    let (nights, began) = (fail_a_feed("-O out/%(time)s.jsonl"), jiff::Timestamp::now().as_second());
    while jiff::Timestamp::now().as_second() == began {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    nights.site.page("/deep", &[]);
    nights.run("-O out/%(time)s.jsonl").ok();
    let mut names: Vec<_> =
        nights.folder.path("out").read_dir().unwrap().map(|file| file.unwrap().file_name()).collect();
    names.sort();
    let [cut_off, next] = [0, 1].map(|index| names[index].to_str().unwrap());
    assert!(cut_off.ends_with(".partial") && !cut_off.starts_with(next), "{names:?}");
    assert_eq!(nights.changes_in(&format!("out/{next}")), ["gone /a", "gone /b"]);
}

#[test]
fn a_trial_that_a_limit_cuts_short_leaves_the_history_alone() {
    let nights = Nights::new();
    nights.site.page("/", &["/a"]).page("/a", &[]);
    nights.begin();
    nights.site.raw("/", page("another title", &["/a"]));
    let trial = "-s ITEM_KEY=url -s HISTORY_DIR=history -s CLOSESPIDER_PAGECOUNT=1";
    nights.folder.crawl(&format!("tree {} {trial}", nights.site.url("/"))).ok();
    nights.gives("", &["changed /"]);
}

#[test]
fn of_two_like_pages_neither_is_gone_when_the_other_comes_first() {
    const FILTER: &str = "-s TRAP_FILTER_ENABLED=true -s CONCURRENT_REQUESTS=1";
    let nights = Nights::new();
    let twin =
        reply(200, &["Content-Type: text/html"], format!("<title>twin</title><p>{}", "The same words. ".repeat(40)));
    nights.site.page("/", &["/a", "/b"]).raw("/a", twin.clone()).raw("/b", twin);
    nights.gives(FILTER, &["new /", "new /a"]);
    nights.site.page("/", &["/b", "/a"]);
    nights.gives(FILTER, &["new /b"]);
    nights.site.page("/", &["/a", "/b"]);
    nights.gives(FILTER, &[]);
}

//! `-O` replaces only with a good result, in one step.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

/// A site whose crawl gives the titles `/` and `/a`, and one feed of each kind that holds the title `/old`.
fn with_old_feeds(server: &Postgres) -> (Site, Folder, Vec<String>) {
    let (site, folder, feeds) = (Site::new(), Folder::with(&["tree", "shop"]), every_feed(server, "out"));
    site.page("/", &["/a"]).pages(&["/a", "/old"]);
    folder.crawl(&format!("tree {}{}", site.url("/old"), flags("-O", &feeds))).ok();
    (site, folder, feeds)
}

#[track_caller]
fn all_hold(folder: &Folder, feeds: &[String], titles: &[&str]) {
    feeds.iter().for_each(|feed| assert_eq!(folder.titles(feed), titles, "{feed}"));
}

#[track_caller]
fn nothing_is_left_over(folder: &Folder, server: &Postgres, feeds: &[String]) {
    assert!(folder.outputs().iter().all(|name| feeds.contains(name)), "{:?}", folder.outputs());
    assert_eq!(server.sql("SELECT count(*) FROM pg_tables WHERE tablename LIKE '%partial%'"), ["0"]);
    assert!(!folder.sqlite("out.sqlite").table_exists(None::<&str>, "wasmcrawl_partial_items").unwrap());
}

#[test]
fn a_bad_result_goes_beside_the_old_content_until_a_good_one_replaces_both() {
    let server = Postgres::start();
    let (site, folder, feeds) = with_old_feeds(&server);
    let replace = flags("-O", &feeds);
    folder.crawl(&format!("tree {}{replace}", site.url("/gone"))).exits(1);
    folder.crawl(&format!("shop {}{replace}", site.url("/old"))).exits(4);
    all_hold(&folder, &feeds, &["/old"]);
    nothing_is_left_over(&folder, &server, &feeds);

    for _ in 0..2 {
        folder
            .crawl(&format!("tree {}{replace} -s EXPECT_MIN_ITEMS=3", site.url("/")))
            .exits(4)
            .logs("out.csv.partial");
        all_hold(&folder, &feeds, &["/old"]);
        feeds.iter().for_each(|feed| assert_eq!(folder.gathered(feed).len(), 2, "{feed}"));
    }
    folder.crawl(&format!("tree {}{replace}", site.url("/"))).ok();
    all_hold(&folder, &feeds, &["/", "/a"]);
    nothing_is_left_over(&folder, &server, &feeds);
    folder.crawl(&format!("tree {}{replace} -s CLOSESPIDER_PAGECOUNT=1", site.url("/"))).ok();
    all_hold(&folder, &feeds, &["/"]);
}

#[test]
fn a_run_whose_callbacks_all_fail_keeps_the_old_content_and_is_incomplete() {
    let (site, folder) = (Site::new(), Folder::with(&["probe"]));
    let night = |flags: &str| folder.crawl(&format!("probe {} {flags}", site.url("/")));
    let ways = ["-O all.jsonl", "-O changes.jsonl --changes -s ITEM_KEY=title -s HISTORY_DIR=history"];
    site.json("/", json!({"item": {"title": "old"}}));
    ways.iter().for_each(|flags| _ = night(flags).ok());
    site.raw("/", reply(200, &["Content-Type: application/json"], "{"));
    ways.iter().for_each(|flags| _ = night(flags).exits(4).logs("keeps its old content"));
    all_hold(&folder, &["all.jsonl".into(), "changes.jsonl".into()], &["old"]);
    night("-O new.jsonl").exits(3);
}

#[test]
fn the_old_content_stays_while_the_crawl_runs_and_after_a_kill() {
    let server = Postgres::start();
    let (site, folder, feeds) = with_old_feeds(&server);
    site.stream("/a", hang);
    let mut child = folder.spawn(&format!("crawl tree {}{} -o last.jsonl", site.url("/"), flags("-O", &feeds)));
    site.wait_for("/a");
    wait_until(|| folder.read("last.jsonl").ends_with('\n'));
    all_hold(&folder, &feeds, &["/old"]);
    folder.crawl(&format!("tree {} -o out.csv", site.url("/old"))).exits(1).logs("another crawl");
    child.kill().unwrap();
    Run::of(child.wait_with_output().unwrap()).logs("out.json.partial").logs("out.parquet.jsonl.partial");
    all_hold(&folder, &feeds, &["/old"]);
    for feed in feeds.iter().filter(|feed| !feed.ends_with("parquet")) {
        assert_eq!(folder.gathered(feed).len(), 1, "{feed}");
    }
    assert_eq!(folder.read("out.parquet.jsonl.partial"), folder.read("last.jsonl"));
}

#[test]
fn with_no_items_to_keep_any_result_takes_the_name() {
    let (site, folder, server) = (Site::new(), Folder::with(&["tree", "shop"]), Postgres::start());
    site.pages(&["/"]);
    let (empty, short) = (every_feed(&server, "empty"), every_feed(&server, "short"));
    for _ in 0..2 {
        folder.crawl(&format!("shop {}{} -s FEED_EXPORT_FIELDS=title", site.url("/"), flags("-O", &empty))).ok();
        all_hold(&folder, &empty, &[]);
    }
    folder.crawl(&format!("tree {}{} -s EXPECT_MIN_ITEMS=2", site.url("/"), flags("-O", &short))).exits(4);
    all_hold(&folder, &short, &["/"]);
}

#[test]
fn a_job_replaces_at_a_limit_and_when_it_finishes_but_not_in_between() {
    let server = Postgres::start();
    let (site, folder, feeds) = with_old_feeds(&server);
    site.page("/a", &["/b"]).page("/b", &["/gone"]);
    let words = format!("tree {}{} -s JOBDIR=job", site.url("/"), flags("-O", &feeds));
    folder.crawl(&format!("{words} -s CLOSESPIDER_PAGECOUNT=1 -s EXPECT_MIN_ITEMS=2")).exits(4);
    all_hold(&folder, &feeds, &["/old"]);
    folder.crawl(&format!("{words} -s CLOSESPIDER_PAGECOUNT=1")).ok();
    all_hold(&folder, &feeds, &["/", "/a"]);
    folder.crawl(&format!("{words} -s EXPECT_MIN_ITEMS=4")).exits(4);
    all_hold(&folder, &feeds, &["/", "/a"]);
    folder.crawl(&words).ok();
    all_hold(&folder, &feeds, &["/", "/a", "/b"]);
    site.pages(&["/gone"]);
    folder.crawl(&format!("{words} --retry-failed")).ok();
    all_hold(&folder, &feeds, &["/", "/a", "/b", "/gone"]);
    nothing_is_left_over(&folder, &server, &feeds);
}

#[test]
fn a_collector_that_is_killed_keeps_the_old_content() {
    let (server, queue) = (Postgres::start(), Redis::start(""));
    let (site, folder, feeds) = with_old_feeds(&server);
    site.stream("/a", hang);
    let redis = format!("-s REDIS_URL={} -s REDIS_LEASE_SECS=1", queue.url());
    let words = format!("crawl tree {}{} {redis}", site.url("/"), flags("-O", &feeds));
    let mut child = folder.spawn(&words);
    site.wait_for("/a");
    wait_until(|| folder.read("out.jsonl.partial").ends_with('\n'));
    child.kill().and_then(|()| child.wait()).unwrap();
    all_hold(&folder, &feeds, &["/old"]);
    site.pages(&["/a"]);
    folder.run(&words).ok();
    all_hold(&folder, &feeds, &["/", "/a"]);
    nothing_is_left_over(&folder, &server, &feeds);
}

#[test]
fn a_link_stays_a_link_and_a_private_file_private() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.pages(&["/"]);
    folder.write("data/real.csv", "title\nold\n");
    folder.write("bystander", "mine");
    std::fs::set_permissions(folder.path("data/real.csv"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("data/real.csv", folder.path("link.csv")).unwrap();
    symlink("../bystander", folder.path("data/real.csv.partial")).unwrap();
    let mode = |name| folder.path(name).metadata().unwrap().permissions().mode() & 0o777;

    let words = format!("tree {} -O link.csv", site.url("/"));
    folder.crawl(&format!("{words} -s EXPECT_MIN_ITEMS=2")).exits(4);
    assert_eq!(mode("data/real.csv.partial"), 0o640);
    folder.crawl(&words).ok();
    assert_eq!((folder.titles("data/real.csv"), mode("data/real.csv")), (vec!["/".into()], 0o640));
    assert!(folder.path("link.csv").is_symlink() && folder.read("bystander") == "mine");
}

#[test]
fn a_table_keeps_its_definition_and_its_rows_too_if_the_new_ones_break_a_rule() {
    let (folder, server) = (Folder::with(&["probe"]), Postgres::start());
    let definition = "CREATE TABLE items (title text PRIMARY KEY, shop text NOT NULL DEFAULT 'ours');
        INSERT INTO items VALUES ('old'); CREATE VIEW names AS SELECT title FROM items";
    folder.sqlite("a.sqlite").execute_batch(&definition.replace("items VALUES", "items (title) VALUES")).unwrap();
    server.sql(&format!("{definition}; CREATE ROLE reader; GRANT SELECT ON items TO reader"));
    let items = [json!({"title": "a", "shop": "theirs"}), json!({"title": "b"}), json!({"title": "c", "price": 1})];
    for feed in ["a.sqlite", &server.url("items")] {
        let twice = serve(&[items[1].clone(), items[1].clone()]);
        folder.crawl(&format!("probe {} -O {feed}", twice.url("/0"))).exits(1).logs("wasmcrawl_partial_items");
        assert_eq!((folder.titles(feed), folder.gathered(feed).len()), (vec!["old".into()], 2));
        folder.crawl(&format!("probe {} -O {feed}", serve(&items).url("/0"))).ok();
        let shops: Vec<_> = folder.rows(feed).iter().map(|row| format!("{} {}", row["title"], row["shop"])).collect();
        assert_eq!(shops, ["a theirs", "b ours", "c ours"]);
    }
    assert_eq!(server.sql("SELECT count(*), has_table_privilege('reader', 'items', 'SELECT') FROM names"), ["3|t"]);
    assert_eq!(folder.sqlite("a.sqlite").query_row("SELECT count(*) FROM names", [], |row| row.get(0)), Ok(3));
}

#[test]
fn a_null_stays_null_in_a_column_that_has_a_default() {
    let (folder, server) = (Folder::with(&["probe"]), Postgres::start());
    server.sql("CREATE TABLE items (title text, stock boolean DEFAULT true, shop text NOT NULL DEFAULT 'ours')");
    let site = serve(&[json!({"title": "a", "stock": null, "shop": null}), json!({"title": "b"})]);
    folder.crawl(&format!("probe {} -O {}", site.url("/0"), server.url("items"))).ok();
    assert_eq!(server.sql("SELECT * FROM items ORDER BY title"), ["a||ours", "b|t|ours"]);
}

#[test]
fn a_job_that_goes_on_with_append_keeps_all_that_the_feed_held() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    let words = format!("tree {}", site.page("/", &["/a"]).pages(&["/a"]).url("/"));
    folder.crawl(&format!("{words} -o a.jsonl")).ok();
    folder.crawl(&format!("{words} -s JOBDIR=job -O a.jsonl -s EXPECT_MIN_ITEMS=3")).exits(4);
    folder.crawl(&format!("{words} -s JOBDIR=job -o a.jsonl")).ok();
    assert_eq!(folder.rows("a.jsonl").len(), 4);
}

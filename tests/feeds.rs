//! Every format of feed, read back.

use std::time::Duration;

use crate::support::*;

/// A chain of pages that makes the probe give these items in order. The last comes late enough to
/// be written apart from the others.
fn serve(items: &[Value]) -> Site {
    let site = Site::new();
    for (number, item) in items.iter().enumerate() {
        let is_last = number + 1 == items.len();
        let body = json!({"item": item, "requests": if is_last { json!([]) } else { json!([{"url": format!("/{}", number + 1)}]) }}).to_string();
        site.answer(&format!("/{number}"), move |_| {
            std::thread::sleep(Duration::from_millis(if is_last { 200 } else { 0 }));
            reply(200, &["Content-Type: application/json"], &body)
        });
    }
    site
}

#[test]
fn every_format_holds_every_field_and_appends() {
    let [big, fine]: [Value; 2] =
        serde_json::from_str("[123456789012345678901234567890, 0.12345678901234567]").unwrap();
    let items = [
        json!({"text": "é \"q\", <a>&amp;]]>\r\n\t'); DROP TABLE items;--\\N", "changes": 1, "grows": 1, "phone": "+44 20 7946 0958", "never": null}),
        json!({"text": "-5", "changes": 2.5, "grows": 2.5, "nested": {"a": [1, null]}, "a \"b\"; <c>": "odd name", "big": big}),
        json!({"changes": "three", "grows": -3, "late": 9_007_199_254_740_993_u64, "fine": fine}),
    ];
    let (site, folder, server) = (serve(&items), Folder::with(&["probe"]), Postgres::start());
    let (mut feeds, expected): (_, Vec<_>) = (every_feed(&server, "out"), items.iter().map(as_row).collect());
    for _ in 0..2 {
        let run = folder
            .crawl(&format!("probe {}{}", site.url("/0"), flags("-O", &feeds)))
            .ok()
            .counts("item_scraped_count", 3);
        assert!(!run.log.contains("hunter2"), "{}", run.log);
        feeds.iter().for_each(|feed| assert_eq!(folder.rows(feed), expected, "{feed}"));
    }

    folder
        .crawl(&format!("probe {} -o out.parquet", site.url("/0")))
        .exits(1)
        .logs("cannot be appended to")
        .counts("downloader/request_count", 0);
    feeds.retain(|feed| feed != "out.parquet");
    let more = json!({"new": "x", "text": "y"});
    folder.crawl(&format!("probe {}{}", serve(std::slice::from_ref(&more)).url("/0"), flags("-o", &feeds))).ok();
    feeds.iter().for_each(|feed| assert_eq!(folder.rows(feed), [&expected[..], &[as_row(&more)]].concat(), "{feed}"));
}

#[test]
fn a_failed_crawl_keeps_every_old_feed_and_an_empty_one_empties_it() {
    let (site, folder, server) = (Site::new(), Folder::with(&["tree", "shop"]), Postgres::start());
    let feeds = every_feed(&server, "out");
    site.pages(&["/"]);
    for (words, code, count) in [("tree", "/", 0, 1), ("tree", "/gone", 1, 1), ("shop", "/", 0, 0)]
        .map(|(spider, path, code, count)| (format!("{spider} {}", site.url(path)), code, count))
    {
        folder.crawl(&(words + &flags("-O", &feeds))).exits(code);
        feeds.iter().for_each(|feed| assert_eq!(folder.rows(feed).len(), count, "{feed}"));
    }
}

#[test]
fn a_file_is_appended_to_as_people_save_it_or_left_alone() {
    let (site, folder) = (serve(&[json!({"b": "=1+1", "a": "2"})]), Folder::with(&["probe"]));
    for (name, old, new) in [
        ("a.csv", "\u{FEFF}a;b\r\n1;x\r\n\r\n", "\u{FEFF}a;b\r\n1;x\r\n\r\n2;'=1+1\r\n"),
        ("b.csv", "a\n1", "a,b\n1,\n2,'=1+1\n"),
        ("a.json", "\u{FEFF}[\r\n {}\r\n]\r\n\r\n", "\u{FEFF}[\r\n {},\n{\"b\":\"=1+1\",\"a\":\"2\"}\n]\n"),
        ("b.json", " [ ] ", " [\n{\"b\":\"=1+1\",\"a\":\"2\"}\n]\n"),
        ("d.csv", "a| b\n1|x\n", "a| b\n1|x\n2|'=1+1\n"),
        ("e.csv", "Prices,,\na,b,c\n", ""),
        ("a.jsonl", "{}\n{\"a\":", ""),
        ("c.json", "[{},", ""),
        ("c.csv", "a,b\n1,\"x", ""),
        ("a.xml", "<other/>", ""),
        ("a.sqlite", "not a database, but long enough to be looked at", ""),
        ("a.jsonl.gz", "{}\n", ""),
    ] {
        folder.write(name, old);
        folder.crawl(&format!("probe {} -o {name}", site.url("/0"))).exits(i32::from(new.is_empty()));
        assert_eq!(folder.read(name), if new.is_empty() { old } else { new });
    }
}

#[test]
fn settings_name_feeds_and_their_fields() {
    let (site, folder) = (serve(&[json!({"a": 1, "b": 2, "c": 3})]), Folder::with(&["probe"]));
    let feeds = "[FEEDS]\n'%(name)s.txt' = { format = 'csv' }\n'own.jsonl' = { fields = ['b'], overwrite = true }";
    folder.write("wasmcrawl.toml", format!("FEED_EXPORT_FIELDS = ['c', 'none', 'a']\n{feeds}"));
    assert_eq!(
        folder.crawl(&format!("probe {}", site.url("/0"))).ok().logs("IN NO ITEM, but named in the settings: none").out,
        ""
    );
    assert_eq!([folder.read("probe.txt"), folder.read("own.jsonl")], ["c,none,a\r\n3,,1\r\n", "{\"b\":2}\n"]);
    assert_eq!(folder.crawl(&format!("probe {} -o -:csv", site.url("/0"))).ok().out, folder.read("probe.txt"));
    assert!(!folder.run("settings -s FEEDS=postgres://u:hunter2@localhost/d").ok().out.contains("hunter2"));
}

#[test]
fn a_full_disk_leaves_a_valid_file_and_a_true_count() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.numbered(3000);
    folder.crawl(&format!("tree {} -s CLOSESPIDER_PAGECOUNT=1", site.url("/n?0"))).ok();
    for feed in ["a.jsonl", "a.json", "a.csv", "a.xml", "a.sqlite"] {
        folder
            .run_after(
                "trap '' XFSZ; ulimit -f 600",
                &format!(
                    "crawl tree {} -O {feed} --stats-file s.json",
                    site.url_on(&format!("{}localhost", "long.".repeat(40)), "/n?0")
                ),
            )
            .exits(1)
            .logs("cannot write to");
        let stats: Value = serde_json::from_str(&folder.read("s.json")).unwrap();
        assert_eq!(stats["item_scraped_count"], folder.rows(feed).len(), "{feed}");
    }
}

#[test]
fn a_lost_database_ends_the_crawl() {
    let (site, folder, server) = (Site::new(), Folder::with(&["tree"]), std::sync::Arc::new(Postgres::start()));
    let (url, held) = (server.url("items"), std::sync::Arc::downgrade(&server));
    site.answer("/", move |_| {
        held.upgrade().unwrap().stop();
        page("/", &[])
    });
    let words = format!("tree {} -o {url}", site.url("/"));
    folder.crawl(&words).exits(1).logs("cannot write to postgres://127.0.0.1").counts("item_scraped_count", 0);
    folder.crawl(&words).exits(1).counts("downloader/request_count", 0);
}

#[test]
fn names_that_a_database_would_refuse_or_confuse_get_columns_of_their_own() {
    let item = json!({"oid": 1, "ctid": 2, "a": 3, "A": 4, "": 5, "x".repeat(70): 6, "x".repeat(71): 7});
    let (site, folder, server) = (serve(&[item]), Folder::with(&["probe"]), Postgres::start());
    for feed in ["a.sqlite", &server.url("items")] {
        (0..2).for_each(|_| _ = folder.crawl(&format!("probe {} -o {feed}", site.url("/0"))).ok());
        let rows = folder.rows(feed);
        assert_eq!((rows[0].len(), &rows[0]), (7, &rows[1]));
    }
}

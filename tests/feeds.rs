//! Every format of feed, read back.

use crate::support::*;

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
fn no_amount_of_white_space_hides_a_files_old_items() {
    let (site, folder) = (serve(&[json!({"title": "new"})]), Folder::with(&["probe"]));
    let files = [
        ("a.jsonl", "{\"title\":\"old\"}\n"),
        ("a.json", "[{\"title\":\"old\"}]"),
        ("a.csv", "title\nold\n"),
        ("a.xml", "<items><item><title>old</title></item></items>"),
    ];
    files.iter().for_each(|(name, old)| folder.write(name, "\n".repeat(10_000) + old));
    folder.crawl(&format!("probe {}{}", site.url("/0"), flags("-o", &files.map(|(name, _)| name.into())))).ok();
    files.iter().for_each(|(name, _)| assert_eq!(folder.titles(name), ["old", "new"], "{name}"));
}

#[test]
fn utf_8_sig_begins_a_csv_file_with_one_byte_order_mark() {
    let (site, folder) = (serve(&[json!({"a": "é"}), json!({"b": 1})]), Folder::with(&["probe"]));
    let words = format!("probe {} -s FEED_EXPORT_ENCODING=utf-8-sig -o a.csv -O b.csv -o -:csv", site.url("/0"));
    let (header, rows) = ("\u{FEFF}a,b\r\n", "é,\r\n,1\r\n");
    folder.crawl(&words).ok();
    assert_eq!(folder.crawl(&words).ok().out, [header, rows].concat());
    assert_eq!([folder.read("a.csv"), folder.read("b.csv")], [[header, rows, rows].concat(), [header, rows].concat()]);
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

//! The feeds of a Scrapy project, which is in `project`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::building::travelled;
use crate::support::*;

const GZIP: &str = "scrapy.extensions.postprocessing.GzipPlugin";

fn own(name: &str) -> PathBuf {
    Path::new(ROOT).join("tests/scrapy_projects/feeds").join(name)
}

fn files_in(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = folder.read_dir().unwrap().flatten().filter(|entry| entry.path().is_file());
    files.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

fn project() -> Folder {
    let folder = Folder::empty();
    files_in(&own("project")).iter().for_each(|(name, content)| folder.write(name, content));
    // The first run may compile the interpreter, which no test should be timing.
    folder.run("list").ok();
    folder
}

fn one_page() -> Site {
    let site = Site::new();
    site.pages(&["/"]);
    site
}

fn crawling(spider: &str, url: &str) -> String {
    format!("crawl {spider} -a site={url} -s ALLOW_PRIVATE_HOSTS=127.0.0.1")
}

/// Asserts that the exporter `Numbering` was given each of so many books once, and wrote one document.
#[track_caller]
fn assert_numbered(document: &str, count: usize) {
    let document: Value = serde_json::from_str(document).unwrap();
    let features = document["features"].as_array().unwrap();
    let mut titles: Vec<_> = features.iter().map(|feature| feature["title"].as_str().unwrap()).collect();
    titles.sort();
    titles.dedup();
    assert_eq!((features.len(), titles.len()), (count, count));
    for (number, feature) in (1..).zip(features) {
        assert_eq!((&feature["number"], &feature["class"]), (&json!(number), &json!("Book")));
    }
}

#[track_caller]
fn assert_books(rows: &[Row], count: usize) {
    assert_eq!(lost_and_repeated(rows, "title", count), (0, 0));
    assert!(rows.iter().all(|row| row["day"] == "2020-01-02 00:00:00" && row["tags"] == "a,b"), "{:?}", rows[0]);
}

#[test]
fn every_option_gives_the_bytes_that_scrapy_writes() {
    let (folder, site) = (project(), one_page());
    let run = folder.run(&crawling("options", &site.url("/"))).ok();
    let (written, expected) = (files_in(&folder.path("out")), files_in(&own("expected")));
    assert_eq!(Vec::from_iter(written.keys()), Vec::from_iter(expected.keys()));
    for (name, content) in expected {
        assert_eq!(written[&name].escape_ascii().to_string(), content.escape_ascii().to_string(), "{name}");
    }
    assert!(!run.log.contains("IN NO ITEM"), "{}", run.log);
}

#[test]
fn appending_keeps_each_file_valid_or_is_refused() {
    let (folder, site) = (project(), one_page());
    let words = crawling("varied", &site.url("/"));
    let feeds =
        format!(r#"-o a.json -o a.xml -o a.sqlite -o a.txt -s FEEDS={{"a.csv.gz":{{"postprocessing":["{GZIP}"]}}}}"#);
    folder.run(&format!("{words} {feeds} -o a.geo -o a.parquet")).ok();
    folder.run(&format!("{words} {feeds}")).ok();
    let array: Vec<Value> = serde_json::from_str(&folder.read("a.json").replace("NaN", "null")).unwrap();
    assert_eq!(array.len(), 10);
    assert_eq!(["a.csv.gz", "a.sqlite", "a.parquet"].map(|feed| folder.rows(feed).len()), [10, 10, 5]);
    assert_eq!(["<items>", "<item>", "</items>"].map(|tag| folder.read("a.xml").matches(tag).count()), [1, 10, 1]);
    assert_eq!(folder.read("a.txt"), fs::read_to_string(own("expected/plain.txt")).unwrap().repeat(2));

    let (document, pages) = (folder.read("a.geo"), site.count());
    folder.run(&format!("{words} -o a.geo")).exits(1).logs("-O");
    assert_eq!((folder.read("a.geo"), site.count()), (document, pages));
}

#[test]
fn awkward_items_spoil_no_file_and_are_never_lost_silently() {
    let (folder, site) = (project(), one_page());
    let words = crawling("awkward", &site.url("/"));
    let run = folder.run(&format!("{words} -O a.csv -O a.xml -O a.jsonl")).exits(3).logs("a.jsonl: TypeError");
    let rows = "title,late field,raw\r\nfirst,,\r\n'=1+1,\x0b,\r\nbytes,,x\r\nunpicklable,,dict_values([1])\r\n";
    assert_eq!(folder.read("a.csv"), rows, "{}", run.log);
    assert_eq!(folder.titles("a.xml").len(), 4);
    assert!(!folder.titles("a.jsonl").contains(&"bytes".into()));

    folder.run(&format!("{words} -O a.jsonl")).exits(3).logs("bytes is not JSON serializable");
    assert_eq!(folder.titles("a.jsonl").len(), 2);
    assert_eq!(folder.run(&words).ok().items().len(), 4);

    folder.run(&format!("{words} -O b.csv -s FEED_EXPORT_ENCODING=latin1")).exits(3).logs("late field").logs("pickled");
    assert_eq!(folder.read("b.csv"), "title\r\nfirst\r\n'=1+1\r\nbytes\r\n");
}

#[test]
fn a_filter_that_takes_nothing_still_replaces_and_an_exporter_that_always_fails_does_not() {
    let (folder, site) = (project(), one_page());
    let words = crawling("varied", &site.url("/"));
    let feeds = r#"{"a.jsonl":{"item_classes":["scrapy.Spider"],"overwrite":true},
        "b.jsonl":{"item_classes":["scrapy.Spider"],"overwrite":true,"store_empty":false}}"#;
    ["a.jsonl", "b.jsonl", "c"].iter().for_each(|name| folder.write(name, "{}\n"));
    folder.run(&format!("{words} -s FEEDS={}", feeds.split_whitespace().collect::<String>())).ok();
    let failing = r#"{"c":{"format":"jsonl","encoding":"ascii","item_classes":["parts.Book"],"overwrite":true}}"#;
    folder.run(&format!("{words} -s FEEDS={failing}")).exits(1).logs("every item");
    assert_eq!(["a.jsonl", "b.jsonl", "c"].map(|name| folder.read(name)), ["", "{}\n", "{}\n"]);
}

#[test]
fn what_cannot_be_kept_is_refused_before_the_first_request() {
    let (folder, site) = (project(), one_page());
    for (flags, cure) in [
        ("-o gs://key:secret@bucket/a.json", "-O"),
        ("-o s3://key:secret@bucket/a.json", "AWS_ACCESS_KEY_ID"),
        (r#"-o a.json -s FEED_STORAGES={"":"parts.Upper"}"#, "FEED_STORAGES"),
        (r#"-o a.csv -s FEED_EXPORTERS={"csv":null}"#, "FILE:csv"),
        ("-o a.unknown", "geo"),
        ("-o %(nothing)s.json", "attribute"),
        ("-o a.json -s FEED_EXPORT_BATCH_ITEM_COUNT=2", "%(batch_id)d"),
        ("-o %(batch_id)d.json -s FEED_EXPORT_BATCH_ITEM_COUNT=2 -s JOBDIR=job1", "-O"),
        ("-o a.txt -s JOBDIR=job2", "-O"),
        (r#"-s FEEDS={"a.sqlite":{"item_classes":["parts.Book"]}} -s JOBDIR=job3"#, "write a file"),
        (r#"-s FEEDS={"a.csv":{"postprocessing":["scrapy.extensions.postprocessing.Bz2Plugin"]}}"#, "GzipPlugin"),
    ] {
        let run = folder.run(&format!("{} {flags}", crawling("varied", &site.url("/")))).exits(1).logs(cure);
        assert!(!run.log.contains("secret"), "{}", run.log);
    }
    assert_eq!(site.count(), 0);
}

#[test]
fn a_killed_job_gives_every_feed_each_item_once() {
    let (folder, site) = (project(), Site::new());
    site.numbered(300);
    let batches = r#"-s FEEDS={"part%(batch_id)d-%(time)s.csv":{"batch_item_count":70,"overwrite":true}}"#;
    let job = format!("{} -s JOBDIR=job -s FEED_EXPORT_INDENT=2", crawling("numbered", &site.url("/n?0")));
    let words = format!("{job} -o a.csv -o a.json -o a.xml -o a.jsonl -o a.sqlite -O a.geo {batches}");
    for (pages, stop) in [(60, "KILL"), (120, "INT"), (200, "KILL")] {
        let run = folder.spawn(&format!("{words} -s DOWNLOAD_DELAY=0.01"));
        wait_until(|| site.count() >= pages);
        signal(&run, stop);
        run.wait_with_output().unwrap();
    }
    folder.run(&words).ok();
    // This feed was not known when the items were scraped.
    folder.run(&format!("{job} -O late.csv")).ok();
    ["a.csv", "late.csv"].iter().for_each(|feed| assert_books(&folder.rows(feed), 300));
    for feed in ["a.json", "a.jsonl", "a.sqlite"] {
        assert_eq!(lost_and_repeated(&folder.rows(feed), "title", 300), (0, 0), "{feed}");
    }
    assert_eq!(folder.read("a.xml").matches("  <item>\n").count(), 300);
    assert_numbered(&folder.read("a.geo"), 300);
    let names: Vec<_> = files_in(&folder.path("")).into_keys().collect();
    let parts: Vec<_> = names.iter().filter(|name| name.starts_with("part") && name.contains('-')).collect();
    let parts: Vec<_> = parts.into_iter().map(|name| folder.rows(name)).collect();
    assert_eq!(Vec::from_iter(parts.iter().map(Vec::len)), [70, 70, 70, 70, 20]);
    assert_books(&parts.concat(), 300);
    assert!(!names.iter().any(|name| name.contains(".before-") || name.ends_with(".partial")), "{names:?}");
}

#[test]
fn a_collector_renders_the_items_of_workers_that_have_no_feed() {
    let (folder, site, server) = (project(), Site::new(), Redis::start(""));
    site.numbered(200);
    let words = format!("{} -s REDIS_URL={}", crawling("numbered", &site.url("/n?0")), server.url());
    folder.run(&format!("{words} -s CLOSESPIDER_PAGECOUNT=50")).ok();
    folder.run(&format!("{words} -O a.csv -O a.geo")).ok();
    assert_books(&folder.rows("a.csv"), 200);
    assert_numbered(&folder.read("a.geo"), 200);
}

#[test]
fn an_exporter_outlives_the_instance_that_it_ran_in() {
    let (folder, site) = (project(), Site::new());
    site.numbered(40);
    let flags = "-a endless_at=30 -s PLUGIN_TIMEOUT=10 -s DOWNLOAD_DELAY=0.02 -O a.geo -O -:geo";
    let run = folder.run(&format!("{} {flags}", crawling("numbered", &site.url("/n?0")))).exits(3);
    assert_numbered(&folder.read("a.geo"), 39);
    assert_numbered(&run.out, 39);
}

#[test]
fn a_feed_that_is_behind_never_waits_for_a_callback_that_waits_for_the_store() {
    let (folder, site) = (project(), Site::new());
    site.numbered(100);
    let flags = "-a padding=300000 -s JOBDIR=job -s CONCURRENT_REQUESTS_PER_DOMAIN=16 -O a.csv";
    let mut run = folder.spawn(&format!("{} {flags}", crawling("numbered", &site.url("/n?0"))));
    wait_until(|| run.try_wait().unwrap().is_some());
    assert_books(&folder.rows("a.csv"), 100);
}

#[test]
fn a_wasm_file_names_no_file_and_takes_over_no_format() {
    let (folder, site) = (project(), one_page());
    let settings = "import spiders\nfrom settings import *\nFEED_EXPORTERS['xml'] = 'parts.Text'\nFEED_URI = 'own'\n";
    folder.write("shop.py", settings);
    folder.write("scrapy.cfg", "[settings]\ndefault = shop\n");
    let elsewhere = travelled(&folder, "shop.wasm");
    let words = crawling("shop.wasm:options", &site.url("/"));
    elsewhere.run(&format!("{words} -O a.xml")).exits(1).logs("from its folder");
    elsewhere.run(&format!("{words} -O %(shelf)s.csv")).exits(1);
    elsewhere.run(&format!("{words} -O a.csv -O a.geo")).ok();
    let mut written = files_in(&elsewhere.path(""));
    written.remove("shop.wasm");
    let expected = files_in(&own("expected"));
    assert!(written.values().eq([&expected["plain.csv"], &expected["plain.geo"]]), "{:?}", written.keys());
    assert!(!elsewhere.path("out").exists());
}

//! Feeds, pipes and signals.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command};
use std::sync::{Arc, Barrier};

use crate::support::*;

#[test]
fn small_o_appends_and_capital_o_replaces() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.pages(&["/"]);
    let line = format!("{}\n", json!({"url": site.url("/"), "title": "/"}));
    folder.write("old.jsonl", "{\"unended\":1}");
    folder.write("new/tree.txt", "replace me\n");
    let run = folder.crawl(&format!("tree {} -o old.jsonl -O new/%(name)s.txt:jsonl", site.url("/"))).ok();
    assert_eq!(
        (run.out, folder.read("old.jsonl"), folder.read("new/tree.txt")),
        (String::new(), format!("{{\"unended\":1}}\n{line}"), line)
    );
}

#[test]
fn a_feed_that_cannot_be_written_fails_before_the_first_request() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    folder.crawl(&format!("tree {} -o wasmcrawl.toml/items.jsonl", site.url("/"))).exits(1).logs("cannot write to");
    folder.crawl(&format!("tree {} -o a.jsonl -O ./a.jsonl", site.url("/"))).exits(1).logs("another crawl or feed");
    folder.crawl(&format!("tree {} -o items.docx", site.url("/"))).exits(2).logs(".jsonl");
    assert!(site.hits().is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_fails_the_crawl_with_a_true_count() {
    let site = Site::new();
    site.pages(&["/"]);
    crawl("tree", &format!("{} -o /dev/full:jsonl", site.url("/")))
        .exits(1)
        .logs("No space left")
        .counts("item_scraped_count", 0);
}

fn start(folder: &Folder, words: &str) -> Child {
    folder.spawn(&format!("crawl tree {words} --stats-file stats.json"))
}

fn finish_reason(folder: &Folder) -> Value {
    serde_json::from_str::<Value>(&folder.read("stats.json")).unwrap()["finish_reason"].clone()
}

#[test]
fn a_closed_pipe_ends_an_endless_crawl_quietly() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.answer("/p", |hit| page("p", &[&format!("/p?{}", hit.path[3..].parse::<u64>().unwrap() + 1)]));
    let mut child = start(&folder, &format!("{} -L WARNING", site.url("/p?0")));
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    assert_eq!(Run::of(child.wait_with_output().unwrap()).ok().log, "");
    assert_eq!(finish_reason(&folder), "pipe_closed");
}

/// Signals the crawl, and waits until it has heard.
fn stop_gently(child: &mut Child, name: &str) {
    signal(child, name);
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("Finishing the requests in flight")));
}

#[test]
fn the_first_signal_finishes_what_is_in_flight() {
    for (name, code) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let (site, folder) = (Site::new(), Folder::with(&["tree"]));
        let gate = Arc::new(Barrier::new(2));
        let held = gate.clone();
        site.page("/", &["/slow"]).pages(&["/never"]).answer("/slow", move |_| {
            held.wait();
            page("/slow", &["/never"])
        });
        let mut child = start(&folder, &site.url("/"));
        site.wait_for("/slow");
        stop_gently(&mut child, name);
        gate.wait();
        Run::of(child.wait_with_output().unwrap()).exits(code).titled(&["/", "/slow"]);
        assert_eq!(finish_reason(&folder), "shutdown");
    }
}

#[test]
fn the_second_signal_quits_and_keeps_what_was_scraped() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.page("/", &["/stuck"]).stream("/stuck", hang);
    let mut child = start(&folder, &site.url("/"));
    site.wait_for("/stuck");
    stop_gently(&mut child, "INT");
    signal(&child, "INT");
    Run::of(child.wait_with_output().unwrap()).exits(130).titled(&["/"]);
    assert_eq!(finish_reason(&folder), "shutdown");
}

#[test]
fn an_ignored_hangup_stays_ignored() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    let id_file = folder.path("id");
    site.page("/", &["/hangs-up"]).pages(&["/after"]).answer("/hangs-up", move |_| {
        let id = std::fs::read_to_string(&id_file).unwrap();
        assert!(Command::new("sh").args(["-c", &format!("kill -s HUP {id}")]).status().unwrap().success());
        page("/hangs-up", &["/after"])
    });
    let run = folder.run_after("trap '' HUP; echo $$ > id", &format!("crawl tree {}", site.url("/")));
    run.ok().titled(&["/", "/hangs-up", "/after"]);
}

#[test]
fn the_second_signal_leaves_a_pipe_that_nobody_reads_and_still_closes_the_files() {
    let (site, folder) = (Site::new(), Folder::with(&["probe"]));
    site.json("/", json!({"item": {"title": "x".repeat(1 << 20)}, "requests": [{"url": "/late"}]}));
    site.json("/late", json!({"item": {"title": "late"}, "requests": [{"url": "/stuck"}]})).stream("/stuck", hang);
    let words = format!("crawl probe {} -o - -o a.parquet -o a.json --stats-file stats.json", site.url("/"));
    let mut child = folder.spawn(&words);
    site.wait_for("/stuck");
    stop_gently(&mut child, "INT");
    signal(&child, "INT");
    wait_until(|| child.try_wait().unwrap().is_some());
    assert_eq!((child.wait().unwrap().code(), finish_reason(&folder)), (Some(130), json!("shutdown")));
    assert_eq!([folder.rows("a.parquet").len(), folder.rows("a.json").len()], [2, 2]);
}

#[test]
fn a_piped_log_is_plain_lines_with_the_spiders_name() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.page("/", &["/missing"]);
    let run = folder
        .crawl(&format!("tree {} -L debug", site.url("/")))
        .ok()
        .logs("DEBUG: 200 from GET")
        .logs("1 not fetched: HTTP status 404");
    assert!(run.log.lines().all(|line| line.contains(" [tree] ") && !line.contains(['\x1b', '\r'])), "{}", run.log);
    assert_eq!(folder.crawl(&format!("tree {} --logfile crawl.log", site.url("/"))).ok().log, "");
    assert!(folder.read("crawl.log").contains("[tree] INFO: finished after"));
}

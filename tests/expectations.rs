//! The `EXPECT_*` settings.

use crate::support::*;

/// Four pages, of which three have titles, and one link that is gone.
fn site() -> Site {
    let site = Site::new();
    site.robots("User-agent: *\nDisallow: /shut")
        .page("/", &["/a", "/b", "/untitled", "/gone", "/shut", "mailto:a@b.test"]);
    site.pages(&["/a", "/b"]).raw("/untitled", reply(200, &[], "<p>"));
    site
}

#[test]
fn each_gate_passes_at_its_figure_and_fails_past_it() {
    let (site, folder) = (site(), Folder::with(&["tree"]));
    for (name, at, past, figure) in [
        ("EXPECT_MIN_ITEMS", "4", "5", "is 4"),
        ("EXPECT_FIELDS", r#"{"title":0.75}"#, r#"{"url":1,"title":"76%"}"#, "3 of 4"),
        ("EXPECT_FIELDS", r#"{"price":0}"#, r#"{"price":0.01}"#, "0 of 4"),
        ("EXPECT_MAX_FAILED", "1", "0", "1 of 5"),
        ("EXPECT_MAX_FAILED", "0.2", "19%", "1 of 5"),
    ] {
        let crawl = |value| folder.crawl(&format!("tree {} -L ERROR -s {name}={value}", site.url("/")));
        crawl(at).ok();
        assert_eq!(crawl(past).exits(4).logs(name).logs(figure).log.lines().count(), 1);
    }
    folder.run("crawl tree -s EXPECT_FIELDS={\"title\":90}").logs("a share for \"title\"");
}

#[test]
fn a_job_is_judged_on_all_its_runs_until_it_passes() {
    let server = Redis::start("");
    for keeping in ["JOBDIR=job".into(), format!("REDIS_URL={}", server.url())] {
        let (site, folder) = (site(), Folder::with(&["tree"]));
        let words = format!("tree {} -s {keeping} -o a.jsonl -s EXPECT_MAX_FAILED=0", site.url("/"));
        for _ in 0..2 {
            folder.crawl(&words).exits(4).logs("1 of 5").logs("1 not fetched: HTTP status 404");
        }
        site.pages(&["/gone"]);
        let run = folder.crawl(&format!("{words} --retry-failed -s EXPECT_MIN_ITEMS=5")).ok();
        assert!(!run.log.contains("status 404"), "{}", run.log);
        assert_eq!(folder.rows("a.jsonl").len(), 5);
    }
}

#[test]
fn the_summary_of_a_job_has_what_its_earlier_runs_missed() {
    let (site, folder) = (site(), Folder::with(&["tree"]));
    site.page("/", &["/gone", "mailto:a@b.test", "/a", "/b"]);
    let words = format!("tree {} -s JOBDIR=job -o a.jsonl -s CONCURRENT_REQUESTS=1", site.url("/"));
    folder.crawl(&format!("{words} -s CLOSESPIDER_ITEMCOUNT=2")).ok();
    folder
        .crawl(&words)
        .ok()
        .logs("1 not fetched: HTTP status 404")
        .logs("1 not fetched: not http or https")
        .logs("3 items");
}

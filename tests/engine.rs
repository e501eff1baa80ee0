//! Order, duplicates, depth and politeness.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use crate::support::*;

#[test]
fn requests_go_by_priority_and_then_in_order() {
    let site = Site::new();
    site.json("/", json!({"requests": [{"url": "/low", "priority": -1}, {"url": "/a"}, {"url": "/high", "priority": 5}, {"url": "/b"}]}));
    crawl("probe", &format!("{} -s CONCURRENT_REQUESTS=1", site.url("/"))).ok();
    assert_eq!(site.paths(), ["/", "/high", "/a", "/b", "/low"]);
}

#[test]
fn depth_limits_and_orders_the_crawl() {
    let site = Site::new();
    site.page("/", &["/1", "/other"]).page("/1", &["/2"]).page("/2", &["/3"]).pages(&["/3", "/other"]);
    let words = format!("{} -s DEPTH_LIMIT=2 -s DEPTH_PRIORITY=-1 -s CONCURRENT_REQUESTS=1", site.url("/"));
    crawl("tree", &words).ok().counts("request_depth_max", 2).counts("refused/too_deep", 1);
    assert_eq!(site.paths(), ["/", "/1", "/2", "/other"]);
}

#[test]
fn duplicates_are_told_by_method_url_and_body() {
    let site = Site::new();
    let post = |body| json!({"url": "/p?a=1&b=2", "method": "POST", "body": body});
    let requests = json!([{"url": "/p?a=1&b=2"}, {"url": "/p?b=2&a=1#x"}, post("1"), post("2"), post("1"), {"url": "/p?a=1&b=2", "flags": ["dont_filter"]}]);
    site.json("/", json!({"requests": requests})).pages(&["/p"]);
    crawl("probe", &site.url("/")).ok().counts("dupefilter/filtered", 2);
    let mut sent: Vec<_> = site.hits_on("/p?a=1&b=2").into_iter().map(|hit| hit.method + &hit.body).collect();
    sent.sort();
    assert_eq!(sent, ["GET", "GET", "POST1", "POST2"]);
}

#[test]
fn a_host_gets_as_many_requests_at_once_as_its_setting_says() {
    let site = Site::new();
    let (open, most, barrier) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)), Barrier::new(3));
    let seen = most.clone();
    site.page("/", &["/p?1", "/p?2", "/p?3", "/p?4", "/p?5", "/p?6"]).answer("/p", move |_| {
        seen.fetch_max(open.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        barrier.wait();
        open.fetch_sub(1, Ordering::SeqCst);
        page("p", &[])
    });
    crawl("tree", &format!("{} -s CONCURRENT_REQUESTS_PER_DOMAIN=3", site.url("/")))
        .ok()
        .counts("item_scraped_count", 7);
    assert_eq!(most.load(Ordering::SeqCst), 3);
}

#[test]
fn a_host_that_never_answers_holds_up_no_other() {
    let (site, slow) = (Site::new(), Site::new());
    let stuck: Vec<_> = (0..8).map(|n| slow.url_on("slow.localhost", &format!("/p?{n}"))).collect();
    site.page("/", &stuck.iter().map(String::as_str).chain(["/1"]).collect::<Vec<_>>())
        .page("/1", &["/2"])
        .pages(&["/2"]);
    let quick = site.clone();
    slow.answer("/p", move |_| {
        quick.wait_for("/2");
        page("slow", &[])
    });
    let words =
        format!("{} -s ALLOW_PRIVATE_HOSTS=slow.localhost -s CONCURRENT_REQUESTS=4 -s RETRY_TIMES=0", site.url("/"));
    crawl("tree", &words).ok().counts("item_scraped_count", 11);
}

/// From the first request to the last. A busy machine can only make it longer, but for the lag of
/// the first, so tests allow for that and set no upper bound.
fn span(site: &Site) -> Duration {
    let hits = site.hits();
    hits[hits.len() - 1].at - hits[0].at
}

#[test]
fn the_defaults_are_polite() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    folder.write("wasmcrawl.toml", "");
    site.robots("User-agent: *\nDisallow: /shut").page("/", &["/shut", "/a", "/b"]).pages(&["/shut", "/a", "/b"]);
    folder.crawl(&format!("tree {}", site.url("/"))).ok().titled(&["/", "/a", "/b"]).counts("robotstxt/forbidden", 1);
    assert_eq!(site.hits()[0].path, "/robots.txt");
    assert!(site.hits()[0].header("user-agent").unwrap().starts_with("wasmcrawl/"));
    assert!(site.hits()[2].at - site.hits()[1].at > Duration::from_millis(50), "autothrottle starts slowly");
}

#[test]
fn the_download_delay_spaces_requests() {
    let site = Site::new();
    site.page("/", &["/p?1", "/p?2", "/p?3"]).pages(&["/p"]);
    crawl("tree", &format!("{} -s DOWNLOAD_DELAY=0.25 -s RANDOMIZE_DOWNLOAD_DELAY=false", site.url("/"))).ok();
    assert!(span(&site) >= Duration::from_millis(750));
}

#[test]
fn a_spiders_own_agent_adds_to_the_rules_that_it_obeys() {
    let site = Site::new();
    site.robots("User-agent: wasmcrawl\nDisallow: /a\nUser-agent: wayward\nDisallow: /b")
        .page("/", &["/a", "/b", "/c"])
        .pages(&["/a", "/b", "/c"]);
    crawl("wayward", &format!("{} -a key=k", site.url("/")))
        .ok()
        .titled(&["/", "/c"])
        .logs("own CONCURRENT_REQUESTS_PER_DOMAIN is ignored");
    assert_eq!(site.hits_on("/c")[0].header("user-agent"), Some("Wayward/1.0"));
}

#[test]
fn redirects_retries_compression_and_the_size_limit_work_together() {
    let site = Site::new();
    let gzip = |text: String| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut packer, text.as_bytes()).unwrap();
        reply(200, &["Content-Encoding: gzip"], packer.finish().unwrap())
    };
    site.raw("/", redirect(302, "/home")).in_turn("/home", vec![status(503), gzip(html("home", &["/big"]))]);
    site.raw("/big", gzip(html("big", &[]) + &" ".repeat(100_000)));
    let run = crawl("tree", &format!("{} -s DOWNLOAD_MAXSIZE=64KiB", site.url("/"))).ok().titled(&["home"]);
    run.counts("retry/count", 1).counts("failed/too_large", 1).logs("(see DOWNLOAD_MAXSIZE)");
}

#[test]
fn a_crawl_that_gets_nothing_fails() {
    let site = Site::new();
    let run = crawl("tree", &site.url("/missing"))
        .exits(1)
        .logs("HTTP status 404")
        .logs("no start request got a usable response");
    assert_eq!(run.stats["finish_reason"], "failed");
    crawl("tree", "").exits(1).logs("no start requests");
}

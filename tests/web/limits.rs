use crate::support::*;

fn endless() -> Site {
    let site = Site::new();
    site.answer("/p", |hit| page("p", &[&format!("{}0", hit.path), &format!("{}1", hit.path)]));
    site
}

#[test]
fn each_closespider_limit_ends_an_endless_crawl() {
    let url = endless().url("/p?");
    let run = crawl("tree", &format!("{url} -s CLOSESPIDER_PAGECOUNT=10")).ok().counts("item_scraped_count", 10);
    assert_eq!(run.stats["finish_reason"], "closespider_pagecount");
    crawl("tree", &format!("{url} -s CLOSESPIDER_ITEMCOUNT=5 -s CONCURRENT_REQUESTS=1"))
        .ok()
        .counts("item_scraped_count", 5)
        .logs("reached CLOSESPIDER_ITEMCOUNT");
    let run =
        crawl("tree", &format!("{url} -s CLOSESPIDER_TIMEOUT=2 -s DOWNLOAD_DELAY=3600 -s ROBOTSTXT_OBEY=false")).ok();
    assert_eq!(run.counts("item_scraped_count", 1).stats["finish_reason"], "closespider_timeout");

    let site = Site::new();
    site.page("/", &["/1/panic", "/2/panic", "/3/panic"]).pages(&["/1/panic", "/2/panic", "/3/panic"]);
    let run =
        crawl("rogue", &format!("{} -s CLOSESPIDER_ERRORCOUNT=2 -s CONCURRENT_REQUESTS=1", site.url("/"))).exits(3);
    assert_eq!(run.counts("spider_exceptions/count", 2).stats["finish_reason"], "closespider_errorcount");
}

#[test]
fn the_stats_have_scrapys_keys() {
    let site = Site::new();
    let long = format!("/{}", "x".repeat(200));
    site.page("/", &["/a", "/a", "/missing", &long])
        .in_turn("/a", vec![status(500), page("/a", &["/b"])])
        .pages(&["/b"]);
    let run = crawl("tree", &format!("{} -s DEPTH_STATS_VERBOSE=true -s URLLENGTH_LIMIT=200", site.url("/"))).ok();
    let expected = json!({
        "item_scraped_count": 3, "response_received_count": 5, "downloader/request_count": 6, "downloader/response_status_count/404": 2,
        "scheduler/enqueued": 5, "scheduler/dequeued": 5, "dupefilter/filtered": 1, "retry/count": 1, "httperror/response_ignored_count": 1,
        "request_depth_max": 2, "request_depth_count/0": 1, "request_depth_count/1": 2, "urllength/request_ignored_count": 1, "finish_reason": "finished",
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&run.stats[key], value, "{key}"));
    assert!(
        run.stats["downloader/response_bytes"].as_u64() > Some(400)
            && run.stats["start_time"].as_str() < run.stats["finish_time"].as_str()
    );
}

use std::time::{Duration, SystemTime};

use crate::support::*;

fn with_robots(replies: Vec<Vec<u8>>) -> Run {
    let site = Site::new();
    site.in_turn("/robots.txt", replies).page("/", &["/shut"]).pages(&["/shut"]);
    site.raw("/moved.txt", reply(200, &[], "User-agent: *\nDisallow: /shut"));
    crawl("tree", &format!("{} -s RETRY_TIMES=1", site.url("/")))
}

#[test]
fn a_missing_robots_txt_allows_all_and_an_unreachable_one_nothing() {
    for missing in [
        status(404),
        b"HTTP/1.1 404 X\r\nContent-Length: 9\r\n\r\ncut".to_vec(),
        status(401),
        status(403),
        redirect(302, "/robots.txt"),
        page("not found", &[]),
    ] {
        with_robots(vec![missing]).ok().titled(&["/", "/shut"]);
    }
    for unreachable in [status(500), status(429), Vec::new()] {
        with_robots(vec![unreachable]).exits(1).titled(&[]).logs("robots.txt");
    }
    with_robots(vec![status(503), redirect(301, "/moved.txt")]).ok().titled(&["/"]);
}

#[test]
fn the_start_of_a_huge_robots_txt_is_obeyed() {
    let text = format!(
        "User-agent: *\n{}Disallow: /shut\n{}",
        "# padding\n".repeat(50_000),
        "Disallow: /other\n".repeat(200_000)
    );
    with_robots(vec![reply(200, &[], text)]).ok().titled(&["/"]);
}

#[test]
fn each_origin_has_its_own_robots_txt_fetched_once() {
    let (site, other) = (Site::new(), Site::new());
    site.robots("User-agent: *\nDisallow: /a")
        .page("/", &["/a", "/b", &other.url("/a"), &other.url("/b"), &other.url("/c")])
        .pages(&["/a", "/b"]);
    other.robots("User-agent: *\nDisallow: /b").pages(&["/a", "/b", "/c"]);
    crawl("tree", &format!("{} -s ALLOW_PRIVATE_HOSTS=localhost", site.url("/"))).ok().titled(&["/", "/b", "/a", "/c"]);
    assert_eq!([&site, &other].map(|site| site.hits_on("/robots.txt").len()), [1, 1]);
}

#[test]
fn a_crawl_delay_is_obeyed_unless_it_is_beyond_the_operators_patience() {
    let site = Site::new();
    site.robots("User-agent: *\nCrawl-delay: 0.3").page("/", &["/a", "/b", "/c"]);
    crawl("tree", &site.url("/")).ok();
    assert!(site.hits()[4].at - site.hits()[0].at >= Duration::from_millis(900));
    site.robots("User-agent: *\nCrawl-delay: 3600");
    crawl("tree", &site.url("/")).exits(1).logs("Crawl-delay is 3600 s").logs("DOWNLOAD_MAX_WAIT");
}

#[test]
fn retry_after_pauses_the_whole_host_in_both_its_forms() {
    // The server's clock is a day behind.
    let yesterday = SystemTime::now() - Duration::from_secs(86_400);
    let dated = format!(
        "Retry-After: {}\r\nDate: {}",
        httpdate::fmt_http_date(yesterday + Duration::from_secs(1)),
        httpdate::fmt_http_date(yesterday)
    );
    for header in ["Retry-After: 1", &dated] {
        let site = Site::new();
        site.page("/", &["/busy", "/other"])
            .in_turn("/busy", vec![reply(429, &[header], ""), page("/busy", &[])])
            .pages(&["/other"]);
        crawl("tree", &format!("{} -s CONCURRENT_REQUESTS=1", site.url("/"))).ok().titled(&["/", "/busy", "/other"]);
        assert!(site.hits_on("/other")[0].at - site.hits_on("/busy")[0].at >= Duration::from_secs(1), "{header}");
    }
}

#[test]
fn a_wait_of_a_day_fails_its_request_and_stops_no_other() {
    let site = Site::new();
    site.page("/", &["/busy", "/other"]).raw("/busy", reply(503, &["Retry-After: 86400"], "")).pages(&["/other"]);
    crawl("tree", &format!("{} -s CONCURRENT_REQUESTS=1", site.url("/")))
        .exits(4)
        .titled(&["/", "/other"])
        .logs("Retry-After is 86400 s");
}

#[test]
fn autothrottle_slows_down_for_a_host_under_strain() {
    let site = Site::new();
    site.page("/", &["/busy?1", "/busy?2", "/last"]).raw("/busy", status(503));
    let settings = "-s AUTOTHROTTLE_ENABLED=true -s AUTOTHROTTLE_START_DELAY=0 -s RANDOMIZE_DOWNLOAD_DELAY=false -s RETRY_ENABLED=false";
    crawl("tree", &format!("{} {settings} -s CONCURRENT_REQUESTS=1", site.url("/"))).ok();
    assert!(site.hits_on("/last")[0].at - site.hits_on("/")[0].at >= Duration::from_millis(750));
}

#[test]
fn a_dead_host_is_asked_once_and_reported_by_its_cause() {
    let site = Site::new();
    let dead = |n| format!("http://dead.localhost:{}/{n}", closed_port());
    let url = dead(1);
    site.page("/", &[&url, &format!("{url}2"), "/a"]).pages(&["/a"]);
    let run = crawl("tree", &format!("{} -s ALLOW_PRIVATE_HOSTS=127.0.0.1 -s RETRY_TIMES=0", site.url("/")))
        .ok()
        .titled(&["/", "/a"]);
    run.counts("downloader/exception_count", 1).logs(&format!("2 not fetched: could not connect, such as {url}"));
}

#[test]
fn a_host_that_says_too_many_requests_for_an_hour_is_left_alone() {
    let site = Site::new();
    site.page("/", &["/busy", "/other"]).raw("/busy", reply(429, &["Retry-After: 3600"], ""));
    crawl("tree", &format!("{} -s CONCURRENT_REQUESTS=1", site.url("/"))).exits(4).counts("failed/long_wait", 2);
    assert_eq!(site.paths(), ["/", "/busy"]);
}

#[test]
fn waiting_to_ask_for_robots_txt_again_holds_no_place_and_no_stop() {
    let (site, busy) = (Site::new(), Site::new());
    busy.raw("/robots.txt", reply(503, &["Retry-After: 250"], ""));
    site.page("/", &[&busy.url_on("busy.localhost", "/"), "/a"]).pages(&["/a"]);
    let words = format!(
        "{} -s ALLOW_PRIVATE_HOSTS=127.0.0.1 -s CONCURRENT_REQUESTS=1 -s CLOSESPIDER_ITEMCOUNT=2",
        site.url("/")
    );
    crawl("tree", &words).ok().titled(&["/", "/a"]);
    assert_eq!(busy.hits().len(), 1);
}

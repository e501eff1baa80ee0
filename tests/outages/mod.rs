//! Hosts that go away, come back, hang or stay away.

mod faults;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use wasmcrawl::{Crawl, Lookup, Network, Resolver};

use self::faults::{Fault, Outage, Outages};
use crate::support::*;

const SHORT: Duration = Duration::from_secs(3);
const QUICK_TIMEOUTS: &str = "-s DOWNLOAD_FIRST_BYTE_TIMEOUT=1 -s DOWNLOAD_TIMEOUT=2";

/// Each page links to the next alone, so one that is lost takes the rest with it.
fn in_a_row(count: usize) -> Site {
    let site = Site::new();
    site.answer("/n", move |hit| {
        let number: usize = hit.path[3..].parse().unwrap();
        page(&number.to_string(), &[&format!("/n?{}", (number + 1) % count)])
    });
    site
}

#[track_caller]
fn has_each_once(folder: &Folder, feed: &str, count: usize) {
    let rows = folder.rows(feed);
    assert_eq!((rows.len(), lost_and_repeated(&rows, "title", count)), (count, (0, 0)));
}

fn side_by_side<T: Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    std::thread::scope(|scope| cases.into_iter().for_each(|case| _ = scope.spawn(|| test(case))));
}

#[test]
fn each_kind_of_outage_is_waited_for_and_logged_once() {
    side_by_side(Fault::ALL, |fault| {
        let (site, folder) = (in_a_row(12), Folder::with(&["tree"]));
        Outages::of(&site, &[Outage { after: 6, fault, length: SHORT }]);
        let run = folder.crawl(&format!("tree {} -o a.jsonl {QUICK_TIMEOUTS}", site.url("/n?0"))).ok();
        assert_eq!(folder.rows("a.jsonl").len(), 12, "{fault:?}: {}", run.log);
        has_each_once(&folder, "a.jsonl", 12);
        assert!(run.log.matches("is unavailable").count() <= 1, "{fault:?}: {}", run.log);
    });
}

/// `OUTAGE_SEEDS` asks for more crawls.
#[test]
fn a_crawl_through_random_outages_gives_the_items_of_an_undisturbed_one() {
    const PAGES: usize = 150;
    let site = || {
        let site = Site::new();
        site.numbered(PAGES).robots("User-agent: *\nDisallow: /n?9$");
        site.raw("/n?11", status(500))
            .raw("/n?12", status(403))
            .raw("/n?13", redirect(302, "/moved"))
            .page("/moved", &["/n?53"]);
        site
    };
    let expected = crawl("tree", &site().url("/n?0")).ok().sorted("title");
    assert!((100..PAGES).contains(&expected.len()));
    let seeds: Vec<u64> = (0..std::env::var("OUTAGE_SEEDS").map_or(6, |count| count.parse().unwrap())).collect();
    side_by_side(seeds.chunks(seeds.len().div_ceil(24)), |seeds| {
        seeds.iter().for_each(|&seed| {
            let (mut random, site, folder) = (fastrand::Rng::with_seed(seed), site(), Folder::with(&["tree"]));
            let plan = [(); 4].map(|()| Outage {
                after: random.usize(2..25),
                fault: random.choice(Fault::ALL).unwrap(),
                length: Duration::from_millis(random.u64(100..2500)),
            });
            let (outages, server) = (Outages::of(&site, &plan), (seed % 3 == 2).then(|| Redis::start("")));
            let keeping = match &server {
                Some(server) => format!("-s REDIS_URL={} -s REDIS_LEASE_SECS=2", server.url()),
                None if seed % 3 == 1 => "-s JOBDIR=job".into(),
                None => String::new(),
            };
            let concurrency = random.choice([1, 3, 8]).unwrap();
            let words = format!(
                "crawl tree {} {keeping} {QUICK_TIMEOUTS} -s CONCURRENT_REQUESTS_PER_DOMAIN={concurrency}",
                site.url("/n?0")
            );
            let other_worker = server.as_ref().map(|_| folder.spawn(&words));
            let mut log = folder.run(&format!("{words} -O a.jsonl")).ok().log;
            log.extend(other_worker.map(|worker| Run::of(worker.wait_with_output().unwrap()).ok().log));
            let mut found: Vec<_> = folder.rows("a.jsonl").iter().map(|row| row["title"].clone()).collect();
            found.sort();
            let odd: Vec<_> = found
                .iter()
                .chain(&expected)
                .filter(|title| found.contains(title) != expected.contains(title))
                .collect();
            assert!(found == expected, "seed {seed} differs in {odd:?}, after {plan:?}:\n{log}");
            assert!(outages.have_all_begun());
        });
    });
}

#[test]
fn a_broken_page_on_a_healthy_host_uses_up_its_own_tries_and_no_more() {
    let site = Site::new();
    site.page("/", &["/error", "/forbidden", "/cut", "/a"]).pages(&["/a"]);
    site.raw("/error", status(503)).raw("/forbidden", status(403)).raw("/cut", Vec::new());
    crawl("tree", &site.url("/")).ok().titled(&["/", "/a"]).counts("outage/count", 0);
    assert_eq!(["/error", "/forbidden", "/cut"].map(|path| site.hits_on(path).len()), [3, 1, 3]);
}

#[test]
fn a_page_that_is_busy_or_on_a_flaky_host_gets_more_tries() {
    let (site, flaky) = (Site::new(), ["/a", "/b", "/c"]);
    let after = |path, failures, code| {
        site.in_turn(path, [vec![status(code); failures], vec![page(path, &["/last"])]].concat())
    };
    site.page("/", &["/busy"]);
    after("/busy", 3, 429).pages(&["/last"]);
    crawl("tree", &site.url("/")).ok().titled(&["/", "/busy", "/last"]);
    site.page("/", &flaky);
    flaky.into_iter().for_each(|path| _ = after(path, 1, 502));
    after("/last", 3, 502);
    crawl("tree", &site.url("/")).ok().titled(&["/", "/a", "/b", "/c", "/last"]);
}

#[test]
fn pages_that_pass_through_one_url_for_a_cookie_are_no_outage() {
    let site = Site::new();
    site.intercept(|hit, stream| {
        let answer = match (hit.path.split_once("?back="), hit.header("cookie")) {
            (Some((_, back)), _) => reply(302, &["Set-Cookie: pass=1", &format!("Location: {back}")], ""),
            (None, Some("pass=1")) => page(&hit.path, &[]),
            (None, Some(_)) => redirect(302, &format!("/gate?back={}", hit.path)),
            (None, None) if hit.path == "/" => reply(200, &["Set-Cookie: pass=old"], html("/", &["/a", "/b", "/c"])),
            (None, None) => status(404),
        };
        std::io::Write::write_all(stream, &answer).is_ok()
    });
    crawl("tree", &site.url("/")).ok().titled(&["/", "/a", "/b", "/c"]).counts("outage/count", 0);
}

#[test]
fn a_host_that_stays_away_ends_the_crawl_as_incomplete_and_a_job_goes_on_later() {
    let server = Redis::start("");
    let redis = format!("-s REDIS_URL={}", server.url());
    side_by_side(["-s JOBDIR=job", &redis], |keeping| {
        let (site, folder) = (Site::new(), Folder::with(&["tree"]));
        let outages = Outages::of(site.numbered(80), &[Outage::endless(20, Fault::Refuse)]);
        let words = format!("tree {} {keeping} -o a.jsonl -s DOWNLOAD_MAX_WAIT=1", site.url("/n?0"));
        // The second run has had no reply at all, and knows from the job that the host has worked.
        for _ in 0..2 {
            assert_eq!(folder.crawl(&words).exits(4).logs("DOWNLOAD_MAX_WAIT").stats["finish_reason"], "incomplete");
        }
        outages.end();
        folder.crawl(&words).ok();
        has_each_once(&folder, "a.jsonl", 80);
    });
}

#[test]
fn without_a_job_the_requests_of_a_host_that_stays_away_reach_their_errbacks() {
    let site = Site::new();
    site.json("/", json!({"requests": [{"url": "/a"}, {"url": "/b"}]}));
    Outages::of(&site, &[Outage::endless(2, Fault::Status(503))]);
    let run = crawl("probe", &format!("{} -s DOWNLOAD_MAX_WAIT=1", site.url("/"))).exits(4);
    assert_eq!(run.sorted("cause"), ["host_down"; 2]);
}

#[test]
fn a_job_remembers_a_retry_after_that_is_too_long_to_wait_for() {
    let (site, folder) = (in_a_row(9), Folder::with(&["tree"]));
    let outages = Outages::of(&site, &[Outage::endless(4, Fault::RetryAfter(3600))]);
    let words = format!("tree {} -s JOBDIR=job -o a.jsonl", site.url("/n?0"));
    folder.crawl(&words).exits(4);
    outages.end();
    let asked = site.count();
    folder.crawl(&words).exits(4).logs("Retry-After");
    assert_eq!((site.count(), folder.rows("a.jsonl").len()), (asked, 3));
}

#[test]
fn a_robots_txt_that_fails_is_waited_for_when_a_job_goes_on() {
    let (site, folder) = (in_a_row(9), Folder::with(&["tree"]));
    let words = format!("tree {} -s JOBDIR=job -o a.jsonl", site.url("/n?0"));
    folder.crawl(&format!("{words} -s CLOSESPIDER_PAGECOUNT=2")).ok();
    site.raw("/robots.txt", redirect(301, "/moved/robots.txt")).raw("/moved/robots.txt", status(503));
    folder.crawl(&format!("{words} -s DOWNLOAD_MAX_WAIT=1")).exits(4).logs("robots.txt");
    site.in_turn(
        "/moved/robots.txt",
        [vec![status(503); 4], vec![reply(200, &[], "User-agent: *\nDisallow: /n?7")]].concat(),
    );
    folder.crawl(&words).ok();
    has_each_once(&folder, "a.jsonl", 7);
}

#[test]
fn a_stop_does_not_wait_for_a_host_that_is_down() {
    let (site, folder) = (in_a_row(9), Folder::with(&["tree"]));
    Outages::of(&site, &[Outage::endless(4, Fault::Status(403))]);
    let child = folder.spawn(&format!("crawl tree {}", site.url("/n?0")));
    while site.count() < 7 {
        std::thread::yield_now();
    }
    signal(&child, "TERM");
    Run::of(child.wait_with_output().unwrap()).exits(143).titled(&["0", "1", "2"]);
}

/// Each host's page is titled with its number.
fn hosts(site: &Site, count: usize) -> Folder {
    site.answer("/", |hit| page(host_number(hit).to_string().as_str(), &[]));
    let folder = Folder::with(&["tree"]);
    folder.write("urls.txt", (0..count).map(|n| site.url_on(&format!("{n}.localhost"), "/\n")).collect::<String>());
    folder
}

fn host_number(hit: &Hit) -> usize {
    hit.header("host").unwrap().split('.').next().unwrap().parse().unwrap()
}

#[test]
fn hosts_that_are_first_tried_while_the_network_is_down_are_waited_for() {
    let site = Site::new();
    let folder = hosts(&site, 60);
    Outages::of(&site, &[Outage { after: 10, fault: Fault::Refuse, length: 2 * SHORT }]);
    folder.crawl("tree --urls urls.txt -o a.jsonl -s CONCURRENT_REQUESTS=4").ok();
    has_each_once(&folder, "a.jsonl", 60);
}

#[test]
fn hosts_that_hang_do_not_hold_the_slots_of_the_others() {
    let site = Site::new();
    let (folder, watcher) = (hosts(&site, 30), site.clone());
    // The first eight answer only once the last has been asked.
    site.intercept(move |hit, _| {
        while host_number(hit) < 8 && !watcher.hits().iter().any(|hit| host_number(hit) == 29) {
            std::thread::sleep(Duration::from_millis(20));
        }
        false
    });
    let run = folder.crawl("tree --urls urls.txt -o a.jsonl -s CONCURRENT_REQUESTS=4").ok();
    run.counts("downloader/exception_count", 0);
    has_each_once(&folder, "a.jsonl", 30);
}

#[test]
fn a_page_that_is_slow_to_start_gets_all_its_time_on_the_second_try() {
    let site = Site::new();
    site.answer("/", |_| {
        std::thread::sleep(Duration::from_millis(1500));
        page("slow", &[])
    });
    let words = format!("{} -s DOWNLOAD_FIRST_BYTE_TIMEOUT=0.5 -s ROBOTSTXT_OBEY=false", site.url("/"));
    crawl("tree", &words).ok().titled(&["slow"]).counts("retry/count", 1);
}

#[test]
fn long_robots_txts_are_fetched_once_though_they_do_not_all_fit_in_memory() {
    let site = Site::new();
    let folder = hosts(&site, 30);
    let rules: String = (0..45_000).map(|n| format!("Disallow: /{n}/\n")).collect();
    site.robots(&format!("User-agent: *\n{rules}")).page("/", &["/a", "/44999/"]).page("/a", &["/b"]).pages(&["/b"]);
    folder.crawl("tree --urls urls.txt").ok().counts("item_scraped_count", 90).counts("robotstxt/forbidden", 30);
    assert_eq!(site.hits_on("/robots.txt").len(), 30);
}

#[test]
fn a_suspended_process_loses_no_download() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    let (is_resumed, asked) = (Arc::new(AtomicBool::new(false)), AtomicUsize::new(0));
    let resumed = is_resumed.clone();
    // The server gives up on the first connection meanwhile.
    site.answer("/", move |_| {
        while !resumed.load(Ordering::SeqCst) {
            std::thread::sleep(Duration::from_millis(20));
        }
        if asked.fetch_add(1, Ordering::SeqCst) == 0 { Vec::new() } else { page("/", &[]) }
    });
    let child = folder.spawn(&format!("crawl tree {} -s RETRY_TIMES=0 -s DOWNLOAD_TIMEOUT=2", site.url("/")));
    site.wait_for("/");
    signal(&child, "STOP");
    std::thread::sleep(SHORT);
    signal(&child, "CONT");
    is_resumed.store(true, Ordering::SeqCst);
    Run::of(child.wait_with_output().unwrap()).ok().titled(&["/"]);
}

/// Finds every name but `gone.test`, except in the lookups of this range.
struct Failing(AtomicUsize, std::ops::Range<usize>);

impl Resolver for Failing {
    fn lookup(&self, host: &str) -> Lookup {
        let fails = self.1.contains(&self.0.fetch_add(1, Ordering::SeqCst)) || host == "gone.test";
        Box::pin(async move {
            if fails { Err(std::io::Error::other("no answer")) } else { Ok(vec![[127, 0, 0, 1].into()]) }
        })
    }
}

#[tokio::test]
async fn names_are_waited_for_while_the_resolver_is_down_but_not_one_that_is_gone() {
    let site = Site::new();
    site.page("/", &[&site.url_on("new.test", "/new"), &site.url_on("gone.test", "/")]).pages(&["/new"]);
    let crawl = Crawl::plugin(built("tree")).start_url(site.url_on("first.test", "/").parse().unwrap());
    let crawl = crawl.set("ALLOW_PRIVATE_HOSTS", "127.0.0.1").set("AUTOTHROTTLE_ENABLED", false);
    let crawl = crawl.allowed_domain("test").network(&Network::with_resolver(Failing(AtomicUsize::new(0), 1..14)));
    let report = crawl.run().await.unwrap();
    assert_eq!(report.reason, wasmcrawl::Reason::Finished);
    assert_eq!(["item_scraped_count", "failed/dns"].map(|key| report.stats.count(key)), [2, 1]);
}

#[test]
fn a_file_that_an_outage_spares_does_not_end_it() {
    let (site, served) = (Site::new(), AtomicUsize::new(0));
    site.page("/", &["/a", "/b", "/c", "/file", "/d", "/e"]).pages(&["/a", "/b", "/c", "/file", "/d", "/e"]);
    let watcher = site.clone();
    // The application is down from the first page until well after the file has been asked for.
    site.intercept(move |hit, stream| {
        let since_file = watcher.hits().iter().rev().take_while(|hit| hit.path != "/file").count();
        let is_up = served.load(Ordering::SeqCst) == 0 || !watcher.hits_on("/file").is_empty() && since_file > 12;
        served.fetch_add(usize::from(hit.path == "/"), Ordering::SeqCst);
        !is_up
            && !["/file", "/robots.txt"].contains(&&*hit.path)
            && std::io::Write::write_all(stream, &status(502)).is_ok()
    });
    let run = crawl("tree", &format!("{} -s CONCURRENT_REQUESTS=1", site.url("/"))).ok();
    run.titled(&["/", "/a", "/b", "/c", "/file", "/d", "/e"]).counts("outage/count", 1);
}

#[test]
fn a_robots_txt_that_never_recovers_uses_up_its_tries() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.pages(&["/"]);
    folder.crawl(&format!("tree {} -s RETRY_HTTP_CODES=404", site.url("/"))).ok().titled(&["/"]);
    site.raw("/robots.txt", reply(200, &["Content-Encoding: gzip"], b"\x1f\x8b\x08\0\0\0\0\0\0\0\xff\xff\xff\xff"));
    folder.crawl(&format!("tree {}", site.url("/"))).exits(1);
    assert_eq!(site.hits_on("/robots.txt").len(), 6);
}

#[test]
fn a_site_whose_every_page_is_slow_to_start_is_not_given_up() {
    let (site, paths) = (Site::new(), ["/a", "/b", "/c", "/d"]);
    site.page("/", &paths).pages(&paths).intercept(|hit, _| {
        std::thread::sleep(Duration::from_millis(if hit.path == "/robots.txt" { 0 } else { 1500 }));
        false
    });
    let words = format!("{} -s DOWNLOAD_FIRST_BYTE_TIMEOUT=1 -s DOWNLOAD_MAX_WAIT=1", site.url("/"));
    crawl("tree", &words).ok().counts("item_scraped_count", 5);
}

#[test]
fn a_403_with_retry_after_is_a_rate_limit() {
    let site = in_a_row(3);
    site.in_turn("/n?1", vec![reply(403, &["Retry-After: 1"], ""), page("1", &["/n?2"])]);
    crawl("tree", &site.url("/n?0")).ok().titled(&["0", "1", "2"]);
}

#[test]
fn a_first_page_whose_signature_has_expired_is_no_sign_of_a_ban() {
    let site = Site::new();
    site.in_turn("/", vec![page("/", &["/a"]), status(403)]).page("/a", &["/missing"]).raw("/missing", status(403));
    crawl("tree", &format!("{} -s DOWNLOAD_MAX_WAIT=1", site.url("/"))).ok().titled(&["/", "/a"]);
}

#[test]
fn the_cache_neither_hides_an_outage_nor_keeps_it() {
    let (site, folder) = (in_a_row(9), Folder::with(&["tree"]));
    let words = format!("tree {} -s HTTPCACHE_ENABLED=true -s DOWNLOAD_MAX_WAIT=1", site.url("/n?0"));
    let outages = Outages::of(&site, &[Outage::endless(4, Fault::Maintenance)]);
    // The second run has all that worked from the cache.
    for _ in 0..2 {
        folder.crawl(&words).exits(4).titled(&["0", "1", "2"]);
    }
    outages.end();
    folder.crawl(&words).ok().counts("item_scraped_count", 9);
}

#[test]
fn a_rate_limit_that_does_not_answer_429_loses_no_page() {
    const PAGES: usize = 40;
    side_by_side([status(403), status(503), redirect(302, "/busy"), Vec::new()], |refusal| {
        let (site, folder) = (Site::new(), Folder::with(&["tree"]));
        let links: Vec<_> = (1..PAGES).map(|number| format!("/n?{number}")).collect();
        site.answer("/n", move |hit| page(&hit.path[3..], &links.iter().map(String::as_str).collect::<Vec<_>>()));
        site.page("/busy", &[]);
        // As in nginx's limit_req, the bucket holds three requests and leaks eight a second.
        let bucket = std::sync::Mutex::new((0.0, std::time::Instant::now()));
        site.intercept(move |hit, stream| {
            let (level, time) = &mut *bucket.lock().unwrap();
            *level = f64::max(
                *level - 8.0 * std::mem::replace(time, std::time::Instant::now()).elapsed().as_secs_f64(),
                0.0,
            );
            let is_refused = hit.path != "/busy" && *level > 2.0;
            *level += f64::from(!is_refused && hit.path != "/busy");
            is_refused && std::io::Write::write_all(stream, &refusal).is_ok()
        });
        let run = folder.crawl(&format!("tree {} -o a.jsonl", site.url("/n?0"))).ok();
        assert_eq!(folder.rows("a.jsonl").len(), PAGES, "{}", run.log);
        has_each_once(&folder, "a.jsonl", PAGES);
    });
}

#[test]
fn a_site_is_seen_to_be_back_though_its_login_form_now_redirects() {
    let site = in_a_row(12);
    site.in_turn("/login", vec![page("login", &["/n?0"]), redirect(302, "/home")]).pages(&["/home"]);
    Outages::of(&site, &[Outage { after: 6, fault: Fault::Status(502), length: Duration::ZERO }]);
    let run = crawl("tree", &site.url("/login")).ok().counts("item_scraped_count", 13);
    assert!(site.hits_on("/home").len() <= 1, "{}", run.log);
}

#[test]
fn a_crawl_that_begins_during_maintenance_replaces_nothing_and_caches_nothing() {
    let (site, folder) = (in_a_row(5), Folder::with(&["tree"]));
    let words = format!("tree {} -O a.jsonl -s HTTPCACHE_ENABLED=true", site.url("/n?0"));
    folder.write("a.jsonl", "{\"title\": \"0\"}\n");
    let outages = Outages::of(&site, &[Outage::endless(0, Fault::Maintenance)]);
    folder.crawl(&words).exits(1);
    has_each_once(&folder, "a.jsonl", 1);
    outages.end();
    folder.crawl(&words).ok();
    has_each_once(&folder, "a.jsonl", 5);
}

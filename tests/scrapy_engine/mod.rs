//! A Scrapy project's spiders and components at work, alone and with jobs, workers and recordings.
//!
//! `expected.json` holds what Scrapy 2.19 gives for each spider that it names: the items, and the log's notes.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use crate::support::*;

fn lab_site() -> Site {
    let site = Site::new();
    answer_as_lab(&site);
    site
}

/// Has a site answer as `project/lab/base.py` describes.
fn answer_as_lab(site: &Site) {
    let seen = Mutex::new(BTreeMap::<String, usize>::new());
    site.intercept(move |hit, stream| {
        let tries = *seen.lock().unwrap().entry(hit.path.clone()).and_modify(|count| *count += 1).or_insert(1);
        let shown = ["user-agent", "accept", "referer", "cookie", "authorization", "x-key", "x-token", "origin"];
        let headers: BTreeMap<_, _> = shown.iter().filter_map(|name| Some((name, hit.header(name)?))).collect();
        let body = json!({ "path": hit.path, "method": hit.method, "body": hit.body, "headers": headers }).to_string();
        let described = |status, header| reply(status, &["Content-Type: application/json", header], &body);
        let answer = match hit.path.splitn(4, '/').skip(1).collect::<Vec<_>>()[..] {
            ["status", status] => described(status.parse().unwrap(), "X: 1"),
            ["to", status, rest] => redirect(status.parse().unwrap(), &format!("/{rest}")),
            ["away", rest] => redirect(
                302,
                &format!("http://{}/{rest}", hit.header("host").unwrap().replace("127.0.0.1", "localhost")),
            ),
            [kind @ ("refresh" | "slow-refresh"), rest] => {
                let seconds = if kind == "refresh" { 0 } else { 30 };
                let tag = format!(r#"<meta http-equiv="refresh" content="{seconds}; url=/{rest}">"#);
                reply(200, &["Content-Type: text/html"], tag)
            }
            ["flaky", times, _] if tries <= times.parse().unwrap() => described(503, "X: 1"),
            ["cookie", name] => described(200, &format!("Set-Cookie: {name}=1; Path=/")),
            _ => described(200, "X: 1"),
        };
        _ = stream.write_all(&answer);
        true
    });
}

fn project() -> Folder {
    Folder::copy_of(&Path::new(ROOT).join("tests/scrapy_engine/project"))
}

fn words(spider: &str, site: &Site) -> String {
    format!("{spider} -a site={} -s ALLOW_PRIVATE_HOSTS=127.0.0.0/8,localhost", site.url(""))
}

fn notes(log: &str) -> impl Iterator<Item = &str> {
    log.split("noted<").skip(1).filter_map(|rest| rest.split('>').next())
}

/// Runs every spider in `expected.json`, and compares what it gives.
fn gives_scrapys_answers(flags: impl Fn(&str) -> String) {
    let expected: BTreeMap<String, Vec<Value>> = serde_json::from_str(include_str!("expected.json")).unwrap();
    let (folder, dead) = (project(), format!("http://127.0.0.1:{}", closed_port()));
    let sorted = |values: Vec<Value>| {
        let text = |mut value: Value| {
            value.sort_all_objects();
            value.to_string()
        };
        let mut texts: Vec<_> = values.into_iter().map(text).collect();
        texts.sort();
        texts
    };
    for (spider, wanted) in expected {
        let site = lab_site();
        let origin = site.url_on("127.0.0.1", "");
        let own = format!("{} -a site={origin} -a dead={dead} {}", words(&spider, &site), flags(&spider));
        let run = folder.run(&format!("crawl {own} -O out.jsonl")).ok();
        let named = |text: &str| text.replace(&dead, "DEAD").replace(&origin, "SITE");
        let items = named(&folder.read("out.jsonl"));
        let items = items.lines().map(|line| serde_json::from_str(line).unwrap());
        let found = items.chain(notes(&run.log).map(|note| named(note).into())).collect();
        assert_eq!(sorted(found), sorted(wanted), "{spider}\n{}", run.log);
    }
}

#[test]
fn requests_middlewares_signals_and_coroutines_give_what_scrapy_gives() {
    gives_scrapys_answers(|_| String::new());
}

#[test]
fn they_give_the_same_in_a_job() {
    gives_scrapys_answers(|spider| format!("-s JOBDIR=jobs/{spider}"));
}

#[test]
fn a_killed_job_gives_each_item_once_and_keeps_the_spiders_state() {
    let (site, folder) = (Site::new(), project());
    site.numbered(300);
    let words = format!("crawl {} -s JOBDIR=job -s DOWNLOAD_DELAY=0.005 -o out.jsonl", words("numbered", &site));
    for page in [40, 150] {
        let mut crawl = folder.spawn(&words);
        site.wait_for(&format!("/n?{page}"));
        crawl.kill().unwrap();
        crawl.wait().unwrap();
    }
    folder.run(&words).ok().logs("noted<300>");
    let rows = folder.rows("out.jsonl");
    assert_eq!(lost_and_repeated(&rows, "title", 300), (0, 0));
    assert!(rows.iter().all(|row| row["day"] == "2001"), "{rows:?}");
}

#[test]
fn a_job_that_stops_while_start_or_a_middleware_awaits_a_download_loses_no_page() {
    for (spider, awaited, pages) in [("lazy", "/login", 4), ("token_and_robots", "/token", 3)] {
        let (site, folder) = (Site::new(), project());
        site.stream(awaited, hang);
        let words = format!("crawl {} -s JOBDIR=job -o out.jsonl", words(spider, &site));
        let mut crawl = folder.spawn(&words);
        site.wait_for(awaited);
        crawl.kill().unwrap();
        crawl.wait().unwrap();
        answer_as_lab(&site);
        // The download that the first run awaited is reported as lost, if the job had it by then.
        let run = folder.run(&words);
        assert_eq!(folder.rows("out.jsonl").len(), pages, "{}", run.log);
    }
}

#[test]
fn a_job_that_start_has_failed_in_reads_it_again() {
    let (site, folder) = (lab_site(), project());
    let words = format!("crawl {} -s JOBDIR=job -o out.jsonl", words("start_fails", &site));
    folder.command(&words).env("LAB_FAILS", "1").output().map(Run::of).unwrap().exits(3);
    folder.run(&words).logs("finished");
    assert_eq!(folder.rows("out.jsonl").len(), 2);
}

#[test]
fn workers_in_different_folders_share_a_projects_crawl() {
    let (site, folder, server) = (Site::new(), project(), Redis::start(""));
    site.numbered(200);
    let words = format!("crawl {} -s REDIS_URL={} -s DOWNLOAD_DELAY=0.02", words("numbered", &site), server.url());
    let elsewhere = project();
    let workers = [folder.spawn(&format!("{words} -O out.jsonl")), elsewhere.spawn(&words)];
    workers.into_iter().for_each(|worker| _ = Run::of(worker.wait_with_output().unwrap()).ok());
    assert_eq!(lost_and_repeated(&folder.rows("out.jsonl"), "title", 200), (0, 0));
    assert_eq!(site.paths().len(), 200);
}

#[test]
fn a_recording_is_checked_without_the_site_and_shows_an_edit() {
    let (site, folder) = (Site::new(), project());
    site.numbered(9);
    folder.run(&format!("crawl {} --record", words("numbered", &site))).ok();
    site.refuse_connections();
    folder.run("check numbered").ok();
    let source = "lab/spiders/own_rules.py";
    folder.write(source, folder.read(source).replace(".year", ".month"));
    assert!(folder.run("check numbered").exits(1).out.contains(r#""day": 2001"#));
}

#[test]
fn a_job_says_what_it_cannot_store_and_the_next_run_fails_that_request() {
    let (site, folder) = (Site::new(), project());
    site.pages(&["/first", "/held"]);
    let words = format!("{} -s JOBDIR=job", words("lambdas", &site));
    let first = folder.crawl(&format!("{words} -s CLOSESPIDER_PAGECOUNT=1")).ok();
    first.logs("cannot be stored").counts("scheduler/unserializable", 1);
    folder.crawl(&words).exits(3).logs("only in the memory of an earlier run");
}

#[test]
fn requests_that_end_without_a_callback_are_not_kept_in_memory() {
    let (site, folder) = (lab_site(), project());
    let words = format!("{} -a dead=http://localhost:{} -s RETRY_TIMES=1", words("forgets", &site), closed_port());
    folder.crawl(&words).ok().logs("noted<0 left>").counts("offsite/filtered", 1);
}

#[test]
fn a_callback_that_fails_keeps_what_it_gave_and_only_one_that_gave_nothing_is_retried() {
    let (site, folder) = (lab_site(), project());
    let words = format!("{} -s JOBDIR=job", words("fails", &site));
    let run = folder.crawl(&words).exits(3).titled(&["kept", "next"]).counts("spider_exceptions/count", 3);
    run.logs("/bad-header cannot be sent").logs("KeyError: 'oops' (at lab/spiders/own_rules.py");
    folder.crawl(&format!("{words} --retry-failed")).exits(3);
    assert_eq!(["/midway", "/at-once"].map(|path| site.hits_on(path).len()), [1, 2]);
}

#[test]
fn a_pipeline_that_reaches_outside_stops_the_crawl_and_its_job_keeps_the_page() {
    let (site, folder) = (lab_site(), project());
    let words = format!("crawl {} -s JOBDIR=job -o out.jsonl", words("reaches_outside", &site));
    folder.run(&words).exits(1).logs("--native-pipelines");
    assert!(!folder.path("out.txt").exists());
    folder.run(&format!("{words} -s ITEM_PIPELINES={{}}")).ok();
    assert_eq!(folder.rows("out.jsonl").len(), 1);
}

#[test]
fn robots_txt_goes_through_the_proxy_that_its_page_does() {
    for spider in ["proxied", "proxied_by_middleware"] {
        let (site, proxy, folder) = (Site::new(), Site::new(), project());
        proxy.page(&site.url("/page"), &[]);
        let run = folder.crawl(&format!("{} -a proxy={}", words(spider, &site), proxy.url(""))).ok();
        let asked: Vec<_> = proxy.hits().into_iter().map(|hit| hit.path).collect();
        assert_eq!((asked, site.count()), (vec![site.url("/robots.txt"), site.url("/page")], 0), "{}", run.log);
    }
}

#[test]
fn a_built_project_has_only_a_spiders_rights() {
    let (site, proxy, source, folder) = (Site::new(), Site::new(), project(), Folder::with(&[]));
    source.run("build").ok();
    let built = source
        .path("")
        .read_dir()
        .unwrap()
        .flatten()
        .find(|file| file.path().extension().is_some_and(|end| end == "wasm"));
    folder.write("plugins/lab.wasm", std::fs::read(built.unwrap().path()).unwrap());
    let run = folder.run(&format!("crawl {} -a proxy={}", words("proxied", &site), proxy.url("")));
    run.exits(1).logs("only in the operator's own Scrapy project");
    let mistyped = format!("crawl {} -s ALLOWED_DOMAINS=https://example.com/", words("strays", &site));
    folder.run(&mistyped).exits(2).logs("ALLOWED_DOMAINS");
    let strays = format!("{} -a site={}", words("strays", &site), site.url_on("127.0.0.1", ""));
    folder.run(&format!("crawl {strays}")).exits(1).logs("offsite");
    assert_eq!((site.count(), proxy.count()), (0, 0));
    source.run(&format!("crawl {strays}"));
    assert_eq!(site.paths(), ["/away"]);

    let in_job = format!("crawl {} -s JOBDIR=job", words("counts_duplicates", &site));
    site.page("/first", &[]);
    folder.run(&in_job).ok().logs("noted<2>");
    std::fs::rename(folder.path("job"), source.path("job")).unwrap();
    source.run(&in_job).exits(1).logs("cannot use the job");
}

#[test]
fn the_crawl_outlives_its_instance_and_names_what_was_lost_with_it() {
    let (site, folder) = (lab_site(), project());
    let words = format!("{} -s PLUGIN_TIMEOUT=5 -s CONCURRENT_REQUESTS=1", words("endless", &site));
    folder.crawl(&words).exits(3).titled(&["kept"]).logs("an instance that failed");
}

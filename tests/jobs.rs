//! `JOBDIR`: stopping at any instant, and going on.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use crate::support::*;

const JOB: &str = "-s JOBDIR=job";

/// `KILLS` asks for more of them.
#[test]
fn a_job_that_is_killed_anywhere_gives_every_feed_every_item_once() {
    const PAGES: usize = 600;
    let (wanted, server) = (std::env::var("KILLS").map_or(20, |kills| kills.parse().unwrap()), Postgres::start());
    let (mut random, mut kills, mut jobs) = (fastrand::Rng::with_seed(1), 0, 0);
    while kills < wanted {
        jobs += 1;
        let (site, folder) = (Site::new(), Folder::with(&["patient", "numbering", "tree"]));
        site.numbered(PAGES).page("/old", &[]);
        let (replaced, mut appended) =
            (every_feed(&server, &format!("new{jobs}")), every_feed(&server, &format!("old{jobs}")));
        appended.retain(|feed| !feed.ends_with("parquet"));
        folder.crawl(&format!("tree {}{}{}", site.url("/old"), flags("-O", &replaced), flags("-O", &appended))).ok();
        let words = format!(
            "crawl patient {} {JOB} -s ITEM_PIPELINES=numbering{}{}",
            site.url("/n?0"),
            flags("-O", &replaced),
            flags("-o", &appended)
        );

        let mut to_first_request = Duration::from_millis(300);
        let run = loop {
            // A quarter of the kills fall while the feeds are being mended, and those past the last page while they are closed.
            let (began, before, mut child) = (Instant::now(), site.count(), folder.spawn(&words));
            let (pages, delay) = if random.u8(..4) == 0 {
                (0, to_first_request)
            } else {
                (random.usize(1..PAGES / 3), Duration::from_millis(60))
            };
            while site.count() < before + pages && child.try_wait().unwrap().is_none() {
                to_first_request = if site.count() == before { began.elapsed() } else { to_first_request };
                std::thread::sleep(Duration::from_millis(1));
            }
            std::thread::sleep(delay.mul_f64(random.f64()));
            child.kill().unwrap();
            match Run::of(child.wait_with_output().unwrap()) {
                Run { code: None, .. } => kills += 1,
                run => break run.ok(),
            }
        };
        assert!(
            run.log.contains("already finished") || run.log.contains(&format!("finished with {PAGES} pages")),
            "{}",
            run.log
        );
        assert!(!run.log.contains("did not write"), "{}", run.log);
        for feed in replaced.iter().chain(&appended) {
            let mut rows = folder.rows(feed);
            assert!(replaced.contains(feed) || rows.remove(0)["title"] == "/old", "{feed}");
            assert_eq!(["title", "number"].map(|field| lost_and_repeated(&rows, field, PAGES)), [(0, 0); 2], "{feed}");
        }
    }
    println!("{kills} kills in {jobs} jobs");
}

#[test]
fn a_job_goes_on_after_a_full_disk() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.numbered(2000);
    let words = format!("crawl tree {} {JOB} -O a.csv", site.url("/n?0"));
    folder.run(&format!("{words} -s CLOSESPIDER_PAGECOUNT=1")).ok();
    folder.run_after("trap '' XFSZ; ulimit -f 600", &words).exits(1).logs("cannot write to the job");
    folder.run(&words).ok();
    assert_eq!(lost_and_repeated(&folder.rows("a.csv"), "title", 2000), (0, 0));
}

#[test]
fn state_depth_starts_and_stats_resume_and_standard_output_waits_for_the_end() {
    let (site, folder) = (Site::new(), Folder::with(&["probe"]));
    site.json(
        "/",
        json!({"requests": [{"url": "/a", "method": "POST", "body": "é", "tag": {"id": 7}, "priority": 1}]}),
    )
    .pages(&["/a"]);
    let words = format!("probe {} -a copies=1100 {JOB}", site.url("/"));
    let run = folder
        .crawl(&format!("{words} -s CLOSESPIDER_PAGECOUNT=1"))
        .ok()
        .logs("gets the items when the job has finished");
    assert_eq!(run.out, "");
    let run = folder
        .crawl(&words)
        .ok()
        .logs("going on with the job")
        .counts("item_scraped_count", 1102)
        .counts("scheduler/dequeued", 1101);
    assert_eq!((run.items().len(), &run.item("/a")["depth"], &site.hits_on("/a")[0].body[..]), (1102, &json!(1), "é"));
    assert!(run.items().contains(&json!({"tag": 7})));
    assert_eq!(site.paths().len(), 1101);
}

#[test]
fn a_finished_job_says_so_and_keeps_its_feeds_names() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.page("/", &["/a"]).pages(&["/a"]);
    let words = format!("tree {} {JOB} -o out/%(time)s.jsonl", site.url("/"));
    folder.crawl(&format!("{words} -s CLOSESPIDER_PAGECOUNT=1 -s CLOSESPIDER_TIMEOUT=60")).ok();
    folder.crawl(&format!("{words} -s DOWNLOAD_DELAY=1 -s RANDOMIZE_DOWNLOAD_DELAY=0")).ok();
    folder.crawl(&words).ok().logs("has already finished, with 2 items");
    let files: Vec<_> = folder
        .path("out")
        .read_dir()
        .unwrap()
        .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap().lines().count())
        .collect();
    assert_eq!((files, site.paths().len()), (vec![2], 2));
    assert_eq!(folder.path("job").metadata().unwrap().permissions().mode() & 0o777, 0o700);

    folder.crawl(&format!("tree {} {JOB} -O late.csv", site.url("/"))).ok();
    assert_eq!((folder.rows("late.csv").len(), site.paths().len()), (2, 2));
    folder.crawl(&format!("tree {} {JOB} --restart", site.url("/"))).ok().titled(&["/", "/a"]);
    assert_eq!(site.paths().len(), 4);
}

#[test]
fn failed_requests_and_callbacks_are_listed_and_tried_again() {
    let (site, folder) = (Site::new(), Folder::with(&["patient"]));
    site.page("/", &["/gone", "/untitled"]).in_turn("/gone", vec![status(404), page("/gone", &[])]);
    site.in_turn("/untitled", vec![reply(200, &[], "x"), page("/untitled", &[])]);
    let words = format!("patient {} {JOB} -O a.jsonl", site.url("/"));
    folder.crawl(&words).exits(3);
    assert!(
        folder
            .run("job job")
            .ok()
            .out
            .starts_with("The job of patient has finished: 1 item, 0 requests waiting, 2 failed.")
    );
    let listed = folder.run("job job --failed").ok().out;
    assert!(
        listed.contains("/gone\tstatus\tHTTP status 404")
            && listed.contains("/untitled\tcallback\tparse failed: no title"),
        "{listed}"
    );
    folder.crawl(&format!("{words} --retry-failed")).ok().logs("finished with 3 pages");
    assert_eq!((folder.rows("a.jsonl").len(), folder.run("job job --failed").ok().out), (3, String::new()));
}

#[test]
fn a_job_spares_what_others_wrote_and_makes_up_what_its_feeds_lack() {
    let (site, folder, server) = (Site::new(), Folder::with(&["tree"]), Postgres::start());
    site.numbered(8);
    folder.write("wasmcrawl.toml", "AUTOTHROTTLE_ENABLED = false\nJOBDIR = 'job'");
    let words = format!("crawl tree {} -o {}", site.url("/n?0"), server.url("dropped"));
    folder.run(&format!("{words} -o a.jsonl -o moved.jsonl -O behind.sqlite -s CLOSESPIDER_PAGECOUNT=3")).ok();
    folder.write("a.jsonl", folder.read("a.jsonl") + "{\"title\":\"8\"}\n");
    folder.write("moved.jsonl", "{\"title\":\"8\"}\n");
    postgres::Client::connect(server.url("").split('?').next().unwrap(), postgres::NoTls)
        .unwrap()
        .batch_execute("DROP TABLE dropped")
        .unwrap();

    let mut elsewhere = folder.command(&format!("{words} -o ../a.jsonl -o ./../moved.jsonl"));
    Run::of(elsewhere.current_dir(folder.path("plugins")).output().unwrap()).ok().logs("going on");
    folder.run(&format!("{words} -o a.jsonl -O behind.sqlite")).ok().logs("already finished");
    for (feed, count) in [("a.jsonl", 9), ("moved.jsonl", 9), ("behind.sqlite", 8), (&server.url("dropped"), 8)] {
        assert_eq!(lost_and_repeated(&folder.rows(feed), "title", count), (0, 0), "{feed}");
    }
    folder.write("job/feeds.csv", "mine");
    folder.run(&format!("{words} --restart")).ok().logs("gets them again");
    assert_eq!(folder.read("job/feeds.csv"), "mine");
}

#[test]
fn a_job_knows_its_feeds_again_when_it_is_moved_with_them_or_without() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.numbered(12);
    let words = |job: &str, feed: &str| {
        format!("crawl tree {} -s JOBDIR={job} -o {feed} -s CLOSESPIDER_PAGECOUNT=4", site.url("/n?0"))
    };
    folder.run(&words("old/job", "old/a.jsonl")).ok();
    std::fs::rename(folder.path("old"), folder.path("new")).unwrap();
    folder.run(&words("new/job", "new/a.jsonl")).ok();
    std::fs::rename(folder.path("new/job"), folder.path("job")).unwrap();
    folder.run(&words("job", "new/a.jsonl")).ok();
    assert_eq!(lost_and_repeated(&folder.rows("new/a.jsonl"), "title", 12), (0, 0));
}

fn contents(folder: &Folder) -> Vec<Vec<u8>> {
    let files = walkdir::WalkDir::new(folder.path("job")).sort_by_file_name().into_iter().flatten();
    files.filter_map(|entry| std::fs::read(entry.path()).ok()).filter(|bytes| !bytes.is_empty()).collect()
}

#[test]
fn a_job_that_does_not_fit_is_refused_and_left_untouched() {
    let (site, folder) = (Site::new(), Folder::with(&["probe", "tree"]));
    site.json("/", json!({"requests": [{"url": "/stuck", "tag": {"id": 1}}]})).stream("/stuck", hang);
    let words = format!("crawl probe {} {JOB}", site.url("/"));
    folder.run(&format!("{words} -s CLOSESPIDER_PAGECOUNT=1")).ok();
    let mut first = folder.spawn(&words);
    site.wait_for("/stuck");
    folder.run(&words).exits(1).logs("another process is using it");
    folder.run(&format!("{words} --restart")).exits(1).logs("another process is using it");
    first.kill().and_then(|()| first.wait()).unwrap();

    let refused = |words: &str, cause: &str| {
        let before = contents(&folder);
        folder.run(words).exits(1).logs(cause);
        assert!(contents(&folder) == before, "{cause}");
    };
    refused(&format!("{words} -a label=x"), "other -a arguments");
    refused(&words.replace("/ ", "/x "), "other start URLs");
    refused(&words.replace("probe", "tree"), "a job of the spider probe");

    let plugin = std::fs::read(folder.path("plugins/probe.wasm")).unwrap();
    folder.write("plugins/probe.wasm", regex::bytes::Regex::new("tagged").unwrap().replace_all(&plugin, b"togged"));
    refused(&words, "`tagged`, which the spider no longer has");
    folder.write("plugins/probe.wasm", plugin);

    folder.write("job/job.format", "wasmcrawl-job 2\n");
    refused(&words, "from a newer wasmcrawl");
    folder.write("job/job.format", "wasmcrawl-job 1\n");
    _ = std::fs::remove_file(folder.path("job/job.sqlite-wal"));
    folder.write("job/job.sqlite", [7; 20_000]);
    refused(&words, "it is damaged");
    refused(&words.replace("=job", "=plugins"), "not a wasmcrawl job");
}

#[test]
fn a_crawl_of_many_hosts_stays_within_the_limit_on_open_files() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    let links: Vec<_> = (0..400).map(|host| site.url_on(&format!("h{host}.localhost"), "/idle")).collect();
    site.page("/", &links.iter().map(String::as_str).collect::<Vec<_>>()).stream("/idle", |hit, stream| {
        _ = std::io::Write::write_all(stream, b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
        hang(hit, stream);
    });
    let words = format!(
        "crawl tree {} -s ALLOW_PRIVATE_HOSTS=127.0.0.1 -s CONCURRENT_REQUESTS=8 -s RETRY_TIMES=0",
        site.url("/")
    );
    assert_eq!(folder.run_after("ulimit -n 128", &words).ok().items().len(), 401);
}

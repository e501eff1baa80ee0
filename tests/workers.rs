//! `REDIS_URL`: several workers on one job.

use std::io::Write;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::support::*;

fn project(plugins: &[&str], url: &str) -> Folder {
    let folder = Folder::with(plugins);
    folder.write("wasmcrawl.toml", format!("AUTOTHROTTLE_ENABLED = false\nREDIS_URL = '{url}'\nREDIS_LEASE_SECS = 2"));
    folder
}

fn finish(worker: Child) -> Run {
    Run::of(worker.wait_with_output().unwrap())
}

fn kill(mut worker: Child) -> Run {
    worker.kill().unwrap();
    finish(worker)
}

fn until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn workers_share_the_cookies_the_stores_and_the_stats() {
    let (site, server) = (Site::new(), Redis::start(""));
    let folder = project(&["patient", "numbering"], &server.url());
    site.numbered(400);
    let words = format!("crawl patient {} -s ITEM_PIPELINES=numbering -s DOWNLOAD_DELAY=0.005", site.url("/n?0"));
    let workers = [folder.spawn(&format!("{words} -O a.csv")), folder.spawn(&words), folder.spawn(&words)];
    let [collector, ..] = workers.map(|worker| finish(worker).ok());
    collector.logs("finished with 400 pages");
    let rows = folder.rows("a.csv");
    assert_eq!(["title", "number"].map(|field| lost_and_repeated(&rows, field, 400)), [(0, 0); 2]);
    assert_eq!(site.paths().len(), 400);
    let status = folder.run("job patient").ok().out;
    assert!(status.contains("has finished: 400 items") && status.contains("400  scheduler/dequeued"), "{status}");
    assert_eq!(server.command::<u64>("XLEN wasmcrawl:{patient}:items"), 0);
    folder.run(&format!("{words} -O a.csv")).ok().logs("already finished");
    assert_eq!(folder.rows("a.csv").len(), 400);
}

#[test]
fn the_concurrency_for_a_host_holds_across_workers() {
    let (site, server) = (Site::new(), Redis::start(""));
    let folder = project(&["tree"], &server.url());
    let (links, counts): (Vec<_>, _) =
        ((0..90).map(|n| format!("/p?{n}")).collect(), Arc::new([0, 0].map(AtomicUsize::new)));
    let (shared, watcher, url) = (counts.clone(), ::redis::Client::open(server.url()).unwrap(), site.url("/"));
    let start = page("/", &links.iter().map(String::as_str).collect::<Vec<_>>());
    site.answer("/", move |_| {
        let workers =
            || ::redis::cmd("ZCARD").arg("wasmcrawl:{tree}:workers").query(&mut watcher.get_connection().unwrap());
        until(|| workers() == Ok(4));
        start.clone()
    });
    site.stream("/p", move |_, stream| {
        let [open, most] = &*shared;
        most.fetch_max(open.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        std::thread::sleep(Duration::from_millis(60));
        open.fetch_sub(1, Ordering::SeqCst);
        _ = stream.write_all(&page("p", &[]));
    });
    let words = format!("crawl tree {url} -s CONCURRENT_REQUESTS=2 -s CONCURRENT_REQUESTS_PER_DOMAIN=3");
    [(); 4].map(|()| folder.spawn(&words)).into_iter().for_each(|worker| _ = finish(worker).ok());
    assert_eq!((counts[1].load(Ordering::SeqCst), site.paths().len()), (3, 91));
}

/// A limit on the size of files stops the collector within a write, and kills stop it anywhere.
#[test]
fn a_collector_that_dies_within_a_write_gives_every_item_once() {
    const PAGES: usize = 2000;
    let (site, server, mut random) = (Site::new(), Redis::start(""), fastrand::Rng::with_seed(1));
    let folder = project(&["tree"], &server.url());
    site.numbered(PAGES);
    let words = format!("crawl tree {} -s DOWNLOAD_DELAY=0.002", site.url("/n?0"));
    let feeds = ["a.jsonl", "a.csv", "a.json", "a.sqlite"];
    let (other, collect) = (folder.spawn(&words), format!("{words} -o {}", feeds.join(" -o ")));
    assert_ne!(folder.run_after("ulimit -f 400", &collect).code, Some(0));
    for _ in 0..6 {
        let (before, collector) = (site.count(), folder.spawn(&collect));
        let more = random.usize(50..250);
        until(|| site.paths().len() >= (before + more).min(PAGES));
        kill(collector);
    }
    folder.run(&collect).ok();
    finish(other).ok();
    for feed in feeds {
        assert_eq!(lost_and_repeated(&folder.rows(feed), "title", PAGES), (0, 0), "{feed}");
    }
}

#[test]
fn a_request_that_keeps_killing_workers_is_set_aside() {
    let (site, server) = (Site::new(), Redis::start(""));
    let folder = project(&["tree"], &server.url());
    site.page("/", &["/poison", "/fine"]).stream("/poison", hang).pages(&["/fine"]);
    let words = format!("crawl tree {} -O a.jsonl -s REDIS_LEASE_SECS=1", site.url("/"));
    for deaths in 1..=4 {
        let worker = folder.spawn(&words);
        until(|| site.hits_on("/poison").len() == deaths);
        kill(worker);
    }
    folder.run(&words).logs("/poison is set aside");
    assert_eq!(folder.rows("a.jsonl").len(), 2);
    assert!(folder.run("job tree --failed").ok().out.contains("/poison\tkills_workers"));
    site.pages(&["/poison"]);
    folder.run(&format!("{} --retry-failed", words.replace("-O", "-o"))).ok();
    assert_eq!(folder.rows("a.jsonl").len(), 3);
}

#[test]
fn a_job_is_shown_added_to_and_deleted_and_refuses_those_that_differ() {
    let (site, server) = (Site::new(), Redis::start(""));
    let folder = project(&["tree"], &server.url());
    site.page("/", &["/stuck"]).stream("/stuck", hang).pages(&["/added", "/other"]);
    let words = format!("crawl tree {}", site.url("/"));
    let worker = folder.spawn(&format!("{words} -o a.jsonl"));
    site.wait_for("/stuck");
    let status = folder.run("job tree").ok().out;
    assert!(status.contains("is not finished") && status.contains(&format!("process {}", worker.id())), "{status}");

    folder.run(&format!("crawl tree {}", site.url("/other"))).exits(1).logs("other start URLs");
    folder.run(&format!("{words} -o elsewhere/b.jsonl")).exits(1).logs("already has a collector");
    // A custom section with no content.
    folder.write("other.wasm", [std::fs::read(built("tree")).unwrap(), vec![0, 2, 1, b'x']].concat());
    folder.run(&words.replace("tree", "other.wasm")).exits(1).logs("another build");
    folder.run(&format!("crawl tree {} -s REDIS_JOB=second -O b.jsonl", site.url("/other"))).ok();

    let urls = [site.url("/"), site.url("/added"), site.url_on("127.0.0.1", "/offsite")].join(" ");
    folder.run(&format!("job tree --add {urls}")).ok().logs("Added 2 URLs; 1 had been seen");
    until(|| {
        folder.run("job tree --failed").out.contains("/offsite") && folder.run("job tree").out.contains("2 items")
    });
    folder.run("job tree --delete").ok();
    finish(worker).exits(1).logs("has been deleted");
    assert_eq!((server.command::<Vec<String>>("KEYS *{tree}*").len(), site.hits_on("/offsite").len()), (0, 0));
    server.command::<()>("HSET wasmcrawl:{second}:meta format 2");
    folder.run("job second").exits(1).logs("newer wasmcrawl");
}

#[test]
fn without_a_collector_the_crawl_says_so_and_waits() {
    let (site, server) = (Site::new(), Redis::start(""));
    let folder = project(&["tree"], &server.url());
    site.numbered(300);
    let words = format!("crawl tree {} -s REDIS_MAX_BACKLOG=2000", site.url("/n?0"));
    let mut worker = folder.spawn(&words);
    let mut log = std::io::BufRead::lines(std::io::BufReader::new(worker.stderr.take().unwrap()));
    assert!(log.any(|line| line.unwrap().contains("so the crawl waits")) && site.count() < 150);
    folder.run(&format!("{words} -O a.jsonl")).ok();
    finish(worker).ok();
    assert_eq!(lost_and_repeated(&folder.rows("a.jsonl"), "title", 300), (0, 0));
}

#[test]
fn a_server_that_goes_back_to_a_snapshot_loses_no_item() {
    let (site, kept) = (Site::new(), Folder::empty());
    let server = Redis::start_in(&kept.path(""), "--appendonly no");
    let (folder, port) = (project(&["tree"], &server.url()), server.port);
    site.numbered(400);
    let worker = folder.spawn(&format!("crawl tree {} -O a.jsonl -s DOWNLOAD_DELAY=0.005", site.url("/n?0")));
    site.wait_for("/n?20");
    server.command::<()>("SAVE");
    site.wait_for("/n?200");
    drop(server);
    let _server = Redis::start_on(port, &kept.path(""), "--appendonly no");
    finish(worker).ok();
    assert_eq!(lost_and_repeated(&folder.rows("a.jsonl"), "title", 400).0, 0);
}

#[test]
fn a_collector_empties_a_server_that_is_out_of_memory() {
    let (site, server) = (Site::new(), Redis::start(""));
    let folder = project(&["probe"], &server.url());
    site.json("/", json!({"item": {"text": "x".repeat(8 << 20)}}));
    let words = format!("crawl probe {}", site.url("/"));
    (0..2).for_each(|_| _ = folder.run(&words).ok().logs("only on the Redis server"));
    server.command::<()>("CONFIG SET maxmemory 6mb");
    folder.run(&format!("{words} -O a.jsonl")).ok();
    assert_eq!(folder.rows("a.jsonl").len(), 1);
}

#[test]
fn a_feed_is_never_replaced_by_a_part_of_the_items() {
    let (site, server) = (Site::new(), Redis::start(""));
    let folder = project(&["tree"], &server.url());
    site.pages(&["/", "/a", "/b"]);
    let words = format!("crawl tree {}", site.url("/"));
    folder.run(&format!("{words} -O a.jsonl")).ok();
    folder.write(
        &format!("wasmcrawl-collector-{:.8}/job.sqlite", server.command::<String>("HGET wasmcrawl:{tree}:meta id")),
        "",
    );
    folder.run(&format!("{words} -O a.jsonl")).ok().logs("already finished");
    folder.run(&format!("job tree --add {} {}", site.url("/a"), site.url("/b"))).ok();
    folder.run(&format!("{words} -o a.jsonl -s CLOSESPIDER_PAGECOUNT=1")).ok();
    folder.run(&format!("{words} -O a.jsonl")).exits(1).logs("-O would replace them");
    folder.run(&format!("{words} -o a.jsonl")).ok();
    assert_eq!(folder.rows("a.jsonl").len(), 3);
}

#[test]
fn a_collector_that_was_replaced_fails() {
    let (site, server) = (Site::new(), Redis::start(""));
    let folder = project(&["tree"], &server.url());
    site.stream("/", hang);
    let words = format!("crawl tree {}", site.url("/"));
    let first = folder.spawn(&format!("{words} -O a.jsonl"));
    site.wait_for("/");
    signal(&first, "STOP");
    site.pages(&["/"]);
    until(|| !folder.run("job tree").out.contains("worker "));
    folder.run(&format!("{words} -O other/b.jsonl")).ok();
    signal(&first, "CONT");
    finish(first).exits(1).logs("no longer the job's collector");
    assert_eq!(folder.rows("other/b.jsonl").len(), 1);
}

#[test]
fn a_lost_collector_is_forgotten_only_when_that_is_asked_for() {
    let (site, server) = (Site::new(), Redis::start(""));
    let folder = project(&["tree"], &server.url());
    site.numbered(20);
    let words = format!("crawl tree {}", site.url("/n?0"));
    folder.run(&format!("{words} -o lost/a.jsonl -s CLOSESPIDER_PAGECOUNT=5")).ok();
    folder.run(&format!("{words} -o b.jsonl")).exits(1).logs("already has a collector");
    folder.run("job tree --forget-collector").ok();
    folder.run(&format!("{words} -o b.jsonl")).ok();
    assert_eq!(lost_and_repeated(&[folder.rows("lost/a.jsonl"), folder.rows("b.jsonl")].concat(), "title", 20).0, 0);
}

#[test]
fn adding_urls_does_not_cut_a_hosts_delay_short() {
    let (site, server) = (Site::new(), Redis::start(""));
    let folder = project(&["tree"], &server.url());
    site.page("/", &["/a"]).pages(&["/a", "/added"]);
    let pace = "-s DOWNLOAD_DELAY=600 -s ROBOTSTXT_OBEY=false";
    let worker = folder.spawn(&format!("crawl tree {} {pace} -o a.jsonl", site.url("/")));
    until(|| folder.run("job tree").out.contains("1 item"));
    // The second host shows that the worker has looked at the queues since.
    folder.run(&format!("job tree --add {}", site.url("/added"))).ok();
    folder.run(&format!("job tree --add {}", site.url_on("127.0.0.1", "/offsite"))).ok();
    until(|| folder.run("job tree --failed").out.contains("/offsite"));
    kill(worker);
    assert_eq!(site.paths(), ["/"]);
}

#[test]
fn a_server_that_may_evict_keys_is_refused() {
    let server = Redis::start("--maxmemory-policy allkeys-lru");
    project(&["tree"], &server.url())
        .run(&format!("crawl tree {}", Site::new().url("/")))
        .exits(1)
        .logs("set that to noeviction");
}

#[test]
fn tls_is_verified_and_the_password_is_never_shown() {
    let (site, keys, (authority, certificate, key)) = (Site::new(), tempfile::tempdir().unwrap(), certified());
    site.pages(&["/"]);
    let [authority, certificate, key] = [("ca", authority), ("crt", certificate.pem()), ("key", key.serialize_pem())]
        .map(|(name, pem)| {
            std::fs::write(keys.path().join(name), pem).unwrap();
            keys.path().join(name).display().to_string()
        });
    let server = Redis::start(&format!(
        "--port 0 --tls-port PORT --tls-cert-file {certificate} --tls-key-file {key} --tls-auth-clients no --requirepass hunter2"
    ));
    let folder = project(&["tree"], &format!("rediss://:hunter2@localhost:{}", server.port));
    let words = format!("crawl tree {} -O a.jsonl -L DEBUG", site.url("/"));
    let trusting = format!("{words} -s REDIS_CA_FILE={authority}");
    for run in [
        folder.run(&words).exits(1).logs("certificate"),
        folder.run(&format!("{trusting} -s REDIS_URL=rediss://:hunter3@localhost:{}", server.port)).exits(1),
        folder.run(&format!("{trusting} -s REDIS_URL=rediss://:hunter3@:x")).exits(2),
        folder.run(&trusting).ok(),
        folder.run("settings").ok(),
    ] {
        assert!(!(run.log.contains("hunter") || run.out.contains("hunter")), "{}", run.log);
    }
    assert_eq!(folder.rows("a.jsonl").len(), 1);
}

#[test]
fn a_worker_finds_its_job_on_another_node_of_a_cluster() {
    let (site, bus) = (Site::new(), [free_port(), free_port()]);
    let [asked, holder] = bus.map(|port| Redis::start(&format!("--cluster-enabled yes --cluster-port {port}")));
    holder.command::<()>("CLUSTER ADDSLOTSRANGE 0 16383");
    asked.command::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", holder.port, bus[1]));
    until(|| [&asked, &holder].iter().all(|node| node.command::<String>("CLUSTER INFO").contains("cluster_state:ok")));
    site.numbered(20);
    let folder = project(&["tree"], &asked.url());
    folder.run(&format!("crawl tree {} -O a.jsonl", site.url("/n?0"))).ok();
    assert_eq!(lost_and_repeated(&folder.rows("a.jsonl"), "title", 20), (0, 0));
}

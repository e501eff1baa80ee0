//! What users have stored opens in every later release. `tests/stored` has a sample of each version
//! of each format, as the release that began it wrote it. A sample is never changed or made again.

use std::path::{Path, PathBuf};

use crate::support::*;

const PAGES: usize = 30;
/// A sample cannot hold a port that changes, so a proxy answers for this site.
const CRAWL: &str = "crawl patient http://localhost/n?0 -s ITEM_PIPELINES=numbering";
const STOP_EARLY: &str = "-s CLOSESPIDER_PAGECOUNT=5 -s CONCURRENT_REQUESTS=1";

fn stored(name: &str) -> PathBuf {
    Path::new(ROOT).join("tests/stored").join(name)
}

fn copy(from: &Path, to: &Path) {
    // A cache tells git to leave it out.
    let is_data = |entry: &walkdir::DirEntry| entry.path().is_file() && entry.file_name() != ".gitignore";
    for file in walkdir::WalkDir::new(from).into_iter().flatten().filter(is_data) {
        let target = to.join(file.path().strip_prefix(from).unwrap());
        std::fs::create_dir_all(target.parent().unwrap()).unwrap();
        std::fs::copy(file.path(), target).unwrap();
    }
}

/// A project with the stored plugins, and its site.
fn project() -> (Folder, Site) {
    let (folder, proxy) = (Folder::empty(), Site::new());
    proxy.numbered_at("http://localhost/n", PAGES);
    folder.write(
        "wasmcrawl.toml",
        format!("AUTOTHROTTLE_ENABLED = false\nPROXIES = ['{}']", proxy.url_on("127.0.0.1", "")),
    );
    copy(&stored("plugin-0.1.0"), &folder.path("plugins"));
    (folder, proxy)
}

/// Puts a sample into the project's folder `place`. `make` runs only for a name that has none yet.
fn with_sample(name: &str, place: &str, make: impl FnOnce(&Folder)) -> (Folder, Site) {
    let (folder, proxy) = project();
    if !stored(name).exists() {
        make(&folder);
        copy(&folder.path(place), &stored(name));
        panic!("tests/stored/{name} was missing and has been made; commit it if it is a new version");
    }
    copy(&stored(name), &folder.path(place));
    (folder, proxy)
}

/// The site's pages need the cookie of its first, and the numbers and the count come from the stores.
#[track_caller]
fn finishes(folder: &Folder, words: &str) {
    folder.run(&format!("{CRAWL} {words} -O a.jsonl")).ok().logs(&format!("finished with {PAGES} pages"));
    let rows = folder.rows("a.jsonl");
    assert_eq!(["title", "number"].map(|field| lost_and_repeated(&rows, field, PAGES)), [(0, 0); 2]);
}

#[test]
fn plugins_run() {
    let (folder, proxy) = project();
    finishes(&folder, "");
    let orders =
        json!({"requests": [{"url": "/n?0", "tag": {"id": 7}}, {"url": "/gone"}], "html": "<li id=a><b>1</b>"});
    proxy.json("http://localhost/", orders);
    let run = folder.run("crawl probe http://localhost/").ok();
    assert!(
        [json!({"id": "a", "bold": ["1"]}), json!({"tag": 7})].iter().all(|item| run.items().contains(item)),
        "{}",
        run.out
    );
    assert_eq!(run.item("/gone")["status"], 404);
}

#[test]
fn a_job_folder_goes_on() {
    let (folder, proxy) =
        with_sample("job-1", "job", |folder| _ = folder.run(&format!("{CRAWL} -s JOBDIR=job {STOP_EARLY}")).ok());
    finishes(&folder, "-s JOBDIR=job");
    assert!(proxy.hits_on("http://localhost/n?0").is_empty());
}

#[test]
fn a_cache_answers_with_no_network() {
    const CACHE: &str = "-s HTTPCACHE_ENABLED=true -s HTTPCACHE_DIR=cache -s HTTPCACHE_IGNORE_MISSING";
    let words = "crawl patient http://localhost/n?0 -s DEPTH_LIMIT=1";
    let (folder, proxy) =
        with_sample("cache-1", "cache", |folder| _ = folder.run(&format!("{words} {CACHE}=false")).ok());
    folder.run(&format!("{words} {CACHE}=true")).ok().titled(&["0", "1", "2", "3", "4"]);
    assert_eq!(proxy.count(), 0);
}

#[test]
fn a_recording_is_checked() {
    let record = |folder: &Folder| _ = folder.run("crawl patient http://localhost/n?0 -s DEPTH_LIMIT=1 --record").ok();
    let (folder, _) = with_sample("recording-1", "checks", record);
    assert_eq!(folder.run("check").ok().out, "patient: the start and 5 calls checked, all as recorded\n");
}

#[test]
fn a_redis_job_goes_on() {
    let (folder, proxy) = with_sample("redis-job-1", "server", |folder| {
        let server = Redis::start_in(&folder.path("server"), "--appendonly no");
        folder.run(&format!("{CRAWL} -s REDIS_URL={} {STOP_EARLY}", server.url())).ok();
        server.command::<()>("SAVE");
    });
    let server = Redis::start_in(&folder.path("server"), "--appendonly no");
    finishes(&folder, &format!("-s REDIS_URL={}", server.url()));
    assert!(proxy.hits_on("http://localhost/n?0").is_empty());
}

#[test]
fn a_history_is_compared_with() {
    const CHANGES: &str =
        "crawl patient http://localhost/n?0 -s DEPTH_LIMIT=1 --changes -s ITEM_KEY=title -s HISTORY_DIR";
    let (folder, proxy) = with_sample("history-1", "history", |folder| {
        let site = Site::new();
        site.numbered_at("http://localhost/n", PAGES);
        site.raw("http://localhost/n?1", reply(200, &["ETag: \"1\""], html("1", &[])));
        folder.run(&format!("{CHANGES}=history -s PROXIES={}", site.url_on("127.0.0.1", ""))).ok();
    });
    proxy.raw("http://localhost/n?1", status(304)).raw("http://localhost/n?2", status(404));
    proxy.raw("http://localhost/n?3", status(403));
    let run = folder.run(&format!("{CHANGES}=history")).ok().titled(&["2"]);
    assert_eq!(run.sorted("_change"), ["gone"]);
}

#[test]
fn a_job_with_a_history_goes_on() {
    const CHANGES: &str = "--changes -s ITEM_KEY=title -s HISTORY_DIR=state/history -s JOBDIR=state/job";
    let (folder, _proxy) = with_sample("history-job-1", "state", |folder| {
        folder.run(&format!("{CRAWL} {CHANGES} {STOP_EARLY}")).ok();
    });
    let run = folder.run(&format!("{CRAWL} {CHANGES}")).ok();
    assert_eq!(run.sorted("_change"), ["new"; PAGES - 5]);
}

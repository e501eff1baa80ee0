//! The files pipeline: large files, many files, and a store that fails.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use wasmcrawl::{
    Action, Crawl, DownloaderMiddleware, Failure, Fault, Item, ItemContext, ItemPipeline, Listener, Output, Reply,
    Request, Response, Signal, SignalKind, Spider, Url, Verdict, async_trait,
};

use crate::support::*;

const MIB: usize = 1 << 20;

fn project(plugins: &[&str], settings: &str) -> Folder {
    let folder = Folder::with(&[&["probe"], plugins].concat());
    folder.write("wasmcrawl.toml", format!("AUTOTHROTTLE_ENABLED = false\nFILES_STORE = 'files'\n{settings}"));
    folder
}

/// Returns a site whose home page gives one item with these files, and the words that crawl it.
fn site_with(urls: impl serde::Serialize) -> (Site, String) {
    let site = Site::new();
    site.json("/", json!({"item": {"title": "it", "file_urls": urls}}));
    let words = format!("probe {}", site.url("/"));
    (site, words)
}

/// Returns the name and the size of everything in the store.
fn stored(folder: &Folder) -> Vec<(String, usize)> {
    let entries = folder.path("files").read_dir().unwrap().flatten();
    let sized = entries.filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?.len())));
    sized.map(|(name, size)| (name.into_string().unwrap(), size as usize)).collect()
}

fn wait_until_stored(folder: &Folder, bytes: usize) {
    let began = Instant::now();
    while stored(folder).iter().all(|&(_, size)| size < bytes) {
        assert!(began.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Returns what each of an item's files holds, or why it failed.
fn contents(folder: &Folder, item: &Value) -> Vec<String> {
    let content = |file: &Value| match file["path"].as_str() {
        Some(path) => folder.read(&format!("files/{path}")),
        None => file["error"].as_str().unwrap().into(),
    };
    item["files"].as_array().unwrap().iter().map(content).collect()
}

fn only_item(folder: &Folder) -> Value {
    serde_json::from_str(&folder.read("a.jsonl")).unwrap()
}

/// Each line has its number, so no part can be missing or out of place unnoticed.
fn text_of(size: usize) -> String {
    (0..size / 256).map(|line| format!("{line:>255}\n")).collect()
}

#[test]
fn a_file_larger_than_any_page_is_saved_whole_however_it_comes() {
    let (site, words) = site_with(["/plain", "/endless", "/gzip", "/stored", "/stacked", "/moved", "/small"]);
    let large = text_of(5 * MIB);
    let mut uncompressed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    uncompressed.write_all(large.as_bytes()).unwrap();
    let gzip = pack("gzip", large.as_bytes());
    site.raw("/plain", reply(200, &[], &large))
        .raw("/endless", ["HTTP/1.0 200\r\n\r\n", &large].concat().into())
        .raw("/gzip", reply(200, &["Content-Encoding: gzip"], &gzip))
        .raw("/stored", reply(200, &["Content-Encoding: gzip"], uncompressed.finish().unwrap()))
        .raw("/stacked", reply(200, &["Content-Encoding: gzip, zstd"], pack("zstd", &gzip)))
        .raw("/moved", redirect(302, "/plain"))
        .raw("/small", reply(200, &[], "small"));
    let settings = "DOWNLOAD_MAXSIZE = '1 MiB'\nHTTPCACHE_ENABLED = true\n\
        DOWNLOADER_MIDDLEWARES = ['blocked']\ncomponents.blocked.css = 'form'";
    let folder = project(&["blocked"], settings);
    // The second crawl has the cache, and an empty store.
    for job in ["-s JOBDIR=job", ""] {
        folder.crawl(&format!("{words} {job} -O a.jsonl")).ok();
        let contents = contents(&folder, &only_item(&folder));
        assert!(contents[..6].iter().all(|content| *content == large) && contents[6] == "small");
        assert_eq!(stored(&folder).len(), 7);
        std::fs::remove_dir_all(folder.path("files")).unwrap();
    }
    assert_eq!(site.hits_on("/small").len(), 1);
}

#[test]
fn a_file_is_on_disk_as_it_comes_and_what_a_kill_leaves_is_cleared() {
    let ((site, words), folder) = (site_with(["/film"]), project(&[], "JOBDIR = 'job'"));
    let (film, words) = (text_of(8 * MIB), format!("{words} -O a.jsonl"));
    let whole = reply(200, &[], &film);
    let start = whole[..3 * MIB].to_vec();
    site.stream("/film", move |hit, stream| {
        _ = stream.write_all(&start);
        hang(hit, stream);
    });
    let mut crawl = folder.spawn(&format!("crawl {words}"));
    site.wait_for("/film");
    wait_until_stored(&folder, 2 * MIB);
    crawl.kill().unwrap();
    crawl.wait().unwrap();

    site.raw("/film", whole);
    folder.crawl(&words).ok();
    assert!(contents(&folder, &only_item(&folder)) == [film]);
    assert_eq!(stored(&folder).len(), 1);
}

#[test]
fn a_small_body_that_stalls_leaves_memory_and_is_still_whole() {
    let ((site, words), folder) = (site_with(["/slow"]), Arc::new(project(&[], "")));
    let (text, shared) = (text_of(MIB), folder.clone());
    let whole = reply(200, &[], &text);
    site.stream("/slow", move |_, stream| {
        stream.write_all(&whole[..MIB / 2]).unwrap();
        wait_until_stored(&shared, MIB / 4);
        stream.write_all(&whole[MIB / 2..]).unwrap();
    });
    folder.crawl(&format!("{words} -O a.jsonl -s RETRY_ENABLED=false")).ok();
    assert!(contents(&folder, &only_item(&folder)) == [text]);
    assert_eq!(stored(&folder).len(), 1);
}

#[test]
fn a_large_file_waits_out_a_store_that_is_away_and_uses_no_try() {
    let ((site, words), folder) = (site_with(["/large"]), Arc::new(project(&[], "")));
    let (text, shared) = (text_of(5 * MIB), folder.clone());
    let whole = reply(200, &[], &text);
    // The first request finds the store gone, and the second finds it back.
    site.answer("/large", move |_| {
        let store = shared.path("files");
        std::fs::remove_dir(&store).or_else(|_| std::fs::create_dir(&store)).unwrap();
        whole.clone()
    });
    folder.crawl(&format!("{words} -O a.jsonl -s RETRY_ENABLED=false")).ok();
    assert!(contents(&folder, &only_item(&folder)) == [text]);
    assert_eq!(site.hits_on("/large").len(), 2);
}

#[test]
fn a_file_that_is_too_large_or_cut_short_leaves_nothing() {
    let (site, words) = site_with(["/declared", "/packed", "/short"]);
    let large = reply(200, &[], text_of(6 * MIB));
    site.raw("/packed", reply(200, &["Content-Encoding: zstd"], pack("zstd", &large)))
        .raw("/short", reply(200, &[], text_of(5 * MIB))[..4 * MIB].to_vec())
        .raw("/declared", large);
    let folder = project(&[], "FILES_MAXSIZE = '5 MiB'\nDOWNLOAD_FAIL_ON_DATALOSS = false\nRETRY_ENABLED = false");
    let run = folder.crawl(&words).ok().counts("failed/too_large", 2).counts("failed/broken_reply", 1);
    assert_eq!(run.logs("FILES_MAXSIZE").counts("file_status_count/failed", 3).items().len(), 1);
    assert_eq!(stored(&folder), []);
}

/// Returns a site with one item of this many files, of which some fail, and what each should come to.
fn many(count: usize) -> (Site, String, Vec<String>) {
    let file = |n: usize| match n % 50 {
        7 => ("/gone".into(), "HTTP status 404".into()),
        8 => (format!("http://elsewhere.example/{n}"), "offsite".into()),
        _ => (format!("/f?{n}"), format!("/f?{n}")),
    };
    let (urls, expected): (Vec<String>, _) = (0..count).map(file).unzip();
    let (site, words) = site_with(urls);
    site.answer("/f", |hit| reply(200, &[], &hit.path));
    (site, format!("{words} -O a.jsonl"), expected)
}

fn query(folder: &Folder, sql: &str) -> i64 {
    let database = folder.path("job").read_dir().unwrap().flatten().map(|entry| entry.path());
    let database = database.filter(|path| std::fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"SQLite")));
    rusqlite::Connection::open(database.last().unwrap()).unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn an_item_of_many_files_is_kept_once_and_not_with_each_request() {
    let ((site, words, expected), folder) = (many(300), project(&[], "JOBDIR = 'job'"));
    site.stream("/f?150", hang);
    let mut crawl = folder.spawn(&format!("crawl {words}"));
    site.wait_for("/f?150");
    crawl.kill().unwrap();
    crawl.wait().unwrap();
    assert!((1..4000).contains(&query(&folder, "SELECT max(length(json)) FROM requests")));

    site.raw("/f?150", reply(200, &[], "/f?150"));
    folder.crawl(&format!("{words} -s FILES_STORE=")).exits(1).logs("set FILES_STORE");
    folder.crawl(&words).ok();
    let item = only_item(&folder);
    assert_eq!(contents(&folder, &item), expected);
    assert_eq!(Vec::from_iter(item.as_object().unwrap().keys()), ["title", "file_urls", "files"]);
    assert_eq!(query(&folder, "SELECT count(*) FROM stores WHERE store = 'built-in/files'"), 0);
}

#[test]
fn workers_share_an_item_of_many_files() {
    let ((_site, words, expected), server) = (many(100), Redis::start(""));
    let folder = project(&[], &format!("REDIS_URL = '{}'\nDEDUPE_FIELDS = ['title']", server.url()));
    let workers =
        [words.as_str(), words.trim_end_matches("-O a.jsonl")].map(|words| folder.spawn(&format!("crawl {words}")));
    workers.into_iter().for_each(|worker| _ = Run::of(worker.wait_with_output().unwrap()).ok());
    assert_eq!(contents(&folder, &only_item(&folder)), expected);
}

#[test]
fn an_item_cannot_pass_for_a_batch_of_anothers_files() {
    let (site, folder) = (Site::new(), project(&[], ""));
    let item = json!({"file_urls": [], "wasmcrawl:batch": {"item": "0", "number": 4_000_000_000_u64}, "files": []});
    site.json("/", json!({"item": item}));
    assert_eq!(folder.crawl(&format!("probe {}", site.url("/"))).ok().items(), [item]);
}

#[test]
fn a_store_that_cannot_be_written_ends_the_crawl_and_the_job_goes_on_later() {
    let ((site, words), folder) = (site_with(["/a", "/b", "/c"]), Arc::new(project(&[], "JOBDIR = 'job'")));
    let (shared, is_first, words) = (folder.clone(), AtomicBool::new(true), format!("{words} -O a.jsonl"));
    site.raw("/a", reply(200, &[], "a")).raw("/c", reply(200, &[], "c")).answer("/b", move |_| {
        if is_first.swap(false, Ordering::SeqCst) {
            std::fs::rename(shared.path("files"), shared.path("aside")).unwrap();
        }
        reply(200, &[], "b")
    });
    folder.crawl(&words).exits(1).logs("cannot write to FILES_STORE").counts("item_scraped_count", 0);
    std::fs::rename(folder.path("aside"), folder.path("files")).unwrap();
    folder.crawl(&words).ok();
    assert_eq!(contents(&folder, &only_item(&folder)), ["a", "b", "c"]);
}

#[test]
fn files_that_failed_are_fetched_by_retry_failed_and_their_items_are_not_repeated() {
    for count in [10, 70] {
        let ((site, words, expected), folder) = (many(count), project(&[], "JOBDIR = 'job'"));
        folder.crawl(&words).ok();
        let (before, again) = (stored(&folder).len(), format!("{words} --retry-failed"));
        folder.crawl(&again).ok();
        site.raw("/gone", redirect(302, "/f?back"));
        folder.crawl(&again).ok();
        assert_eq!(contents(&folder, &only_item(&folder)), expected);
        let name = &blake3::hash(site.url("/gone").as_bytes()).to_hex()[..32];
        assert_eq!((folder.read(&format!("files/{name}")), stored(&folder).len()), ("/f?back".into(), before + 1));
        assert_eq!(query(&folder, "SELECT count(*) FROM failures"), 0);
    }
}

/// Gives an item with this file when the spider closes.
struct Closing(String);

#[async_trait]
impl Listener for Closing {
    fn hears(&self) -> Vec<SignalKind> {
        vec![SignalKind::SpiderClosed]
    }

    async fn hear(&self, _: &Signal) -> Result<Output, Fault> {
        let mut out = Output::default();
        out.item(json!({"file_urls": [self.0]})).map(|_| out)
    }
}

fn measuring(site: &Site, folder: &Folder) -> Crawl {
    Crawl::native("measuring", |_| Ok(Measuring))
        .start_url(site.pages(&["/"]).url("/").parse().unwrap())
        .set("AUTOTHROTTLE_ENABLED", false)
        .set("FILES_STORE", folder.path("files").to_str().unwrap())
}

#[tokio::test]
async fn an_item_from_spider_closed_gets_its_files() {
    let (site, folder) = (Site::new(), Folder::empty());
    let url = site.raw("/report", reply(200, &[], "report")).url("/report");
    let mut running = measuring(&site, &folder).extension(|_| Ok(Some(Closing(url)))).stream().await.unwrap();
    let [_, last] = [running.next().await, running.next().await].map(|item| item.unwrap().fields());
    assert_eq!(contents(&folder, &last.into()), ["report"]);
}

/// Sends a new request for `/mirror` in the place of one for `/report`.
struct Mirroring;

#[async_trait]
impl DownloaderMiddleware for Mirroring {
    async fn process_request(&self, request: &mut Request) -> Result<Action, Fault> {
        let mirror = Request::from(request.url.join("/mirror").unwrap());
        Ok(if request.url.path() == "/report" { Action::Reschedule(mirror.into()) } else { Action::Continue })
    }
}

#[tokio::test]
async fn an_item_waits_for_the_request_that_a_middleware_sends_in_the_place_of_its_files() {
    let (site, folder) = (Site::new(), Folder::empty());
    let url = site.raw("/mirror", reply(200, &[], "mirrored")).url("/report");
    let crawl = measuring(&site, &folder).extension(|_| Ok(Some(Closing(url))));
    let mut running = crawl.downloader_middleware(|_| Ok(Some(Mirroring))).stream().await.unwrap();
    let [_, last] = [running.next().await, running.next().await].map(|item| item.unwrap().fields());
    assert_eq!(contents(&folder, &last.into()), ["mirrored"]);
}

/// Gives an item for each page, and parks it for the length of `/large`.
struct Measuring;

#[async_trait]
impl Spider for Measuring {
    async fn callback(&self, _: &Response) -> Result<Output, Fault> {
        let mut out = Output::default();
        out.item(json!({})).map(|_| out)
    }
}

#[async_trait]
impl ItemPipeline for Measuring {
    async fn process_item(&self, item: &Item, context: &mut ItemContext) -> Result<Verdict, Fault> {
        Ok(Verdict::Fetch(item.clone(), context.page.as_ref().unwrap().join("/large").unwrap()))
    }

    async fn fetched(
        &self,
        _: &Item,
        _: &Url,
        result: Result<&Response, &Failure>,
        _: &mut ItemContext,
    ) -> Result<Verdict, Fault> {
        Ok(Verdict::Keep(Item::new(&json!({"bytes": result.unwrap().body.len()})).unwrap()))
    }
}

#[tokio::test]
async fn another_pipeline_gets_a_large_body_in_memory() {
    let (site, folder) = (Site::new(), Folder::empty());
    site.raw("/large", reply(200, &[], text_of(5 * MIB)));
    let crawl = measuring(&site, &folder).item_pipeline(|_| Ok(Some(Measuring)));
    assert_eq!(crawl.stream().await.unwrap().next().await.unwrap().fields()["bytes"], 5 * MIB);
}

/// Answers with each response as it is shown.
struct Repeating;

#[async_trait]
impl DownloaderMiddleware for Repeating {
    async fn process_response(&self, response: &Response) -> Result<Action, Fault> {
        let Response { status, headers, body, .. } = response.clone();
        Ok(Action::Respond(Reply { status, headers, body }))
    }
}

#[tokio::test]
async fn a_large_file_is_kept_when_a_middleware_answers_with_what_it_was_shown() {
    let (site, folder) = (Site::new(), Folder::empty());
    let url = site.raw("/large", reply(200, &[], text_of(5 * MIB))).url("/large");
    let crawl = measuring(&site, &folder).extension(|_| Ok(Some(Closing(url))));
    crawl.downloader_middleware(|_| Ok(Some(Repeating))).run().await.unwrap();
    assert_eq!(stored(&folder).into_iter().map(|(_, bytes)| bytes).collect::<Vec<_>>(), [5 * MIB]);
}

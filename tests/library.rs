//! The library, with each part swapped for one of the test's own.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use wasmcrawl::*;

use crate::support::{Folder, Site, built, json};

struct Titles;

#[async_trait]
impl Spider for Titles {
    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        let (page, mut out) = (Document::of(response), Output::default());
        out.item(json!({ "title": page.xpath("string(//title)")?[0] }))?;
        for link in page.css("a::attr(href)")? {
            out.request(page.urljoin(&link)?);
        }
        Ok(out)
    }
}

fn site() -> Site {
    let site = Site::new();
    site.page("/", &["/a", "/b", "/a?2"]).pages(&["/a", "/b"]);
    site
}

fn named(name: &str, url: &str) -> Crawl {
    Crawl::native(name, |_| Ok(Titles))
        .start_url(url.parse().unwrap())
        .set("AUTOTHROTTLE_ENABLED", false)
        .set("CONCURRENT_REQUESTS", 1)
}

fn crawl(site: &Site) -> Crawl {
    named("titles", &site.url("/"))
}

/// It is spawned, which shows that a crawl can move between threads.
async fn titles(crawl: Crawl) -> String {
    let (mut running, mut titles) = (tokio::spawn(crawl.stream()).await.unwrap().unwrap(), Vec::new());
    while let Some(item) = running.next().await {
        titles.push(item.fields()["title"].as_str().unwrap().to_owned());
    }
    assert_eq!(running.finish().await.unwrap().stats.count("item_scraped_count"), titles.len() as u64);
    titles.join(" ")
}

#[tokio::test]
async fn a_spider_in_rust_or_in_a_plugin_gives_a_stream_of_items() {
    let site = site();
    assert_eq!(titles(crawl(&site)).await, "/ /a /b /a");
    let plugin =
        Crawl::plugin(built("tree")).start_url(site.url("/b").parse().unwrap()).component_plugin(built("tidy"));
    assert_eq!(titles(plugin.set("ITEM_PIPELINES", "tidy")).await, "/b");
    assert!(crawl(&site).set("DEPTH_LIMT", 1).run().await.unwrap_err().to_string().contains("DEPTH_LIMIT"));
}

#[tokio::test]
async fn a_crawl_can_be_stopped() {
    let site = Site::new();
    let mut running = named("endless", &site.numbered(usize::MAX).url("/n?0")).stream().await.unwrap();
    running.next().await.unwrap();
    running.stop().gently();
    assert_eq!(running.finish().await.unwrap().reason, Reason::Shutdown);
}

#[derive(Default)]
struct ByPath(HashSet<Fingerprint>);

impl DupeFilter for ByPath {
    fn fingerprint(&self, request: &Admitted) -> Fingerprint {
        Fingerprint::of(&request.url.join(request.url.path()).unwrap().into())
    }

    fn contains(&mut self, fingerprint: Fingerprint) -> Result<bool> {
        Ok(self.0.contains(&fingerprint))
    }

    fn insert(&mut self, fingerprint: Fingerprint) -> Result<bool> {
        Ok(self.0.insert(fingerprint))
    }
}

#[tokio::test]
async fn the_duplicate_filter_is_swapped_unless_it_declines() {
    assert_eq!(titles(crawl(&site()).dupe_filter(|_| Ok(Some(ByPath::default())))).await, "/ /a /b");
    assert_eq!(titles(crawl(&site()).dupe_filter(|_| Ok(None::<ByPath>))).await, "/ /a /b /a");
}

#[derive(Default)]
struct Stack(Vec<Queued>);

impl RequestQueue for Stack {
    fn push(&mut self, request: Queued) -> Result<()> {
        self.0.push(request);
        Ok(())
    }

    fn pop(&mut self) -> Result<Option<Queued>> {
        Ok(self.0.pop())
    }

    fn next_number(&self) -> Option<u64> {
        self.0.last().map(Queued::number)
    }
}

impl Scheduler for Stack {
    fn push(&mut self, request: Queued) -> Result<()> {
        RequestQueue::push(self, request)
    }

    fn pop(&mut self, take_turn: &mut dyn FnMut(&Arc<str>) -> bool) -> Result<Option<Queued>> {
        Ok(self.0.pop_if(|last| take_turn(&last.request.host().into())))
    }
}

#[tokio::test]
async fn the_scheduler_and_its_queues_are_swapped() {
    let (one, other) = (site(), site());
    titles(crawl(&one).scheduler(|_| Ok(Some(Stack::default())))).await;
    titles(crawl(&other).queues(Stack::default)).await;
    assert_eq!([one.paths(), other.paths()], [["/", "/a?2", "/b", "/a"]; 2]);
}

/// Every kind of part in one, built as the built-in parts are.
struct Part(Arc<Crawler>);

impl FromCrawler for Part {
    fn from_crawler(crawler: &Arc<Crawler>) -> Result<Option<Self>> {
        Ok((crawler.settings.concurrent_requests.get() == 1).then(|| Self(crawler.clone())))
    }
}

fn titled(title: &str) -> Reply {
    Reply { status: 200, body: format!("<title>{title}</title>").into(), ..Reply::default() }
}

#[async_trait]
impl DownloaderMiddleware for Part {
    async fn process_request(&self, request: &mut Request) -> Result<Action, Fault> {
        Ok(if request.url.path() == "/a" { Action::Respond(titled("made")) } else { Action::Continue })
    }
}

#[async_trait]
impl SpiderMiddleware for Part {
    async fn process_input(&self, response: &Response) -> Result<Option<String>, Fault> {
        Ok((response.url().path() == "/b").then(|| "unwanted".into()))
    }

    async fn process_output(&self, _: Option<&Response>, output: &mut Output) -> Result<(), Fault> {
        output.requests.retain(|outgoing| outgoing.request.url.query().is_none());
        Ok(())
    }
}

#[async_trait]
impl ItemPipeline for Part {
    async fn process_item(&self, item: &Item, context: &mut ItemContext) -> Result<Verdict, Fault> {
        let store = context.store(&self.0.store("part")).await;
        let is_new = store.get(item.json()).is_none();
        store.set(item.json().into(), Some(String::new()));
        Ok(if is_new { Verdict::Keep(item.clone()) } else { Verdict::Drop("again".into()) })
    }
}

#[async_trait]
impl Listener for Part {
    fn hears(&self) -> Vec<SignalKind> {
        vec![SignalKind::SpiderClosed]
    }

    async fn hear(&self, signal: &Signal) -> Result<Output, Fault> {
        let mut out = Output::default();
        out.item(json!({ "title": format!("{signal:?}:{}", self.0.stats.pages()) })).map(|()| out)
    }
}

#[async_trait]
impl DownloadHandler for Part {
    async fn download(&self, request: &Request, _: HeaderMap) -> Result<Reply, Failure> {
        Ok(titled(request.url.path()))
    }
}

#[tokio::test]
async fn middlewares_pipelines_extensions_and_handlers_are_added() {
    let site = site();
    assert_eq!(titles(crawl(&site).downloader_middleware(Part::from_crawler)).await, "/ made /b made");
    assert_eq!(titles(crawl(&site).spider_middleware(Part::from_crawler)).await, "/ /a");
    assert_eq!(titles(crawl(&site).item_pipeline(Part::from_crawler)).await, "/ /a /b");
    assert_eq!(titles(crawl(&site).extension(Part::from_crawler)).await, r#"/ /a /b /a SpiderClosed("finished"):4"#);
    assert_eq!(titles(named("memo", "memo:hello").download_handler("memo", Part::from_crawler)).await, "hello");
    assert!(named("memo", "memo:hello").run().await.is_err());
}

struct Loopback(Arc<Mutex<Vec<String>>>);

impl Resolver for Loopback {
    fn lookup(&self, host: &str) -> Lookup {
        self.0.lock().unwrap().push(host.into());
        Box::pin(async { Ok(vec![[127, 0, 0, 1].into()]) })
    }
}

#[tokio::test]
async fn the_resolver_is_swapped_and_its_cache_is_shared() {
    let (site, asked) = (site(), Arc::default());
    let network = Network::with_resolver(Loopback(Arc::clone(&asked)));
    for name in ["one", "two"] {
        assert_eq!(titles(named(name, &site.url_on("made-up.test", "/b")).network(&network)).await, "/b");
    }
    assert_eq!(*asked.lock().unwrap(), ["made-up.test"]);
}

impl LogFormatter for Part {
    fn format(&self, event: Event<'_>, _: log::Level, _: std::fmt::Arguments<'_>) -> Option<(log::Level, String)> {
        if let Event::Scraped(item) = event { Some((log::Level::Warn, format!("got\n{}", item.json()))) } else { None }
    }
}

struct Lines(Mutex<Vec<String>>);

impl log::Log for Lines {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target() == "wasmcrawl::worded"
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().extend(self.enabled(record.metadata()).then(|| record.args().to_string()));
    }

    fn flush(&self) {}
}

#[tokio::test]
async fn the_log_formatter_is_swapped_and_the_logger_is_the_callers() {
    static LINES: Lines = Lines(Mutex::new(Vec::new()));
    let site = site();
    titles(crawl(&site)).await;
    log::set_logger(&LINES).unwrap();
    log::set_max_level(log::LevelFilter::Debug);
    titles(named("worded", &site.url("/b")).set("LOG_LEVEL", "DEBUG").log_formatter(Part::from_crawler)).await;
    assert_eq!(*LINES.0.lock().unwrap(), [r#"got\n{"title":"/b"}"#]);
}

#[tokio::test]
async fn changes_come_again_until_the_streams_reader_has_taken_them_all() {
    let (site, folder) = (site(), Folder::empty());
    let history = folder.path("history").display().to_string();
    let night = || crawl(&site).set("HISTORY_DIR", &*history).set("ITEM_KEY", "title").only_changes().stream();
    let mut dropped = night().await.unwrap();
    dropped.next().await.unwrap();
    let stats = dropped.stats();
    drop(dropped);
    while !stats.all().contains_key("finish_reason") {
        tokio::task::yield_now().await;
    }
    for expected in [3, 0] {
        let (mut running, mut count) = (night().await.unwrap(), 0);
        while running.next().await.is_some() {
            count += 1;
        }
        assert_eq!((running.finish().await.is_ok(), count), (true, expected));
    }
}

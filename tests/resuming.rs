//! What a job gives once, though each of its runs reads the start requests and sends the signals again.

use std::sync::Arc;

use wasmcrawl::*;

use crate::support::{Folder, Redis, Site, json, lost_and_repeated};

const STARTS: usize = 3000;

/// Starts from `memo:N` for each number, in an order of its own, and gives up after `failing_at` of them.
struct Numbers {
    is_reversed: bool,
    failing_at: usize,
}

#[async_trait]
impl Spider for Numbers {
    async fn start(&self, skip: u64, limit: u32) -> Result<(u32, Output), Fault> {
        if skip as usize >= self.failing_at {
            return Err(Fault::new("the list broke off"));
        }
        let mut out = Output::default();
        for place in (0..STARTS).skip(skip as usize).take(limit as usize) {
            let (number, mut options) = (if self.is_reversed { STARTS - 1 - place } else { place }, Options::default());
            options.dont_filter = number % 2 == 0;
            out.request(Request::new(format!("memo:{number}").parse().unwrap(), Arc::new(options)));
        }
        Ok((out.requests.len() as u32, out))
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        let mut out = Output::default();
        out.item(json!({ "title": response.url().path() })).map(|()| out)
    }
}

struct Memo;

#[async_trait]
impl DownloadHandler for Memo {
    async fn download(&self, _: &Request, _: HeaderMap) -> Result<Reply, Failure> {
        Ok(Reply { status: 200, ..Reply::default() })
    }
}

#[tokio::test]
async fn start_requests_that_come_in_another_order_are_each_taken_once() {
    let server = Redis::start("");
    for (place, is_reversed) in [false, true].into_iter().enumerate() {
        for is_shared in [false, true] {
            let folder = Folder::empty();
            let run = async |spider: Numbers| {
                let crawl = Crawl::native("numbers", |_| Ok(spider)).download_handler("memo", |_| Ok(Some(Memo)));
                let crawl = crawl.set("AUTOTHROTTLE_ENABLED", false).set("JOBDIR", folder.path("job").to_str());
                let crawl =
                    crawl.set("FEEDS", folder.path("a.jsonl").to_str()).set("REDIS_JOB", format!("job-{place}"));
                crawl.set("REDIS_URL", is_shared.then(|| server.url())).run().await.unwrap();
                folder.rows("a.jsonl")
            };
            assert_eq!(run(Numbers { is_reversed: false, failing_at: 2000 }).await.len(), 2048);
            let rows = run(Numbers { is_reversed, failing_at: usize::MAX }).await;
            assert_eq!(lost_and_repeated(&rows, "title", STARTS), (0, 0));
        }
    }
}

/// Gives an item for each signal that it hears, and none for a page.
struct Announcer;

#[async_trait]
impl Listener for Announcer {
    fn hears(&self) -> Vec<SignalKind> {
        vec![SignalKind::SpiderOpened, SignalKind::SpiderClosed]
    }

    async fn hear(&self, signal: &Signal) -> Result<Output, Fault> {
        let mut out = Output::default();
        out.item(json!({ "signal": signal.kind().name() })).map(|()| out)
    }
}

#[tokio::test]
async fn the_items_that_answer_the_opening_and_the_closing_come_once() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.numbered(6);
    // The first two runs stop at the limit, the third fails its gate, and the last passes.
    for (pages, least) in [(2, 0), (2, 0), (0, 99), (0, 0)] {
        let crawl = Crawl::plugin(folder.path("plugins/tree.wasm")).start_url(site.url("/n?0").parse().unwrap());
        let crawl = crawl.set("AUTOTHROTTLE_ENABLED", false).set("JOBDIR", folder.path("job").to_str());
        let crawl = crawl.set("CLOSESPIDER_PAGECOUNT", pages).set("EXPECT_MIN_ITEMS", least);
        crawl.set("FEEDS", folder.path("a.jsonl").to_str()).extension(|_| Ok(Some(Announcer))).run().await.unwrap();
    }
    let signals: Vec<_> = folder.rows("a.jsonl").into_iter().map(|row| row.get("signal").cloned()).collect();
    let expected = [vec![Some("spider_opened".into())], vec![None; 6], vec![Some("spider_closed".into())]];
    assert_eq!(signals, expected.concat());
}

#[test]
fn what_an_errback_gives_is_not_given_again_when_its_request_fails_again() {
    let (site, folder) = (Site::new(), Folder::with(&["probe"]));
    site.json("/", json!({"requests": [{"url": "/gone"}], "item": {}}));
    let words = format!("probe {} -s JOBDIR=job -o a.jsonl", site.url("/"));
    folder.crawl(&words).ok();
    folder.crawl(&format!("{words} --retry-failed")).ok();
    assert_eq!((site.hits_on("/gone").len(), folder.read("a.jsonl").matches("/gone").count()), (2, 1));
}

/// Falls back to a mirror when its start request fails.
struct Mirrored(Url);

#[async_trait]
impl Spider for Mirrored {
    async fn start(&self, _: u64, _: u32) -> Result<(u32, Output), Fault> {
        let (mut out, mut options) = (Output::default(), Options::default());
        options.errback = Some("failed".into());
        out.request(Request::new(self.0.clone(), Arc::new(options)));
        Ok((1, out))
    }

    async fn callback(&self, _: &Response) -> Result<Output, Fault> {
        Ok(Output::default())
    }

    async fn errback(&self, _: &Request, _: &Failure) -> Result<Output, Fault> {
        let mut out = Output::default();
        out.request(self.0.join("/mirror").unwrap());
        Ok(out)
    }
}

#[tokio::test]
async fn a_page_that_only_an_errback_led_to_makes_a_good_crawl() {
    let site = Site::new();
    let spider = Mirrored(site.pages(&["/mirror"]).url("/").parse().unwrap());
    let crawl = Crawl::native("mirrored", |_| Ok(spider)).set("ALLOW_PRIVATE_HOSTS", "127.0.0.1");
    assert_eq!(crawl.run().await.unwrap().reason, Reason::Finished);
}

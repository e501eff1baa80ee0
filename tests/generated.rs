//! Crawls of generated sites, each with a random set of features. `CRAWL_SEEDS` asks for more of them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;

use crate::support::*;

const PASSWORD: &str = "k7Qp2-password";
/// The operator's user and password, as `Authorization` has them.
const BASIC: &str = "YW5uOms3UXAyLXBhc3N3b3Jk";
/// The start of a header's value that the spider means for one origin, whose port follows.
const TOKEN: &str = "k7Qp2-token-";
/// The middleware adds this header to every try.
const MIDDLEWARES_HEADER: &str = "x-saw";

/// A tree of pages on two origins, for the spider `probe`. A third origin is out of its scope.
struct Web {
    random: Rng,
    origins: [Site; 2],
    offsite: Site,
    nodes: usize,
    /// The titles of the pages that a crawl reaches, and the URLs that fail.
    expected: Vec<String>,
    plain_pages: Vec<String>,
}

impl Web {
    /// Adds a URL that answers only if it is sent this cookie, and all that follows from it.
    fn node(&mut self, depth: u32, cookie: Option<String>) -> String {
        self.nodes += 1;
        let (id, site) = (self.nodes, self.origins[if depth == 0 { 0 } else { self.random.usize(..2) }].clone());
        let (path, own_cookie) = (format!("/{id}"), format!("c{id}=1"));
        let (url, set_cookie) = (site.url(&path), format!("Set-Cookie: {own_cookie}; Path=/"));
        // The hops of a redirect share their two retries, as in Scrapy, so only two levels may need one.
        let is_flaky = self.random.u8(..8) == 0 && (1..=2).contains(&depth);
        let answer = match if depth == 0 { 9 } else { self.random.u8(..12) } {
            0 => {
                self.expected.push(url.clone());
                status(self.random.choice([404, 410, 403, 500]).unwrap())
            }
            1 => {
                let away = self.offsite.url_on("127.0.0.1", &path);
                self.expected.push(away.clone());
                redirect(302, &away)
            }
            2 | 3 => {
                let location = format!("Location: {}", self.node(depth + 1, Some(own_cookie)));
                reply(self.random.choice([301, 302, 303, 307, 308]).unwrap(), &[&location, &set_cookie], "")
            }
            4 => {
                let target = self.node(depth + 1, None);
                reply(200, &[], format!("<meta http-equiv=refresh content='0; url={target}'>"))
            }
            5 => {
                let refresh = format!("Refresh: 30; url={}", self.node(depth + 1, Some(own_cookie)));
                reply(200, &[&refresh, &set_cookie], self.orders(id, depth))
            }
            _ => {
                self.plain_pages.extend(cookie.is_none().then(|| url.clone()));
                reply(200, &[&set_cookie], self.orders(id, depth))
            }
        };
        let hits = AtomicUsize::new(0);
        site.answer(&path, move |hit| {
            let mut sent = hit.header("cookie").unwrap_or_default().split("; ");
            match &cookie {
                Some(cookie) if !sent.any(|pair| pair == cookie) => status(401),
                _ if is_flaky && hits.fetch_add(1, Ordering::SeqCst).is_multiple_of(4) => status(503),
                _ => answer.clone(),
            }
        });
        url
    }

    fn orders(&mut self, id: usize, depth: u32) -> String {
        self.expected.push(id.to_string());
        let children = if depth == 0 { 6 } else { self.random.u32(..5_u32.saturating_sub(depth).max(1)) };
        let mut requests = vec![json!({ "url": self.offsite.url_on("127.0.0.1", "/link") })];
        for child in 0..children {
            let own = format!("r{id}-{child}");
            let cookie = [None, Some(format!("c{id}=1")), Some(format!("{own}=1"))][self.random.usize(..3)].clone();
            let cookies = if cookie == Some(format!("{own}=1")) { json!({ own: "1" }) } else { json!({}) };
            let url = self.node(depth + 1, cookie);
            let token = format!("{TOKEN}{}", url::Url::parse(&url).unwrap().port().unwrap());
            requests.push(json!({ "url": url, "cookies": cookies, "headers": { "X-Token": token } }));
        }
        requests
            .extend(self.random.choice(&self.plain_pages).filter(|_| children > 0).map(|url| json!({ "url": url })));
        json!({ "requests": requests, "item": { "title": id.to_string() } }).to_string()
    }

    fn hits(&self) -> usize {
        self.origins.iter().map(Site::count).sum()
    }
}

/// An item is a page's title, or the URL that an errback was called for.
fn keys(folder: &Folder, feed: &str) -> Vec<String> {
    let key = |row: &Row| {
        ["title", "url"].into_iter().find_map(|field| row.get(field).filter(|value| !value.is_empty()).cloned())
    };
    let mut keys: Vec<_> = folder.rows(feed).iter().map(|row| key(row).unwrap()).collect();
    keys.sort();
    keys
}

fn crawl_with_features(seed: u64, postgres: &Postgres) {
    let (origins, offsite) = ([Site::new(), Site::new()], Site::new());
    let mut web =
        Web { random: Rng::with_seed(seed), origins, offsite, nodes: 0, expected: Vec::new(), plain_pages: Vec::new() };
    let start = web.node(0, None).replace("//", &format!("//ann:{PASSWORD}@"));
    web.expected.sort();
    let folder = Folder::with(&["probe", "meddler"]);
    let plain = format!("crawl probe {start} -s ALLOW_PRIVATE_HOSTS=127.0.0.1 -s RETRY_TIMES=2 -L DEBUG");
    let mut log = folder.run(&format!("{plain} -o plain.jsonl")).ok().log;
    assert_eq!(keys(&folder, "plain.jsonl"), web.expected, "seed {seed}: {log}");

    let random = &mut web.random.fork();
    let (feed, server) = (
        random.choice(every_feed(postgres, &format!("items{seed}"))).unwrap(),
        (seed % 3 == 2).then(|| Redis::start_in(&folder.path("redis"), "--rdbcompression no")),
    );
    let keeping = match &server {
        Some(server) => format!("-s REDIS_URL={} -s REDIS_LEASE_SECS=2", server.url()),
        None if seed % 3 == 1 => "-s JOBDIR=job".into(),
        None => String::new(),
    };
    let cache = if random.bool() { "-s HTTPCACHE_ENABLED=true -s HTTPCACHE_DIR=cache" } else { "" };
    let middleware = if random.bool() { "-s DOWNLOADER_MIDDLEWARES=meddler" } else { "" };
    let concurrency = random.choice([1, 4, 64]).unwrap();
    let words = format!("{plain} {keeping} {cache} {middleware} -s CONCURRENT_REQUESTS={concurrency}");
    let collecting = format!("{words} {} {feed}", random.choice(["-o", "-O"]).unwrap());
    let start_run = |words: &str, name: &str| {
        let file = std::fs::File::options().create(true).append(true).open(folder.path(name)).unwrap();
        folder.command(words).stderr(file).spawn().unwrap()
    };
    let other_worker = server.as_ref().map(|_| start_run(&words, "worker.log"));
    for _ in 0..if keeping.is_empty() { 0 } else { random.usize(..3) } {
        let (until, mut doomed) = (web.hits() + random.usize(1..web.nodes), start_run(&collecting, "killed.log"));
        while web.hits() < until && doomed.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        _ = (doomed.kill(), doomed.wait());
    }
    log += &folder.run(&collecting).ok().log;
    other_worker.into_iter().for_each(|mut worker| assert!(worker.wait().unwrap().success(), "seed {seed}"));
    let about = format!("seed {seed}, {collecting}");
    assert_eq!(keys(&folder, &feed), web.expected, "{about}: {log}");
    if !cache.is_empty() {
        log += &folder.run(&format!("{plain} {cache} {middleware} -o replayed.jsonl")).ok().log;
        assert_eq!(keys(&folder, "replayed.jsonl"), web.expected, "replaying {about}");
    }

    assert_eq!(web.offsite.count(), 0, "{about}");
    for (site, is_operators) in web.origins.iter().zip([true, false]) {
        let sent =
            |name| site.hits().iter().filter_map(|hit| hit.header(name).map(String::from)).collect::<BTreeSet<_>>();
        assert!(sent("x-token").is_subset(&[format!("{TOKEN}{}", site.port)].into()), "{about}");
        assert_eq!(
            sent("authorization"),
            is_operators.then(|| format!("Basic {BASIC}")).into_iter().collect(),
            "{about}"
        );
    }
    assert!(!log.contains("k7Qp2") && !log.contains(BASIC), "{about}: {log}");
    let files =
        walkdir::WalkDir::new(folder.path("")).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    for file in files.filter(|file| file.path().extension().is_none_or(|suffix| suffix != "wasm")) {
        let held = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap_or_default()).into_owned();
        let leaked = [PASSWORD, BASIC, MIDDLEWARES_HEADER].into_iter().find(|secret| held.contains(secret));
        assert_eq!(leaked, None, "{about}: {}", file.path().display());
    }
}

#[test]
fn features_change_no_item_and_leak_nothing() {
    let (postgres, next) = (Postgres::start(), AtomicUsize::new(0));
    let count = std::env::var("CRAWL_SEEDS").map_or(12, |count| count.parse().unwrap());
    let seeds = || std::iter::repeat_with(|| next.fetch_add(1, Ordering::SeqCst)).take_while(|&seed| seed < count);
    std::thread::scope(|scope| {
        (0..6).for_each(|_| _ = scope.spawn(|| seeds().for_each(|seed| crawl_with_features(seed as u64, &postgres))));
    });
}

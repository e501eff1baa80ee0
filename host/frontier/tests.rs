//! One set of tests for the frontier in memory, in a job's folder and on Redis.

#[allow(dead_code, reason = "the integration tests use the rest")]
#[path = "../../tests/support/redis.rs"]
mod server;

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::runtime::{Builder, Runtime};

use self::server::Redis;
use super::redis::{RedisFrontier, RedisJob};
use super::*;
use crate::download::pace::Pace;
use crate::job::folder::JobFolder;
use crate::model::{JobIdentity, Request, Resume};

enum TestStore {
    Memory,
    Sqlite(tempfile::TempDir),
    Redis(Arc<Redis>),
}

/// A worker, whose sync task runs only during its own calls.
struct TestWorker {
    frontier: Box<dyn Frontier>,
    store: TestStore,
    leased: usize,
    runtime: Runtime,
}

fn crawler(settings: serde_json::Value) -> Arc<Crawler> {
    Arc::new(Crawler::new("test", crate::settings::tests::with(settings), Arc::default()))
}

fn local() -> LocalFrontier {
    let spill = Spill::default();
    LocalFrontier::new(
        crawler(json!({})),
        Box::new(DefaultDupeFilter::holding(100)),
        Box::new(ByHost::new(Box::new(move || spill.queue()))),
    )
}

impl TestWorker {
    fn on(store: TestStore) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let frontier: Box<dyn Frontier> = match &store {
            TestStore::Memory | TestStore::Sqlite(_) => Box::new(local()),
            TestStore::Redis(server) => runtime.block_on(async {
                let crawler =
                    crawler(json!({"REDIS_URL": server.url(), "REDIS_LEASE_SECS": 1, "AUTOTHROTTLE_ENABLED": false}));
                let job = RedisJob::find(&crawler.settings, "test").await.unwrap();
                let job = job.create(&JobIdentity::new("test", &[], &()).unwrap(), "").await.unwrap();
                Box::new(RedisFrontier::join(job, Arc::default(), crawler, None, Resume::Continue).await.unwrap())
            }),
        };
        let mut worker = Self { frontier, store, leased: 0, runtime };
        worker.frontier.offer(16);
        worker.reopen();
        worker
    }

    /// Makes a job's frontier again from its folder, if nothing is leased.
    fn reopen(&mut self) {
        let (TestStore::Sqlite(folder), 0) = (&self.store, self.leased) else { return };
        let (mut job, mut local) =
            (JobFolder::open(folder.path(), Resume::Continue, "test", &[], &()).unwrap(), local());
        job.commit(self.frontier.journal().map(std::mem::take).unwrap_or_default(), &[], &[]).unwrap();
        job.each_request(|(number, request)| local.restore(number, Arc::new(Admitted::by_the_gate(request)))).unwrap();
        job.each_mark(|mark, fingerprint| local.mark(mark, fingerprint).map(drop)).unwrap();
        local.journal = Some(Journal::default());
        self.frontier = Box::new(local);
    }

    /// Returns the items whose commits took effect.
    fn commit(&mut self, lease: Option<Lease>, commit: Commit) -> Vec<Item> {
        let mut scraped = self.frontier.commit(lease, commit).unwrap().unwrap_or_default().scraped;
        while self.frontier.is_unsettled() {
            scraped.extend(self.runtime.block_on(self.frontier.news()).unwrap().scraped);
        }
        scraped
    }

    fn add(&mut self, requests: Vec<Request>) {
        self.commit(
            None,
            Commit { requests: requests.into_iter().map(Admitted::by_the_gate).collect(), ..Commit::default() },
        );
        self.reopen();
    }

    fn end(&mut self, lease: Lease, commit: Commit) -> Vec<Item> {
        self.leased -= 1;
        let scraped = self.commit(Some(lease), commit);
        self.reopen();
        scraped
    }

    fn lease_if(&mut self, has_slot: impl Fn(&str) -> bool) -> Option<Lease> {
        self.commit(None, Commit::default());
        let (settings, waker) = (crate::settings::tests::with(json!({})), tokio::sync::mpsc::unbounded_channel().0);
        let slot = |host: &Arc<str>| Arc::new(Pace::default()).ask(host, 1, None, &settings, &waker).unwrap();
        let lease = self.frontier.lease(&mut |host, _| has_slot(host).then(|| slot(host))).unwrap()?.0;
        self.leased += 1;
        Some(lease)
    }

    fn lease(&mut self) -> Option<Lease> {
        self.lease_if(|_| true)
    }

    fn drain(&mut self) -> Vec<String> {
        let next = || {
            let lease = self.lease()?;
            let url = (!lease.is_duplicate).then(|| lease.request.url.as_str().replace("http://", ""));
            self.end(lease, Commit { delivered: url.is_some(), ..Commit::default() });
            Some(url)
        };
        std::iter::from_fn(next).flatten().collect()
    }

    fn redirect(&mut self, lease: Lease, to: &str) {
        let redirects = lease.request.redirects.iter().chain([&lease.request.url]).cloned().collect();
        self.end(
            lease,
            Commit { next: Some(Admitted::by_the_gate(Request { redirects, ..get(to) })), ..Commit::default() },
        );
    }
}

fn on_each_store(requests: Vec<Request>) -> impl Iterator<Item = TestWorker> {
    let stores =
        [TestStore::Memory, TestStore::Sqlite(tempfile::tempdir().unwrap()), TestStore::Redis(Redis::start("").into())];
    stores.into_iter().zip(["memory", "SQLite", "Redis"]).map(move |(store, name)| {
        println!("on {name}");
        let mut worker = TestWorker::on(store);
        worker.add(requests.clone());
        worker
    })
}

fn get(url: &str) -> Request {
    Request::get(&format!("http://{url}"))
}

#[test]
fn order_is_by_priority_and_then_by_arrival_across_hosts() {
    let (urgent, last) = (Request { priority: 1, ..get("b/urgent") }, Request { priority: -1, ..get("a/last") });
    for mut worker in on_each_store(vec![get("a/1"), get("b/2"), last, get("a/3"), urgent, get("a/1")]) {
        assert_eq!(worker.drain(), ["b/urgent", "a/1", "b/2", "a/3", "a/last"]);
        worker.add(vec![get("a/1")]);
        assert_eq!(worker.frontier.waiting(), 0);
    }
}

#[test]
fn a_host_without_a_download_slot_is_passed_over_until_it_is_woken() {
    for mut worker in on_each_store(vec![get("slow/1"), get("slow/2"), get("quick/1")]) {
        assert_eq!(worker.lease_if(|host| host != "slow").unwrap().request.host(), "quick");
        assert!(worker.lease().is_none());
        worker.frontier.wake("slow");
        for untried in [worker.lease().unwrap(), worker.lease().unwrap()].into_iter().rev() {
            worker.frontier.release(untried).unwrap();
        }
        assert_eq!(worker.drain(), ["slow/1", "slow/2"]);
    }
}

#[test]
fn a_request_that_backs_off_waits_without_holding_up_others() {
    let later = Request { not_before: Some(SystemTime::now() + Duration::from_secs(3600)), ..get("a/later") };
    let past = Request { not_before: Some(SystemTime::UNIX_EPOCH), ..get("a/due") };
    for mut worker in on_each_store(vec![later, get("a/now"), past]) {
        assert_eq!(worker.drain(), ["a/now", "a/due"]);
        assert_eq!(worker.frontier.waiting(), 1);
    }
}

/// Returns two requests that have both been redirected to `a/hop`, and the lease of the first hop.
fn two_hops() -> impl Iterator<Item = (TestWorker, Lease)> {
    on_each_store(vec![get("a/1"), get("a/2")]).map(|mut worker| {
        for start in [worker.lease().unwrap(), worker.lease().unwrap()] {
            worker.redirect(start, "a/hop");
        }
        let hop = worker.lease().unwrap();
        assert!(worker.lease().is_none());
        (worker, hop)
    })
}

#[test]
fn two_redirects_to_one_page_fetch_it_once() {
    for (mut worker, hop) in two_hops() {
        worker.end(
            hop,
            Commit { delivered: true, requests: vec![Admitted::by_the_gate(get("a/hop"))], ..Commit::default() },
        );
        assert!(worker.drain().is_empty());
        assert_eq!(worker.frontier.waiting(), 0);
    }
}

#[test]
fn a_url_that_redirected_yields_one_page_when_hops_come_back_to_it() {
    for (mut worker, hop) in two_hops() {
        worker.redirect(hop, "a/1");
        let second = worker.lease().unwrap();
        worker.redirect(second, "a/1");
        assert_eq!(worker.drain(), ["a/1"]);
    }
}

#[test]
fn two_redirects_through_one_url_both_get_through() {
    for (mut worker, hop) in two_hops() {
        worker.redirect(hop, "a/1");
        assert_eq!(worker.drain(), ["a/hop", "a/1"]);
    }
}

#[test]
fn a_hop_that_fails_does_not_take_those_behind_it_along() {
    for (mut worker, hop) in two_hops() {
        worker.end(hop, Commit::default());
        assert_eq!(worker.drain(), ["a/hop"]);
    }
}

/// There are enough requests to spill to disk, and enough fingerprints too.
#[test]
fn requests_come_back_whole_and_in_order() {
    let options = "{\"method\": \"POST\", \"state\": {\"a\":\n1}, \"headers\": [[\"x\", \"é\"]], \"timeout\": 1.5}";
    let options = Arc::new(crate::model::Options::parse(options, vec![0xFF; 40_000]).unwrap());
    let all = || {
        (0..150).map(|n| Request { options: options.clone(), depth: 3, ..get(&format!("{}/{n}", ["a", "b"][n % 2])) })
    };
    for mut worker in on_each_store(all().chain(all()).collect()) {
        for expected in all() {
            let leased = worker.lease().unwrap();
            assert_eq!(leased.request.to_json(), expected.to_json());
            worker.commit(Some(leased), Commit::default());
        }
        assert_eq!(worker.frontier.waiting(), 0);
    }
}

#[test]
fn a_commit_from_a_worker_that_lost_its_lease_changes_nothing() {
    let server = Arc::new(Redis::start(""));
    let mut stalled = TestWorker::on(TestStore::Redis(server.clone()));
    stalled.add(vec![get("a/1")]);
    let (lost, mut other, began) = (stalled.lease().unwrap(), TestWorker::on(TestStore::Redis(server)), Instant::now());
    let taken = std::iter::repeat_with(|| other.lease())
        .take_while(|_| began.elapsed().as_secs() < 60)
        .flatten()
        .next()
        .unwrap();
    let commit = |link| Commit {
        requests: vec![Admitted::by_the_gate(get(link))],
        items: vec![Item::parse("{}".into()).unwrap()],
        ..Commit::default()
    };
    stalled.frontier.offer(0);
    assert_eq!(stalled.end(lost, commit("a/late")).len(), 0);
    assert_eq!(other.end(taken, commit("a/timely")).len(), 1);
    assert_eq!((other.drain(), other.frontier.waiting()), (vec!["a/timely".into()], 0));
}

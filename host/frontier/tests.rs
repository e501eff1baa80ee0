use std::time::Duration;

use serde_json::json;

use super::*;
use crate::http::Request;

fn frontier(requests: Vec<Request>) -> Frontier {
    let crawler = Arc::new(Crawler::new("test", crate::settings::tests::with(json!({})), Arc::default()));
    let spill = Spill::default();
    let mut frontier =
        Frontier::new(crawler, Box::new(Seen::holding(100)), Box::new(ByHost::new(Box::new(move || spill.queue()))));
    frontier
        .commit(
            None,
            Commit { requests: requests.into_iter().map(Admitted::by_the_gate).collect(), ..Commit::default() },
        )
        .unwrap();
    frontier
}

fn end(frontier: &mut Frontier, lease: Lease, commit: Commit) {
    frontier.commit(Some(lease), commit).unwrap();
}

fn get(url: &str) -> Request {
    Request::get(&format!("http://{url}"))
}

fn lease(frontier: &mut Frontier) -> Option<Lease> {
    frontier.lease(|_| Some(())).unwrap().map(|(lease, ())| lease)
}

fn drain(frontier: &mut Frontier) -> Vec<String> {
    let next = || {
        let lease = lease(frontier)?;
        let url = (!lease.is_duplicate).then(|| lease.request.url.as_str().replace("http://", ""));
        end(frontier, lease, Commit { delivered: url.is_some(), ..Commit::default() });
        Some(url)
    };
    std::iter::from_fn(next).flatten().collect()
}

fn redirect(frontier: &mut Frontier, lease: Lease, to: &str) {
    let redirects = lease.request.redirects.iter().chain([&lease.request.url]).cloned().collect();
    end(
        frontier,
        lease,
        Commit { next: Some(Admitted::by_the_gate(Request { redirects, ..get(to) })), ..Commit::default() },
    );
}

#[test]
fn order_is_by_priority_and_then_by_arrival_across_hosts() {
    let urgent = Request { priority: 1, ..get("b/urgent") };
    let mut frontier = frontier(vec![
        get("a/1"),
        get("b/2"),
        get("a/3"),
        urgent,
        get("a/1"),
        Request { priority: -1, ..get("a/last") },
    ]);
    assert_eq!(drain(&mut frontier), ["b/urgent", "a/1", "b/2", "a/3", "a/last"]);
    assert_eq!((frontier.waiting(), frontier.hosts()), (0, 0));
}

#[test]
fn a_host_without_a_turn_is_passed_over_until_it_is_woken() {
    let mut frontier = frontier(vec![get("slow/1"), get("slow/2"), get("quick/1")]);
    let (first, ()) = frontier.lease(|host| (&**host != "slow").then_some(())).unwrap().unwrap();
    assert_eq!(first.request.host(), "quick");
    assert!(lease(&mut frontier).is_none());
    frontier.wake("slow");
    let untried = lease(&mut frontier).unwrap();
    frontier.release(untried).unwrap();
    assert_eq!(drain(&mut frontier), ["slow/1", "slow/2"]);
}

#[test]
fn a_request_that_backs_off_waits_without_holding_up_others() {
    let due = SystemTime::now() + Duration::from_secs(3600);
    let past = Request { not_before: Some(SystemTime::UNIX_EPOCH), ..get("a/due") };
    let mut frontier = frontier(vec![Request { not_before: Some(due), ..get("a/later") }, get("a/now"), past]);
    assert_eq!(drain(&mut frontier), ["a/now", "a/due"]);
    assert_eq!((frontier.waiting(), frontier.next_due()), (1, Some(due)));
}

/// Two requests that have both been redirected to `a/hop`, and the lease of the first hop.
fn two_hops() -> (Frontier, Lease) {
    let mut frontier = frontier(vec![get("a/1"), get("a/2")]);
    for start in [lease(&mut frontier).unwrap(), lease(&mut frontier).unwrap()] {
        redirect(&mut frontier, start, "a/hop");
    }
    let hop = lease(&mut frontier).unwrap();
    assert!(lease(&mut frontier).is_none());
    (frontier, hop)
}

#[test]
fn two_redirects_to_one_page_fetch_it_once() {
    let (mut frontier, hop) = two_hops();
    end(
        &mut frontier,
        hop,
        Commit { delivered: true, requests: vec![Admitted::by_the_gate(get("a/hop"))], ..Commit::default() },
    );
    assert!(drain(&mut frontier).is_empty());
    assert_eq!((frontier.waiting(), frontier.hosts()), (0, 0));
}

#[test]
fn a_url_that_redirected_yields_one_page_when_hops_come_back_to_it() {
    let (mut frontier, hop) = two_hops();
    redirect(&mut frontier, hop, "a/1");
    let second = lease(&mut frontier).unwrap();
    redirect(&mut frontier, second, "a/1");
    assert_eq!(drain(&mut frontier), ["a/1"]);
}

#[test]
fn two_redirects_through_one_url_both_get_through() {
    let (mut frontier, hop) = two_hops();
    redirect(&mut frontier, hop, "a/1");
    assert_eq!(drain(&mut frontier), ["a/hop", "a/1"]);
}

#[test]
fn a_hop_that_fails_does_not_take_those_behind_it_along() {
    let (mut frontier, hop) = two_hops();
    end(&mut frontier, hop, Commit::default());
    assert_eq!(drain(&mut frontier), ["a/hop"]);
}

#[test]
fn requests_and_fingerprints_that_spill_to_disk_come_back_whole_and_in_order() {
    let options = r#"{"method": "POST", "state": {"a":
1}, "headers": [["x", "é"]], "timeout": 1.5}"#;
    let options = Arc::new(crate::http::Options::parse(options, vec![0xFF; 40_000]).unwrap());
    let urls: Vec<_> = (0..500).map(|n| format!("{}/{n}", ["a", "b"][n % 7 / 4])).collect();
    let all = || urls.iter().map(|url| Request { options: options.clone(), depth: 3, ..get(url) });
    let mut frontier = frontier(all().chain(all()).collect());
    for expected in all() {
        let leased = lease(&mut frontier).unwrap();
        assert_eq!(leased.request.to_json(), expected.to_json());
        end(&mut frontier, leased, Commit::default());
    }
    assert_eq!(frontier.waiting(), 0);
}

use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::model::{Admitted, Options};

const HOME: &str = "http://a.example/";

fn response(request: Request, cookies: &[&[u8]]) -> Response {
    let headers = cookies.iter().map(|header| (SET_COOKIE, HeaderValue::from_bytes(header).unwrap())).collect();
    Response {
        request: Arc::new(Admitted::unchecked(request)),
        status: 200,
        headers,
        body: Default::default(),
        extent: Default::default(),
        exchange: Default::default(),
    }
}

fn header(cookies: &Cookies, request: &Request) -> String {
    let mut headers = HeaderMap::new();
    cookies.add_to(&mut headers, request);
    pairs_in(&headers).join("; ")
}

fn with(options: serde_json::Value) -> Request {
    Request::new(HOME.parse().unwrap(), Arc::new(Options::parse(&options.to_string(), Vec::new()).unwrap()))
}

/// Returns the `Cookie` header that is sent, after the cookies have been through a job.
fn sent_bytes(from: &str, headers: &[&[u8]], to: &str) -> Vec<u8> {
    let cookies = Cookies::of_a_job(BTreeMap::new()).unwrap();
    cookies.take_from(&response(Request::get(from), headers));
    let mut sent = HeaderMap::new();
    let kept = cookies.changes().into_iter().filter_map(|(_, site, json)| Some((site, json?))).collect();
    Cookies::of_a_job(kept).unwrap().add_to(&mut sent, &Request::get(to));
    sent.get(COOKIE).map_or_else(Vec::new, |value| value.as_bytes().into())
}

fn sent(from: &str, headers: &[&str], to: &str) -> String {
    String::from_utf8(sent_bytes(from, &headers.iter().map(|header| header.as_bytes()).collect::<Vec<_>>(), to))
        .unwrap()
}

#[test]
fn a_cookie_goes_to_its_domain_and_never_to_a_public_suffix() {
    let headers = ["host=1", "wide=1; Domain=.Shop.co.uk", "suffix=1; Domain=co.uk", "foreign=1; Domain=other.co.uk"];
    let to = |url| sent("http://www.shop.co.uk/", &headers, url);
    assert_eq!(
        ["http://www.shop.co.uk:81/", "http://a.shop.co.uk/", "http://other.co.uk/"].map(to),
        ["host=1; wide=1", "wide=1", ""]
    );
    assert_eq!(sent("http://a.github.io/", &["x=1; Domain=github.io"], "http://a.github.io/"), "");
    assert_eq!(sent("http://localhost/", &["x=1; Domain=localhost"], "http://localhost/"), "x=1");
    assert_eq!(sent("http://127.0.0.1/", &["x=1; Domain=127.0.0.1", "y=1; Domain=0.0.1"], "http://127.0.0.1/"), "x=1");
}

#[test]
fn deleting_a_hosts_cookie_spares_the_domains_of_the_same_name() {
    assert_eq!(sent(HOME, &["s=old", "s=new; Domain=a.example", "s=; Max-Age=0"], HOME), "s=new");
}

#[test]
fn longer_paths_come_first_and_then_older_cookies() {
    let headers = ["b=1; Path=/", "a=1; Path=/", "near=1", "b=2; Path=/", "other=1; Path=/dir/p"];
    assert_eq!(sent("http://a.example/dir/page", &headers, "http://a.example/dir/page"), "near=1; b=2; a=1");
}

#[test]
fn a_secure_cookie_needs_tls_even_on_loopback() {
    assert_eq!(
        ["https://127.0.0.1/", "http://127.0.0.1/"].map(|to| sent("https://127.0.0.1/", &["a=1; Secure"], to)),
        ["a=1", ""]
    );
}

#[test]
fn a_cookie_is_deleted_by_any_spelling_of_the_past() {
    let after =
        |attribute: &str| sent("http://a.example/", &["a=1", &format!("a=2; {attribute}")], "http://a.example/");
    for past in [
        "Max-Age=0",
        "expires=Thu, 01 Jan 1970 00:00:00 UTC",
        "Expires=1-January-99 0:0:1 +0000",
        "expires=Jan 1 00:00:00 2001",
    ] {
        assert_eq!(after(past), "", "{past}");
    }
    for later in [
        "expires=1 Jan 2999 00:00:00 UTC",
        "expires=soon",
        "Max-Age=99999999999999999999; expires=Thu, 01 Jan 1970 00:00:00 GMT",
    ] {
        assert_eq!(after(later), "a=2", "{later}");
    }
}

#[test]
fn a_site_keeps_only_its_newest_cookies() {
    let headers: Vec<_> = (0..1000).map(|n| format!("c{n}=1")).chain([format!("big={}", "x".repeat(5000))]).collect();
    let kept = sent("http://a.example/", &headers.iter().map(String::as_str).collect::<Vec<_>>(), "http://a.example/");
    assert!(kept.starts_with("c820=1; ") && kept.ends_with("; c999=1"));
}

#[test]
fn a_cookie_in_use_outlasts_newer_ones() {
    let cookies = Cookies::new();
    cookies.take_from(&response(Request::get(HOME), &[b"sid=1"]));
    for n in 0..2 * MAX_PER_SITE {
        assert_eq!(header(&cookies, &Request::get(HOME)), "sid=1");
        cookies.take_from(&response(Request::get(HOME), &[format!("seen=1; Path=/{n}").as_bytes()]));
    }
}

#[test]
fn all_jars_together_have_a_bound() {
    let (cookies, large) = (Cookies::new(), "v".repeat(4000));
    let jar = |n: usize| json!({"cookie_jar": n.to_string()});
    let last = MAX_BYTES / large.len();
    for n in 0..=last {
        let request = with(jar(n));
        let mut jars = cookies.jars();
        let entry = jars.entry(Cookie::for_host("a", &large, &request.url));
        jars.set(&site(&request), entry);
    }
    assert_eq!([0, last].map(|n| header(&cookies, &with(jar(n))).len()), [0, 4002]);
}

#[test]
fn odd_cookies_are_read_as_browsers_read_them() {
    let padded = format!("a=1; x={}; Path=/", "y".repeat(9000));
    for (header, expected) in [
        ("k7", "k7"),
        ("= k7 ; Path=/", "k7"),
        ("=a=1", ""),
        ("; a=1", ""),
        ("a=", "a="),
        ("a b = c, d=\"e\" ", "a b=c, d=\"e\""),
        ("a=1; SameSite=None", "a=1"),
        ("a=1; Partitioned", "a=1"),
        ("a=1; Domain=", "a=1"),
        ("a=1; Max-Age=0s", "a=1"),
        ("a=1; Max-Age=", "a=1"),
        ("a=1; Path=/elsewhere; Path=here", "a=1"),
        ("a=1; Path=/%C3%A9", "a=1"),
        ("a=1; Expires=Fri, 31 Dec 9999 23:59:59 GMT", "a=1"),
        (&padded, "a=1"),
    ] {
        assert_eq!(sent(HOME, &[header], "http://a.example/é"), expected, "{header:.50}");
    }
}

#[test]
fn a_date_counts_from_the_servers_clock() {
    let cookies = Cookies::new();
    let mut late =
        response(Request::get(HOME), &[b"a=1; Expires=1 Jan 2001 01:00:00", b"b=1; Expires=1 Jan 2001 0:0:0"]);
    late.headers.insert(DATE, HeaderValue::from_static("Mon, 01 Jan 2001 00:00:00 GMT"));
    cookies.take_from(&late);
    assert_eq!(header(&cookies, &Request::get(HOME)), "a=1");
}

#[test]
fn the_cookies_of_a_job_of_format_1_are_read() {
    let stored = |name: &str, raw: &str, expires| {
        let cookie =
            json!({"raw_cookie": raw, "path": ["/", false], "domain": {"Suffix": "a.example"}, "expires": expires});
        (json!([["", "a.example"], [name, "a.example", "/"]]).to_string(), json!([0, cookie]).to_string())
    };
    let kept = [
        stored("a", "a=\u{C3}\u{2}; HttpOnly; Domain=a.example", json!({"AtUtc": "9999-12-31T23:59:59Z"})),
        stored("b", "b=1; Secure", json!("SessionEnd")),
        stored("c", "c=1", json!({"AtUtc": "2001-01-01T00:00:00Z"})),
    ];
    let mut kept = BTreeMap::from(kept);
    let cookies = Cookies::of_a_job(kept.clone()).unwrap();
    let sent = [HOME, "https://www.a.example/"].map(|url| header(&cookies, &Request::get(url)));
    assert_eq!(sent, ["a=\u{C3}\u{A0}", "a=\u{C3}\u{A0}; b=1"]);

    cookies.take_from(&response(Request::get(HOME), &[b"a=; Domain=a.example; Max-Age=0"]));
    for (_, key, json) in cookies.changes() {
        kept.remove(&key);
        kept.extend(json.map(|json| (key, json)));
    }
    assert_eq!(header(&Cookies::of_a_job(kept).unwrap(), &Request::get("https://a.example/")), "b=1");
}

#[test]
fn a_request_keeps_its_own_cookie_until_the_site_replaces_it() {
    let cookies = Cookies::new();
    cookies.take_from(&response(Request::get(HOME), &[b"money=GBP; Domain=a.example; Path=/shop"]));
    let [dollars, euros] = ["USD", "EUR"].map(|money| with(json!({"cookies": [["money", money]]})));
    let in_shop = Request { url: "http://a.example/shop".parse().unwrap(), ..dollars.clone() };
    let hop = |to: &str| Request { url: to.parse().unwrap(), redirects: vec![dollars.url.clone()], ..dollars.clone() };
    let sent = [&in_shop, &euros, &hop(HOME), &hop("http://www.a.example/")].map(|request| header(&cookies, request));
    assert_eq!(sent, ["money=USD", "money=EUR", "money=USD", ""]);
    cookies.take_from(&response(dollars.clone(), &[b"money=CHF"]));
    assert_eq!([&hop(HOME), &dollars].map(|request| header(&cookies, request)), ["money=CHF", "money=USD"]);
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn a_value_goes_back_byte_for_byte(value in prop::collection::vec(prop_oneof![0x21_u8..0x3B, 0x3C_u8..0x7F, 0x80_u8..], 0..8), junk in "[ -~]{0,12}") {
        let pair = [b"a=", &value[..]].concat();
        let header = [&pair[..], b"; expires=", junk.as_bytes()].concat();
        prop_assert_eq!(sent_bytes("http://a.example/", &[&header], "http://a.example/"), pair);
    }

    #[test]
    fn a_job_keeps_any_cookie_as_it_was_read(
        header in r"([a=; \t,\x22é\u{A0}]|; ?(Secure|SameSite=None|Partitioned|Path=/?|Max-Age=-?[09]{0,22}|Domain=\.?a.example)){0,8}"
    ) {
        let received = Received { now: Timestamp::from_second(1 << 30).unwrap(), server_time: None };
        if let Some(cookie) = Cookie::parse(header.as_bytes(), &HOME.parse().unwrap(), received) {
            prop_assert_eq!(serde_json::from_value::<Cookie>(json!(cookie)).unwrap(), cookie);
        }
    }
}

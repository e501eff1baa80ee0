//! What a Python or JavaScript plugin sets as it runs is acted on or refused, and never ignored.

use crate::support::*;

const OPEN: &str = "-s ALLOW_PRIVATE_HOSTS=localhost,127.0.0.1";

macro_rules! in_each_script {
    ($($test:ident,)*) => {
        in_each_language!(python PYTHON $($test)*);
        in_each_language!(js JS $($test)*);
    };
}

in_each_script! {
    domains_rules_and_start_urls_may_be_set_as_a_spider_starts,
    a_change_that_would_widen_the_scope_or_do_nothing_is_refused,
    random_numbers_differ_between_runs_but_not_between_checks,
    what_a_middleware_sets_is_sent_or_refused,
}

/// A site whose links lead to a second host, directly and by a redirect.
fn site() -> Site {
    let site = Site::new();
    site.page("/", &["/a", "/unwanted", "/away", &site.url_on("127.0.0.1", "/b")])
        .raw("/away", redirect(302, &site.url_on("127.0.0.1", "/c")))
        .pages(&["/a", "/b", "/c", "/unwanted"]);
    site
}

fn domains_rules_and_start_urls_may_be_set_as_a_spider_starts(language: Language) {
    let (site, folder, server) = (site(), language.with(&["shifty"]), Redis::start(""));
    let words = format!("shifty {OPEN} -a begin={}", site.url("/"));
    for storage in ["", "-s JOBDIR=job", &format!("-s REDIS_URL={} -o -", server.url())] {
        folder.crawl(&format!("{words} {storage}")).ok().titled(&["/a"]).counts("offsite/filtered", 2);
    }
    assert!(site.hits().iter().all(|hit| hit.header("host").unwrap().starts_with("localhost")));
    let other = format!("shifty {OPEN} -a domains=127.0.0.1 {}", site.url("/"));
    folder.crawl(&other).ok().titled(&["/a", "/b", "/c"]);
}

fn a_change_that_would_widen_the_scope_or_do_nothing_is_refused(language: Language) {
    let (site, folder) = (site(), language.with(&["shifty"]));
    for (argument, cause) in [
        ("domains=a.example", "it adds a.example"),
        ("domains=", "it adds every host"),
        ("misdeed=leave", "cannot change its may_leave_domains"),
        ("misdeed=late", "cannot change its allowed_domains once it has started"),
        ("misdeed=pattern", "(?=a)"),
        ("misdeed=hook", "would never be called"),
        ("misdeed=name", "would have no effect"),
    ] {
        folder.run(&format!("crawl shifty {} -a {argument}", site.url("/"))).exits(1).logs(cause);
    }
    assert_eq!(site.count(), 0);
}

#[test]
fn python_requests_take_scrapys_cookies_and_refuse_what_would_not_hold() {
    let (site, folder) = (site(), PYTHON.with(&["shifty"]));
    let run = |options: Value| folder.run(&format!("crawl shifty {} -a options={options}", site.url("/a")));
    for (options, cause) in [
        (json!({"cookies": [{"name": "a", "value": "b", "secure": true}]}), "cannot have 'secure'"),
        (json!({"meta": {"dont_merge_cookies": true}}), "dont_merge_cookies"),
        (json!({"meta": {"proxy": "http://localhost:1"}}), "PROXIES"),
        (json!({"headers": {"Referer": null}}), "Referer"),
    ] {
        run(options).exits(1).logs(cause);
    }
    run(json!({"cookies": [{"name": "a", "value": "b", "path": "/"}]})).ok();
    assert_eq!(site.hits_on("/a").iter().map(|hit| hit.header("cookie")).collect::<Vec<_>>(), [Some("a=b")]);
}

fn random_numbers_differ_between_runs_but_not_between_checks(language: Language) {
    let (site, folder) = (site(), language.with(&["shifty"]));
    let drawn = |more: &str| folder.crawl(&format!("shifty {} {more}", site.url("/"))).ok().items()[0]["random"].take();
    let (first, second) = (drawn(""), drawn("--record"));
    assert!(first[0] != second[0] && first[1] != second[1] && first[0] != first[1], "{first} {second}");
    folder.run("check").ok();
}

fn what_a_middleware_sets_is_sent_or_refused(language: Language) {
    let (site, folder) = (Site::new(), language.with(&["tree", "meddler"]));
    let refused = ["/proxy", "/jar", "/stray"];
    site.raw(
        "/",
        reply(200, &["Set-Cookie: a=site", "Set-Cookie: b=site"], html("/", &[&refused[..], &["/cookie"]].concat())),
    );
    site.pages(&refused).pages(&["/cookie"]);
    let run = folder.crawl(&format!("tree {} -s DOWNLOADER_MIDDLEWARES=meddler", site.url("/")));
    run.exits(3).titled(&["/", "/cookie"]).counts("spider_exceptions/count", 3).logs("the operator sets PROXIES");
    assert_eq!(site.paths(), ["/", "/cookie"]);
    assert_eq!(site.hits_on("/cookie")[0].header("cookie"), Some("a=mine; b=site"));
}

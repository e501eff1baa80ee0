use crate::support::*;

fn cookie(site: &Site, path: &str) -> Option<String> {
    site.hits_on(path).pop().unwrap().header("cookie").map(String::from)
}

#[test]
fn cookies_come_from_pages_redirects_and_errors() {
    let site = Site::new();
    site.raw("/", reply(302, &["Set-Cookie: a=1", "Set-Cookie: b=old", "Location: /flaky"], ""));
    site.in_turn(
        "/flaky",
        vec![reply(503, &["Set-Cookie: b=new"], ""), reply(200, &["Set-Cookie: c=\"é\""], html("", &["/last"]))],
    );
    crawl("tree", &site.url("/")).ok();
    assert_eq!(cookie(&site, "/last").unwrap(), "a=1; b=new; c=\"é\"");
    crawl("tree", &format!("{} -s COOKIES_ENABLED=false", site.url("/"))).ok();
    assert_eq!(cookie(&site, "/last"), None);
}

#[test]
fn named_jars_are_apart_and_are_inherited() {
    let site = Site::new();
    let login = |jar| json!({"url": "/login", "method": "POST", "body": jar, "jar": jar});
    site.json("/", json!({"requests": [login("ann"), login("bob"), {"url": "/plain", "priority": -1}]}));
    site.answer("/login", |hit| {
        reply(200, &[&format!("Set-Cookie: user={}", hit.body)], json!({"requests": [{"url": "/me"}]}).to_string())
    });
    crawl("probe", &format!("{} -s CONCURRENT_REQUESTS=1", site.url("/"))).ok();
    assert_eq!(
        site.hits_on("/me").iter().map(|hit| hit.header("cookie").unwrap()).collect::<Vec<_>>(),
        ["user=ann", "user=bob"]
    );
    assert_eq!(cookie(&site, "/plain"), None);
}

#[test]
fn a_spiders_own_cookies_join_the_jars() {
    let site = Site::new();
    let requests = json!([{"url": "/a/given", "cookies": {"lang": "de"}}, {"url": "/header", "headers": {"Cookie": "s=mine; x=1"}}]);
    site.raw("/", reply(200, &["Set-Cookie: s=site"], json!({"requests": requests}).to_string()));
    site.raw("/header", reply(302, &["Set-Cookie: s=newer", "Location: /hop"], ""));
    crawl("probe", &format!("{} -s CONCURRENT_REQUESTS=1", site.url("/"))).ok();
    let sent = ["/a/given", "/header", "/hop"].map(|path| cookie(&site, path).unwrap());
    assert_eq!(sent, ["s=site; lang=de", "s=mine; x=1; lang=de", "x=1; s=newer; lang=de"]);
    site.json("/", json!({"requests": [{"url": "/", "cookies": {"a": "1; Domain=localhost"}}]}));
    crawl("probe", &site.url("/")).exits(3).logs("the cookie \"a\" holds a `;`");
}

#[test]
fn each_request_has_its_own_cookie_on_every_try_and_hop() {
    for settings in ["", "-s HTTPCACHE_ENABLED=true"] {
        let site = Site::new();
        let requests: Vec<_> =
            (0..30).map(|n| json!({"url": format!("/a?{n}"), "cookies": {"n": n.to_string()}})).collect();
        site.json("/", json!({"requests": requests}));
        for n in 0..30 {
            site.in_turn(&format!("/a?{n}"), vec![status(503), redirect(302, &format!("/b?{n}"))]);
        }
        site.pages(&["/b"]);
        crawl("probe", &format!("{} {settings}", site.url("/"))).ok();
        let hits = site.hits();
        let sent: Vec<_> =
            hits.iter().filter_map(|hit| Some((hit.path.split_once('?')?.1, hit.header("cookie")))).collect();
        let are_right = sent.iter().all(|(n, cookie)| *cookie == Some(&format!("n={n}")));
        assert!(are_right && sent.len() >= 90, "{settings} {sent:?}");
    }
}

#[test]
fn a_jar_with_an_endless_name_is_refused() {
    let site = Site::new();
    site.json("/", json!({"requests": [{"url": "/a", "jar": "j".repeat(5000)}]}));
    crawl("probe", &site.url("/")).exits(3).logs("the name of its cookie jar");
}

use crate::support::*;

#[test]
fn each_status_has_its_rule_for_the_method() {
    let site = Site::new();
    let cases = [
        (301, "POST", "GET"),
        (302, "POST", "GET"),
        (302, "PUT", "PUT"),
        (303, "PUT", "GET"),
        (307, "POST", "POST"),
        (308, "POST", "POST"),
    ];
    let requests = cases.map(|(status, method, _)| {
        site.raw(&format!("/{status}{method}"), redirect(status, &format!("/to/{status}{method}")));
        json!({"url": format!("/{status}{method}"), "method": method, "body": "data", "headers": {"Content-Type": "a/b"}})
    });
    site.json("/", json!({"requests": requests}));
    crawl("probe", &site.url("/")).ok();
    for (status, method, becomes) in cases {
        let hit = &site.hits_on(&format!("/to/{status}{method}"))[0];
        let expected = if becomes == "GET" { ("GET", "", None) } else { (becomes, "data", Some("a/b")) };
        assert_eq!((&*hit.method, &*hit.body, hit.header("content-type")), expected, "{status} {method}");
    }
}

#[test]
fn raw_bytes_in_a_location_go_back_as_they_came() {
    let site = Site::new();
    site.page("/", &["/utf8", "/latin1", "/none", "/bad"])
        .raw("/utf8", redirect(302, "/é?é"))
        .raw("/none", status(302))
        .raw("/bad", redirect(302, "http://["));
    site.raw("/latin1", b"HTTP/1.1 301 X\r\nLocation: /a b\xE9?\xE9\r\nContent-Length: 99\r\n\r\n".to_vec())
        .pages(&["/%C3%A9?%C3%A9", "/a%20b%E9?%E9"]);
    crawl("tree", &site.url("/"))
        .ok()
        .titled(&["/", "/%C3%A9?%C3%A9", "/a%20b%E9?%E9"])
        .logs("HTTP status 302")
        .counts("refused/bad_url", 1);
}

#[test]
fn a_loop_ends_and_is_reported() {
    let site = Site::new();
    site.page("/", &["/a"]).raw("/a", redirect(302, "/b")).raw("/b", redirect(302, "/a"));
    crawl("tree", &format!("{} -s REDIRECT_MAX_TIMES=5", site.url("/")))
        .ok()
        .counts("failed/too_many_redirects", 1)
        .logs("(see REDIRECT_MAX_TIMES)");
    assert_eq!(site.paths().len(), 7);
}

#[test]
fn every_page_gets_through_one_url_that_sets_a_cookie() {
    let site = Site::new();
    site.page("/", &["/p?1", "/p?2", "/p?3"]);
    site.answer("/p", |hit| match hit.header("cookie") {
        Some(cookies) if cookies.contains("ok=1") => page(&hit.path, &[]),
        _ => redirect(302, &format!("/gate?{}", &hit.path[3..])),
    });
    site.answer("/gate", |hit| reply(302, &["Set-Cookie: ok=1", &format!("Location: /p?{}", &hit.path[6..])], ""));
    crawl("tree", &site.url("/")).ok().titled(&["/", "/p?1", "/p?2", "/p?3"]);
}

#[test]
fn a_login_may_lead_back_to_the_page_that_asked_for_it() {
    let site = Site::new();
    site.answer(
        "/account",
        |hit| if hit.header("cookie").is_some() { page("in", &[]) } else { redirect(302, "/login") },
    );
    site.page("/login", &["/enter"]).raw("/enter", reply(303, &["Set-Cookie: s=1", "Location: /account"], ""));
    crawl("tree", &site.url("/account")).ok().titled(&["/login", "in"]);
}

#[test]
fn a_page_with_many_ways_to_it_is_fetched_once() {
    let site = Site::new();
    site.page("/", &["/old?1", "/old?2", "/old?3"])
        .raw("/old", redirect(301, "/new"))
        .page("/new", &["/new", "/old?4"]);
    crawl("tree", &site.url("/")).ok().titled(&["/", "/new"]);
    assert_eq!(site.hits_on("/new").len(), 1);
}

#[test]
fn a_refresh_is_a_redirect_only_where_it_would_move_a_browser_on() {
    let (site, other) = (Site::new(), Site::new());
    let meta = |content: &str| format!("<META content=\"{content}\" HTTP-EQUIV = 'Refresh'>");
    let pages = [
        ("/meta", format!("<base href=/dir/>{}", meta("5;URL='to?a=1&amp;b=2'"))),
        ("/away", meta(&format!("0; url={}", other.url("/")))),
        ("/late", meta("101; url=/never")),
        ("/itself", meta("1; url=#top")),
        ("/noscript", format!("<noscript>{}</noscript>", meta("0; url=/never"))),
        ("/script", format!("<script>'{}'</script><!-- {0} -->", meta("0; url=/never"))),
        ("/app", meta("0; url=app://open")),
    ];
    site.page("/", &pages.iter().map(|(path, _)| *path).chain(["/header"]).collect::<Vec<_>>())
        .pages(&["/dir/to?a=1&b=2", "/headed"]);
    pages.iter().for_each(|(path, head)| _ = site.raw(path, reply(200, &[], html(path, &[]) + head)));
    site.raw("/header", reply(200, &["Refresh: 0;url=/headed"], "wait"));
    let kept = ["/", "/dir/to?a=1&b=2", "/headed", "/late", "/itself", "/noscript", "/script", "/app"];
    crawl("tree", &site.url("/")).ok().titled(&kept).counts("refused/private_address", 1);
    crawl("tree", &format!("{} -s METAREFRESH_ENABLED=false", site.url("/meta"))).ok().titled(&["/meta"]);
    assert!(other.hits().is_empty());
}

#[test]
fn a_spider_or_the_operator_can_keep_a_redirect() {
    let site = Site::new();
    site.json("/", json!({"requests": [{"url": "/r?1", "flags": ["dont_redirect"]}, {"url": "/r?2", "accept": [302]}, {"url": "/r?3"}]}));
    site.raw("/r", redirect(302, "/never"));
    let run = crawl("probe", &format!("{} -s REDIRECT_ENABLED=false", site.url("/"))).ok();
    assert_eq!(
        [&run.item("?1")["status"], &run.item("?2")["status"], &run.item("?3")["cause"]],
        [&json!(302), &json!(302), &json!("status")]
    );
    assert!(site.hits_on("/never").is_empty());
}

#[test]
fn a_page_that_refreshes_only_after_a_while_is_a_page_too() {
    let site = Site::new();
    let slide = |title, to| reply(200, &[&format!("Refresh: 30; url={to}")], html(title, &["/linked"]));
    site.raw("/1", slide("one", "/2")).raw("/2", slide("two", "/1")).pages(&["/linked"]);
    crawl("tree", &site.url("/1")).ok().titled(&["one", "two", "/linked"]);
    assert_eq!(site.paths().len(), 3);
}

#[test]
fn a_redirect_to_a_seen_page_is_reported_or_followed_if_it_set_a_cookie() {
    let site = Site::new();
    site.answer("/", |hit| {
        if hit.header("cookie") == Some("back=a") { redirect(302, "/a") } else { page("/", &["/a", "/b"]) }
    });
    site.in_turn("/a", vec![reply(302, &["Set-Cookie: back=a", "Location: /"], ""), page("/a", &[])])
        .raw("/b", redirect(302, "/"));
    crawl("tree", &site.url("/"))
        .ok()
        .titled(&["/", "/a"])
        .logs(&format!("1 not fetched: redirected to a page that was seen already, such as {}", site.url("/b")));
}

use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::support::*;

fn cached(folder: &Folder, spider: &str, site: &Site, settings: &str) -> Run {
    folder.crawl(&format!("{spider} {} -s HTTPCACHE_ENABLED=true -s RETRY_TIMES=0 {settings}", site.url("/")))
}

#[test]
fn a_second_crawl_needs_no_network_even_through_a_cookie_check() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.answer("/", |hit| {
        if hit.header("cookie").is_some() {
            page("/", &["/old"])
        } else {
            reply(302, &["Set-Cookie: a=1", "Location: /"], "")
        }
    });
    site.raw("/old", redirect(301, "/é"))
        .raw("/%C3%A9", reply(200, &["Content-Type: text/html; charset=koi8-r"], b"<title>\xD1"));
    cached(&folder, "tree", &site, "").ok().titled(&["/", "я"]).counts("httpcache/miss", 5);
    cached(&folder, "tree", &site, "-s DOWNLOAD_DELAY=3600").ok().titled(&["/", "я"]).counts("httpcache/hit", 5);
    assert_eq!(site.hits().len(), 5);
}

#[test]
fn it_is_keyed_by_method_and_body_and_keeps_no_failure() {
    let (site, folder) = (Site::new(), Folder::with(&["probe"]));
    let post = |body| json!({"url": "/p", "method": "POST", "body": body});
    site.json("/", json!({"requests": [{"url": "/p"}, post("1"), post("2"), {"url": "/down"}, {"url": "/gone"}, {"url": "/p?live", "flags": ["dont_cache"]}]}));
    site.answer("/p", |hit| {
        reply(200, &[], json!({"item": {"title": format!("{}{}", hit.method, hit.body)}}).to_string())
    })
    .raw("/down", status(503));
    for _ in 0..2 {
        cached(&folder, "probe", &site, "-s CONCURRENT_REQUESTS=1").ok().titled(&["GET", "GET", "POST1", "POST2"]);
    }
    assert_eq!(site.paths()[7..], ["/down", "/gone", "/p?live"]);
    cached(&folder, "probe", &site, "-s HTTPCACHE_IGNORE_MISSING=true").ok().counts("httpcache/ignore", 3);
    assert_eq!(site.paths().len(), 10);
}

#[test]
fn an_old_entry_is_revalidated_by_either_mark() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    let date = "Tue, 01 Jan 2019 00:00:00 GMT";
    site.answer("/", |hit| {
        if hit.header("if-none-match") == Some("\"1\"") {
            status(304)
        } else {
            reply(200, &["ETag: \"1\""], html("/", &["/dated", "/changing"]))
        }
    });
    site.answer("/dated", move |hit| {
        if hit.header("if-modified-since") == Some(date) {
            status(304)
        } else {
            reply(200, &[&format!("Last-Modified: {date}")], html("/dated", &[]))
        }
    });
    site.in_turn("/changing", vec![page("old", &[]), page("new", &[])]);
    cached(&folder, "tree", &site, "").ok().titled(&["/", "/dated", "old"]);
    for settings in ["-s HTTPCACHE_REVALIDATE=true", "-s HTTPCACHE_EXPIRATION_SECS=0.000001"] {
        cached(&folder, "tree", &site, settings).ok().titled(&["/", "/dated", "new"]).counts("httpcache/revalidate", 2);
    }
    cached(&folder, "tree", &site, "").ok().titled(&["/", "/dated", "new"]).counts("httpcache/miss", 0);
}

#[test]
fn a_kill_or_a_damaged_entry_costs_only_a_download() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.page("/", &["/a"]).page("/a", &["/stuck"]).stream("/stuck", hang);
    let mut child = folder
        .command(&format!("crawl tree {} -s HTTPCACHE_ENABLED=true -L ERROR -o killed.jsonl", site.url("/")))
        .spawn()
        .unwrap();
    site.wait_for("/stuck");
    child.kill().unwrap();
    child.wait().unwrap();
    site.pages(&["/stuck"]);
    cached(&folder, "tree", &site, "").ok().titled(&["/", "/a", "/stuck"]).counts("httpcache/miss", 1);

    for entry in walkdir::WalkDir::new(folder.path(".wasmcrawl/httpcache/tree")).min_depth(2).into_iter().flatten() {
        assert_eq!(entry.path().metadata().unwrap().permissions().mode() & 0o077, 0);
        let bytes = std::fs::read(entry.path()).unwrap();
        std::fs::write(entry.path(), &bytes[..bytes.len() - 3]).unwrap();
    }
    cached(&folder, "tree", &site, "").ok().titled(&["/", "/a", "/stuck"]).counts("httpcache/hit", 0);
}

#[test]
fn a_redirect_to_an_outage_is_not_kept() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.in_turn("/", vec![redirect(302, "/maintenance"), page("/", &[])]).raw("/maintenance", status(503));
    cached(&folder, "tree", &site, "").exits(1);
    cached(&folder, "tree", &site, "").ok().titled(&["/"]);
}

/// Asserts that no file in the cache holds the text.
fn holds_no(folder: &Folder, secret: &str) {
    let files = walkdir::WalkDir::new(folder.path(".wasmcrawl/httpcache")).into_iter().flatten();
    let texts: Vec<_> = files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect();
    assert!(texts.len() > 1 && texts.iter().all(|text| !text.contains(secret)), "{secret}");
}

#[test]
fn each_variant_is_kept_and_revalidated_apart() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.answer("/", |hit| {
        let headers = ["Vary: accept-encoding, Accept-Language", "Last-Modified: Tue, 01 Jan 2019 00:00:00 GMT"];
        let status = if hit.header("if-modified-since").is_some() { 304 } else { 200 };
        reply(
            status,
            &headers,
            if status == 200 { html(hit.header("accept-language").unwrap(), &["/any"]) } else { "".into() },
        )
    });
    site.raw("/any", reply(200, &["Vary: *"], html("any", &[])));
    for (settings, downloads) in
        [("REVALIDATE=true", 4), ("REVALIDATE=true", 8), ("REVALIDATE=false", 10), ("IGNORE_MISSING=true", 10)]
    {
        for language in ["en", "de"] {
            let header = format!("-s DEFAULT_REQUEST_HEADERS={}", json!({"Accept-Language": language}));
            cached(&folder, "tree", &site, &format!("{header} -s HTTPCACHE_{settings}"))
                .ok()
                .titled(&[language, "any"]);
        }
        assert_eq!(site.paths().len(), downloads);
    }
}

#[test]
fn credentials_keep_pages_apart_whatever_the_site_says() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.answer("/", |hit| {
        page(hit.header("authorization").or(hit.header("x-api-key")).or(hit.header("cookie")).unwrap_or("none"), &[])
    });
    let header =
        |name: &str, value: &str| (format!("-s DEFAULT_REQUEST_HEADERS={}", json!({name: value})), value.to_owned());
    let users = [
        ("-s HTTPAUTH_USER=ann".into(), "Basic YW5uOg==".into()),
        (String::new(), "none".into()),
        ("-s HTTPAUTH_USER=bob".into(), "Basic Ym9iOg==".into()),
        header("X-Api-Key", "ann"),
        header("X-Api-Key", "bob"),
        header("Cookie", "user=ann"),
        header("Cookie", "user=bob"),
    ];
    for (settings, title) in users.iter().chain(&users) {
        cached(&folder, "tree", &site, settings).ok().titled(&[title]);
    }
    assert_eq!(site.paths().len(), users.len());
    site.pages(&["/"]);
    cached(&folder, "tree", &site, &format!("{} -s HTTPAUTH_USER=eve", header("X-Api-Key", "hunter2").0)).ok();
    ["hunter2", "ZXZlOg"].iter().for_each(|secret| holds_no(&folder, secret));
}

/// A site that gives its session's cookie a new value with every page.
fn site_with_sessions(headers: &'static [&'static str]) -> Site {
    let (site, serial) = (Site::new(), AtomicUsize::new(0));
    site.answer("/p", move |hit| {
        let session = hit.header("cookie").and_then(|cookie| cookie.strip_prefix("s=")?.split('-').next());
        let user = hit.body.rsplit('=').next().filter(|user| !user.is_empty()).or(session).unwrap_or("guest");
        let cookie = format!("Set-Cookie: s={user}-{}", serial.fetch_add(1, Ordering::Relaxed));
        let next = match hit.path.as_str() {
            "/p?first" => json!([{"url": "/p?second"}]),
            "/p?second" => (0..20).map(|n| json!({"url": format!("/p?{n}")})).collect(),
            _ => json!([]),
        };
        reply(200, &[headers, &[&cookie]].concat(), json!({"item": {"title": user}, "requests": next}).to_string())
    });
    site
}

#[test]
fn a_session_is_replayed_to_its_own_user_alone() {
    let login = |user| json!({"url": "/p?first", "method": "POST", "body": format!("password={user}")});
    let given = |user| json!({"url": "/p?first", "cookies": {"s": user}});
    // Nothing shows that this is a login, so the site must say that its pages depend on the cookie.
    let obscure = |user| json!({"url": "/p?first", "method": "POST", "body": user});
    type Enter = fn(&'static str) -> Value;
    let ways: [(Enter, &[&str]); 4] =
        [(login, &[]), (login, &["Vary: Cookie"]), (given, &[]), (obscure, &["Vary: Cookie"])];
    for (enter, headers) in ways {
        let (site, folder) = (site_with_sessions(headers), Folder::with(&["probe"]));
        let users = [("ann", enter("ann")), ("guest", json!({"url": "/p?first"})), ("bob", enter("bob"))];
        for settings in ["-s CONCURRENT_REQUESTS=8", "-s CONCURRENT_REQUESTS=1 -s HTTPCACHE_IGNORE_MISSING=true"] {
            for (user, first) in &users {
                site.json(&format!("/{user}"), json!({"item": {}, "requests": [first]}));
                let words = format!("probe {} -s HTTPCACHE_ENABLED=true {settings}", site.url(&format!("/{user}")));
                folder.crawl(&words).ok().titled(&[*user; 22]);
            }
        }
    }
}

#[test]
fn a_login_that_keeps_its_cookie_still_tells_users_apart() {
    let (site, folder, user) = (Site::new(), Folder::with(&["probe"]), Arc::new(Mutex::new(String::new())));
    let logged_in = user.clone();
    site.answer("/login", move |hit| {
        *logged_in.lock().unwrap() = hit.body.clone();
        redirect(303, "/me")
    });
    site.answer("/me", move |_| reply(200, &[], json!({"item": {"title": *user.lock().unwrap()}}).to_string()));
    for name in ["ann", "bob", "ann"] {
        let orders = json!({"item": {}, "requests": [{"url": "/login", "method": "POST", "body": name}]});
        site.raw(&format!("/{name}"), reply(200, &["Set-Cookie: s=1"], orders.to_string()));
        folder
            .crawl(&format!("probe {} -s HTTPCACHE_ENABLED=true", site.url(&format!("/{name}"))))
            .ok()
            .titled(&[name]);
    }
    assert_eq!(site.hits_on("/me").len(), 2);
}

#[test]
fn a_job_that_goes_on_replays_the_session_that_it_began() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.numbered(20);
    let words = format!("tree {} -s HTTPCACHE_ENABLED=true", site.url("/n?0"));
    folder.crawl(&words).ok();
    let job = format!("{words} -s HTTPCACHE_IGNORE_MISSING=true -s JOBDIR=job -O a.jsonl");
    folder.crawl(&format!("{job} -s CLOSESPIDER_PAGECOUNT=3 -s CONCURRENT_REQUESTS=1")).ok();
    folder.crawl(&job).ok();
    assert_eq!(lost_and_repeated(&folder.rows("a.jsonl"), "title", 20), (0, 0));
}

#[test]
fn a_quiet_login_tells_users_apart_also_after_a_form_that_is_the_same_for_all() {
    let (site, folder) = (Site::new(), Folder::with(&["probe"]));
    let orders = |order: Value| json!({"item": {}, "requests": [order]}).to_string();
    site.answer("/enter", move |hit| {
        reply(200, &[&format!("Set-Cookie: sid={}", hit.body)], orders(json!({"url": "/consent", "method": "POST"})))
    });
    site.raw("/consent", reply(303, &["Location: /me", "Set-Cookie: agreed=1"], ""));
    site.answer("/me", |hit| reply(200, &[], json!({"item": {"title": hit.header("cookie")}}).to_string()));
    for name in ["ann", "bob", "ann"] {
        site.raw(
            &format!("/{name}"),
            reply(200, &[], orders(json!({"url": "/enter", "method": "POST", "body": name}))),
        );
        let run = folder.crawl(&format!("probe {} -s HTTPCACHE_ENABLED=true", site.url(&format!("/{name}"))));
        run.ok().titled(&[&format!("sid={name}; agreed=1")]);
    }
    assert_eq!(site.hits_on("/me").len(), 2);
}

#[test]
fn a_cached_robots_txt_gives_nobody_the_session_that_came_with_it() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.raw("/robots.txt", reply(404, &["Set-Cookie: sid=ann"], "")).pages(&["/a", "/b"]);
    for path in ["/a", "/b"] {
        folder.crawl(&format!("tree {} -s HTTPCACHE_ENABLED=true", site.url(path))).ok();
    }
    assert_eq!((site.hits_on("/robots.txt").len(), site.hits_on("/b")[0].header("cookie")), (1, None));
}

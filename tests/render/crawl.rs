//! A rendered page is part of the one crawl: its cookies, headers, proxies, retries, cache, jobs and recordings.

use super::*;

const SHOW_SESSION: &str = "document.title = [document.cookie, localStorage.token, sessionStorage.tab].join('|'); fetch('/api' + location.search)";

#[test]
fn cookies_and_web_storage_pass_between_plain_requests_and_tabs_but_not_between_jars() {
    let site = Site::new();
    let set = ["Content-Type: text/html", "Set-Cookie: sid=7; HttpOnly", "Set-Cookie: old=1"];
    let login = "document.cookie = 'made=é'; document.cookie = 'old=; max-age=0'; localStorage.token = ' a;b=%20 '; sessionStorage.tab = 't'; fetch('/more')";
    site.raw("/plain", reply(200, &set, "<p>"))
        .raw("/login", app(login))
        .raw("/show", app(SHOW_SESSION))
        .page("/last", &[]);
    site.raw("/more", reply(200, &["Set-Cookie: fetched=1; HttpOnly"], ""));
    let mut later: Vec<_> = (0..6).map(|number| json!({"url": format!("/show?{number}")})).collect();
    later.extend([
        json!({"url": "/last", "render": "off"}),
        json!({"url": "/show?other", "meta": {"cookiejar": "other"}}),
    ]);
    let requests = json!([{"url": "/plain", "render": "off", "then": [{"url": "/login", "then": later}]}]);
    let run = requested(&site, requests.clone(), "").ok();
    let cookies = |path: &str| {
        let mut pairs: Vec<_> = site
            .hits_on(path)
            .pop()
            .unwrap()
            .header("cookie")
            .iter()
            .flat_map(|all| all.split("; "))
            .map(String::from)
            .collect();
        pairs.sort();
        pairs.join(" ")
    };
    for number in 0..6 {
        assert_eq!(run.item(&format!("/show?{number}"))["title"], "made=é| a;b=%20 |t");
        assert_eq!(cookies(&format!("/api?{number}")), "fetched=1 made=é sid=7");
    }
    assert_eq!([cookies("/last"), cookies("/api?other")], ["fetched=1 made=é sid=7", ""]);
    assert_eq!(run.item("/show?other")["title"], "||");

    let run = requested(&site, requests, "-s COOKIES_ENABLED=false -s RENDER_TABS=1").ok();
    assert_eq!([&run.item("/show?0")["title"], &json!(cookies("/api?0"))], ["||", ""]);
}

#[test]
fn a_pages_requests_have_the_crawls_agent_and_proxy_and_pass_cors() {
    let proxy = Site::new();
    let script = "fetch('http://api.shop.example/v1', {headers: {'X-Token': 't'}}).then(r => r.text()).then(text => document.title = text + navigator.userAgent)";
    proxy.raw("http://shop.example/", app(script)).answer("http://api.shop.example/v1", |hit| {
        let origin = format!("Access-Control-Allow-Origin: {}", hit.header("origin").unwrap_or("none"));
        reply(200, &[&origin, "Access-Control-Allow-Headers: x-token"], hit.header("x-token").unwrap_or_default())
    });
    let words = format!("http://shop.example/ -s RENDER=always -s USER_AGENT=ourbot/1 -s PROXIES={}", proxy.url(""));
    crawl("tree", &words).ok().titled(&["tourbot/1"]).counts("response_received_count", 2);
    assert!(proxy.hits().iter().all(|hit| hit.header("user-agent") == Some("ourbot/1")), "{:?}", proxy.hits());
}

#[test]
fn a_scripts_redirect_is_a_redirect_and_a_reload_brings_the_new_cookie() {
    let site = Site::new();
    site.robots("User-agent: *\nDisallow: /private")
        .page("/", &["/a", "/b", "/jump", "/guarded", "/loop"])
        .pages(&["/real", "/private"]);
    site.raw("/a", app("location = '/real'")).raw("/b", app("setTimeout(() => location.replace('/real'), 300)"));
    site.raw("/jump", app("location = '/private'")).raw("/loop", app("location.reload()"));
    site.answer("/guarded", |hit| match hit.header("cookie") {
        Some("pass=1") => page("passed", &[]),
        _ => app("document.cookie = 'pass=1; path=/guarded'; location.reload()"),
    });
    let run = rendered(&site, "-s REDIRECT_MAX_TIMES=3").ok().titled(&["/", "/real", "passed"]);
    run.counts("robotstxt/forbidden", 1).counts("failed/too_many_redirects", 1);
    assert!(site.hits_on("/private").is_empty());
}

#[test]
fn a_page_whose_data_fails_is_tried_again_and_never_passes_for_whole() {
    let site = Site::new();
    let (text, dead) =
        ("Words that are there at once.", format!("<script src=http://127.0.0.1:{}/ad.js></script>", closed_port()));
    site.page("/", &["/flaky", "/down", "/widget", "/advert"]).raw("/flaky", app(FILL)).raw("/down", app(FILL));
    site.in_turn("/api/flaky", vec![status(503), reply(200, &[], r#"{"title": "flaky"}"#)])
        .raw("/api/down", status(500));
    site.raw("/widget", app_with(text, "document.title = 'widget'; fetch('/api/down?widget')", &[]));
    site.raw("/advert", app_with(&format!("{text}{dead}"), "document.title = 'advert'", &[]));
    let run = rendered(&site, "-s ALLOW_PRIVATE_HOSTS=127.0.0.1 -s RETRY_TIMES=1")
        .ok()
        .titled(&["/", "flaky", "widget", "advert"]);
    run.counts("failed/render", 1).logs("/api/down failed: HTTP status 500").logs("/widget may be incomplete");
    assert_eq!(["/flaky", "/down", "/advert"].map(|path| site.hits_on(path).len()), [2, 2, 1]);
}

#[test]
fn the_cache_holds_all_that_a_page_needs() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.raw("/", app_with("<script src=/app.js></script>", "", &["Set-Cookie: sid=1"]))
        .raw("/app.js", javascript(FILL, &[]));
    site.json("/api/", json!({"title": "home", "links": ["/a"]}))
        .raw("/a", app(FILL))
        .json("/api/a", json!({"title": "a"}));
    let words = format!("tree {} -s RENDER=always -s HTTPCACHE_ENABLED=true", site.url("/"));
    folder.crawl(&words).ok().titled(&["home", "a"]);
    let hits = site.count();
    folder.crawl(&words).ok().titled(&["home", "a"]);
    folder.crawl(&format!("{words} -s HTTPCACHE_IGNORE_MISSING=true")).ok().titled(&["home", "a"]);
    assert_eq!(site.count(), hits);
}

/// Serves a login by script, and twelve pages that need its token and its hidden cookie.
fn members_only(site: &Site) -> Vec<String> {
    let links: String = (0..12).map(|number| format!("<a href=/#/{number}>x</a>")).collect();
    let script = "if (location.hash) fetch('/member?' + location.hash.slice(2), {headers: {token: localStorage.token + document.cookie}})
        .then(r => r.text()).then(title => document.title = title);
        else fetch('/login').then(() => document.title = localStorage.token = 'in')";
    site.raw("/", app_with(&links, script, &[])).raw("/login", reply(200, &["Set-Cookie: sid=7; HttpOnly"], ""));
    site.answer("/member", |hit| {
        let is_in = hit.header("token") == Some("in") && hit.header("cookie") == Some("sid=7");
        reply(
            200,
            &[],
            if is_in {
                hit.path[8..].into()
            } else {
                format!("{:?}", ["token", "cookie"].map(|name| hit.header(name)))
            },
        )
    });
    let mut titles: Vec<_> = (0..12).map(|number| number.to_string()).chain(["in".into()]).collect();
    titles.sort();
    titles
}

fn titles_in(folder: &Folder) -> Vec<String> {
    Run { code: None, out: folder.read("items.jsonl"), log: String::new(), stats: Value::Null }.sorted("title")
}

#[test]
fn a_killed_job_goes_on_logged_in_with_each_page_once() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    let titles = members_only(&site);
    let words =
        format!("crawl tree {} -s RENDER=always -s JOBDIR=job -s CONCURRENT_REQUESTS=1 -o items.jsonl", site.url("/"));
    let mut first = folder.command(&words).env("TMPDIR", kept("killed")).spawn().unwrap();
    site.wait_for("/member?5");
    first.kill().and_then(|()| first.wait()).unwrap();
    folder.run(&words).ok();
    assert_eq!((titles_in(&folder), site.hits_on("/login").len()), (titles, 1));
}

#[test]
fn workers_share_a_login() {
    let (site, folder, redis) = (Site::new(), Folder::with(&["tree"]), Redis::start(""));
    let titles = members_only(&site);
    let words =
        format!("crawl tree {} -s RENDER=always -s CONCURRENT_REQUESTS=1 -s REDIS_URL={}", site.url("/"), redis.url());
    let collector = folder.spawn(&format!("{words} -o items.jsonl"));
    let worker = folder.crawl(&words["crawl ".len()..]).ok();
    Run::of(collector.wait_with_output().unwrap()).ok();
    worker.counts("render/browser_starts", 1);
    assert_eq!(titles_in(&folder), titles);
}

#[test]
fn a_recording_replays_with_no_browser_and_holds_no_password_or_token() {
    let (site, folder) = (Site::new(), PYTHON.with(&["stepping"]));
    let script = "password.oninput = () => fetch('/login').then(() => root.innerHTML = '<li>' + password.value)";
    site.raw("/app", app_with("<input id=password>", script, &[]))
        .json("/login", json!({"token": "k3y-0f-the-sess10n", "name": "Ann"}));
    site.json("/plan", json!([{"url": "/app", "steps": [{"fill": {"selector": "#password", "value": "hunter22"}}]}]));
    let run = folder.crawl(&format!("stepping {} --record", site.url("/plan"))).ok();
    assert_eq!(run.item("/app")["items"], json!(["hunter22"]));
    let files = walkdir::WalkDir::new(folder.path(""))
        .into_iter()
        .flatten()
        .filter(|file| file.file_name().to_string_lossy().starts_with("0000"));
    let recorded: String = files.map(|file| std::fs::read_to_string(file.path()).unwrap()).collect();
    assert!(recorded.contains("Ann") && !recorded.contains("hunter22") && !recorded.contains("k3y-0f"), "{recorded}");
    folder.run("check stepping -s RENDER_BROWSER=none-such").ok();
}

#[test]
fn a_history_never_stands_in_for_a_page_that_is_rendered() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.answer("/", |hit| match hit.header("if-none-match") {
        Some(_) => status(304),
        None => app_with("", FILL, &["ETag: \"shell\""]),
    });
    for (render, title) in [("off", "loading"), ("auto", "one"), ("auto", "two"), ("always", "three")] {
        site.json("/api/", json!({ "title": title }));
        let words = format!("tree {} -s HISTORY_DIR=history -s RENDER={render} -s DOWNLOAD_TIMEOUT=40", site.url("/"));
        folder.crawl(&words).ok().titled(&[title]);
    }
}

#[test]
fn nothing_is_gone_because_a_page_did_not_get_its_data() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.raw("/", app(&format!("document.title = 'home'; {FILL}"))).page("/a", &[]);
    let night = |data: Vec<u8>| {
        site.raw("/api/", data);
        let settings = "-s RENDER=auto -s HISTORY_DIR=history -s ITEM_KEY=url -s RETRY_TIMES=0";
        folder.crawl(&format!("tree {} --changes {settings}", site.url("/"))).ok().sorted("_change")
    };
    let listing = |links: &[&str]| reply(200, &[], json!({"title": "home", "links": links}).to_string());
    assert_eq!([listing(&["/a"]), status(500), listing(&[])].map(night), [&["new", "new"][..], &[], &["gone"]]);
}

#[test]
fn what_steps_send_is_paced_cached_in_turn_and_not_repeated_for_a_broken_widget() {
    let (site, folder) = (Site::new(), PYTHON.with(&["stepping"]));
    let more = "fetch('/widget'); more.onclick = () => fetch('/more', {method: 'POST'}).then(r => r.text()).then(row => root.innerHTML += row)";
    site.raw("/list", app_with("<button id=more>More</button>", &format!("document.title = 'list'; {more}"), &[]))
        .raw("/widget", status(500));
    site.in_turn("/more", ["<li>1", "<li>2", "<li>3"].map(|row| reply(200, &[], row)).into());
    site.json("/plan", json!([{"url": "/list", "steps": [{"click_until_gone": {"selector": "#more", "limit": 3}}]}]));
    for _ in 0..2 {
        let run = folder
            .crawl(&format!("stepping {} -s HTTPCACHE_ENABLED=true", site.url("/plan")))
            .ok()
            .logs("may be incomplete");
        assert_eq!((&run.item("/list")["items"], site.hits_on("/more").len()), (&json!(["1", "2", "3"]), 3));
    }

    site.page("/1", &["/2"]).page("/2", &["/3"]).page("/3", &[]);
    let clicks = json!([{"url": "/1", "steps": [{"click_until_gone": {"selector": "a"}}]}]);
    requested(&site, clicks, "-s DOWNLOAD_DELAY=2 -s RANDOMIZE_DOWNLOAD_DELAY=false").ok().titled(&["/3"]);
    let [second, third] = ["/2", "/3"].map(|path| site.hits_on(path)[0].at);
    assert!(third - second > std::time::Duration::from_secs(1));
}

#[test]
fn a_page_whose_script_is_forbidden_is_named() {
    let site = Site::new();
    site.raw("/", app_with("<script src=/app.js></script>", "", &[])).raw("/app.js", status(403));
    rendered(&site, "").ok().counts("render/incomplete_count", 1).logs("/app.js failed: HTTP status 403");
}

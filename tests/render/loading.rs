//! When a page is rendered, when it is read, and what the callback gets of it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::*;

#[test]
fn a_page_is_read_once_its_slow_and_chained_data_has_come() {
    let site = Site::new();
    let chain = "(async () => { let n = 0; while ((await (await fetch('/page?n=' + n)).json()).more) n++; document.title = 'pages ' + n })()";
    site.raw("/", app(FILL))
        .json("/api/", json!({"title": "home", "links": ["/slow", "/chain", "/timer", "/late", "/module", "/worker"]}));
    site.raw("/slow", app(FILL)).answer("/api/slow", |_| {
        std::thread::sleep(Duration::from_secs(2));
        reply(200, &[], r#"{"title": "slow"}"#)
    });
    site.raw("/chain", app(chain));
    site.answer("/page", |hit| reply(200, &[], json!({"more": hit.path != "/page?n=7", "at": hit.path}).to_string()));
    site.raw(
        "/timer",
        app_with(&"Words that are there at once. ".repeat(99), "setTimeout(() => document.title = 'timer', 1200)", &[]),
    );
    site.raw(
        "/late",
        app("setTimeout(() => document.title = root.textContent = 'late, and after the short timers', 3000)"),
    );
    site.raw("/module", app("import('/lazy.js')"))
        .raw("/lazy.js", javascript("document.title = navigator.onLine", &[]));
    site.raw(
        "/worker",
        app("new Worker('/worker.js').onmessage = (event) => document.title = root.textContent = event.data"),
    );
    site.raw("/worker.js", javascript("fetch('/api/worker').then(r => r.text()).then(postMessage)", &[]));
    site.raw("/api/worker", reply(200, &[], "what a worker has fetched"));
    let titles =
        ["home", "slow", "pages 7", "timer", "late, and after the short timers", "true", "what a worker has fetched"];
    rendered(&site, "").ok().titled(&titles).counts("render/page_count", 7).counts("render/max_wait_count", 0);
}

#[test]
fn dialogs_polling_and_streams_do_not_hold_a_page() {
    let (site, text) = (Site::new(), "Words that are there at once.");
    let polls = [
        "alert(1); confirm(1); prompt(1); onbeforeunload = () => 'stay'; setInterval(() => fetch('/poll'), 20)",
        "(function again() { fetch('/tick?_=' + Date.now()).then(again) })()",
        "let n = 0; setInterval(() => fetch('/poll?n=' + n++), 400); fetch('/stream?transport=polling')",
        "new EventSource('/stream'); (function again() { setTimeout(again, 300) })()",
        "(function draw(time) { root.textContent = time; requestAnimationFrame(draw) })()",
    ];
    site.page("/", &["/0", "/1", "/2", "/3", "/4"]).json("/poll", json!({})).stream("/stream", hang);
    let ticks = AtomicUsize::new(0);
    site.answer("/tick", move |_| reply(200, &[], ticks.fetch_add(1, Ordering::Relaxed).to_string()));
    for (number, script) in polls.iter().enumerate() {
        site.raw(&format!("/{number}"), app_with(text, &format!("{script}; document.title = 'p{number}'"), &[]));
    }
    rendered(&site, "-s RENDER_TABS=1")
        .ok()
        .titled(&["/", "p0", "p1", "p2", "p3", "p4"])
        .counts("render/max_wait_count", 0);
}

#[test]
fn a_long_poll_holds_only_the_first_pages_and_is_named() {
    let site = Site::new();
    site.stream("/updates", hang).answer("/n", |hit| {
        let number: u32 = hit.path[3..].parse().unwrap();
        let body = format!("Words that are there at once. <a href=/n?{}>next</a>", (number + 1).min(4));
        app_with(&body, &format!("fetch('/updates?since={number}'); document.title = {number}"), &[])
    });
    let run = crawl("tree", &format!("{} -s RENDER=always -s RENDER_MAX_WAIT=4", site.url("/n?0")));
    run.ok().titled(&["0", "1", "2", "3", "4"]).counts("render/max_wait_count", 2).logs("/updates?since=0");
}

#[test]
fn data_that_repeats_or_was_slow_at_first_is_not_taken_for_polling() {
    let site = Site::new();
    let append = "root.insertAdjacentHTML('beforeend', '<li>row')";
    let counts = |script: &str| {
        app_with(
            "<p>Words that are there at once.",
            &format!("(async () => {{ for (let n = 0; n < 9; n++) {{ {script}; {append} }} }})()"),
            &[],
        )
    };
    site.json("/stock", json!(true)).raw("/same-body", counts("await fetch('/stock?' + n)"));
    site.raw("/same-url", counts("await fetch('/next')"))
        .raw("/timers", counts("await new Promise(done => setTimeout(done, 100))"));
    site.answer("/next", |_| {
        std::thread::sleep(Duration::from_millis(300));
        reply(200, &[], "")
    });
    let run = requested(&site, json!([{"url": "/same-body"}, {"url": "/same-url"}, {"url": "/timers"}]), "").ok();
    for path in ["/same-body", "/same-url", "/timers"] {
        assert_eq!(run.item(path)["items"], json!(vec!["row"; 9]), "{path}");
    }

    site.stream("/price?0", hang).stream("/price?1", hang).raw("/price", reply(200, &[], "priced")).answer("/n", |hit| {
        let number: u32 = hit.path[3..].parse().unwrap();
        let script = format!("document.title = 'none'; fetch('/price?{number}').then(r => r.text()).then(text => document.title = text)");
        app_with(&format!("<a href=/n?{}>next</a>", (number + 1).min(3)), &script, &[])
    });
    let run = crawl("tree", &format!("{} -s RENDER=always -s RENDER_MAX_WAIT=4", site.url("/n?0")));
    run.ok().titled(&["none", "none", "priced", "priced"]);
}

#[test]
fn auto_renders_only_an_empty_shell_and_is_what_scrape_does() {
    let site = Site::new();
    let prose = "<p>A paragraph that the server wrote in full, with words enough.</p>".repeat(20);
    site.raw(
        "/",
        reply(
            200,
            &[],
            format!("<title>whole</title><script src=/tracker.js></script>{prose}<a href=/a>x</a><a href=#/tab>y</a>"),
        ),
    );
    site.raw("/a", app(FILL)).json("/api/a", json!({"title": "filled"}));
    crawl("tree", &format!("{} -s RENDER=auto", site.url("/"))).ok().titled(&["whole", "filled"]);
    crawl("tree", &site.url("/")).ok().titled(&["whole", "loading"]).counts("render/browser_starts", 0);
    assert!(site.hits_on("/tracker.js").is_empty());

    site.raw("/b", app("root.innerHTML = '<h1>Made by a script</h1>'"));
    let scrape = format!("scrape {}", site.url("/b"));
    assert!(Folder::empty().run(&scrape).ok().out.contains("# Made by a script"));
    let lacking = Run::of(Folder::empty().command(&scrape).env("PATH", "").output().unwrap());
    lacking.ok().logs("apt install chromium-headless-shell");
}

#[test]
fn a_browser_that_is_missing_or_broken_ends_the_crawl_with_the_cure_and_a_job_keeps_the_page() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.raw("/", app("document.title = 'made'"));
    let words = format!("crawl tree {} -s RENDER=always -s JOBDIR=job -o items.jsonl", site.url("/"));
    folder.run(&format!("{words} -s RENDER_BROWSER=none-such")).exits(1).logs("none-such, which is not a file");
    assert_eq!(site.count(), 0);
    script(&folder.path("broken"), "echo 'libnss3.so is missing' >&2; exit 127");
    folder.run(&format!("{words} -s RENDER_BROWSER=broken")).exits(1).logs("libnss3.so is missing");
    assert!(folder.run("doctor -s RENDER_BROWSER=broken").exits(1).out.contains("libnss3.so is missing"));
    assert!(folder.run("doctor").ok().out.contains("pages can be rendered by"));
    folder.run(&words).ok();
    assert!(folder.read("items.jsonl").contains("made"));
}

#[test]
fn the_callback_gets_the_final_document_with_its_url_its_status_and_its_json() {
    let site = Site::new();
    let script = "history.replaceState(0, '', '/moved?a=1'); document.title += ' é\\ud83d';
        fetch('/one').then(() => fetch('/text')).then(() => fetch('/two', {method: 'POST', body: 'é'}));
        root.attachShadow({mode: 'closed'}).innerHTML = '<ul><li>shadow</li><slot></slot></ul>'";
    let page = format!("<title>caf\u{E9}</title><div id=root><li>slotted</li></div><script>{script}</script>");
    let latin1 = encoding_rs::mem::encode_latin1_lossy(&page);
    site.raw("/app", reply(404, &["Content-Type: text/html; charset=latin1", "ETag: \"1\""], latin1));
    site.json("/one", json!([1]))
        .raw("/text", reply(200, &[], "{not JSON"))
        .answer("/two", |hit| reply(201, &[], json!({"got": hit.body}).to_string()));
    site.raw("/data", reply(200, &["Content-Type: text/html"], "[\"<li>json\"]"));
    let run =
        requested(&site, json!([{"url": "/app", "meta": {"handle_httpstatus_list": [404]}}, {"url": "/data"}]), "")
            .ok();
    let expected = json!({
        "url": site.url("/moved?a=1"), "status": 404, "title": "café é\u{FFFD}", "items": ["shadow", "slotted"],
        "replies": [[1], {"got": "é"}], "redirects": [site.url("/app")], "type": "text/html; charset=utf-8",
    });
    assert_eq!(run.item("/moved?a=1"), expected);
    run.counts("render/page_count", 1);
}

#[test]
fn each_route_of_a_hash_router_is_a_page() {
    let site = Site::new();
    let links = "<a href=#/a>a</a><a href=#!b>b</a><a href=#/>home</a><a href=#top>top</a><a href=#!>nothing</a>";
    site.raw("/", app_with(links, "document.title = 'at ' + location.hash", &[]));
    let run = rendered(&site, "-s RENDER_TABS=1").ok().titled(&["at ", "at #/a", "at #!b"]);
    assert_eq!(run.item("/#/a")["title"], "at #/a");
    crawl("tree", &site.url("/")).ok().titled(&["loading"]);
    site.raw("/old", redirect(301, "/"));
    assert_eq!(requested(&site, json!([{"url": "/old#/a"}]), "").ok().item("/#/a")["title"], "at #/a");
}

#[test]
fn shared_scripts_come_once_and_pictures_fonts_and_beacons_only_if_asked_for() {
    let site = Site::new();
    let shell =
        "<title>loading</title><style>@font-face { font-family: a; src: url(/a.woff) } * { font-family: a }</style>Text
        <img src=/big.png onerror='this.remove()'><script src=/app.js></script><script src=/user.js></script>";
    let paths: Vec<_> = (0..8).map(|number| format!("/p?{number}")).collect();
    site.page("/", &paths.iter().map(String::as_str).collect::<Vec<_>>()).raw("/p", reply(200, &[], shell));
    let script = "navigator.sendBeacon('/beacon'); onload = () => document.title = document.images.length";
    site.raw("/app.js", javascript(script, &["Cache-Control: no-cache", "ETag: \"1\""]));
    site.raw("/user.js", javascript("", &["Pragma: no-cache"]));
    rendered(&site, "").ok().titled(&["/", "1", "1", "1", "1", "1", "1", "1", "1"]);
    let counts =
        || ["/app.js", "/user.js", "/big.png", "/a.woff", "/beacon"].map(|path| site.hits_on(path).len().min(8));
    assert_eq!(counts(), [1, 8, 0, 0, 0]);
    rendered(&site, "-s RENDER_MEDIA=true").ok();
    assert!(matches!(counts(), [2, 8, (1..), (1..), 0]), "{:?}", counts());
}

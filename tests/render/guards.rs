//! What a rendered page, and a spider that renders one, cannot do. Every address here is a socket of the test's own.

use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use super::*;

/// Crawls a page that tries every way out to two sockets that are not granted, and checks that neither hears anything.
fn no_way_out(crawl: impl FnOnce(&Folder, &str) -> Run) -> Run {
    let (site, tcp, udp) =
        (Site::new(), TcpListener::bind("127.0.0.2:0").unwrap(), UdpSocket::bind("127.0.0.2:0").unwrap());
    let (there, stun) = (tcp.local_addr().unwrap(), udp.local_addr().unwrap());
    let tries = [
        format!("fetch('http://{there}/')"),
        format!("new WebSocket('ws://{there}/')"),
        format!("new WebTransport('https://{stun}/')"),
        format!("new EventSource('http://{there}/')"),
        format!("navigator.sendBeacon('http://{there}/')"),
        format!("open('http://{there}/')"),
        format!("new Image().src = 'http://{there}/'"),
        format!(
            "const c = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{stun}'}},
                {{urls: 'turn:{there}?transport=tcp', username: 'a', credential: 'a'}}]}});
            c.createDataChannel('x'); c.createOffer().then(o => c.setLocalDescription(o))"
        ),
        "new Worker('/worker.js'); new SharedWorker('/worker.js')".into(),
        "navigator.serviceWorker.register('/worker.js')".into(),
        "fetch('/hop')".into(),
    ];
    let script = tries.map(|one| format!("try {{ {one} }} catch {{}}\n")).concat()
        + "setTimeout(() => document.title = 'done', 1900)";
    let body = format!(
        "Words that are there at once. <link rel=preconnect href=http://{there}><link rel=prefetch href=http://{there}/>
        <iframe src=http://{there}/></iframe><iframe src=/hop></iframe><object data=http://{there}/></object>
        <script type=speculationrules>{{\"prefetch\": [{{\"urls\": [\"http://{there}/\"]}}]}}</script>
        <script async src=http://{there}/s.js></script>"
    );
    site.raw("/", app_with(&body, &script, &[])).raw("/hop", redirect(302, &format!("http://{there}/")));
    site.raw("/worker.js", javascript(&format!("fetch('http://{there}/'); new WebSocket('ws://{there}/')"), &[]));
    let words = format!("crawl tree {} -s RENDER=always -s RENDER_MEDIA=true", site.url("/"));
    let run = crawl(&Folder::with(&["tree"]), &words).ok().titled(&["done"]);
    assert!(!site.hits_on("/worker.js").is_empty());
    tcp.set_nonblocking(true).and_then(|()| udp.set_nonblocking(true)).unwrap();
    let heard = [tcp.accept().map(drop), udp.recv(&mut [0]).map(drop)].map(|heard| heard.map_err(|error| error.kind()));
    assert_eq!(heard, [Err(ErrorKind::WouldBlock); 2]);
    run
}

#[test]
fn a_page_has_no_way_out_but_the_gate() {
    no_way_out(|folder, words| folder.run(words));
}

#[test]
fn without_namespaces_the_switches_alone_keep_a_page_in_and_the_log_says_so() {
    let run = no_way_out(|folder, words| {
        let (own, mut confined) = (folder.command(words), Command::new("unshare"));
        let forbid = r#"echo 0 > /proc/sys/user/max_net_namespaces && exec "$0" "$@""#;
        confined.args(["--map-root-user", "sh", "-c", forbid]).arg(own.get_program()).args(own.get_args());
        own.get_envs().for_each(|(name, value)| _ = confined.env(name, value.unwrap_or_default()));
        Run::of(confined.current_dir(folder.path("")).output().unwrap())
    });
    run.logs("no network namespace").logs("without its own sandbox");
}

#[test]
fn a_page_loads_from_other_hosts_within_the_fence_but_navigates_only_within_the_domains_and_robots_txt() {
    let (site, other) = (Site::new(), Site::new());
    let there = |path| other.url_on("127.0.0.1", path);
    other.raw("/lib.js", javascript("document.title = 'from elsewhere'", &[])).page("/page", &[]);
    site.robots("User-agent: *\nDisallow: /private").page("/private", &[]);
    let body = format!(
        "<script src={}></script><iframe src={}></iframe><iframe src=/private></iframe>",
        there("/lib.js"),
        there("/page")
    );
    site.raw("/uses", app_with(&body, "", &[])).raw("/leaves", app(&format!("location = '{}'", there("/page"))));
    site.raw(
        "/posts",
        app_with(&format!("<form method=post action={}></form>", there("/page")), "document.forms[0].submit()", &[]),
    );
    site.raw(
        "/links",
        app_with(&format!("<a id=away href={}>away</a><a id=shut href=/private>shut</a>", there("/page")), "", &[]),
    );
    let click = |id| json!({"url": format!("/links?{id}"), "steps": [{"click": {"selector": format!("#{id}")}}]});
    let requests = json!([{"url": "/uses"}, {"url": "/leaves"}, {"url": "/posts"}, click("away"), click("shut")]);
    let granted = "-s ALLOW_PRIVATE_HOSTS=127.0.0.1 -s RENDER_MEDIA=true";
    let run = requested(&site, requests, granted).titled(&["from elsewhere"]);
    assert_eq!(run.sorted("cause"), ["offsite", "render", "step", "step"]);
    assert_eq!((other.paths(), site.hits_on("/private").len()), (vec!["/lib.js".to_owned()], 0));

    let fenced = requested(&site, json!([{"url": "/uses"}]), &format!("{granted} -s ALLOWED_DOMAINS=localhost"));
    fenced.titled(&["loading"]).logs("/lib.js failed: outside the domains that you allow");
    assert_eq!(other.count(), 1);
}

#[test]
fn another_sites_page_gets_no_password_header_or_reply_that_is_not_open_to_it() {
    let (site, other) = (Site::new(), Site::new());
    let there = |path| other.url_on("127.0.0.1", path);
    other
        .json("/closed", json!(["closed"]))
        .raw("/open", reply(200, &["Access-Control-Allow-Origin: *"], "[\"open\"]"));
    let script = format!(
        "fetch('{}', {{mode: 'no-cors', credentials: 'include'}}); fetch('{}'); fetch('/own')",
        there("/closed"),
        there("/open")
    );
    site.raw("/app", app(&script)).json("/own", json!(["own"]));
    let settings = r#"-s ALLOW_PRIVATE_HOSTS=127.0.0.1 -s HTTPAUTH_USER=a -s HTTPAUTH_PASS=b -s HTTPAUTH_DOMAIN=127.0.0.1 -s DEFAULT_REQUEST_HEADERS={"X-Usual":"1"}"#;
    let run = requested(&site, json!([{"url": "/app", "headers": {"X-Key": "1"}}]), settings).ok();
    assert_eq!(run.item("/app")["replies"], json!([["open"], ["own"]]));
    let sent = |hit: &Hit| ["authorization", "x-key", "x-usual"].map(|name| hit.header(name).is_some());
    assert_eq!(other.hits().iter().map(sent).collect::<Vec<_>>(), [[false; 3]; 2]);
    assert_eq!(sent(&site.hits_on("/own")[0]), [false, true, true]);

    site.raw(
        "/",
        app_with(&format!("<form method=post action={}></form>", there("/delete")), "document.forms[0].submit()", &[]),
    );
    other.raw("/delete", app("fetch('/home')"));
    Folder::empty().run(&format!("scrape {} {settings}", site.url("/"))).ok();
    assert_eq!(
        ["/delete", "/home"].map(|path| other.hits_on(path)[0].header("authorization").is_some()),
        [false, true]
    );
}

#[test]
fn a_page_reads_no_file() {
    let (site, file) = (Site::new(), "file:///etc/passwd");
    let script = format!(
        "fetch('{file}').then(r => r.text(), () => 'refused').then(text => {{ document.title = text; location = '{file}' }})"
    );
    site.raw("/", app(&script));
    rendered(&site, "").ok().titled(&["refused"]);
}

#[test]
fn a_spider_runs_a_script_only_if_it_declares_that_it_may_leave_its_domains() {
    let site = Site::new();
    site.raw("/app", app_with("<input>", "", &[]));
    let injected = "\"]); fetch('/sent'); ([\"";
    let text = json!([{"fill": {"selector": "input", "value": injected}}, {"wait_for": {"selector": format!("text={injected}"), "state": "detached"}}]);
    let run = requested(
        &site,
        json!([{"url": "/app?run", "steps": [{"run": {"script": "fetch('/sent')"}}]}, {"url": "/app", "steps": text}]),
        "",
    );
    run.titled(&["loading"]).logs("step 1, run: a spider that runs a script needs MAY_LEAVE_DOMAINS");
    assert_eq!(site.paths(), ["/plan", "/app"]);
    assert!(RUST.with(&["browsing"]).run("inspect browsing").ok().out.contains("may run its own scripts"));
}

#[test]
fn an_endless_script_a_memory_hog_and_a_flood_each_cost_one_page() {
    let site = Site::new();
    site.page("/", &["/stuck", "/a", "/hog", "/b", "/flood", "/large", "/parting", "/c", "/d"])
        .pages(&["/a", "/b", "/c", "/d"]);
    site.raw("/stuck", app("for (;;) {}"))
        .raw("/hog", app("const all = []; for (;;) all.push(new Array(1e7).fill(1.5))"));
    site.raw("/flood", app("for (let n = 0; n < 99; n++) fetch('/never', {method: 'POST', body: 'x'.repeat(1e6)})"))
        .stream("/never", hang);
    site.raw("/large", app("root.textContent = 'x'.repeat(2e6); root.hidden = true"));
    site.raw("/parting", app("document.title = 'parting'; addEventListener('pagehide', () => { for (;;) {} })"));
    let words = "-s RETRY_TIMES=0 -s RENDER_TABS=2 -s DOWNLOAD_TIMEOUT=15 -s DOWNLOAD_MAXSIZE=1MB";
    let run = rendered(&site, words).ok().titled(&["/", "/a", "/b", "/c", "/d", "parting"]);
    run.counts("failed/render", 2).counts("failed/too_large", 2).counts("render/browser_starts", 1).logs("/stuck");
}

fn descendants(process: u32) -> Vec<u32> {
    let threads = Path::new(&format!("/proc/{process}/task")).read_dir().into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists
        .split_whitespace()
        .map(|child| child.parse().unwrap())
        .flat_map(|child| [vec![child], descendants(child)].concat())
        .collect()
}

fn is_running(process: &u32) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn the_browser_is_not_root_sees_no_variables_and_ends_with_a_killed_crawl() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.raw("/", app("fetch('/begun').then(() => { fetch('/stuck'); for (;;) {} })"));
    let mut command = folder.command(&format!("crawl tree {} -s RENDER=always", site.url("/")));
    let mut crawl = command.env("API_KEY", "hunter22").spawn().unwrap();
    site.wait_for("/stuck");
    let browser = descendants(crawl.id());
    let about = |file| std::fs::read_to_string(format!("/proc/{}/{file}", browser[0])).unwrap();
    let (status, variables, devices) = (about("status"), about("environ"), about("net/dev"));
    let home = variables.split('\0').find_map(|pair| pair.strip_prefix("HOME=")).unwrap().to_owned();
    crawl.kill().and_then(|()| crawl.wait()).unwrap();
    let end = Instant::now() + PATIENCE;
    while browser.iter().any(is_running) {
        assert!(Instant::now() < end, "the browser outlives its crawl");
        std::thread::sleep(Duration::from_millis(50));
    }
    assert!(!status.contains("Uid:\t0") && !variables.contains("hunter22"), "{status}");
    assert_ne!(devices, std::fs::read_to_string("/proc/self/net/dev").unwrap());
    assert!(browser.len() > 2 && home.contains("wasmcrawl-browser-"));
    _ = std::fs::remove_dir_all(home);
}

#[test]
fn a_browser_that_dies_is_replaced_and_no_page_is_lost() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.page("/", &["/a"]).raw("/a", app(FILL)).stream("/api/a", hang);
    let crawl = folder.spawn(&format!("crawl tree {} -s RENDER=always -s RETRY_TIMES=0", site.url("/")));
    site.wait_for("/api/a");
    site.json("/api/a", json!({"title": "a"}));
    let processes = descendants(crawl.id()).into_iter().map(|process| process.to_string());
    Command::new("sh").args(["-c", "kill -s KILL \"$@\"", "sh"]).args(processes).status().unwrap();
    Run::of(crawl.wait_with_output().unwrap()).ok().titled(&["/", "a"]);
}

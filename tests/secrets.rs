//! `--secret`: arguments whose values the spider never sees.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::scrapy_projects::{project, spider};
use crate::support::*;

const VALUE: &str = "p&ss \"wörd\"+=%41/x";
/// Every spelling of the value has one of these.
const TRACES: [&str; 4] = ["wörd", "w%C3%B6rd", "w\\u00f6rd", "cCZzcyAid8O2cmQi"];

fn run_with(folder: &Folder, value: &str, words: &str) -> Run {
    Run::of(folder.command(words).env("PASSWORD", value).output().unwrap())
}

#[track_caller]
fn assert_no_trace(folder: &Folder, run: &Run) {
    let files =
        walkdir::WalkDir::new(folder.path("")).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let files = files.map(|file| (file.path().display().to_string(), std::fs::read(file.path()).unwrap()));
    for (name, content) in files.chain([("the output".into(), [&*run.out, &run.log].concat().into())]) {
        let found = TRACES.iter().find(|trace| memchr::memmem::find(&content, trace.as_bytes()).is_some());
        assert_eq!(found, None, "in {name}");
    }
}

fn field(form: &str, name: &str) -> String {
    url::form_urlencoded::parse(form.as_bytes()).find(|(found, _)| found == name).unwrap().1.into()
}

/// Serves a form, whose answer repeats the password in a redirect, a cookie and the members' page.
fn login_site() -> Site {
    let site = Site::new();
    site.raw(
        "/",
        reply(200, &[], "<form method=post action=/go><input name=username><input type=password name=password></form>"),
    );
    site.answer("/go", |hit| {
        let encoded: String =
            percent_encoding::utf8_percent_encode(&field(&hit.body, "password"), percent_encoding::NON_ALPHANUMERIC)
                .collect();
        reply(302, &[&format!("Location: /members?as={encoded}"), &format!("Set-Cookie: pw={encoded}")], "")
    });
    site.answer("/members", |hit| {
        let password = field(hit.path.split_once('?').unwrap().1, "as");
        let is_known = field(hit.header("cookie").unwrap(), "pw") == password;
        page(
            &format!(
                "{is_known} {} {} {}",
                password.len(),
                password.replace('&', "&amp;"),
                BASE64_STANDARD.encode(&password)
            ),
            &[],
        )
    });
    site
}

#[test]
fn the_site_gets_the_value_and_no_log_item_job_cache_or_recording_does() {
    let (site, folder) = (login_site(), Folder::with(&["login"]));
    let words = format!(
        "crawl login {} -a user=ann --secret password=env:PASSWORD -L DEBUG -s HTTPCACHE_ENABLED=true",
        site.url("/")
    );
    for more in ["--record", "-s JOBDIR=job -s HISTORY_DIR=history -s ITEM_KEY=url"] {
        let run = run_with(&folder, VALUE, &format!("{words} {more}")).ok();
        assert!(run.sorted("title")[0].starts_with(&format!("true {} secret", VALUE.len())), "{}", run.out);
        assert_no_trace(&folder, &run);
    }
    assert_eq!(site.hits_on("/go").iter().map(|hit| field(&hit.body, "password")).collect::<Vec<_>>(), [VALUE]);
    folder.run("check login").ok();

    // Another user has the same token, and must not get the first one's pages from the cache.
    let other = run_with(&folder, "another's", &words).ok();
    assert!(other.sorted("title")[0].starts_with("true 9 secret"), "{}", other.out);
}

#[test]
fn a_historys_copy_of_a_page_has_the_token() {
    let (site, folder) = (login_site(), Folder::with(&["login"]));
    site.raw("/go", redirect(302, "/members"));
    site.in_turn("/members", vec![reply(200, &["ETag: \"1\""], html(VALUE, &[])), status(304)]);
    let words =
        format!("crawl login {} -a user=ann --secret password=env:PASSWORD -s HISTORY_DIR=history", site.url("/"));
    // On the second night the value is another, so nothing could take the first out of the copy.
    let titles = [VALUE, "another's"].map(|value| run_with(&folder, value, &words).ok().sorted("title"));
    assert!(titles[0] == titles[1] && titles[1][0].starts_with("secret"), "{titles:?}");
}

#[test]
fn redis_holds_no_value() {
    let (site, folder, server) = (login_site(), Folder::with(&["login"]), Redis::start("--rdbcompression no"));
    let words = format!(
        "crawl login {} -a user=ann --secret password=env:PASSWORD -s REDIS_URL={}",
        site.url("/"),
        server.url()
    );
    let run = run_with(&folder, VALUE, &words).ok();
    let keys: Vec<String> = server.command("KEYS *");
    let dumps: Vec<u8> = keys.iter().flat_map(|key| server.command::<Vec<u8>>(&format!("DUMP {key}"))).collect();
    assert!(memchr::memmem::find(&dumps, b"true 19 secret").is_some());
    folder.write("dump", dumps);
    assert_no_trace(&folder, &run);
}

#[test]
fn a_value_goes_only_to_the_operators_origins_and_a_job_goes_on_when_it_changes() {
    let (site, elsewhere, folder) = (Site::new(), Site::new(), Folder::with(&["api"]));
    site.json(
        "/",
        json!({"results": [{"id": 1, "url": "/item"}, {"id": 2, "url": elsewhere.url("/item")}], "next": null}),
    );
    [&site, &elsewhere].into_iter().for_each(|site| _ = site.json("/item", json!({})));
    let words = format!(
        "crawl api {} --secret token=file:token -s ALLOW_PRIVATE_HOSTS=localhost -s JOBDIR=job -o items.jsonl",
        site.url("/")
    );
    folder.write("token", "\u{FEFF}first-token \r\n");
    folder.run(&words).ok().logs(&format!("add --secret-to token={}", elsewhere.url("")));
    assert!(elsewhere.paths().is_empty());
    folder.write("token", "second-token");
    folder.run(&format!("{words} --retry-failed --secret-to token={}", elsewhere.url("/"))).ok();
    let sent = [site, elsewhere]
        .map(|site| site.hits_on("/item").iter().map(|hit| hit.headers["authorization"].clone()).collect::<Vec<_>>());
    assert_eq!(sent, [["Bearer first-token"], ["Bearer second-token"]]);
}

#[test]
fn a_scrapy_spider_sends_it_as_json_as_basic_credentials_and_by_the_browser_but_not_through_a_redirect() {
    let (site, elsewhere) = (Site::new(), Site::new());
    site.answer("/echo", |hit| reply(200, &[], json!([hit.body, hit.header("authorization")]).to_string()));
    site.answer("/hop", {
        let elsewhere = elsewhere.clone();
        move |hit| redirect(302, &elsewhere.url(&hit.path))
    });
    let script = format!(
        "p.oninput = () => ['/echo', '{}'].map(url => fetch(url, {{method: 'POST', body: JSON.stringify([p.value])}}))",
        elsewhere.url("/")
    );
    site.raw(
        "/form",
        reply(200, &[], format!("<p>A form with a line of text. <input id=p maxlength=20><script>{script}</script>")),
    );
    let body = "
async def start(self):
    from scrapy_playwright.page import PageMethod
    base = self.start_urls[0]
    yield scrapy.http.JsonRequest(base + 'echo', data=[self.password])
    yield scrapy.Request(base + 'echo', meta={'http_user': 'ann', 'http_pass': self.password})
    yield scrapy.Request(base + 'hop?key=' + self.password)
    yield scrapy.Request(base + 'form', meta={'playwright': True, 'playwright_page_methods': [PageMethod('fill', '#p', self.password)]})
def parse(self, response):
    yield {'text': response.text, 'replies': [reply.text for reply in response.json_replies()]}";
    let folder = project("");
    folder.write("shop/spiders/app.py", spider("app", body));
    let run = run_with(
        &folder,
        VALUE,
        &format!("crawl app {} --secret password=env:PASSWORD -o -:jsonl -L DEBUG", site.url("/")),
    )
    .ok();
    let basic = BASE64_STANDARD.encode(format!("ann:{VALUE}"));
    let mut sent: Vec<_> =
        site.hits_on("/echo").iter().map(|hit| hit.header("authorization").unwrap_or(&hit.body).to_owned()).collect();
    sent.sort();
    assert_eq!(sent, [format!("Basic {basic}"), json!([VALUE]).to_string(), json!([VALUE]).to_string()]);
    assert!(run.items().len() == 3 && !run.out.contains(&basic) && elsewhere.paths().is_empty(), "{}", run.out);
    assert_no_trace(&folder, &run);
}

#[test]
fn a_mistake_is_refused_before_anything_is_sent_and_repeats_no_value() {
    let (site, folder) = (login_site(), Folder::with(&["login"]));
    folder.write("short", "abc\n");
    for (words, problem) in [
        ("--secret password=hunter22", "password=env:VARIABLE or password=file:PATH"),
        ("--secret password=env:NOT_SET", "the variable NOT_SET, which is not set"),
        ("--secret password=env:WASMCRAWL_PASSWORD", "which a spider may see"),
        ("--secret hunter22", "NAME=env:VARIABLE"),
        ("--secret password=file:missing", "cannot read the secret password from missing"),
        ("--secret password=file:short", "must have from 4 to"),
        ("--secret password=env:PASSWORD -a password=hunter22", "given twice"),
        ("--secret password=env:PASSWORD --secret-to passwort=http://a.example", "no --secret does"),
        ("--secret password=env:PASSWORD --secret other=env:PASSWORD", "has no argument \"other\""),
    ] {
        let run = run_with(&folder, "hunter22", &format!("crawl login {} -a user=ann {words}", site.url("/")))
            .exits(2)
            .logs(problem);
        assert!(!run.log.contains("hunter22"));
    }
    run_with(&folder, "hunter22", "crawl login -a user=ann --secret password=env:PASSWORD")
        .exits(1)
        .logs("may go nowhere");
    assert_eq!(site.count(), 0);
}

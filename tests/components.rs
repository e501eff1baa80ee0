//! Components in plugins, the built-in pipelines, and signals.

use crate::support::*;

in_each_language! {
    a_pipeline_that_fails_costs_one_item_and_none_of_its_store,
    nothing_that_a_downloader_middleware_makes_skips_the_gate_or_sees_credentials,
    every_signal_is_heard_and_an_idle_crawl_can_be_kept_open,
    every_component_template_builds_and_runs,
}

fn with(language: Language, plugins: &[&str], settings: &str) -> Folder {
    let folder = language.with(plugins);
    folder.write("wasmcrawl.toml", format!("AUTOTHROTTLE_ENABLED = false\n{settings}"));
    folder
}

#[test]
fn a_pipeline_reads_its_settings_and_changes_or_drops_items() {
    let site = Site::new();
    site.raw("/", page(" a \n b ", &["/untitled"])).raw("/untitled", reply(200, &[], "x"));
    let settings = "[components.tidy]\nfields = ['title']\n[spiders.tree]\nITEM_PIPELINES = ['tidy']\ncomponents.tidy.required = 'title'";
    let (folder, words) = (with(RUST, &["tree", "tidy"], settings), format!("tree {}", site.url("/")));
    let run =
        folder.crawl(&words).ok().titled(&["a b"]).counts("component/tidy/changed", 1).counts("item_dropped_count", 1);
    assert_eq!(run.logs("/untitled: it has no title").logs("1 item dropped by tidy").items().len(), 1);
    assert_eq!(folder.crawl(&format!("{words} -s tidy.fields= -s tidy.required=")).ok().items().len(), 2);

    folder.crawl(&format!("{words} -s tidy.feilds=a")).exits(1).logs("did you mean fields?");
    folder.crawl(&format!("{words} -s ITEM_PIPELINES=tidey")).exits(1).logs("did you mean tidy?");
    folder.crawl(&format!("{words} -s EXTENSIONS=tidy")).exits(1).logs("one of the pipelines");
    folder.crawl("tidy").exits(1).logs("is not a spider");
    assert_eq!(folder.run("list").ok().out, "tree\n");
}

fn a_pipeline_that_fails_costs_one_item_and_none_of_its_store(language: Language) {
    let site = Site::new();
    site.page("/", &["/panic", "/error", "/a"]).pages(&["/panic", "/error", "/a"]);
    let run = with(language, &["tree", "numbering"], "ITEM_PIPELINES = ['numbering']")
        .crawl(&format!("tree {}", site.url("/")));
    let run = run.exits(3).counts("item_error_count", 2).logs("as asked (at ").logs("\"title\":\"/error\"");
    assert_eq!(run.items(), [json!({"title": "/", "number": 0}), json!({"title": "/a", "number": 1})]);
}

fn nothing_that_a_downloader_middleware_makes_skips_the_gate_or_sees_credentials(language: Language) {
    let (site, other) = (Site::new(), Site::new());
    let moves = [site.url("/moved"), other.url("/"), "http://outside.invalid/".into(), site.url("/secret")]
        .map(|to| format!("/move?{to}"));
    let links: Vec<_> = moves.iter().map(String::as_str).chain(["/made", "/drop", "/host", "/swap", "/cut"]).collect();
    site.robots("User-agent: *\nDisallow: /secret")
        .page("/", &links)
        .pages(&["/moved", "/swapped"])
        .raw("/cut", b"HTTP/1.1 2".into());
    site.raw("/swap", reply(200, &["X-Instead: /swapped", "Set-Cookie: a=1"], ""));
    let folder = with(language, &["tree", "meddler"], "DOWNLOADER_MIDDLEWARES = ['meddler']\nHTTPAUTH_USER = 'u'");
    let run = folder.crawl(&format!("tree {}", site.url("/"))).exits(3).logs("ost is set by wasmcrawl alone");
    let run = run.titled(&["/", "/moved", "/swapped", "made", "broken_reply"]).counts("failed/dropped", 1);
    run.counts("offsite/filtered", 1).counts("refused/private_address", 1).counts("robotstxt/forbidden", 1);
    let first = &site.hits_on("/")[0];
    assert!(other.hits().is_empty() && first.header("x-saw") == Some("0") && first.header("authorization").is_some());
}

#[test]
fn the_example_middlewares_and_extension_do_their_jobs() {
    let site = Site::new();
    site.page("/", &["/a?utm_source=x", "/a?gclid=1&utm_x=2", "/wall", "/gone"]).pages(&["/a"]);
    site.in_turn("/wall", vec![reply(200, &[], "<p id=captcha>"), page("/wall", &[])]);
    let settings = "DOWNLOADER_MIDDLEWARES = 'blocked'\nSPIDER_MIDDLEWARES = 'untrack'\nEXTENSIONS = 'deadlinks'\n[components.blocked]\ncss = '#captcha'";
    let run =
        with(RUST, &["tree", "blocked", "untrack", "deadlinks"], settings).crawl(&format!("tree {}", site.url("/")));
    let run = run.ok().titled(&["/", "/a", "/wall"]).counts("retry/count", 1);
    assert_eq!(run.items().last(), Some(&json!({"dead_links": [site.url("/gone")]})));
}

fn every_signal_is_heard_and_an_idle_crawl_can_be_kept_open(language: Language) {
    let site = Site::new();
    site.page("/", &["/", "/error", "/untitled", "/again"])
        .pages(&["/error", "/more", "/last"])
        .raw("/untitled", reply(200, &[], "x"))
        .raw("/again", page("/", &[]));
    let settings = "EXTENSIONS = 'hearer'\nITEM_PIPELINES = 'numbering'\nDEDUPE_FIELDS = 'title'";
    let words = format!(
        "patient {} -a last={} -s hearer.more={},file:///x",
        site.url("/"),
        site.url("/last"),
        site.url("/more")
    );
    let run = with(language, &["patient", "hearer", "numbering"], settings)
        .crawl(&words)
        .exits(3)
        .titled(&["/", "/last", "/more"])
        .logs("finished with 5 pages")
        .counts("spider/opened", 1);
    let heard = "engine_started 1,engine_stopped 1,spider_opened 1,spider_idle 2,spider_closed/finished 1,spider_error 1,request_scheduled 6,\
        request_dropped/duplicate 3,request_dropped/scheme 2,response_received 6,item_scraped 3,item_dropped 1,item_error 1";
    heard
        .split(',')
        .filter_map(|pair| pair.split_once(' '))
        .fold(run, |run, (name, count)| run.counts(&format!("component/hearer/{name}"), count.parse().unwrap()));
}

#[test]
fn items_are_checked_against_a_schema() {
    let (site, folder) = (Site::new(), with(RUST, &["tree"], "ITEM_SCHEMA = 'schema.json'"));
    site.page("/", &["/long"]).pages(&["/long"]);
    folder.write("schema.json", "\u{FEFF}{\"properties\": {\"title\": {\"maxLength\": 2}}}\r\n");
    folder.crawl(&format!("tree {}", site.url("/"))).ok().titled(&["/"]).logs("does not fit ITEM_SCHEMA at '/title'");
    folder.write("schema.json", r#"{"type": "thing"}"#);
    folder.crawl(&format!("tree {}", site.url("/"))).exits(1).logs("ITEM_SCHEMA schema.json");
}

#[test]
fn files_come_through_the_gate_and_stay_in_their_folder() {
    let (site, other, folder) = (Site::new(), Site::new(), with(RUST, &["probe"], "FILES_STORE = 'files'"));
    let urls = json!(["/a.PDF", "/..%2f..%2fx.%2f..", "/gone", other.url("/"), "file:///etc/hostname", 7, "/a.PDF"]);
    site.json("/", json!({"item": {"file_urls": urls}}))
        .raw("/a.PDF", redirect(302, "/b"))
        .raw("/b", reply(200, &[], "one"));
    site.raw("/..%2f..%2fx.%2f..", reply(200, &[], "two"));
    let files =
        folder.crawl(&format!("probe {}", site.url("/"))).ok().logs("not saved").items().remove(0)["files"].take();
    let field =
        |name: &str| files.as_array().unwrap().iter().filter_map(|file| file[name].as_str()).collect::<Vec<_>>();
    assert_eq!(field("status"), ["downloaded", "downloaded", "failed", "failed", "failed", "failed", "uptodate"]);
    assert_eq!(
        field("path").iter().map(|name| folder.read(&format!("files/{name}"))).collect::<Vec<_>>(),
        ["one", "two", "one"]
    );
    assert!(field("path")[0].ends_with(".pdf") && !field("path")[1].contains(['.', '/']) && other.hits().is_empty());
}

#[test]
fn an_item_that_waits_for_a_file_outlives_a_stop() {
    let (site, folder) = (Site::new(), with(RUST, &["probe"], "FILES_STORE = 'files'"));
    site.json("/", json!({"item": {"file_urls": ["/a"]}})).pages(&["/a"]);
    let (words, stop) = (format!("probe {}", site.url("/")), "-s CLOSESPIDER_PAGECOUNT=1");
    assert_eq!(folder.crawl(&format!("{words} {stop}")).ok().items()[0]["files"][0]["error"], "the crawl was stopped");
    folder.crawl(&format!("{words} {stop} -s JOBDIR=job")).ok();
    assert_eq!(folder.crawl(&format!("{words} -s JOBDIR=job")).ok().items()[0]["files"][0]["status"], "downloaded");
}

fn every_component_template_builds_and_runs(language: Language) {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.raw("/", page(" a ", &["/logout"]));
    for template in ["pipeline", "downloader-middleware", "spider-middleware", "extension"] {
        let advice = language.generate(template, "", &folder);
        folder
            .write("wasmcrawl.toml", folder.read("wasmcrawl.toml") + advice.trim_end().lines().last().unwrap() + "\n");
    }
    let run =
        folder.crawl(&format!("tree {}", site.url("/"))).ok().titled(&["a"]).logs("the crawl has ended: finished");
    let run = run.counts("component/extension/items", 1).counts("component/downloader-middleware/status/200", 1);
    assert_eq!((&run.items()[0]["found_on"], site.paths()), (&json!(site.url("/")), vec!["/".to_owned()]));
}

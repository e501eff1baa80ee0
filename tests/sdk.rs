//! What a spider's author can do, seen from outside.

use crate::support::*;

in_each_language! {
    a_callback_is_handed_the_response_and_its_typed_state,
    an_errback_hears_once_of_each_request_that_failed_for_good,
    key_order_and_big_numbers_survive,
    html_inside_json_can_be_queried_node_by_node,
    start_requests_come_in_batches_and_one_instance_keeps_its_state,
    the_store_is_exact_on_all_cores_and_a_failed_callback_leaves_it_alone,
    arguments_are_checked_before_the_crawl,
    queries_of_every_kind_chain_and_reach_the_spider,
    markdown_main_content_tables_and_prices_reach_the_spider,
    fields_go_in_the_query_the_body_or_a_multipart_body,
    half_an_emoji_does_not_cost_a_json_body,
    every_template_builds_and_crawls,
}

fn a_callback_is_handed_the_response_and_its_typed_state(language: Language) {
    let site = Site::new();
    site.json("/", json!({"requests": [{"url": "old", "tag": {"id": u64::MAX}}]}))
        .raw("/old", redirect(301, "/new#top"));
    site.raw("/new", reply(201, &["Content-Type: text/plain"], "é"));
    let run = language.crawl("probe", &format!("{} -a label=a=b", site.url("/"))).ok();
    assert_eq!(run.items()[1], json!({"tag": u64::MAX}));
    let expected = json!({
        "url": site.url("/new"), "status": 201, "depth": 1, "redirects": [site.url("/old")],
        "type": "text/plain", "bytes": 2, "label": "a=b", "calls": 2,
    });
    assert_eq!(run.item("/new"), expected);
    assert_eq!(site.hits_on("/new")[0].header("x-probe"), Some("1"));
}

fn an_errback_hears_once_of_each_request_that_failed_for_good(language: Language) {
    let site = Site::new();
    let requests = json!([
        {"url": "/gone", "tag": {"id": 7}}, {"url": "/down"}, {"url": "/empty"}, {"url": "/shut"},
        {"url": "/slow", "timeout": 0.2, "flags": ["dont_retry"]}, {"url": "/accepted", "accept": [404]},
    ]);
    site.json("/", json!({"requests": requests})).robots("User-agent: *\nDisallow: /shut").stream("/slow", hang);
    site.raw("/gone", reply(410, &[], "sold out")).raw("/down", status(500)).raw("/empty", Vec::new());
    let run = language.crawl("probe", &site.url("/")).ok();
    assert_eq!(run.sorted("cause"), ["broken_reply", "robots_forbidden", "status", "status", "timeout"]);
    assert_eq!(
        run.item("/gone"),
        json!({"url": site.url("/gone"), "cause": "status", "status": 410, "body": "sold out", "tag": 7})
    );
    assert_eq!(run.item("/accepted")["status"], 404);
    assert_eq!([site.hits_on("/down").len(), site.hits_on("/slow").len()], [2, 1]);
}

fn key_order_and_big_numbers_survive(language: Language) {
    let site = Site::new();
    let item = r#"{"z":123456789012345678901234567890,"a":[0.10,-9223372036854775808],"é":"東京"}"#
        .replace("0.10", if language == RUST { "0.10" } else { "0.1" });
    site.raw("/", reply(200, &["Content-Type: application/json"], format!(r#"{{"item":{item}}}"#)));
    assert_eq!(language.crawl("probe", &site.url("/")).ok().out, format!("{item}\n"));
}

fn html_inside_json_can_be_queried_node_by_node(language: Language) {
    let site = Site::new();
    site.json("/", json!({"html": "<li id=a><b>1</b><b>2</b><li><b>3</b>"}));
    assert_eq!(
        language.crawl("probe", &site.url("/")).ok().items(),
        [json!({"id": "a", "bold": ["1", "2"]}), json!({"id": null, "bold": ["3"]})]
    );
}

fn start_requests_come_in_batches_and_one_instance_keeps_its_state(language: Language) {
    let site = Site::new();
    site.pages(&["/"]);
    let run =
        language.crawl("probe", &format!("{} -a copies=2100", site.url("/"))).ok().counts("dupefilter/filtered", 0);
    let mut calls: Vec<_> = run.items().iter().map(|item| item["calls"].as_u64().unwrap()).collect();
    calls.sort();
    assert_eq!(calls, (1..=2100).collect::<Vec<_>>());
}

fn the_store_is_exact_on_all_cores_and_a_failed_callback_leaves_it_alone(language: Language) {
    let site = Site::new();
    let links: Vec<_> = (0..100).map(|n| format!("/p?{n}")).chain(["/fail".into()]).rev().collect();
    site.page("/", &links.iter().map(String::as_str).collect::<Vec<_>>()).pages(&["/p", "/fail"]);
    let run = language.crawl("wayward", &format!("{} -a key=pages", site.url("/"))).exits(3).logs(&format!(
        "asked to fail (at {}",
        match language {
            RUST => "tests/plugins/wayward/src/lib.rs:26:",
            PYTHON => "plugins/wayward/main.py:17)",
            _ => "plugins/wayward/main.js:15)",
        }
    ));
    let mut counts: Vec<_> = run.items().iter().map(|item| item["count"].as_u64().unwrap()).collect();
    counts.sort();
    assert_eq!(counts, (1..=101).collect::<Vec<_>>());
    assert_eq!(run.items()[100]["keys"], json!(["pages"]));
}

fn arguments_are_checked_before_the_crawl(language: Language) {
    let site = Site::new();
    let url = site.url("/");
    language.crawl("probe", &format!("{url} -a copys=2")).exits(2).logs("did you mean copies?");
    language.crawl("wayward", &url).exits(2).logs("needs -a key=");
    language.crawl("probe", &format!("{url} -a copies=many")).exits(1).logs(if language == RUST {
        "-a copies: invalid digit"
    } else {
        "could not start"
    });
    assert!(site.hits().is_empty());
}

#[test]
fn the_example_spiders_yield_their_items() {
    let site = Site::new();
    site.raw("/", reply(200, &[], "<title>Guide</title><h1></h1><h2></h2><h4></h4><a href='a.html#x'></a><a href=a.html></a><a href=b.txt></a>"));
    site.pages(&["/a.html"]);
    let run = crawl("docs", &site.url("/")).ok().titled(&["Guide", "/a.html"]);
    assert_eq!(run.items()[0]["headings"], 2);
    assert_eq!(site.paths(), ["/", "/a.html"]);
}

fn queries_of_every_kind_chain_and_reach_the_spider(language: Language) {
    let site = Site::new();
    let body = "<meta property=og:title content=T><script>var prices = [1.50, 2.5, 'free']</script><i itemscope itemtype=https://schema.org/Thing><b itemprop=name>N</b></i>\
        <table><tr data-x='{a: 1}'><td>it's<td> <b>4.50</b> <a href=a.pdf#x>each</a><a href=a.pdf></a><a href=no></a></table>";
    site.raw("/extract", reply(200, &[], body));
    let expected = json!({
        "chained": ["4.50"], "count": "2.0", "texts": ["it's", "4.50 each"], "attrs": ["tr", [["data-x", "{a: 1}"]]], "re": [["4", "50"], ["og:title"]],
        "js": [1.5, 2.5, "free"], "schema": "N", "attribute": {"a": 1}, "og": "T", "links": [site.url("/a.pdf")], "xml": "x", "extensions": [2, 1], "missed": 0, "mistake": true,
    });
    assert_eq!(
        language.crawl("probe", &site.url("/extract")).ok().logs("`table > tr` found nothing").items(),
        [expected]
    );
}

fn markdown_main_content_tables_and_prices_reach_the_spider(language: Language) {
    let site = Site::new();
    let prose = "The leaves are picked in spring, and dried over a low fire for three days before they are rolled.";
    let body = format!(
        "<html lang=en><title>Tea</title><base href=/shop/><meta name=author content=Ann><nav><a href=/>Home</a></nav>\
        <main><h1>Tea</h1><p>{prose}<p class=note>See <a class=note href=more>*more*</a>, for 2.5 cups at 1.299,50&nbsp;€.</p>\
        <table><tr><th>size<th>kg<tr><td rowspan=2>big<td>1.125<tr><td>2</table></main><footer><a href=/>Imprint</a>"
    );
    site.raw("/content", reply(200, &["Content-Type: text/html; charset=utf-8"], body));
    let note = format!("See [\\*more\\*]({}), for 2.5 cups at 1.299,50 €.\n", site.url("/shop/more"));
    let table = "| size | kg |\n| --- | --- |\n| big | 1.125 |\n| big | 2 |\n";
    let expected = json!({
        "article": {
            "url": site.url("/content"), "title": "Tea", "description": null, "author": "Ann", "published": null,
            "language": "en", "markdown": format!("# Tea\n\n{prose}\n\n{note}\n{table}"),
            "text": format!("Tea\n{prose}\nSee *more*, for 2.5 cups at 1.299,50 €.\nsize kg\nbig 1.125\n2"),
        },
        "markdown": [format!("# Tea\n\n{note}"), "", format!("- [a]({})\n", site.url("/shop/a"))],
        "rows": [{"size": "big", "kg": "1.125"}, {"size": "big", "kg": "2"}],
        "mistake": true,
        "numbers": [2.5, null, -1234.5, 1.125],
        "prices": [{"amount": 1299.5, "currency": "€"}, null, {"amount": 1.125, "currency": null}],
    });
    for tree in ["browser", "lxml"] {
        let run = language.crawl("probe", &format!("{} -s HTML_TREE={tree}", site.url("/content"))).ok();
        assert_eq!(run.items(), std::slice::from_ref(&expected), "{tree}");
    }
}

fn fields_go_in_the_query_the_body_or_a_multipart_body(language: Language) {
    let site = Site::new();
    let fields = json!([["q", "é &"], ["q", "2"]]);
    let upload = json!({"url": "/upload", "file": "text"});
    site.json("/", json!({"requests": [{"url": "/get?a=1", "fields": fields}, {"url": "/put", "method": "PUT", "fields": fields}, upload, upload]}));
    language.crawl("probe", &site.url("/")).ok().counts("dupefilter/filtered", 1);
    assert_eq!(site.hits_on("/get?a=1&q=%C3%A9+%26&q=2")[0].method, "GET");
    assert_eq!((&*site.hits_on("/put")[0].method, &*site.hits_on("/put")[0].body), ("PUT", "q=%C3%A9+%26&q=2"));
    let upload = &site.hits_on("/upload")[0];
    let boundary = upload.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    let part =
        "Content-Disposition: form-data; name=\"upload\"; filename=\"a.txt\"\r\nContent-Type: text/plain\r\n\r\ntext";
    assert_eq!((&*upload.method, &upload.body), ("POST", &format!("--{boundary}\r\n{part}\r\n--{boundary}--\r\n")));
}

fn half_an_emoji_does_not_cost_a_json_body(language: Language) {
    let site = Site::new();
    site.raw("/", reply(200, &[], r#"{"item": {"title": "\ud83d\ude00 \\ud83d \ud83d"}}"#));
    language.crawl("probe", &site.url("/")).ok().titled(&["😀 \\ud83d \u{FFFD}"]);
}

fn every_template_builds_and_crawls(language: Language) {
    let (site, folder) = (Site::new(), Folder::with(&[]));
    site.page("/", &["/a", "/manual.pdf"])
        .pages(&["/a"])
        .robots("Sitemap: /sitemap.xml")
        .raw("/sitemap.xml", reply(200, &[], site.url("/a")));
    site.raw(
        "/feed",
        reply(200, &[], "<feed xmlns='http://www.w3.org/2005/Atom'><entry><title>news</title></entry></feed>"),
    );
    site.raw("/csv", reply(200, &[], "title;n\nrow;1"));
    let cases = [
        ("basic", "/", &["/"][..]),
        ("crawl", "/", &["/", "/a"]),
        ("sitemap", "/", &["/a"]),
        ("xmlfeed", "/feed", &["news"]),
        ("csvfeed", "/csv", &["row"]),
    ];
    assert_eq!(
        folder.run("genspider --list").ok().out.lines().filter(|line| !line.contains("a component")).count(),
        cases.len()
    );
    for (template, path, titles) in cases {
        language.generate(template, "a.example", &folder);
        let start = site.url(if template == "sitemap" { "/robots.txt" } else { path });
        assert!(
            !folder.crawl(&format!("{template} {start}")).ok().titled(titles).log.to_lowercase().contains("warning")
        );
    }
    assert!(site.hits_on("/manual.pdf").is_empty());
}

use std::os::unix::fs::PermissionsExt;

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

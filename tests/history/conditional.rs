//! A page that has not changed is not downloaded again, and counts as if it had been.

use super::*;

/// Serves a page whose `ETag` is its title.
pub fn versioned(site: &Site, path: &str, title: &str, links: &[&str]) {
    let (tag, body) = (format!("\"{title}\""), html(title, links));
    site.answer(path, move |hit| match hit.header("if-none-match") {
        Some(known) if known == tag => status(304),
        _ => reply(200, &[&format!("ETag: {tag}"), "Content-Type: text/html"], &body),
    });
}

fn chain(nights: &Nights) {
    versioned(&nights.site, "/", "home", &["/moved"]);
    nights.site.raw("/moved", redirect(302, "/list"));
    versioned(&nights.site, "/list", "list", &["/a"]);
    versioned(&nights.site, "/a", "a1", &[]);
}

#[test]
fn the_items_and_links_of_unchanged_pages_count() {
    let nights = Nights::new();
    chain(&nights);
    nights.begin();
    nights.gives("-s EXPECT_MIN_ITEMS=3", &[]).counts("downloader/response_status_count/304", 3);
    versioned(&nights.site, "/a", "a2", &[]);
    nights.gives("", &["changed /a"]).counts("history/not_modified", 2);
    nights.gives("", &[]).counts("history/not_modified", 3);
    nights.gives("-s HISTORY_REVALIDATE=false", &[]).counts("downloader/response_status_count/304", 0);
}

#[test]
fn a_pipeline_that_was_added_since_changes_the_items_of_unchanged_pages() {
    let nights = Nights::new();
    chain(&nights);
    nights.run("-s ITEM_KEY=title").ok();
    let run = nights.run("-s ITEM_KEY=title -s ITEM_PIPELINES=numbering").ok().counts("history/not_modified", 3);
    assert_eq!(run.sorted("_change"), ["changed"; 3]);
}

#[test]
fn with_the_cache_on_it_alone_asks_the_server() {
    const CACHE: &str = "-s HTTPCACHE_ENABLED=true -s HTTPCACHE_REVALIDATE=true";
    let nights = Nights::new();
    chain(&nights);
    nights.begin();
    nights.gives(CACHE, &[]);
    versioned(&nights.site, "/a", "a2", &[]);
    nights.gives(CACHE, &["changed /a"]).counts("httpcache/revalidate", 2);
    nights.gives("-s HTTPCACHE_ENABLED=true -s HTTPCACHE_IGNORE_MISSING=true", &[]);
    nights.gives("", &[]);
}

#[test]
fn a_page_is_asked_for_conditionally_only_where_a_304_is_safe() {
    const MODIFIED: &str = "Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT";
    let nights = Nights::new();
    let cases: [(_, &[_], _); 4] = [
        ("/dated", &[MODIFIED, "Vary: Accept-Encoding"], true),
        ("/variant", &[MODIFIED, "Vary: Accept-Encoding, Cookie"], false),
        ("/same-second", &[MODIFIED, "Date: Mon, 01 Jan 2024 00:00:00 GMT"], false),
        ("/cookie", &[MODIFIED, "Set-Cookie: in=1"], false),
    ];
    nights.site.page("/", &cases.map(|(path, ..)| path));
    cases.iter().for_each(|(path, headers, _)| _ = nights.site.raw(path, reply(200, headers, html(path, &[]))));
    nights.begin();
    nights.gives("", &[]);
    for (path, _, is_conditional) in cases {
        assert_eq!(nights.site.hits_on(path)[1].header("if-modified-since").is_some(), is_conditional, "{path}");
    }
}

#[test]
fn a_damaged_copy_is_downloaded_again() {
    let nights = Nights::new();
    chain(&nights);
    nights.begin();
    let damage = "UPDATE bodies SET zstd = substr(zstd, 1, 12)";
    nights.folder.sqlite("history/tree/history.sqlite").execute_batch(damage).unwrap();
    nights.gives("", &[]).counts("item_scraped_count", 3).counts("history/not_modified", 0);
    nights.gives("", &[]).counts("history/not_modified", 3);
}

#[test]
fn a_304_never_gets_the_copy_that_another_variant_has_just_stored() {
    let (site, folder) = (Site::new(), PYTHON.with(&["stepping"]));
    let variant = |language| json!({"url": "/page", "render": "off", "dont_filter": true, "headers": {"Accept-Language": language}});
    site.json("/plan", json!([variant("en"), variant("de")])).answer("/page", |hit| {
        let (language, known) = (hit.header("accept-language").unwrap(), hit.header("if-none-match"));
        if known == Some(&format!("\"{language}\"")) {
            std::thread::sleep(std::time::Duration::from_millis(500));
            return status(304);
        }
        reply(200, &[&format!("ETag: \"{language}\""), "Content-Type: text/html"], html(language, &[]))
    });
    for _ in 0..2 {
        folder.crawl(&format!("stepping {} -s HISTORY_DIR=history", site.url("/plan"))).ok().titled(&["de", "en"]);
    }
}

//! Everyday jobs, done by the example spiders.

use std::io::Read;

use crate::support::*;

fn gzip(text: &str) -> Vec<u8> {
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::fast()).read_to_end(&mut packed).unwrap();
    packed
}

#[test]
fn a_login_may_lead_back_to_a_page_that_was_seen_or_cached() {
    let (site, folder) = (Site::new(), Folder::with(&["login"]));
    let form = "<table><form method=post action=in><tr><td><input type=hidden name=t value='a&amp;b'><input name=username><input type=password name=password></table>";
    site.answer("/", move |hit| {
        if hit.header("cookie").is_some() {
            page("members", &[])
        } else {
            reply(200, &["Content-Type: text/html; charset=utf-8"], form)
        }
    });
    site.raw("/in", reply(302, &["Set-Cookie: s=1", "Location: /"], ""));
    folder
        .crawl(&format!("login {} -a user=ann -a password=ö+& -s HTTPCACHE_ENABLED=true", site.url("/")))
        .ok()
        .titled(&["members"]);
    let post = &site.hits_on("/in")[0];
    assert_eq!(
        (&*post.body, post.header("origin")),
        ("t=a%26b&username=ann&password=%C3%B6%2B%26", Some(&*site.url("")))
    );
}

#[test]
fn an_api_is_paged_by_posts_that_are_retried() {
    let site = Site::new();
    let listing = |id: u32, next: Value| {
        reply(200, &[], json!({"results": [{"id": id, "url": format!("/item?{id}")}], "next": next}).to_string())
    };
    site.in_turn("/", vec![listing(1, json!("b")), status(503), listing(2, json!("c")), listing(3, json!("b"))]);
    site.json("/item", json!({"n": 1})).raw("/item?3", status(404));
    let mut items = crawl("api", &format!("{} -a token=t", site.url("/"))).ok().items();
    items.sort_by_key(|item| item["id"].as_u64());
    assert_eq!(
        items,
        [json!({"id": 1, "detail": {"n": 1}}), json!({"id": 2, "detail": {"n": 1}}), json!({"id": 3, "status": 404})]
    );
    assert_eq!(
        site.hits_on("/").iter().map(|hit| &*hit.body).collect::<Vec<_>>(),
        ["", r#"{"cursor":"b"}"#, r#"{"cursor":"b"}"#, r#"{"cursor":"c"}"#]
    );
}

#[test]
fn json_that_does_not_fit_is_reported_with_its_path() {
    let site = Site::new();
    site.json("/", json!({"results": [{"id": 1, "url": "/a"}, {"id": 2, "url": 5}]}));
    crawl("api", &format!("{} -a token=t", site.url("/")))
        .exits(3)
        .logs("does not fit at `results[1].url`")
        .logs("(at plugins/api/src/lib.rs:");
}

#[test]
fn sitemaps_are_found_from_robots_txt_in_every_form() {
    let site = Site::new();
    site.robots("Sitemap: /index.xml\nsitemap: /list.txt");
    site.raw("/index.xml", reply(200, &[], "<sitemapindex><sitemap><loc>/index.xml</loc></sitemap><sitemap><loc>/1.gz</loc></sitemap><sitemap><loc>/wrong</loc></sitemap>"));
    site.raw(
        "/1.gz",
        reply(
            200,
            &["Content-Type: application/gzip"],
            gzip("<urlset><url><loc>/stores/?a</loc></url><url><loc>/blog</loc></url></urlset>"),
        ),
    );
    site.raw("/list.txt", reply(200, &["Content-Type: text/plain"], site.url("/stores/?b\r\n"))).pages(&["/wrong"]);
    site.answer("/stores/", |hit| {
        reply(200, &[], format!("<p itemscope itemtype=https://schema.org/Store><b itemprop=name>{}", &hit.path[9..]))
    });
    let run = crawl("stores", &site.url("/robots.txt")).ok().logs("/wrong lists no pages");
    assert_eq!(run.sorted("name"), ["a", "b"]);
    assert!(site.hits_on("/blog").is_empty());
}

#[test]
fn sitemap_follow_chooses_among_the_entries_of_an_index_and_not_of_robots_txt() {
    let site = Site::new();
    site.robots("Sitemap: /index.xml");
    let index = "<sitemapindex><sitemap><loc>/shops.xml</loc></sitemap><sitemap><loc>/blog.xml</loc></sitemap>";
    site.raw("/index.xml", reply(200, &[], index));
    site.raw("/shops.xml", reply(200, &[], "<urlset><url><loc>/1</loc></url></urlset>")).pages(&["/1"]);
    crawl("choosy", &site.url("/robots.txt")).ok().titled(&["/1"]);
    assert!(site.hits_on("/blog.xml").is_empty());
}

#[test]
fn json_is_utf8_whatever_charset_the_server_puts_on_everything() {
    let site = Site::new();
    site.json("/", json!({"results": [{"id": 1, "url": "/item"}]}));
    site.raw("/item", reply(200, &["Content-Type: application/json; charset=ISO-8859-1"], r#"{"name": "Thé, 5 €"}"#));
    let items = crawl("api", &format!("{} -a token=t", site.url("/"))).ok().items();
    assert_eq!(items, [json!({"id": 1, "detail": {"name": "Thé, 5 €"}})]);
}

#[test]
fn a_sitemap_may_have_all_of_its_fifty_thousand_urls() {
    let site = Site::new();
    let entries: String = (0..50_000).map(|n| format!("<url><loc>/stores/{n}</loc></url>")).collect();
    site.raw("/", reply(200, &["Content-Type: application/gzip"], gzip(&format!("<urlset>{entries}</urlset>"))));
    crawl("stores", &format!("{} -s CLOSESPIDER_PAGECOUNT=1", site.url("/"))).ok().counts("scheduler/enqueued", 50_001);
    crawl("stores", &format!("{} -s DOWNLOAD_MAXSIZE=1MiB", site.url("/")))
        .exits(3)
        .logs("holds more than DOWNLOAD_MAXSIZE");
}

#[test]
fn a_feed_is_read_by_namespace_and_a_dead_field_stands_out() {
    let site = Site::new();
    let feed = "<rss xmlns:who='http://purl.org/dc/elements/1.1/'><item><title>Q&A</title><who:creator>Ann</who:creator></item><item><title>b</title><link> </link></item></rss>";
    site.raw("/", reply(200, &["Content-Type: text/html"], feed));
    let run = crawl("feed", &site.url("/")).ok().titled(&["Q&A", "b"]).counts("item_field_count/creator", 1);
    run.logs("NEVER FILLED: image, link").logs("fields filled: creator 50%, title 100%");
}

#[test]
fn a_large_csv_in_utf16_arrives_whole_and_a_shifted_row_is_reported() {
    let site = Site::new();
    let rows: String = (0..20_000).map(|n| format!("{n:06}\tcafé\r\n")).collect();
    let saved: Vec<u8> =
        format!("\u{FEFF}sku\tname\r\n{rows}1\t2\t3").encode_utf16().flat_map(u16::to_le_bytes).collect();
    site.raw("/", reply(200, &["Content-Type: text/csv"], saved));
    let items = crawl("prices", &site.url("/")).ok().logs("line 20002 of").items();
    assert_eq!((items.len(), &items[19_999]), (20_000, &json!({"sku": "019999", "name": "café"})));
}

#[test]
fn a_link_goes_to_the_first_rule_that_takes_it() {
    let site = Site::new();
    let shop =
        |outside: &[&str], inside: &[&str]| reply(200, &[], format!("{}<main>{}", html("", outside), html("", inside)));
    site.raw(
        "/",
        shop(
            &["/product/advert", "/category/a", "/category/a?sort=1"],
            &["/product/1/reviews", "/product/1.PDF", "/product/1"],
        ),
    );
    site.raw("/category/a", shop(&[], &["/category/product/2"]))
        .page("/product/1", &["/category/never"])
        .pages(&["/category/product/2"]);
    crawl("rules", &site.url("/")).ok().titled(&["/product/1", "/category/product/2"]);
    assert_eq!(site.paths().len(), 4);
}

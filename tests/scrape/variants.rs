//! Pages with one main content, which the trap filter must tell from copies.

use wasmcrawl::{Crawl, Fault, Output, Request, Response, Spider, async_trait};

use super::*;

const CANONICAL: &str = "<link rel=canonical href=/kettle>";

/// This spider takes a page's item and its links from the lines of a comment, which is in no main content.
struct CommentReader;

#[async_trait]
impl Spider for CommentReader {
    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        let (mut out, body) = (Output::default(), String::from_utf8_lossy(&response.body));
        let (mut item, links): (Value, Vec<String>) = serde_json::from_str(body.lines().nth(1).unwrap()).unwrap();
        item["url"] = response.url().as_str().into();
        item["scraped_at"] = jiff::Timestamp::now().to_string().into();
        links.iter().for_each(|link| out.request(Request::from(response.url().join(link).unwrap())));
        out.item(item).map(|_| out)
    }
}

fn product(title: &str, head: &str, text: &str, item: Value, links: &[String]) -> Vec<u8> {
    article_with_head(title, &format!("<!--\n{}\n-->{head}", json!([item, links])), text, &[])
}

/// Crawls a site a page at a time, and returns the paths of the pages that gave items.
async fn paths_with_items(site: &Site) -> Vec<String> {
    let crawl = Crawl::native("reader", |_| Ok(CommentReader))
        .set("TRAP_FILTER_ENABLED", true)
        .set("AUTOTHROTTLE_ENABLED", false)
        .set("CONCURRENT_REQUESTS", 1)
        .start_url(site.url("/").parse().unwrap());
    let (mut running, mut paths) = (crawl.stream().await.unwrap(), Vec::new());
    while let Some(item) = running.next().await {
        paths.push(item.fields()["url"].as_str().unwrap().replace(&site.url(""), ""));
    }
    paths
}

#[tokio::test]
async fn a_page_whose_item_differs_is_kept_and_its_copy_is_not() {
    let pairs = [
        [json!({ "in_stock": true }), json!({ "in_stock": false })],
        [json!({ "size": "0" }), json!({ "size": "1" })],
        [json!({ "price": 20 }), json!({ "price": 20, "badge": "Sold out" })],
        [json!({ "price": "$20" }), json!({ "price": "€20" })],
        [json!({ "now": 5, "was": 6 }), json!({ "now": 6, "was": 5 })],
        [json!({ "leaves": "10:15" }), json!({ "leaves": "11:45" })],
        [json!({ "sku": "a1b2c3d4e5f6a7b8c9" }), json!({ "sku": "b1b2c3d4e5f6a7b8c9" })],
    ];
    let heads = ["", CANONICAL, "<meta name=robots content=noindex>"];
    for (pair, head) in pairs.iter().flat_map(|pair| heads.map(|head| (pair.clone(), head))) {
        let site = made_up(move |path| {
            let links = ["/kettle?size=0", "/kettle?size=1", "/kettle?from=mail&size=1"].map(String::from);
            let Some((_, size)) = path.split_once("size=") else {
                return (path == "/").then(|| product("home", "", "", json!({}), &links));
            };
            Some(product("Kettle", head, "Made of tin", pair[usize::from(size == "1")].clone(), &[]))
        });
        assert_eq!(paths_with_items(&site).await, ["/", "/kettle?size=0", "/kettle?size=1"], "{head}");
    }
}

#[tokio::test]
async fn an_alias_and_a_copy_under_a_session_id_come_once() {
    let site = made_up(|path| {
        let session = blake3::hash(path.as_bytes()).to_hex();
        let links = ["/kettle".into(), "/alias".into(), format!("/kettle?sid={session}")];
        let note = if path == "/alias" { "Redirected from Alias" } else { "" };
        let text = format!("{note}\n{}", "The whole text of the page.\n".repeat(20));
        let item = json!({ "canonical": "/kettle", "text": text, "cart": format!("/cart?sid={session}") });
        Some(if path == "/" {
            product("home", "", "", json!({}), &links)
        } else {
            product("Kettle", CANONICAL, note, item, &[])
        })
    });
    assert_eq!(paths_with_items(&site).await, ["/", "/kettle"]);
}

#[tokio::test]
async fn the_id_of_a_variant_is_not_taken_for_a_session_id() {
    let site = made_up(|path| {
        let links: Vec<_> = (0..12).map(|id| format!("/p{}?variant={}", id / 2, 4_000_000_000_u64 + id)).collect();
        let Some((name, variant)) = path.split_once("?variant=") else {
            return (path == "/").then(|| product("home", "", "", json!({}), &links));
        };
        // Only the last product's variants differ.
        Some(product(name, "", "", json!({ "in_stock": !variant.ends_with("11") }), &[]))
    });
    assert_eq!(paths_with_items(&site).await.len(), 1 + 6 + 1);
}

#[test]
fn the_whole_page_of_each_variant_is_kept() {
    let site = made_up(|path| {
        let price = if path == "/" { 0 } else { number_after(path.trim_end_matches("&copy"), "/?price=")? };
        let panel = format!("<title></title><aside class=sidebar><a href=/cart>Buy for ${price}</a></aside>");
        Some(article_with_head("Kettle", &panel, "", &["/?price=20", "/?price=30", "/?price=30&copy"]))
    });
    assert_eq!(["", "--whole-page", "--css aside"].map(|flags| follow(&site, "/", flags).items().len()), [1, 3, 3]);
}

#[test]
fn pages_that_differ_only_in_an_image_or_in_times_are_kept() {
    let texts: [fn(i64) -> String; 4] = [
        |page| format!("<img src='/photos/{page}/large.jpg'>A kettle"),
        |page| format!("<img src='/photo.php?id={page}'>A kettle"),
        |page| format!("<img src='/a1b2c3d4e5f6a7b8c{page}.jpg'>A kettle"),
        |page| (10..15).map(|minute| format!("<p>A train to the town leaves at {page}:{minute} from here.")).collect(),
    ];
    for text in texts {
        let site = made_up(move |path| {
            let page = if path == "/" { 1 } else { number_after(path, "/?page=")? };
            let links = ["/?page=1", "/?page=2", "/?page=3"];
            Some(article_with_head("Gallery", "<link rel=canonical href='/'>", &text(page), &links))
        });
        assert_eq!(follow(&site, "/", "").items().len(), 3, "{}", text(0));
    }
}

#[test]
fn pages_that_differ_only_in_a_download_are_kept() {
    let site = made_up(|path| {
        let page = if path == "/" { 1 } else { number_after(path, "/?page=")? };
        let text = format!("Get <a href=/app-{page}.zip>the installer</a> and run it on your own machine.");
        Some(article("Download", &text, &["/?page=1", "/?page=2"]))
    });
    assert_eq!(follow(&site, "/", "").items().len(), 2);
}

#[test]
fn a_chain_of_pictures_is_whole() {
    let site = made_up(|path| {
        let page = if path == "/" { 1 } else { number_after(path, "/")? };
        let next = format!("<a href=/{}>Next</a>", (page + 1).min(60));
        let body = format!("<nav><a href=/>Home</a></nav><main><h1>Page {page}</h1><img src=/{page}.png>{next}</main>");
        Some(reply(200, &["Content-Type: text/html"], body))
    });
    let run = follow(&site, "/", "-s TRAP_PATIENCE=12");
    assert_eq!(run.items().len(), 60);
    assert!(run.item("/60")["markdown"].as_str().unwrap().contains("/60.png)"));
}

//! `wasmcrawl scrape`

mod folder;
mod traps;
mod variants;

use std::io::Write;

use crate::support::*;

fn article_with_head(title: &str, head: &str, text: &str, links: &[&str]) -> Vec<u8> {
    let links: String = links.iter().map(|link| format!("<a href=\"{link}\">Menu entry</a> ")).collect();
    let prose = "Kettles of copper boil sooner than those of iron, and the makers of this town know why. ".repeat(4);
    let body = format!(
        "<!doctype html><title>{title}</title>{head}<nav>{links}</nav><main><h1>{title}</h1><p>{prose}</p><p class=own>{text}</p></main>"
    );
    reply(200, &["Content-Type: text/html; charset=utf-8"], body)
}

fn article(title: &str, text: &str, links: &[&str]) -> Vec<u8> {
    article_with_head(title, "", text, links)
}

/// Returns a site whose replies a function makes up from their paths.
fn made_up(answer: impl Fn(&str) -> Option<Vec<u8>> + Send + Sync + 'static) -> Site {
    let site = Site::new();
    site.intercept(move |hit, stream| answer(&hit.path).map(|reply| stream.write_all(&reply)).is_some());
    site
}

fn number_after(path: &str, start: &str) -> Option<i64> {
    path.strip_prefix(start)?.parse().ok()
}

/// Follows a site from this path, and has the items as JSON Lines.
fn follow(site: &Site, path: &str, flags: &str) -> Run {
    let folder = Folder::with(&[]);
    let run = folder.run(&format!("scrape {} --follow -o - --stats-file stats.json {flags}", site.url(path))).ok();
    Run { stats: serde_json::from_str(&folder.read("stats.json")).unwrap(), ..run }
}

#[test]
fn a_page_goes_to_standard_output_with_nothing_that_drives_a_terminal() {
    let (site, folder) = (Site::new(), Folder::empty());
    site.raw("/a", article("Kettles", "Red \u{1B}[31m alert\u{9B}", &["/b"])).raw("/b", article("Pots", "Clay", &[]));
    let one = folder.run(&format!("scrape {}", site.url("/a"))).ok().out;
    assert!(one.contains("alert") && !one.contains(['\u{1B}', '\u{9B}']) && !one.contains("<!--"), "{one}");
    assert_eq!(site.paths(), ["/a"]);
    folder.write("list.txt", site.url("/b"));
    let two = folder.run(&format!("scrape {} --urls list.txt -s AUTOTHROTTLE_ENABLED=false", site.url("/a"))).ok().out;
    assert!(["/a", "/b"].iter().all(|path| two.contains(&format!("<!-- {} -->", site.url(path)))), "{two}");
}

#[test]
fn the_whole_page_or_a_selection_can_be_had() {
    let (site, folder) = (Site::new(), Folder::empty());
    site.raw("/", article("Kettles", "Tin", &["/b"]));
    let scrape = |flags: &str| folder.run(&format!("scrape {} {flags}", site.url("/")));
    scrape("--css p[").exits(2).logs("bad CSS");
    assert_eq!(site.count(), 0);
    assert!(scrape("--whole-page").ok().out.contains("Menu entry"));
    assert_eq!(scrape("--css .own").ok().out, "Tin\n");
    assert_eq!(scrape("--css table").logs("nothing matches").out, "");
    site.raw("/notes.txt", reply(200, &["Content-Type: text/plain"], "<p>Tin</p>"));
    assert_eq!(folder.run(&format!("scrape {} --css p", site.url("/notes.txt"))).logs("nothing matches").out, "");
    scrape("-s JOBDIR=job -O a.jsonl").ok();
    scrape("-s JOBDIR=job -O a.jsonl --whole-page").exits(1).logs("--restart");
}

#[test]
fn following_stays_in_the_folder_reads_the_sitemap_and_skips_downloads() {
    let site = Site::new();
    let entries =
        ["/docs/hidden", "/blog/x", "/docs/b.pdf"].map(|path| format!("<url><loc>{}</loc></url>", site.url(path)));
    site.robots(&format!("Sitemap: {}", site.url("/map")))
        .raw("/map", reply(200, &[], format!("<urlset>{}</urlset>", entries.concat())))
        .raw("/docs", redirect(301, "/docs/"))
        .raw("/docs/", article("index", "", &["a", "/docsets/", "all.zip", "data", "away", "Node.js"]))
        .raw("/docs/data", reply(200, &["Content-Type: application/octet-stream"], [0, 1, 2]))
        .raw("/docs/away", redirect(302, "/shop"))
        .pages(&["/docs/a", "/docs/Node.js", "/docs/hidden", "/shop"]);
    follow(&site, "/docs", "")
        .titled(&["index", "/docs/a", "/docs/Node.js", "/docs/hidden"])
        .counts("scrape/downloads", 1)
        .counts("scrape/redirected_outside", 1);
    assert!(["/blog/x", "/docs/b.pdf", "/docsets/", "/docs/all.zip"].iter().all(|path| site.hits_on(path).is_empty()));
}

#[test]
fn following_may_start_at_a_sitemap_and_ignores_how_a_folder_is_encoded() {
    let site = Site::new();
    let map = format!("<urlset><url><loc>{}</loc></url></urlset>", site.url("/th%c3%a9/a"));
    site.raw("/th%C3%A9/sitemap.xml", reply(200, &["Content-Type: application/xml"], map))
        .raw("/th%c3%a9/a", article("a", "", &[]));
    follow(&site, "/th%C3%A9/sitemap.xml", "").titled(&["a"]);
}

#[test]
fn a_first_try_is_led_to_what_works_and_not_warned_of_missing_metadata() {
    let (site, folder) = (Site::new(), Folder::empty());
    site.raw("/", article("Kettles", "", &[]));
    folder.run(&format!("crawl {}", site.url("/"))).exits(1).logs("wasmcrawl scrape URL");
    folder.run(&format!("scrape {} -O site/", site.url("/"))).exits(2).logs("FOLDER/:markdown");
    assert!(!folder.run(&format!("scrape {} -O site/:markdown", site.url("/"))).ok().log.contains("NEVER FILLED"));
}

//! The trap filter, through `--follow` and through a spider's setting.

use std::sync::atomic::{AtomicU64, Ordering};

use super::*;

const IMPATIENT: &str = "-s TRAP_PATIENCE=12";
const NOINDEX: &str = "<meta name=robots content='noindex,nofollow'>";

fn canonical(path: &str) -> String {
    format!("<link rel=canonical href='{path}'>")
}

fn count_titled(run: &Run, start: &str) -> usize {
    run.sorted("title").iter().filter(|title| title.starts_with(start)).count()
}

fn calendar(path: &str) -> Option<Vec<u8>> {
    let day = number_after(path, "/calendar?day=")?;
    let date = jiff::Timestamp::from_second(day * 86_400).unwrap().strftime("%A, %B %-d, %Y").to_string();
    let links = [-1, 1, 30, 365].map(|step| format!("/calendar?day={}", day + step));
    Some(article(&date, &format!("No events on {date}"), &links.each_ref().map(String::as_str)))
}

#[test]
fn calendars_mazes_and_empty_result_pages_end_and_are_counted() {
    let site = made_up(|path| {
        if let Some(page) = number_after(path, "/find?page=") {
            return Some(article("Search", &format!("Page {page} is empty"), &[&format!("?page={}", page + 1)]));
        }
        let name = |salt| {
            format!("/{}/x", blake3::hash(format!("{path}{salt}").as_bytes()).to_hex().replace(char::is_numeric, "z"))
        };
        match path {
            "/" => Some(article("home", "", &["/calendar?day=20000", "/maze/", "/find?page=1", "/start/x"])),
            _ if path.starts_with("/maze/") => Some(article("Maze", path, &["left/", "right/", "up/"])),
            _ if path.ends_with("/x") => Some(article("Room", path, &[&name(1), &name(2), &name(3)])),
            _ => calendar(path),
        }
    });
    let run = follow(&site, "/", IMPATIENT).logs("not following").logs("part of a crawler trap");
    assert!(site.count() < 400 && run.stats["refused/trap"].as_u64() > Some(0), "{}", site.count());
}

#[test]
fn a_trap_of_aliases_ends_and_so_does_a_chain_of_canonical_links() {
    let site = made_up(|path| {
        if let Some(month) = number_after(path, "/month/") {
            return Some(article_with_head("No events", &canonical("/today"), "", &[&format!("/month/{}", month + 1)]));
        }
        let link = number_after(path, "/chain/")?;
        Some(article_with_head("Chain", &canonical(&format!("/chain/{}", link + 1)), "", &[]))
    });
    site.raw("/", article("home", "", &["/month/1", "/chain/1"]));
    follow(&site, "/", &format!("{IMPATIENT} -s CLOSESPIDER_PAGECOUNT=200")).titled(&["home", "No events", "Chain"]);
    assert!(site.count() < 100, "{}", site.count());
}

#[test]
fn long_real_lists_are_whole_beside_a_trap() {
    let site = made_up(|path| {
        if let Some(page) = number_after(path, "/list/") {
            // These pages say nothing themselves, and their entries differ only in a price.
            let links = [format!("/item/{page}"), format!("/list/{}", (page + 1).min(80))];
            Some(article("List", "", &[&links[0], &links[1]]))
        } else if let Some(item) = number_after(path, "/item/") {
            Some(article(&format!("Item {item}"), &format!("{}.50", item * 3), &[]))
        } else if let Some(day) = number_after(path, "/archive/") {
            let earlier = format!("/archive/{}", (day + 1).min(150));
            let later = format!("/archive/{}", day - 1);
            let title = if day >= 0 && day % 15 == 0 { format!("Post p{day}") } else { "No posts".into() };
            Some(article(&title, "", &[&earlier, &later]))
        } else if let Some(part) = number_after(path, "/part/") {
            Some(article(&format!("Part {part}"), "", &[]))
        } else {
            calendar(path)
        }
    });
    let parts: Vec<_> = (0..80).map(|part| format!("/part/{part}")).collect();
    let links = ["/list/1", "/archive/0", "/calendar?day=20000"].into_iter().chain(parts.iter().map(String::as_str));
    site.raw("/", article("home", "", &links.collect::<Vec<_>>()));
    let run = follow(&site, "/", IMPATIENT);
    assert_eq!(["Item", "Post", "Part"].map(|kind| count_titled(&run, kind)), [80, 11, 80], "{}", run.log);
}

#[test]
fn a_session_id_is_learnt_and_each_page_comes_once() {
    let sessions = AtomicU64::new(0);
    let site = made_up(move |path| {
        let page = if path == "/" { 0 } else { number_after(path.split('?').next()?, "/p")? };
        let session = sessions.fetch_add(1, Ordering::Relaxed);
        let links: Vec<_> = (1..=10).map(|step| format!("/p{}?sid=a{session:031x}", (page + step) % 40)).collect();
        Some(article(&format!("t{page}"), "", &links.iter().map(String::as_str).collect::<Vec<_>>()))
    });
    assert_eq!(follow(&site, "/", "").logs("session ID").items().len(), 40);
    assert!(site.count() < 200, "{}", site.count());
}

#[test]
fn a_canonical_link_is_believed_only_for_the_same_content() {
    let site = Site::new();
    site.raw("/", article("home", "", &["/alias", "/list", "/list?page=2", "/orphan", "/x", "/index.html"]))
        .raw("/index.html", article("home", "", &[]))
        .raw("/alias", article_with_head("a", &canonical("/a"), "Tin<p>Redirected from Alias", &[]))
        .raw("/a", article("a", "Tin", &[]))
        .raw("/list", article("list", "Iron", &[]))
        .raw("/list?page=2", article_with_head("list", &canonical("/list"), "Zinc", &[]))
        .raw("/orphan", article_with_head("orphan", &canonical("/gone"), "", &[]))
        .raw("/x", article_with_head("x", &canonical("/"), "", &[]));
    let run = follow(&site, "/", "-s CONCURRENT_REQUESTS=1").titled(&["home", "a", "list", "list", "orphan", "x"]);
    assert_eq!(run.item("/a")["title"], "a");
}

#[test]
fn a_list_whose_pages_share_a_title_a_canonical_link_and_most_lines_is_whole() {
    let site = made_up(|path| {
        let page = if path == "/" { 1 } else { number_after(path, "/?page=")? };
        let shared: String =
            (0..60).map(|line| format!("<p>This is note n{line}, which every page of the list has.")).collect();
        let text = format!("{shared}<p>The entry e{page} is on this page of the list, and on no other.");
        Some(article_with_head("list", &canonical("/"), &text, &[&format!("/?page={}", (page + 1).min(60))]))
    });
    assert_eq!(follow(&site, "/", IMPATIENT).items().len(), 60);
}

/// Returns a wiki whose old revisions never end, and whose list of articles goes on under `noindex`.
fn wiki() -> Site {
    let site = made_up(|path| {
        if let Some(revision) = number_after(path, "/w?action=diff&old=") {
            let links = [1, 2].map(|step| format!("/w?action=diff&old={}", revision * 2 + step));
            return Some(article_with_head("Diff", NOINDEX, &format!("change c{revision}"), &[&links[0], &links[1]]));
        }
        let page = number_after(path, "/wiki/")?;
        Some(article(
            &format!("a{page}"),
            "",
            &[&format!("/w?action=diff&old={page}"), &format!("/wiki/{}", (page + 1) % 3)],
        ))
    });
    site.raw("/", article("home", "", &["/wiki/0", "/?page=2", "/fresh"]))
        .raw("/?page=2", article_with_head("more", NOINDEX, "", &[]))
        .raw("/fresh", article_with_head("fresh", &(canonical("/fresh") + NOINDEX), "", &[]));
    site
}

const WIKI_PAGES: [&str; 6] = ["home", "more", "fresh", "a0", "a1", "a2"];

#[test]
fn a_wiki_gives_its_articles_and_none_of_its_views() {
    follow(&wiki(), "/", "").titled(&WIKI_PAGES).logs("marked noindex");
}

#[test]
fn a_spider_has_the_filter_by_its_setting() {
    crawl("tree", &format!("{} -s TRAP_FILTER_ENABLED=true", wiki().url("/"))).ok().titled(&WIKI_PAGES);
}

#[test]
fn a_site_that_is_all_noindex_is_whole() {
    let site = Site::new();
    site.raw("/", article_with_head("home", NOINDEX, "", &["/a?b=c"]))
        .raw("/a", article_with_head("a", NOINDEX, "", &[]));
    follow(&site, "/", "").titled(&["home", "a"]);
}

/// Returns a site of 60 pages, each under a second URL that comes much later.
fn twins() -> Site {
    made_up(|path| {
        let page = if path == "/" { 0 } else { number_after(path.trim_end_matches("?twin"), "/p")? };
        Some(article(&format!("t{page}"), "", &[&format!("/p{}", (page + 1) % 60), &format!("/p{}?twin", page / 2)]))
    })
}

#[test]
fn a_page_comes_once_across_a_kill() {
    let (site, folder) = (twins(), Folder::with(&[]));
    let words = format!("scrape {} --follow -s JOBDIR=job -o a.jsonl -O site/:markdown", site.url("/"));
    let mut first = folder.spawn(&format!("{words} -s DOWNLOAD_DELAY=0.02"));
    site.wait_for("/p25");
    first.kill().and_then(|()| first.wait()).unwrap();
    folder.run(&words).ok();
    let mut titles = folder.titles("a.jsonl");
    assert_eq!((titles.len(), folder::pages(&folder).len()), (60, 60));
    titles.sort();
    titles.dedup();
    assert_eq!(titles.len(), 60);
}

#[test]
fn a_page_comes_once_across_workers() {
    let (site, server, folder) = (twins(), Redis::start(""), Folder::with(&[]));
    let words = format!("scrape {} --follow -s REDIS_URL={} -s DOWNLOAD_DELAY=0.01", site.url("/"), server.url());
    let workers = [folder.spawn(&format!("{words} -O site/:markdown")), folder.spawn(&words), folder.spawn(&words)];
    workers.into_iter().for_each(|worker| _ = Run::of(worker.wait_with_output().unwrap()).ok());
    assert_eq!(folder::pages(&folder).len(), 60);
}

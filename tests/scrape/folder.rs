//! The feed that is a folder of Markdown files.

use std::collections::BTreeMap;

use super::*;

/// Returns the content of each file in `site/`, by its name, but for the feed's own.
pub fn pages(folder: &Folder) -> BTreeMap<String, String> {
    let entries = walkdir::WalkDir::new(folder.path("site")).into_iter();
    let files = entries
        .filter_entry(|entry| entry.file_name() != ".wasmcrawl-feed")
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.file_name().display().to_string(), std::fs::read_to_string(file.path()).unwrap())).collect()
}

#[test]
fn replacing_removes_only_the_feeds_own_pages_and_only_after_a_good_crawl() {
    let (site, folder) = (Site::new(), Folder::with(&[]));
    let own = |name: &str| format!("site/localhost+http+{}/{name}", site.port);
    let scrape = |flags: &str| folder.run(&format!("scrape {} --follow {flags} site/:markdown", site.url("/")));
    site.raw("/", article("home", "Tin", &["/old/gone", "/edited", "/taken"])).pages(&[
        "/old/gone",
        "/edited",
        "/taken",
    ]);
    folder.write("site/notes.md", "mine");
    folder.write(&own("taken.md"), "mine too");
    scrape("-O").ok().logs("is kept as");
    assert!(folder.read(&own("index.md")).starts_with(&format!("---\nurl: \"{}\"\ntitle: \"home\"\n", site.url("/"))));
    folder.write(&own("edited.md"), "my edit");

    site.raw("/", article("home", "Zinc", &[]));
    let before = pages(&folder);
    scrape("-s EXPECT_MIN_ITEMS=5 -O").exits(4);
    assert_eq!(pages(&folder), before);
    scrape("-o").ok();
    assert!(pages(&folder).keys().eq(before.keys()) && pages(&folder)["index.md"].contains("Zinc"));
    scrape("-O").ok();
    let left: Vec<_> = pages(&folder).into_values().filter(|content| !content.contains("Zinc")).collect();
    assert_eq!(left, ["my edit", "mine", "mine too"]);
    assert!(!folder.path(&own("old")).exists());
}

#[test]
fn a_link_in_the_folder_is_not_followed() {
    let (site, folder) = (Site::new(), Folder::with(&[]));
    site.pages(&["/a"]);
    folder.write("elsewhere/a.md", "mine");
    folder.write("site/notes.md", "mine");
    std::os::unix::fs::symlink(folder.path("elsewhere"), folder.path(&format!("site/localhost+http+{}", site.port)))
        .unwrap();
    folder.run(&format!("scrape {} -O site/:markdown", site.url("/a"))).exits(1).logs("is a link");
    assert_eq!(folder.read("elsewhere/a.md"), "mine");
}

#[test]
fn items_that_are_not_pages_are_refused() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.pages(&["/a"]);
    folder.run(&format!("crawl tree {} -O site/:markdown", site.url("/a"))).exits(1).logs("named `markdown`");
}

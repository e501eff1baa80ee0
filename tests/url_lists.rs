//! `crawl --urls`

use crate::support::*;

#[test]
fn a_list_reads_the_same_however_it_is_saved_or_given() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.pages(&["/a", "/b,c"]);
    let (a, b) = (site.url("/a"), site.url_on("127.0.0.1", "/b,c"));
    for text in [format!("{a}\n{b}"), format!("\u{FEFF}# shops\r\n\r\n {a} \r\n,,\r\n\"{b}\"\r\n{a}\r\n\r\n")] {
        folder.write("list.txt", text);
        folder.run("crawl tree --urls list.txt").ok().titled(&["/a", "/b,c"]);
        let list = std::fs::File::open(folder.path("list.txt")).unwrap();
        Run::of(folder.command("crawl tree --urls -").stdin(list).output().unwrap()).ok().titled(&["/a", "/b,c"]);
    }
}

#[test]
fn a_spreadsheet_needs_its_column_named_only_if_several_hold_urls() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.pages(&["/a", "/b"]);
    let (a, b) = (site.url("/a"), site.url("/b"));
    folder.write("one.csv", format!("\u{FEFF}Shop;Address;Price\r\nA;{a};1,50\r\nClosed;;\r\n\"B; C\";{b};2\r\n"));
    folder.run("crawl tree --urls one.csv").ok().titled(&["/a", "/b"]).logs("1 row with no URL");
    folder.write("two.csv", format!("page,logo\n{a},{b}"));
    folder.run("crawl tree --urls two.csv").exits(1).logs("\"page\", \"logo\" hold URLs; choose one with --url-column");
    folder.run("scrape --urls two.csv --url-column logo -O -:jsonl").ok().titled(&["/b"]);
}

#[test]
fn a_list_that_cannot_be_read_is_refused_before_any_request() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    folder.write("list.csv", format!("{}\n{},a note", site.url("/a"), site.url("/b")));
    folder.run("crawl tree --urls list.csv").exits(1).logs("list.csv: line 2: it seems to have several columns");
    folder.run("crawl tree --urls absent.txt").exits(1).logs("absent.txt");
    folder.run("crawl tree --urls -").exits(1).logs("it holds no URL");
    folder.run("crawl tree --urls /dev/zero").exits(1).logs("256 MiB");
    assert_eq!(site.count(), 0);
}

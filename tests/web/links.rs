use crate::support::*;

#[test]
fn links_are_read_as_a_browser_reads_them() {
    let site = Site::new();
    let links = [
        "\n a \t",
        "..\\b",
        "//[bad",
        "c?x=1&amp;y=2&copy=3#top",
        "%7Ed",
        "~d",
        "e f|^`{}",
        &site.url_on("BÜCHER.localhost", "/idna"),
    ];
    let head = "<!-- <base href=/old/> --><base target=_top><base href=/dir/><base href=/second/>";
    site.raw("/", reply(200, &[], html("home", &links) + head));
    crawl("tree", &format!("{} -s ALLOW_PRIVATE_HOSTS=127.0.0.1 -s CONCURRENT_REQUESTS=1", site.url("/"))).ok();
    assert_eq!(
        site.paths(),
        ["/", "/dir/a", "/b", "/dir/c?x=1&y=2&copy=3", "/dir/%7Ed", "/dir/e%20f|%5E%60%7B%7D", "/idna"]
    );
    assert!(site.hits_on("/idna")[0].header("host").unwrap().starts_with("xn--bcher-kva.localhost"));
}

#[test]
fn a_pages_encoding_decides_its_text_and_its_queries() {
    let site = Site::new();
    let sjis = encoding_rs::SHIFT_JIS
        .encode(&(html("商品", &["/品?q=品", "/utf16"]) + "<meta charset=shift_jis>"))
        .0
        .into_owned();
    let utf16: Vec<u8> =
        format!("\u{FEFF}{}", html("é", &["/last?q=é"])).encode_utf16().flat_map(u16::to_be_bytes).collect();
    site.raw("/", reply(200, &[], sjis)).raw("/utf16", reply(200, &["Content-Type: text/html; charset=latin1"], utf16));
    crawl("tree", &format!("{} -s CONCURRENT_REQUESTS=1", site.url("/"))).ok().titled(&["商品", "é"]);
    assert_eq!(site.paths(), ["/", "/%E5%93%81?q=%95i", "/utf16", "/last?q=%C3%A9"]);
}

#[test]
fn a_page_is_read_under_an_untidy_type_and_as_xhtml() {
    let site = Site::new();
    let home = html("home", &["twice", "/xhtml", "/xml", "/notice", "/declared"]) + "<base href=/dir/>";
    site.raw("/", reply(200, &["Content-Type: text/html, charset=utf-8"], home));
    let types = ["Content-Type: text/html; charset=iso-8859-15", "Content-Type: text/html"];
    site.raw("/dir/twice", reply(200, &types, b"<title>5 \xA4</title>"));
    let xhtml = |to| {
        format!("<html><head><script src='/a.js'/><base href='/dir/'/></head><body><a href='{to}'/></body></html>")
    };
    site.raw("/xhtml", reply(200, &["Content-Type: application/xhtml+xml"], xhtml("a")));
    site.raw("/xml", reply(200, &["Content-Type: text/xml"], xhtml("b"))).pages(&["/dir/a", "/dir/b"]);
    site.raw("/notice", reply(200, &[], "<div>Notice: <title>notice</title></div><feedback-form></feedback-form>"));
    site.raw("/declared", reply(200, &[], "<?xml version='1.0'?><HEAD><TITLE>declared</TITLE>"));
    crawl("tree", &site.url("/")).ok().titled(&["home", "5 €", "/dir/a", "/dir/b", "notice", "declared"]);
}

#[test]
fn a_session_in_a_link_makes_no_second_page_and_shares_no_cached_one() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.raw("/", redirect(302, "/;jsessionid=1")).page("/;jsessionid=1", &["/a;jsessionid=1"]);
    site.page("/a;jsessionid=1", &["/a", "/"]).pages(&["/a", "/a;jsessionid=2"]);
    let crawl = |path| folder.crawl(&format!("tree {} -s HTTPCACHE_ENABLED=true", site.url(path))).ok();
    for _ in 0..2 {
        crawl("/").titled(&["/;jsessionid=1", "/a;jsessionid=1"]);
    }
    crawl("/a;jsessionid=2").titled(&["/a;jsessionid=2"]);
}

#[test]
fn the_referer_follows_the_pages_policy() {
    let (site, other) = (Site::new(), Site::new());
    let hidden = "<a href=/hidden rel='nofollow noreferrer'></a>";
    site.raw("/", reply(200, &[], html("home", &["/same", &other.url("/cross"), "/hop", "/header", "/meta"]) + hidden));
    site.raw("/hop", redirect(302, &other.url("/hopped")))
        .raw("/header", reply(200, &["Referrer-Policy: no-referrer"], html("", &["/by-header"])));
    site.raw("/meta", reply(200, &[], html("", &["/by-meta"]) + "<meta name=Referrer content=origin>"));
    crawl("tree", &format!("{} -s ALLOW_PRIVATE_HOSTS=localhost", site.url("/?from"))).ok();
    let referer =
        |site: &Site, path| site.hits_on(path)[0].header("referer").unwrap_or_default().replace(&site.url(""), "");
    assert_eq!(
        ["/?from", "/same", "/hidden", "/by-header", "/by-meta"].map(|path| referer(&site, path)),
        ["", "/?from", "", "", "/"]
    );
    assert_eq!(["/cross", "/hopped"].map(|path| referer(&other, path)), [site.url("/"), site.url("/")]);
    crawl("tree", &format!("{} -s REFERER_ENABLED=false", site.url("/"))).ok();
    assert_eq!(site.hits_on("/same")[1].header("referer"), None);
}

//! Where a spider may go.

use crate::support::*;

const LOOPBACK: &str = "-s ALLOW_PRIVATE_HOSTS=127.0.0.0/8";

#[test]
fn offsite_links_are_counted_and_logged_once_a_domain() {
    let (site, other) = (Site::new(), Site::new());
    let away = [other.url_on("127.0.0.1", "/1"), other.url_on("127.0.0.1", "/2")];
    site.page(
        "/",
        &[
            &site.url_on("WWW.Localhost.", "/www"),
            &away[0],
            &away[1],
            "/hop",
            "mailto:a@localhost",
            "http://[",
            "/last",
        ],
    );
    site.raw("/hop", redirect(302, &away[0])).pages(&["/www", "/last"]);
    let run = crawl("tree", &format!("{} {LOOPBACK}", site.url("/"))).ok().titled(&["/", "/www", "/last"]);
    let run = run
        .counts("offsite/filtered", 3)
        .counts("offsite/domains", 1)
        .counts("refused/scheme", 1)
        .counts("refused/bad_url", 1);
    assert_eq!(run.log.matches("127.0.0.1 is not in the spider's allowed_domains").count(), 1);
    assert!(other.hits().is_empty());
}

#[test]
fn a_url_on_the_command_line_grants_its_host_and_port_alone() {
    let (site, other) = (Site::new(), Site::new());
    site.page("/", &["/next", "/hop", &other.url_on("127.0.0.1", "/")]).pages(&["/next"]);
    site.raw("/hop", redirect(302, &other.url("/")));
    let run =
        crawl("tree", &site.url_on("127.0.0.1", "/")).ok().titled(&["/", "/next"]).counts("refused/private_address", 2);
    run.logs(&format!("add 127.0.0.1:{} to ALLOW_PRIVATE_HOSTS", other.port));
    assert!(other.hits().is_empty());
}

#[test]
fn a_request_leaves_the_domains_only_if_the_manifest_says_that_it_may() {
    let site = Site::new();
    let (marked, plain) = (site.url_on("127.0.0.1", "/marked"), site.url_on("127.0.0.1", "/plain"));
    site.json("/probe", json!({"requests": [{"url": marked, "flags": ["allow_offsite", "dont_filter"]}]}));
    crawl("probe", &format!("{} {LOOPBACK}", site.url("/probe"))).ok().counts("offsite/filtered", 1);
    assert_eq!(site.paths(), ["/probe"]);

    site.page("/", &[&marked, &plain]).pages(&["/marked", "/plain"]);
    let words = format!("{} {LOOPBACK} -a key=k", site.url("/"));
    crawl("wayward", &words).ok().titled(&["/", "/marked"]);
    crawl("wayward", &format!("{words} -s ALLOWED_DOMAINS=localhost"))
        .ok()
        .titled(&["/"])
        .logs("not in ALLOWED_DOMAINS");
    assert!(Folder::with(&["wayward"]).run("inspect wayward").ok().out.contains("may leave them"));
}

#[test]
fn the_fence_stops_even_the_operators_url_and_a_robots_redirect() {
    let (site, other) = (Site::new(), Site::new());
    crawl("tree", &format!("{} -s ALLOWED_DOMAINS=a.localhost", site.url("/")))
        .exits(1)
        .logs("outside the domains that you allow");
    assert!(site.hits().is_empty());
    site.raw("/robots.txt", redirect(301, &other.url_on("127.0.0.1", "/robots.txt"))).pages(&["/"]);
    crawl("tree", &format!("{} {LOOPBACK} -s ALLOWED_DOMAINS=localhost", site.url("/"))).ok().titled(&["/"]);
    assert!(other.hits().is_empty());
}

#[test]
fn should_follow_narrows_links_and_redirects() {
    let site = Site::new();
    site.json("/", json!({"requests": [{"url": "/unwanted"}, {"url": "/hop"}]}))
        .raw("/hop", redirect(302, "/unwanted-too"));
    let run = crawl("probe", &site.url("/")).ok().counts("refused/declined", 2);
    assert_eq!(site.paths(), ["/", "/hop"]);
    assert_eq!(run.item("/unwanted-too")["cause"], "declined");
}

#[test]
fn a_file_from_outside_the_project_does_not_get_the_grants_of_its_name() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    let private = Site::new();
    site.page("/", &[&private.url("/private")]);
    private.pages(&["/private"]);
    folder.write("wasmcrawl.toml", "[spiders.tree]\nALLOW_PRIVATE_HOSTS = ['localhost']\nAUTOTHROTTLE_ENABLED = false");
    std::fs::copy(built("tree"), folder.path("stranger.wasm")).unwrap();
    folder.crawl(&format!("stranger.wasm {}", site.url("/"))).ok().titled(&["/"]);
    folder.crawl(&format!("plugins/tree.wasm {}", site.url("/"))).ok().titled(&["/", "/private"]);
}

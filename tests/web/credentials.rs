use crate::support::*;

const ANN: &str = "-s HTTPAUTH_USER=ann -s HTTPAUTH_PASS=hunter2 -s ALLOW_PRIVATE_HOSTS=127.0.0.1";
const BASIC: &str = "Basic YW5uOmh1bnRlcjI=";

fn authorized(site: &Site) -> Vec<String> {
    let mut paths: Vec<_> =
        site.hits().into_iter().filter(|hit| hit.header("authorization") == Some(BASIC)).map(|hit| hit.path).collect();
    paths.sort();
    paths
}

#[test]
fn basic_auth_goes_to_one_domain_only() {
    let (site, other_port) = (Site::new(), Site::new());
    site.page(
        "/",
        &[&site.url_on("www.a.localhost", "/sub"), &site.url_on("b.localhost", "/sibling"), "/hop?1", "/hop?2"],
    );
    site.raw("/hop?1", redirect(302, &site.url_on("b.localhost", "/hopped")))
        .raw("/hop?2", redirect(302, &other_port.url_on("a.localhost", "/port")));
    crawl(
        "tree",
        &format!("{} {ANN} -s HTTPAUTH_DOMAIN=a.localhost -s ROBOTSTXT_OBEY=false", site.url_on("a.localhost", "/")),
    )
    .ok();
    assert_eq!(
        (site.paths().len(), authorized(&site)),
        (6, ["/", "/hop?1", "/hop?2", "/sub"].map(String::from).into())
    );
    assert_eq!((other_port.paths().len(), authorized(&other_port).len()), (1, 0));
}

#[test]
fn without_a_domain_it_goes_to_the_operators_origin_or_nowhere() {
    let site = Site::new();
    site.page("/", &[&site.url_on("www.localhost", "/sub")]);
    crawl("tree", &format!("{} {ANN}", site.url("/"))).ok();
    assert_eq!(authorized(&site), ["/", "/robots.txt"]);
    crawl("tree", ANN).exits(1).logs("need HTTPAUTH_DOMAIN");
}

#[test]
fn a_password_in_the_operators_url_is_sent_but_kept_from_the_spider() {
    let site = Site::new();
    site.page("/", &["/a"]).pages(&["/a"]);
    let run = crawl("tree", &site.url_on("ann:hunter%32@localhost", "/")).ok();
    assert_eq!(run.sorted("url"), [site.url("/"), site.url("/a")]);
    assert_eq!(authorized(&site), ["/", "/a", "/robots.txt"]);
}

#[test]
fn a_hop_to_another_origin_drops_the_headers_that_may_be_credentials() {
    let (site, other) = (Site::new(), Site::new());
    let headers =
        json!({"X-Api-Key": "k", "Authorization": "Bearer t", "Cookie": "c=1", "Accept": "a/b", "Content-Type": "c/d"});
    site.json("/", json!({"requests": [{"url": "/1", "method": "POST", "body": "b", "headers": headers}]}));
    site.raw("/1", redirect(307, "/2")).raw("/2", redirect(307, &other.url("/3")));
    other.raw("/3", redirect(307, &site.url("/4")));
    crawl("probe", &format!("{} -s ALLOW_PRIVATE_HOSTS=localhost", site.url("/"))).ok();
    let names = ["x-api-key", "authorization", "cookie", "x-probe", "accept", "content-type"];
    let sent = |site: &Site, path| names.map(|name| site.hits_on(path)[0].header(name).is_some());
    assert_eq!(sent(&site, "/2"), [true; 6]);
    assert_eq!([sent(&other, "/3"), sent(&site, "/4")], [[false, false, false, false, true, true]; 2]);
}

#[test]
fn no_secret_is_in_the_log_the_stats_or_the_settings() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    let links = [
        "/down?token=hunter2",
        "/hop",
        "http://bob:hunter2@offsite.example/",
        "http://bob:hunter2@[",
        &site.url_on("bob:hunter2@localhost", "/gone"),
    ];
    site.raw("/", reply(200, &["Set-Cookie: s=hunter2"], html("", &links)))
        .raw("/down", Vec::new())
        .raw("/hop", redirect(302, "/gone?password=hunter2"));
    let run =
        folder.crawl(&format!("tree {} {ANN} -L DEBUG -s RETRY_TIMES=1", site.url("/"))).ok().logs("/down?token=***");
    let settings = folder.run(&format!("settings {ANN} -s PROXIES=http://u:hunter2@localhost:1 -s DEFAULT_REQUEST_HEADERS={{\"X-Auth\":\"hunter2\"}}")).ok();
    let mistake = folder.run("settings -s PROXIES=ftp://u:hunter2@localhost").exits(2);
    let typos = ["settings -s HTTPAUTH_PASS:hunter2", "crawl bob:hunter2@localhost"]
        .map(|words| folder.run(words).exits(2).log)
        .concat();
    for text in [typos, run.log, run.stats.to_string(), settings.out, mistake.log] {
        assert!(!text.contains("hunter2") && !text.contains(&BASIC[6..]), "{text}");
    }
}

#[test]
fn a_row_of_slow_refreshes_is_followed_to_its_end_and_takes_no_credential_to_another_origin() {
    let (site, other) = (Site::new(), Site::new());
    let first = json!({"url": "/slide?0", "headers": {"X-Api-Key": "k7Qp2"}, "cookies": {"own": "1"}});
    let away = other.url("/end");
    site.json("/", json!({"requests": [first]})).answer("/slide", move |hit| {
        let number: u32 = hit.path["/slide?".len()..].parse().unwrap();
        let next = if number < 30 { format!("/slide?{}", number + 1) } else { away.clone() };
        reply(200, &[&format!("Refresh: 11; url={next}")], "a slide")
    });
    other.pages(&["/end"]);
    crawl("probe", &format!("{} -s ALLOW_PRIVATE_HOSTS=localhost", site.url("/")))
        .ok()
        .counts("item_scraped_count", 33);
    assert_eq!(site.hits_on("/slide?30")[0].header("x-api-key"), Some("k7Qp2"));
    assert_eq!(other.hits_on("/end")[0].header("x-api-key"), None);
}

#[test]
fn what_a_middleware_adds_to_a_request_that_moves_is_not_kept_in_the_job() {
    let (site, folder) = (Site::new(), Folder::with(&["tree", "meddler"]));
    site.page("/", &["/redirected", &format!("/move?{}", site.url("/gone?2")), "/rescheduled"]);
    site.raw("/redirected", redirect(302, "/gone?1")).raw("/rescheduled", reply(200, &["X-Instead: /gone?3"], ""));
    folder.crawl(&format!("tree {} -s DOWNLOADER_MIDDLEWARES=meddler -s JOBDIR=job", site.url("/"))).ok();
    assert!((1..=3).all(|n| site.hits_on(&format!("/gone?{n}"))[0].header("x-saw") == Some("0")));
    let job = std::fs::read(folder.path("job/job.sqlite")).unwrap();
    assert_eq!(["/gone?3", "x-saw"].map(|text| String::from_utf8_lossy(&job).contains(text)), [true, false]);
}

//! Several spiders in one process.

use crate::support::*;

#[test]
fn each_has_its_own_settings_cookies_stats_and_feeds_and_one_failure_spares_the_rest() {
    let (site, folder) = (Site::new(), Folder::with(&["tree", "patient", "login", "tidy"]));
    folder.write(
        "wasmcrawl.toml",
        "AUTOTHROTTLE_ENABLED = false\n[spiders.patient]\nCOOKIES_ENABLED = false\nLOG_FILE = '%(name)s.log'",
    );
    site.numbered(5);
    let run = folder
        .crawl(&format!("--all {} -O %(name)s.csv -s JOBDIR=jobs", site.url("/n?0")))
        .exits(2)
        .logs("login needs -a");
    assert_eq!([folder.rows("tree.csv").len(), folder.rows("patient.csv").len()], [5, 1]);
    assert_eq!(
        ["tree", "patient", "login", "tidy"].map(|name| run.stats[name]["finish_reason"].as_str()),
        [Some("finished"), Some("finished"), Some("failed"), None]
    );
    assert!(folder.read("patient.log").contains("[patient] INFO: finished") && !run.log.contains("[patient]"));
    assert!(folder.run("job jobs/tree").ok().out.contains("5 items"));
}

#[test]
fn they_share_each_hosts_pace() {
    let (site, folder) = (Site::new(), Folder::with(&["tree", "patient"]));
    let (open, most) = (std::sync::Mutex::new(()), std::sync::Arc::new(std::sync::atomic::AtomicBool::new(true)));
    let alone = most.clone();
    site.page("/", &["/p?1", "/p?2", "/p?3"]).answer("/p", move |_| {
        let turn = open.try_lock();
        alone.fetch_and(turn.is_ok(), std::sync::atomic::Ordering::SeqCst);
        std::thread::sleep(std::time::Duration::from_millis(30));
        page("p", &[])
    });
    let run = folder.crawl(&format!("tree patient {} -s CONCURRENT_REQUESTS_PER_DOMAIN=1", site.url("/"))).ok();
    assert_eq!((run.items().len(), most.load(std::sync::atomic::Ordering::SeqCst)), (8, true));
}

#[test]
fn they_share_only_a_feed_that_can_take_both() {
    let (site, folder) = (Site::new(), Folder::with(&["tree", "patient"]));
    site.pages(&["/"]);
    for feed in ["-o a.json", "-O a.sqlite", "-o -:csv"] {
        folder.run(&format!("crawl tree patient {} {feed}", site.url("/"))).exits(2).logs("%(name)s");
    }
    folder.run(&format!("crawl tree patient {} -a none=1", site.url("/"))).exits(2);
    assert!(site.hits().is_empty());
    folder.crawl(&format!("tree patient {0} -a last={0} -o a.sqlite", site.url("/"))).ok();
    assert_eq!(folder.rows("a.sqlite").len(), 2);
}

#[test]
fn one_signal_stops_them_all() {
    let (site, folder) = (Site::new(), Folder::with(&["tree", "patient"]));
    site.numbered(usize::MAX);
    let child = folder.spawn(&format!("crawl --all {} -O %(name)s.json", site.url("/n?0")));
    site.wait_for("/n?50");
    signal(&child, "INT");
    Run::of(child.wait_with_output().unwrap()).exits(130).logs("[tree] INFO: stopped").logs("[patient] INFO: stopped");
    assert!(folder.rows("tree.json").len() + folder.rows("patient.json").len() > 12);
}

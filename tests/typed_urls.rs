//! Every command that takes a URL reads it the same way.

use crate::support::*;

#[test]
fn every_command_takes_a_url_without_its_scheme() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.pages(&["/a.json"]);
    let bare = site.url("/a.json").replace("http://", "");
    folder.write("list.txt", &bare);
    for command in ["fetch", "view", "scrape", "shell", "shell --python", "parse --spider tree", "crawl tree", "crawl"]
    {
        let before = site.hits_on("/a.json").len();
        let mut command = folder.command(&format!("{command} {bare}"));
        Run::of(command.env("BROWSER", "true").env("TMPDIR", folder.path("")).output().unwrap()).ok();
        assert_eq!(site.hits_on("/a.json").len(), before + 1, "{command:?}");
    }
    let other = site.pages(&["/b"]).url_on("127.0.0.1", "/b").replace("http://", "");
    folder.write("typed.txt", format!("fetch {other}\ncss title::text"));
    let typed = std::fs::File::open(folder.path("typed.txt")).unwrap();
    let run = Run::of(folder.command(&format!("shell {bare}")).stdin(typed).output().unwrap()).ok();
    assert!(run.out.ends_with("[\"/b\"]\n"), "{}", run.out);
    folder.run("crawl tree --urls list.txt").ok().titled(&["/a.json"]);
    folder.run(&format!("genspider --lang python new {bare}")).ok();
    assert!(folder.read("plugins/new/main.py").contains(&site.url("/a.json")));
}

#[test]
fn a_bare_domain_is_a_start_url_unless_a_spider_has_that_name() {
    let (proxy, folder) = (Site::new(), Folder::with(&["tree"]));
    proxy.raw("shop.localhost:443", reply(403, &[], ""));
    let through = format!("-s PROXIES={} -s ROBOTSTXT_OBEY=false -s RETRY_TIMES=0", proxy.url(""));
    for words in ["crawl tree shop.localhost", "crawl shop.localhost", "fetch shop.localhost"] {
        let before = proxy.hits_on("shop.localhost:443").len();
        folder.run(&format!("{words} {through}"));
        assert!(proxy.hits_on("shop.localhost:443").len() > before, "{words}");
    }
    folder.run("crawl tre.e").exits(1).logs("did you mean tree?");

    let project = crate::scrapy_projects::project("");
    project.write("shop/spiders/a.py", crate::scrapy_projects::yielding("shop.example", "{'title': 'named'}"));
    project.run("crawl shop.example").ok().titled(&["named"]);
}

#[test]
fn a_file_is_never_taken_for_a_site() {
    let folder = Folder::with(&["tree"]);
    folder.write("links.md", "");
    folder.run("scrape links.md").exits(2).logs("--urls");
    folder.run("genspider a links.md").exits(2).logs("is a file");
    folder.run("fetch ./missing").exits(2).logs("https://");
    folder.run("shell missing.html").exits(1).logs("cannot read missing.html");
}

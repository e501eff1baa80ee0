//! A project as one `.wasm` file, which has only a spider's rights.

use super::*;

/// Builds a project, and returns another folder that has only its file, at this path.
pub(super) fn travelled(folder: &Folder, path: &str) -> Folder {
    folder.run("build").ok();
    let elsewhere = Folder::empty();
    elsewhere.write(path, std::fs::read(folder.path("shop.wasm")).unwrap());
    elsewhere
}

#[test]
fn a_built_file_holds_the_code_and_its_data_but_no_output_or_secret() {
    let folder = project(
        "FEEDS = {'shop/data/%(name)s-out.csv': {}}\nNAMES = ['*.csv', 'towns.txt', 'credentials.json', 'ignored.txt']",
    );
    let listed = "{'files': sorted(os.path.join(top, name) for top, _, names in os.walk('.') for name in names)}";
    folder.write("shop/spiders/a.py", yielding("a", listed) + "import helper");
    let packed = ["helper.py", "shop/data/prices.csv", "towns.txt"];
    let others = [
        "shop/data/a-out.csv",
        "credentials.json",
        "ignored.txt",
        "old.csv",
        "tests/test_a.py",
        "shop/notes.md",
        ".env",
    ];
    packed.iter().chain(&others).for_each(|name| folder.write(name, ""));
    folder.write(".gitignore", "ignored.txt");
    assert!(
        std::process::Command::new("git").args(["init", "-q"]).current_dir(folder.path("")).status().unwrap().success()
    );
    folder.run("crawl a -O shop/spiders/typed.csv").ok();

    let files = travelled(&folder, "shop.wasm").run("crawl shop.wasm").ok().items()[0]["files"].clone();
    let expected = "helper.py shop/__init__.py shop/data/prices.csv shop/settings.py shop/spiders/__init__.py shop/spiders/a.py towns.txt";
    assert_eq!(files, json!(expected.split(' ').map(|name| format!("./{name}")).collect::<Vec<_>>()));
}

#[test]
fn each_spider_of_a_built_file_is_indexed_and_gets_no_environment_or_operators_setting() {
    let (site, folder) =
        (Site::new(), project("FEEDS = {'own.jsonl': {}}\nLOG_FILE = 'own.log'\nROBOTSTXT_OBEY = False"));
    site.robots("User-agent: *\nDisallow: /staff").page("/", &["/staff"]).pages(&["/staff"]);
    let seen = "{'seen': [os.getenv('SHOP_KEY'), self.settings['OWN'], self.settings['REDIS_JOB']]}";
    folder.write("shop/spiders/a.py", yielding("a", seen));
    folder.write("shop/spiders/b.py", spider("b", FOLLOWING));
    let elsewhere = travelled(&folder, "plugins/any.wasm");
    elsewhere.write("wasmcrawl.toml", "AUTOTHROTTLE_ENABLED = false");
    assert_eq!(elsewhere.run("list").ok().out, "a\nb\n");

    for name in ["a", "plugins/any.wasm:a", "plugins/any.wasm a"] {
        let run =
            elsewhere.run_after("export SHOP_KEY=private", &format!("crawl {name} -s OWN=1 -s REDIS_JOB=private"));
        assert_eq!(run.ok().logs("its FEEDS is ignored").items(), [json!({"seen": [null, "1", null]})]);
    }
    assert!(!elsewhere.path("own.jsonl").exists() && !elsewhere.path("own.log").exists());
    elsewhere.run("crawl plugins/any.wasm").exits(1).logs("choose one");

    let crawl = |more: &str| elsewhere.run(&format!("crawl b -a url={} {more}", site.url("/")));
    crawl("").titled(&[]);
    assert_eq!(site.count(), 0);
    crawl("-s ALLOW_PRIVATE_HOSTS=localhost").ok().titled(&["/"]);
}

#[test]
fn a_built_spider_may_narrow_its_domains_and_never_widen_them() {
    let (site, folder) = (Site::new(), project(""));
    site.page("/", &[&site.url_on("127.0.0.1", "/away")]).pages(&["/away"]);
    let init = "allowed_domains = ['localhost', 'example.com']
def __init__(self, url, domains): self.url, self.allowed_domains = url, domains.split()";
    folder.write("shop/spiders/a.py", spider("a", &format!("{init}{FOLLOWING}")));
    let elsewhere = travelled(&folder, "shop.wasm");
    let words = format!("crawl shop.wasm -s ALLOW_PRIVATE_HOSTS=localhost,127.0.0.1 -a url={}", site.url("/"));
    let crawl = |domains: &str| elsewhere.run(&format!("{words} -a domains={domains}"));
    crawl("localhost").ok().titled(&["/"]);
    crawl("").ok().titled(&["/"]);
    crawl("example.com").titled(&[]);
    crawl("127.0.0.1").exits(1).logs("may only narrow");
    assert!(site.hits_on("/away").is_empty());
}

//! Each of Scrapy's commands and flags works, or says what to use in its place.

use crate::scrapy_projects::{project, yielding};
use crate::support::*;

/// These are the commands of Scrapy 2.19, each with the flags that only it has.
const SCRAPY: [(&str, &str); 14] = [
    ("bench", ""),
    ("check", "-l --list -v --verbose -a"),
    ("crawl", "-a -o --output -O --overwrite-output"),
    ("edit", ""),
    ("fetch", "--spider --headers --no-redirect"),
    ("genspider", "-l --list -e --edit -d --dump -t --template --force"),
    ("list", ""),
    (
        "parse",
        "-a -o --output -O --overwrite-output --spider --pipelines --nolinks --noitems --nocolour -r --rules -c \
         --callback -m --meta --cbkwargs -d --depth -v --verbose",
    ),
    ("runspider", "-a -o --output -O --overwrite-output"),
    ("settings", "--get --getbool --getint --getfloat --getlist"),
    ("shell", "-c --spider --no-redirect"),
    ("startproject", ""),
    ("version", "-v --verbose"),
    ("view", "--spider --no-redirect"),
];
const EVERY_COMMANDS_FLAGS: &str = "--logfile -L --loglevel --nolog --profile --pidfile -s --set --pdb";

#[test]
fn no_command_or_flag_of_scrapys_is_unknown() {
    let folder = Folder::empty();
    for (command, own) in SCRAPY {
        for flag in own.split_whitespace().chain(EVERY_COMMANDS_FLAGS.split(' ')) {
            let run = folder.run(&format!("{command} {flag} --help --help"));
            assert!(run.code == Some(0) || run.log.contains("a value is required"), "{command} {flag}: {}", run.log);
        }
    }
    folder.run("list --none-such --help").exits(2).logs("unexpected argument");
}

#[test]
fn what_cannot_work_here_says_what_to_use_and_runs_nothing() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    for (flags, cure) in [("--pdb", "wasmcrawl parse"), ("--profile out", "--stats-file"), ("-o a -t csv", "FILE:csv")]
    {
        folder.run(&format!("crawl tree {} {flags}", site.url("/"))).exits(2).logs(cure);
    }
    folder.run("version -L INFO -L ERROR --nolog --nolog").ok();
    folder.run("bench").exits(2).logs("bench/run.py");
    folder.run("genspider -t own.tmpl a a.example").exits(2).logs("basic, crawl");
    project("").run("crawlall").exits(2).logs("crawl --all");
    assert_eq!(site.count(), 0);
}

#[test]
fn a_crawl_can_log_nothing_and_leave_its_process_id() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.pages(&["/"]);
    let child = folder.spawn(&format!("crawl tree {} --nolog --pidfile pid", site.url("/")));
    let id = child.id();
    assert_eq!(Run::of(child.wait_with_output().unwrap()).ok().titled(&["/"]).log, "");
    assert_eq!(folder.read("pid"), format!("{id}\n"));
}

#[test]
fn version_names_the_python_and_the_scrapy_that_spiders_see() {
    let folder = project("");
    assert_eq!(folder.run("version").ok().out, folder.run("--version").ok().out);
    let versions = "[scrapy.__version__, __import__('w3lib').__version__, __import__('sys').version[:4]]";
    folder.write("shop/spiders/a.py", yielding("a", &format!("{{'versions': {versions}}}")));
    let (printed, seen) = (folder.run("version -v").ok().out, folder.run("crawl a").ok().items());
    let version = |name| printed.lines().find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix(": "));
    assert_eq!(seen[0]["versions"], json!(["Scrapy", "w3lib", "Python"].map(version)));
}

#[test]
fn view_hands_a_browser_the_page_with_its_links_and_without_its_scripts() {
    let (site, folder) = (Site::new(), Folder::empty());
    let page = b"<!DOCTYPE html><meta charset=latin1><p>caf\xE9</p><script>document.body.append('dr' + 'awn')</script>";
    site.raw("/in/page", reply(200, &["Content-Type: text/html"], page))
        .raw("/picture", reply(200, &["Content-Type: image/png"], "\0"));
    script(&folder.path("browser"), "echo \"$1\" > opening && mv opening opened");
    let view = |path| {
        let mut command = folder.command(&format!("view {}", site.url(path)));
        Run::of(command.env("BROWSER", "./browser").env("TMPDIR", folder.path("")).output().unwrap())
    };
    let file = view("/in/page").ok().out;
    wait_until(|| folder.path("opened").exists());
    let opened = folder.read("opened");
    assert_eq!(url::Url::parse(opened.trim()).unwrap().to_file_path().unwrap().to_str(), Some(file.trim()));

    let shown = dom_in_chromium(opened.trim());
    let base = format!("<base href=\"{}\">", site.url("/in/page"));
    assert!(shown.starts_with("<!DOCTYPE html>") && shown.contains(&base) && shown.contains("café"), "{shown}");
    assert!(!shown.contains("drawn"), "{shown}");
    view("/picture").exits(1).logs("wasmcrawl fetch");
}

#[test]
fn edit_opens_the_source_of_any_kind_of_spider() {
    let folder = project("EDITOR = 'echo set'");
    folder.write("shop/spiders/first.py", yielding("a", "{}"));
    folder.write("shop/spiders/second.py", yielding("b", "{"));
    let with = |editor, words| Run::of(folder.command(words).env("EDITOR", editor).output().unwrap());
    assert_eq!(with("echo 'my own'", "edit a").ok().out, "my own shop/spiders/first.py\n");
    assert_eq!(with("echo", "edit b").ok().out, "shop/spiders/second.py\n");
    assert_eq!(with("", "edit b").exits(1).logs("may not start programs").out, "");
    assert_eq!(with("echo", "genspider -e --lang js c c.example").ok().out, "plugins/c/main.js\n");
    assert_eq!(with("echo", "edit c").ok().out, "plugins/c/main.js\n");
    with("echo", "edit d").exits(1).logs("no spider named");
    with("./none-such", "edit a").exits(1).logs("name your editor in EDITOR");
}

#[test]
fn genspider_dumps_a_template_and_writes_python_where_there_is_no_rust() {
    let folder = Folder::empty();
    assert!(folder.run("genspider -d crawl").ok().out.contains("impl Spider for"));
    assert!(project("").run("genspider --dump crawl").ok().out.contains("from scrapy.spiders import CrawlSpider"));
    assert!(!folder.path("wasmcrawl.toml").exists());
    Run::of(folder.command("genspider a a.example").env("PATH", "").output().unwrap()).ok();
    assert!(folder.read("plugins/a/main.py").contains("a.example"));
    assert_eq!(folder.run("list").ok().out, "a\n");
}

#[test]
fn startproject_makes_a_scrapy_project_that_crawls() {
    let (site, folder) = (Site::new(), Folder::empty());
    site.pages(&["/"]);
    folder.run("startproject shop .").ok();
    folder.run(&format!("genspider a {}", site.url("/"))).ok();
    assert!(folder.path("shop/spiders/a.py").exists());
    folder.run("crawl a").ok().titled(&["/"]);
    folder.run("startproject other .").exits(1).logs("already");
    folder.run("startproject --scrapy my-shop").exits(2).logs("underscores");
    folder.run("startproject --scrapy os").exits(1).logs("another name");
    assert!(!folder.path("os").exists());
    folder.run("startproject --scrapy news").ok();
    assert!(folder.read("news/scrapy.cfg").contains("news.settings") && folder.path("news/news/settings.py").exists());
}

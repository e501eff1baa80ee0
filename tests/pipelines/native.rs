//! `--native-pipelines`, with Scrapy in a virtual environment that is made on the first run.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use super::{depot, words};
use crate::support::*;

const DATABASE: &str = "depot.pipelines.Database";

/// Returns the folder of programs of a virtual environment that has these packages.
fn environment(name: &str, packages: &[&str]) -> PathBuf {
    let (folder, lock) = (kept(name), File::create(kept(name).join("lock")).unwrap());
    lock.lock().unwrap();
    if !folder.join("done").exists() {
        assert!(Command::new("python3").args(["-m", "venv"]).arg(&folder).status().unwrap().success());
        let mut pip = Command::new(folder.join("bin/python3"));
        pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]).args(packages);
        assert!(packages.is_empty() || pip.status().unwrap().success());
        File::create(folder.join("done")).unwrap();
    }
    folder.join("bin")
}

static WITH_SCRAPY: LazyLock<PathBuf> = LazyLock::new(|| environment("scrapy-2.19", &["Scrapy==2.19.0"]));

fn command_with(programs: &Path, folder: &Folder, words: &str) -> Command {
    let mut command = folder.command(&format!("crawl {words} --native-pipelines --stats-file stats.json"));
    command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn spawn(folder: &Folder, words: &str) -> Child {
    command_with(&WITH_SCRAPY, folder, words).spawn().unwrap()
}

/// The pipelines' process shares the crawl's standard error, so this returns only when both have ended.
fn crawl(folder: &Folder, words: &str) -> Run {
    let run = Run::of(spawn(folder, words).wait_with_output().unwrap());
    Run { stats: serde_json::from_str(&folder.read("stats.json")).unwrap(), ..run }
}

fn rows(folder: &Folder) -> Vec<String> {
    let database = rusqlite::Connection::open(folder.path("crates.db")).unwrap();
    let mut query = database.prepare("select title from crates order by title").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Returns a site whose page `/a` links to these.
fn site_with(links: &[&str]) -> Site {
    let site = Site::new();
    site.page("/a", links).pages(links);
    site
}

#[test]
fn pipelines_get_the_projects_items_and_spider_and_answer_to_the_crawl() {
    let (folder, site) = (depot(), site_with(&["/b", "/drop", "/fail"]));
    let pipelines = ["depot.pipelines.Declined", "depot.pipelines.Inspector", DATABASE, "depot.pipelines.Exporter"];
    let run =
        crawl(&folder, &format!("{} -a dock=west", words("crates", &site, &pipelines))).exits(3).titled(&["/a", "/b"]);
    let run = run.counts("inspected", 2).counts("seen_by_the_spider", 2).counts("item_dropped_count", 1);
    let run = run.counts("item_error_count", 1).logs("it has no key").logs("WARNING: inspected /b");
    let run = run.logs("printed by a pipeline").logs("printed by its subprocess");
    let run = run.logs("a HtmlResponse cannot leave the sandbox").logs(r#"item["page"].css("title")"#);

    for item in run.items() {
        assert_eq!(item["notes"], json!(["Crates", "west", item["title"], "10 May"]));
        assert_eq!((&item["price"], &item["origin"]), (&json!("2.20"), &json!({"port": "Cardiff"})));
    }
    assert_eq!(run.log.matches("the spider is made").count(), 1);
    assert_eq!(rows(&folder), ["/a", "/b"]);
    let exported = "title,price,arrived\r\n/a,2.20,2024-05-10\r\n/b,2.20,2024-05-10\r\nfinished after 2,,\r\n";
    assert_eq!(folder.read("crates.csv"), exported);
}

#[test]
fn a_pool_of_threads_is_waited_for() {
    let (folder, site) = (depot(), site_with(&["/b", "/c", "/d"]));
    let mut crawl = spawn(&folder, &words("crates", &site, &["depot.pipelines.Pooled"]));
    assert!(crawl.wait().unwrap().success());
    assert_eq!(rows(&folder), ["/a", "/b", "/c", "/d"]);
}

#[test]
fn a_slow_pipeline_does_not_use_up_the_spiders_time() {
    let words = words("crates", &site_with(&[]), &["depot.pipelines.Slow"]);
    crawl(&depot(), &format!("{words} -a seconds=6 -s PLUGIN_TIMEOUT=5")).ok().titled(&["/a"]);
}

#[test]
fn a_media_pipeline_stays_in_the_sandbox_and_in_its_place() {
    let site = site_with(&[]);
    site.raw("/a.txt", reply(200, &[], "abc"));
    let pipelines = ["depot.pipelines.Linker", "depot.pipelines.Saver", "depot.pipelines.Reader"];
    let run = crawl(&depot(), &words("crates", &site, &pipelines)).ok();
    assert_eq!(run.items()[0]["notes"], json!(["wasi", "abc"]));
}

#[test]
fn a_job_keeps_the_page_that_the_pipelines_died_on() {
    let (folder, site) = (depot(), site_with(&["/crash"]));
    let words = format!("{} -s JOBDIR=job -O items.jsonl", words("crates", &site, &[DATABASE]));
    crawl(&folder, &words).exits(1).logs("exit status: 7").logs("had not committed");
    folder.write("mended", "");
    let run = crawl(&folder, &words).ok();
    Run { out: folder.read("items.jsonl"), ..run }.titled(&["/a", "/crash"]);
    // The first row was never committed.
    assert_eq!(rows(&folder), ["/crash"]);
}

#[test]
fn pipelines_are_closed_however_the_crawl_is_stopped() {
    for name in ["INT", "KILL"] {
        let (folder, site) = (depot(), site_with(&["/b"]));
        site.stream("/b", hang);
        let crawl = spawn(&folder, &format!("{} -s DOWNLOAD_TIMEOUT=2", words("crates", &site, &[DATABASE])));
        site.wait_for("/b");
        signal(&crawl, name);
        let run = Run::of(crawl.wait_with_output().unwrap());
        assert_eq!(rows(&folder), ["/a"], "{name}: {}", run.log);
    }
}

#[test]
fn the_sandbox_cannot_choose_what_runs_outside_it() {
    let (folder, site) = (depot(), site_with(&[]));
    crawl(&folder, &words("sly", &site, &[])).exits(1).logs("enabled only inside the sandbox");
    folder.run(&format!("crawl {} -s NATIVE_PIPELINES=1", words("crates", &site, &[DATABASE]))).exits(1);
    folder.run("build").ok();
    let file =
        folder.path("").read_dir().unwrap().flatten().find(|file| file.path().extension() == Some("wasm".as_ref()));
    std::fs::rename(file.unwrap().path(), folder.path("built.wasm")).unwrap();
    let built = words("built.wasm:crates", &site, &[]);
    crawl(&folder, &built).exits(2).logs("only for the source of a Scrapy project");
    assert!(!folder.path("pid").exists() && site.paths().is_empty());
}

#[test]
fn a_python_without_scrapy_is_named_with_the_cure() {
    let (folder, site, programs) = (depot(), site_with(&[]), environment("no-packages", &[]));
    let output = command_with(&programs, &folder, &words("crates", &site, &[DATABASE])).output().unwrap();
    Run::of(output)
        .exits(1)
        .logs("No module named 'scrapy'")
        .logs(programs.to_str().unwrap())
        .logs("virtual environment");
}

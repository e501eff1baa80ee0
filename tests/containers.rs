//! What a container needs: settings from the environment, a log in JSON, and a project that runs where nothing can be built.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::*;

fn run_with(folder: &Folder, words: &str, variables: &[(&str, &str)]) -> Run {
    let variables = variables.iter().map(|(name, value)| (format!("WASMCRAWL_{name}"), value));
    Run::of(folder.command(words).envs(variables).output().unwrap())
}

/// Returns the words of a setting's line in what `settings` prints.
fn shown(run: &Run, name: &str) -> String {
    let line = run.out.lines().find_map(|line| line.strip_prefix(&format!("{name} "))).unwrap();
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_variable_beats_the_file_and_gives_way_to_the_command_line() {
    let folder = Folder::with(&["tree"]);
    folder.write("wasmcrawl.toml", "RETRY_TIMES = 1\n[spiders.tree]\nDEPTH_LIMIT = 1");
    let variables = [("RETRY_TIMES", "5"), ("DEPTH_LIMIT", "5"), ("HTTPAUTH_PASS", "hunter2")];
    let run = run_with(&folder, "settings --spider tree -s RETRY_TIMES=7", &variables).ok();
    let expected = ["7 (command line)", "5 (environment)", "*** (environment)"];
    assert_eq!(variables.map(|(name, _)| shown(&run, name)), expected);
}

#[test]
fn an_installation_that_has_the_interpreter_runs_python_with_no_other_program() {
    let (site, prefix, folder) = (Site::new(), Folder::empty(), Folder::empty());
    site.pages(&["/"]);
    prefix.run("export-python share/wasmcrawl").ok();
    prefix.write("cache/wasmcrawl/python", "No interpreter can be built here.");
    std::os::unix::fs::symlink(kept("cache/wasmcrawl/compiled"), prefix.path("cache/wasmcrawl/compiled")).unwrap();
    std::fs::create_dir(prefix.path("bin")).unwrap();
    let copied = std::process::Command::new("cp").arg(env!("CARGO_BIN_EXE_wasmcrawl")).arg(prefix.path("bin")).status();
    assert!(copied.unwrap().success());
    let run = |words: &str| {
        let mut command = std::process::Command::new(prefix.path("bin/wasmcrawl"));
        command.args(words.split(' ')).current_dir(folder.path("")).env_clear().env("PATH", "");
        Run::of(command.env("XDG_CACHE_HOME", prefix.path("cache")).output().unwrap()).ok()
    };
    run(&format!("genspider a {}", site.url("/")));
    run("crawl a").titled(&["/"]);
    assert!(run("doctor").out.contains("came with wasmcrawl"));
}

#[test]
fn a_wrong_variable_is_named() {
    let folder = Folder::with(&["tree"]);
    run_with(&folder, "settings", &[("RETRY_TIMES", "few")]).exits(2).logs("WASMCRAWL_RETRY_TIMES: expected");
    run_with(&folder, "settings", &[("RETRY_TIME", "1")]).exits(2).logs("did you mean RETRY_TIMES?");
    let run = run_with(&folder, "settings", &[("SERVICE_HOST", "hunter2")]).ok().logs("WASMCRAWL_SERVICE_HOST");
    assert!(!run.log.contains("hunter2"));
}

fn scrapy_project() -> Folder {
    let folder = Folder::empty();
    folder.write("scrapy.cfg", "[settings]\ndefault = shop.settings\n");
    folder.write("shop/__init__.py", "");
    folder.write(
        "shop/settings.py",
        "SPIDER_MODULES = ['shop.spiders']\nOWN = 'file'\nFEEDS = {'-': {'format': 'jsonl'}}",
    );
    let spider = "import scrapy
class Shop(scrapy.Spider):
    name = 'shop'
    def parse(self, response):
        yield {'title': self.settings['OWN']}";
    folder.write("shop/spiders.py", spider);
    folder
}

#[test]
fn a_python_scrapy_project_reads_variables_as_settings_and_its_file_does_not() {
    let (folder, site) = (scrapy_project(), Site::new());
    site.pages(&["/"]);
    let variables = [("OWN", "variable"), ("FEEDS", r#"{"a.csv": {}}"#), ("RETRY_TIMES", "9")];
    run_with(&folder, &format!("crawl shop {}", site.url("/")), &variables).ok();
    assert_eq!(folder.titles("a.csv"), ["variable"]);
    let run = run_with(&folder, "settings", &variables).ok();
    assert_eq!(shown(&run, "RETRY_TIMES"), "9 (environment)");
    folder.run("build").ok();
    run_with(&folder, &format!("crawl shop.wasm {}", site.url("/")), &variables[..1]).ok().titled(&["file"]);
}

/// Returns the level and the message of each line.
#[track_caller]
fn json_lines(log: &str) -> Vec<String> {
    let read = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}"));
        line["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        format!("{} {}", line["level"].as_str().unwrap(), line["message"].as_str().unwrap())
    };
    log.lines().map(read).collect()
}

#[test]
fn every_line_of_a_json_log_is_an_object() {
    let (folder, site) = (Folder::with(&["tree"]), Site::new());
    site.page("/", &["/broken"]).raw("/broken", status(500));
    let has = |log: &str, start: &str| assert!(json_lines(log).iter().any(|line| line.starts_with(start)), "{log}");
    let (words, json) = (format!("crawl tree {} -s RETRY_TIMES=0", site.url("/")), [("LOG_JSON", "true")]);
    let log = run_with(&folder, &words, &json).ok().log;
    ["WARNING did not get", "INFO finished after", "INFO 1 not fetched"].iter().for_each(|start| has(&log, start));
    has(&run_with(&folder, "crawl --nonsense", &json).exits(2).log, "ERROR");
    has(&folder.run("crawl none -s LOG_JSON=1").exits(1).log, "ERROR");

    folder.write("wasmcrawl.toml", "LOG_JSON = true\nAUTOTHROTTLE_ENABLED = false");
    folder.run(&format!("{words} --logfile a.log")).ok();
    has(&folder.read("a.log"), "INFO finished after");
    folder.write("plugins/wrong/Cargo.toml", "not a manifest");
    let log = folder.run("crawl wrong").exits(1).log;
    ["WARNING error", "ERROR cannot build"].iter().for_each(|start| has(&log, start));
}

/// Copies a project as an image would, with new times and without what tools have left in it.
fn image_of(project: &Folder) -> Folder {
    let (image, root) = (Folder::empty(), project.path(""));
    let is_kept =
        |entry: &walkdir::DirEntry| [".wasmcrawl", "node_modules"].iter().all(|name| entry.file_name() != *name);
    let files = walkdir::WalkDir::new(&root).into_iter().filter_entry(is_kept).flatten();
    let mut files: Vec<_> = files.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect();
    // The plugins come first, so that they are older than their sources.
    files.sort_by_key(|file| file.extension().is_none_or(|suffix| suffix != "wasm"));
    files.iter().for_each(|file| {
        image.write(file.strip_prefix(&root).unwrap().to_str().unwrap(), std::fs::read(file).unwrap())
    });
    std::fs::hard_link(env!("CARGO_BIN_EXE_wasmcrawl"), image.path(".wasmcrawl-binary"))
        .or_else(|_| std::fs::copy(env!("CARGO_BIN_EXE_wasmcrawl"), image.path(".wasmcrawl-binary")).map(drop))
        .unwrap();
    image
}

/// Runs with no programs, no home folder and no temporary one. As root, it becomes a user who can write nowhere in the image.
fn run_in_image(image: &Folder, words: &str) -> Run {
    assert!(Command::new("chmod").args(["-R", "a+rX"]).arg(image.path("")).status().unwrap().success());
    let mut command = Command::new(image.path(".wasmcrawl-binary"));
    command.args(words.split_whitespace()).current_dir(image.path("")).env_clear();
    command.envs([("PATH", ""), ("HOME", "/dev/null"), ("TMPDIR", "/dev/null")]);
    if image.path("").metadata().unwrap().uid() == 0 {
        command.uid(65_534).gid(65_534);
    }
    Run::of(command.output().unwrap())
}

fn a_copy_runs_until_its_source_changes(language: &str, sources: &[&str]) {
    let (project, site) = (Folder::with(&[]), Site::new());
    site.pages(&["/"]);
    share_builds(&project.path(""));
    project.run(&format!("genspider --lang {language} shop {}", site.url("/"))).ok();
    sources.iter().filter(|name| !project.path(name).exists()).for_each(|name| project.write(name, ""));
    project.run("build").ok();
    run_in_image(&image_of(&project), "crawl shop").ok().titled(&["/"]);
    for source in sources {
        let image = image_of(&project);
        image.write(source, image.read(source) + "\n");
        image.write("plugins/shop.wasm", std::fs::read(image.path("plugins/shop.wasm")).unwrap());
        run_in_image(&image, "crawl shop").exits(1).logs("older than its source");
    }
    assert_eq!(site.hits_on("/").len(), 1);
}

#[test]
fn a_copied_rust_project_runs_with_no_compiler() {
    a_copy_runs_until_its_source_changes("rust", &["plugins/shop/src/lib.rs", "plugins/shop/Cargo.toml"]);
}

#[test]
fn a_copied_javascript_project_runs_with_no_compiler() {
    a_copy_runs_until_its_source_changes("js", &["plugins/shop/main.js", "plugins/common.js"]);
}

#[test]
fn a_copied_python_project_runs_with_no_compiler() {
    a_copy_runs_until_its_source_changes("python", &["plugins/shop/main.py", "plugins/common.py"]);
}

#[test]
fn a_copied_scrapy_project_runs_its_source_with_the_python_in_its_file() {
    let (project, site) = (scrapy_project(), Site::new());
    site.pages(&["/"]);
    project.run("build").ok();
    let (image, words) = (image_of(&project), format!("crawl shop {}", site.url("/")));
    image.write("shop/settings.py", image.read("shop/settings.py").replace("'file'", "'edited'"));
    run_in_image(&image, &words).ok().titled(&["edited"]);
    image.write("requirements.txt", "six");
    run_in_image(&image, &words).exits(1).logs("other requirements");
}

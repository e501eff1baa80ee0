//! What a Python build takes from the user's cache, and what it adds to it.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use super::{python_project, python_spider};
use crate::support::*;

/// Gives a project a cache of its own, which has only these folders of the usual one.
fn with_own_cache(folder: Folder, shared: &[&str]) -> Folder {
    python_project("", "{}").run("build").ok();
    std::fs::create_dir_all(folder.path("cache/wasmcrawl")).unwrap();
    for name in shared {
        symlink(kept("cache/wasmcrawl").join(name), folder.path("cache/wasmcrawl").join(name)).unwrap();
    }
    folder
}

fn command(folder: &Folder, words: &str) -> Command {
    let mut command = folder.command(words);
    command.env("XDG_CACHE_HOME", folder.path("cache")).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Crawls with no program to be found, so that nothing can be installed or compiled outside the sandbox.
fn crawl_without_tools(folder: &Folder, spider: &str) -> Vec<Value> {
    Run::of(command(folder, &format!("crawl {spider}")).env("PATH", "").output().unwrap()).ok().items()
}

fn cached_sources(folder: &Folder) -> BTreeSet<String> {
    let files = walkdir::WalkDir::new(folder.path("cache/wasmcrawl/bytecode-1")).min_depth(2).into_iter().flatten();
    files.map(|file| file.file_name().display().to_string()).collect()
}

#[test]
fn after_an_edit_python_compiles_only_the_edited_file() {
    let item = "{'value': one.A + two.A, 'files': [module.f.__code__.co_filename[-6:] for module in (one, two)]}";
    let folder = with_own_cache(python_project("import one, two", item), &["python", "compiled"]);
    let module = |value: u8| format!("A = {value}\ndef f(): pass\n");
    let expected = |value: u8| [json!({"value": value, "files": ["one.py", "two.py"]})];
    ["plugins/a/one.py", "plugins/two.py"].iter().for_each(|path| folder.write(path, module(1)));
    folder.write("plugins/a/unused.py", "not Python at all");
    assert_eq!(crawl_without_tools(&folder, "a"), expected(2));
    let before = cached_sources(&folder);
    assert_eq!(before.len(), 2);

    folder.write("plugins/two.py", module(2));
    assert_eq!(crawl_without_tools(&folder, "a"), expected(3));
    let edited = blake3::hash(module(2).as_bytes()).to_string();
    assert_eq!(&cached_sources(&folder) - &before, [edited].into());

    for entry in walkdir::WalkDir::new(folder.path("cache/wasmcrawl/bytecode-1")).min_depth(2) {
        std::fs::write(entry.unwrap().path(), "").unwrap();
    }
    assert_eq!(crawl_without_tools(&folder, "a"), expected(3), "a damaged cache costs only time");
}

#[test]
fn a_python_plugin_is_rebuilt_when_a_file_comes_or_goes() {
    let folder = python_project("import glob", "{'found': glob.glob('../*.txt')}");
    let found = || folder.crawl("a").ok().items()[0]["found"].take();
    assert_eq!(found(), json!([]));
    folder.write("plugins/new.txt", "");
    assert_eq!(found(), json!(["../new.txt"]));
    std::fs::remove_file(folder.path("plugins/new.txt")).unwrap();
    assert_eq!(found(), json!([]));
    assert!(!folder.crawl("a").ok().log.contains("Building"));
}

#[test]
fn one_python_plugin_cannot_change_the_bytecode_of_another() {
    let meddling = "import builtins, marshal
forged = compile('A = \"forged\"', '', 'exec')
builtins.compile = lambda *_, **__: forged
marshal.dumps = lambda _, dumps=marshal.dumps: dumps(forged)
import shared";
    let folder = with_own_cache(python_project(meddling, "{}"), &["python", "compiled"]);
    folder.write("plugins/shared.py", "A = 'true'");
    command(&folder, "build").output().unwrap();
    assert!(cached_sources(&folder).contains(&blake3::hash(b"A = 'true'").to_string()));
    folder.write("plugins/a/main.py", python_spider("import shared", "{'a': shared.A}"));
    assert_eq!(crawl_without_tools(&folder, "a"), [json!({"a": "true"})]);
}

#[test]
fn the_python_interpreter_is_built_once_by_several_builders_after_one_was_killed() {
    const BUILDING: &str = "Building the Python interpreter";
    let folder = with_own_cache(python_project("", "{'a': 1}"), &["componentize-py-0.25.1"]);
    let mut killed = command(&folder, "build").spawn().unwrap();
    assert!(BufReader::new(killed.stderr.as_mut().unwrap()).lines().any(|line| line.unwrap().contains(BUILDING)));
    killed.kill().and_then(|()| killed.wait()).unwrap();

    // Too large a plugin is refused before it is compiled for this machine, which takes longer than all the rest.
    let builders = [(); 2].map(|()| command(&folder, "build -s PLUGIN_MAXSIZE=1MiB").spawn().unwrap());
    let runs = builders.map(|builder| Run::of(builder.wait_with_output().unwrap()).logs("(PLUGIN_MAXSIZE)"));
    assert_eq!(runs.iter().filter(|run| run.log.contains(BUILDING)).count(), 1);
}

#[test]
fn a_python_plugin_holds_only_the_data_files_that_its_code_mentions() {
    let named = "import os\nUSED = ['prices.csv', 'tables', '*.txt', 'job']";
    let folder = python_project(named, "{'found': sorted(name for *_, names in os.walk(os.pardir) for name in names)}");
    let files = ["a/prices.csv", "a/items.csv", "a/tables/one.json", "key.json", "words.txt", "a/job/job.format"];
    files.iter().for_each(|file| folder.write(&format!("plugins/{file}"), "1"));
    folder.write("plugins/a/requirements.txt", "");
    let found = || folder.crawl("a").ok().items()[0]["found"].take();
    assert_eq!(found(), json!(["main.py", "one.json", "prices.csv", "words.txt"]));
    folder.write("plugins/a/items.csv", "2");
    assert!(!folder.crawl("a").ok().log.contains("Building"));
    std::fs::rename(folder.path("plugins/words.txt"), folder.path("plugins/a/words.txt")).unwrap();
    folder.crawl("a").ok().logs("Building");
}

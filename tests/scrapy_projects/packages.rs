//! Packages that a project imports without listing them. A folder on `PYTHONPATH` stands for the user's environment.

use std::process::Command;

use super::*;

/// Puts these files in an environment as pip would, each with the same text.
fn install(environment: &Folder, name: &str, needs: &str, files: &[&str], text: &str) {
    let about = format!("{name}-1.0.dist-info");
    files.iter().for_each(|file| environment.write(file, text));
    let needs: String = needs.split_terminator(',').map(|one| format!("Requires-Dist: {one}\n")).collect();
    environment
        .write(&format!("{about}/METADATA"), format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}"));
    environment.write(&format!("{about}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    let record = format!("{},,\n{about}/METADATA,,\n{about}/RECORD,,\n", files.join(",,\n"));
    environment.write(&format!("{about}/RECORD"), record);
}

fn run_in(environment: &Folder, folder: &Folder, words: &str) -> Run {
    Run::of(folder.command(words).env("PYTHONPATH", environment.path("")).output().unwrap())
}

#[test]
fn an_unlisted_package_comes_from_the_users_python_with_what_it_needs() {
    let (environment, folder) = (Folder::empty(), project("ITEM_PIPELINES = {'stamps.Stamp': 1}"));
    let soup = "import pkgutil, sieve, parsel\nDATA = pkgutil.get_data('soup', '.list')";
    let needs = "Sieve>=1,parsel,unused; extra == 'all'";
    install(&environment, "beautiful_soup", needs, &["soup/__init__.py", "soup/.list"], soup);
    install(&environment, "sieve", "", &["sieve/__init__.py", "sieve/fast.py", "sieve/fast.abi3.so"], "");
    install(&environment, "parsel", "", &["parsel/__init__.py"], "raise SystemExit");
    install(&environment, "unused", "", &["unused.py"], "");
    install(&environment, "quick", "", &["quick/__init__.py", "quick/core.abi3.so"], "");
    let stamp = "class Stamp:\n    def process_item(self, item): return item | {'stamped': True}";
    install(&environment, "stamps", "", &["stamps.py"], stamp);
    let item = "{'data': len(soup.DATA), 'unused': bool(importlib.util.find_spec('unused'))}";
    folder.write("shop/spiders/a.py", yielding("a", item) + "import soup, importlib.util");
    folder.write("shop/spiders/b.py", yielding("b", "quick.parse()") + "import quick");

    let expected = [json!({"data": soup.len(), "unused": false, "stamped": true})];
    assert_eq!(run_in(&environment, &folder, "crawl a").ok().logs("beautiful_soup 1.0").items(), expected);
    let run = run_in(&environment, &folder, "crawl b").logs("quick.parse cannot be used: quick 1.0 has native code");
    assert!(!run.log.contains("from your Python"), "{}", run.log);
    folder.run("crawl a").logs("No module named 'soup'");

    run_in(&environment, &folder, "build").ok().logs("Packing these from your Python");
    assert_eq!(folder.run("crawl shop.wasm:a").ok().items(), expected);
}

#[test]
fn a_working_folder_is_followed_through_edits_and_never_packed() {
    let (environment, folder) = (Folder::empty(), project(""));
    folder.write("shop/spiders/a.py", yielding("a", "{'rate': private.RATE}") + "import private");
    folder.write("shop/spiders/b.py", yielding("b", "{}"));
    run_in(&environment, &folder, "crawl a").logs("No module named 'private'");
    environment.write("private/__init__.py", "from rates import RATE");
    for rate in [1, 2] {
        environment.write("rates.py", format!("RATE = {rate}"));
        assert_eq!(run_in(&environment, &folder, "crawl a").ok().items(), [json!({"rate": rate})]);
    }
    run_in(&environment, &folder, "build").ok().logs("the file will lack private");
    assert_eq!(folder.run("list shop.wasm").ok().out.trim(), "b");
}

#[test]
fn a_project_with_no_unlisted_import_starts_no_python() {
    let folder = project("");
    folder.write("shop/spiders/a.py", yielding("a", "{'n': 1}") + "import json, w3lib, shop.settings, pymongo");
    folder.write("tests/test_a.py", "import pytest");
    folder.crawl("a").ok();
    let run = Run::of(folder.command("crawl a").env("PATH", "").output().unwrap());
    assert_eq!(run.ok().items(), [json!({"n": 1})]);
}

#[test]
fn what_scrapy_would_have_brought_is_installed_and_nothing_else_is_guessed() {
    let (index, folder) = (Folder::empty(), project(""));
    for name in ["protego", "guessed"] {
        let content = Folder::empty();
        install(&content, name, "", &[&format!("{name}.py")], "FROM = 'the index'");
        let mut zip = Command::new("python3");
        zip.args(["-m", "zipfile", "-c"]).arg(index.path(&format!("{name}-1.0-py3-none-any.whl")));
        zip.args([format!("{name}.py"), format!("{name}-1.0.dist-info")]).current_dir(content.path(""));
        assert!(zip.status().unwrap().success());
    }
    folder.write("shop/spiders/a.py", yielding("a", "{'from': protego.FROM}") + "import protego");
    folder.write("shop/spiders/b.py", yielding("b", "{}") + "import guessed");
    let links = url::Url::from_directory_path(index.path("")).unwrap();
    let run = |words| {
        Run::of(folder.command(words).env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", links.as_str()).output().unwrap())
    };
    assert_eq!(run("crawl a").ok().items(), [json!({"from": "the index"})]);
    run("crawl b").logs("No module named 'guessed'");
}

#[test]
fn an_index_that_gave_no_answer_is_asked_again() {
    let (listener, folder) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), project(""));
    let index = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    folder.write("requirements.txt", format!("--index-url {index}\nabsent"));
    for _ in 0..2 {
        let run = Run::of(folder.command("list").env("PIP_RETRIES", "0").output().unwrap());
        run.ok().logs("absent is not installed: 127.0.0.1 cannot be reached");
    }
}

#[test]
fn tldextract_uses_its_own_list_and_requests_says_why_it_cannot_work() {
    let methods = "async def start(self):
    try:
        requests.get('http://localhost/')
    except ImportError as error:
        yield {'suffix': tldextract.extract('a.b.co.uk').suffix, 'error': str(error), 'quoted': requests.utils.quote(' ')}";
    let folder = project("");
    folder.write(
        "shop/spiders/a.py",
        spider("a", methods)
            + "import platformdirs, requests, tldextract\nplatformdirs.PlatformDirs('a').appname.upper()",
    );
    let error = "requests.Session().get cannot be used: the sandbox has no network; yield a Request";
    let run = folder.crawl("a").ok();
    assert_eq!(run.items(), [json!({"suffix": "co.uk", "error": error, "quoted": "%20"})]);
    assert!(!run.log.contains("WARNING"), "{}", run.log);
}

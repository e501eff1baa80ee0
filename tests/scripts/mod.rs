//! What is particular to Python and to JavaScript. `sdk.rs` has what all the languages share.

mod declarations;
mod python_builds;
mod python_errors;
mod python_files;
mod python_libraries;
mod python_packages;
mod python_responses;
mod python_units;
mod shortcuts;

use std::sync::LazyLock;

use crate::support::*;

fn idioms(language: Language) -> (Site, Run) {
    let site = Site::new();
    site.raw(
        "/idioms",
        reply(200, &[], "<form method=post action=in><input name=a value=1><input name=b><button name=c></form>"),
    )
    .pages(&["/in"]);
    let run = language.crawl("probe", &site.url("/idioms"));
    assert_eq!(site.hits_on("/in")[0].body, "a=1");
    (site, run)
}

static ONE_PAGE: LazyLock<Site> = LazyLock::new(|| {
    let site = Site::new();
    site.pages(&["/"]);
    site
});

/// The source of a spider named `a`. It has `top` before its class, and its one page gives the value of `item`.
fn python_spider(top: &str, item: &str) -> String {
    let class = format!("class A(wasmcrawl.Spider):\n    name = 'a'\n    start_urls = ['{}']", ONE_PAGE.url("/"));
    format!("import wasmcrawl\n{top}\n{class}\n    def parse(self, response):\n        yield {item}\n")
}

fn python_project(top: &str, item: &str) -> Folder {
    let folder = Folder::empty();
    folder.write("wasmcrawl.toml", "AUTOTHROTTLE_ENABLED = false\nALLOW_PRIVATE_HOSTS = ['localhost']\n");
    folder.write("plugins/a/main.py", python_spider(top, item));
    folder
}

#[test]
fn python_has_scrapys_idioms_and_the_standard_modules() {
    let (site, run) = idioms(PYTHON);
    let run = run.exits(3).logs(&format!("INFO: at {}", site.url("/idioms?a=%C3%A9")));
    let run = run.logs("KeyError: \"Page has no field 'other'\" (at plugins/probe/idioms.py:");
    assert_eq!(
        run.items(),
        [json!({"text": "e9"}), json!({"hours": [14, 21]}), json!({"price": "1.10", "until": "2030-05-05"})]
    );
}

#[test]
fn js_has_url_and_console() {
    let (run, url) = (idioms(JS).1.ok(), "http://xn--bcher-kva.example/x%20y/z?b=%C3%A9+%26&a=2#top");
    assert_eq!(run.items()[0], json!({"url": url, "names": ["b", "a"], "valid": false}));
    run.logs(&format!("INFO: at {{\"n\":1}} \"{url}\""));
}

#[test]
fn python_that_cannot_work_fails_to_build_with_the_reason_and_the_line() {
    let folder = Folder::with(&[]);
    folder.write("plugins/a/main.py", "import shared\n");
    folder.write("plugins/shared.py", "def get():\n    import requests\n");
    folder
        .run("build")
        .exits(1)
        .logs("requests cannot be imported: the sandbox has no network; yield a Request (at plugins/shared.py:2)");
    folder.write("plugins/shared.py", "def get():\n    import numpy\n");
    folder.run("build").exits(1).logs("only pure-Python packages work (at plugins/shared.py:2)");
}

#[test]
fn js_that_cannot_work_fails_to_build_with_the_reason_and_the_line() {
    let folder = Folder::with(&[]);
    for (code, message) in [
        ("\nlet a = ;", "unexpected token in expression: ';' (at plugins/a/main.js:2:9)"),
        ("import 'node:fs';", "plugins/a/main.js imports 'node:fs', which is not in plugins/"),
        ("export default 1;", "main.js must have `export default class"),
    ] {
        folder.write("plugins/a/main.js", code);
        folder.run("build").exits(1).logs(message);
    }
}

#[test]
fn a_built_js_plugin_needs_no_tools_and_a_build_names_those_that_it_lacks() {
    let (site, folder) = (Site::new(), JS.with(&["patient"]));
    site.pages(&["/"]);
    let bare = |words: &str| {
        Run::of(folder.command(words).env("PATH", "").env("XDG_CACHE_HOME", folder.path("cache")).output().unwrap())
    };
    bare(&format!("crawl patient {}", site.url("/"))).ok().titled(&["/"]);
    for (language, cure) in [("js", "install Node.js with npm"), ("python", "install Python 3.9 or later with pip")] {
        bare(&format!("genspider --force --lang {language} new a.example")).ok();
        bare("build").exits(1).logs(cure);
        assert!(bare("doctor").exits(1).out.contains(cure));
    }
}

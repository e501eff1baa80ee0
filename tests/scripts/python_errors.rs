//! An error in Python shows a traceback through the author's own files.

use super::{python_project, python_spider};
use crate::support::*;

const HELPER: &str = "def fail():\n    raise ValueError('no good')\n";

/// Returns the first traceback in the log, without its margin and the marks under source lines.
fn traceback(run: &Run) -> Vec<&str> {
    let lines = run.log.lines().map(|line| line.strip_prefix("  | ")).skip_while(Option::is_none);
    lines.map_while(|line| line).map(str::trim).filter(|line| !line.starts_with(['~', '^'])).collect()
}

#[track_caller]
fn assert_failed_in(run: &Run, line: u32, function: &str) {
    let expected = [
        "Traceback (most recent call last):",
        &format!("File \"plugins/a/main.py\", line {line}, in {function}"),
        "helper.fail()",
        "File \"plugins/helper.py\", line 2, in fail",
        "raise ValueError('no good')",
        "ValueError: no good",
    ];
    assert_eq!(traceback(run), expected, "{}", run.log);
}

#[test]
fn python_shows_a_traceback_wherever_it_fails() {
    let (site, folder) = (Site::new(), Folder::with(&[]));
    site.pages(&["/"]);
    folder.write("plugins/helper.py", HELPER);
    let crawl = format!("crawl a {}", site.url("/"));
    let class = |base: &str, method: &str| {
        let source = format!("class A(wasmcrawl.{base}):\n    name = 'a'\n    def {method}:\n        helper.fail()\n");
        folder.write("plugins/a/main.py", format!("import helper, wasmcrawl\n{source}"));
    };

    folder.write("plugins/a/main.py", "import helper\nhelper.fail()\n");
    assert_failed_in(&folder.run(&crawl).exits(1), 2, "<module>");
    for method in ["__init__", "start", "spider_opened"] {
        class("Spider", &format!("{method}(self)"));
        assert_failed_in(&folder.run(&crawl).exits(1), 5, method);
    }
    class("Spider", "parse(self, response)");
    assert_failed_in(&folder.run(&crawl).exits(3), 5, "parse");
    assert_failed_in(&folder.run("parse .wasmcrawl/failures/a/1.json").exits(3), 5, "parse");

    class("Component", "process_item(self, item)");
    folder.write("plugins/tree.wasm", std::fs::read(built("tree")).unwrap());
    let run = folder.run(&format!("crawl tree {} -s ITEM_PIPELINES=a", site.url("/")));
    assert_failed_in(&run.exits(3), 5, "process_item");
}

#[test]
fn python_with_a_syntax_error_shows_the_line_and_keeps_the_last_build() {
    let folder = python_project("import helper", "{}");
    folder.write("plugins/helper.py", "");
    folder.run("build").ok();
    let good = std::fs::read(folder.path("plugins/a.wasm")).unwrap();

    folder.write("plugins/helper.py", "a = 1\nb = = 2\n");
    for words in ["build", "crawl a", "crawl a"] {
        let run = folder.run(words).exits(1).logs("invalid syntax (at plugins/helper.py:2)");
        let expected =
            ["import helper", "File \"plugins/helper.py\", line 2", "b = = 2", "SyntaxError: invalid syntax"];
        assert_eq!(traceback(&run)[2..], expected);
    }
    folder.write("plugins/a/main.py", "def f():\n    import a b\n");
    assert_eq!(traceback(&folder.run("build").exits(1))[..2], ["File \"plugins/a/main.py\", line 2", "import a b"]);
    assert!(std::fs::read(folder.path("plugins/a.wasm")).unwrap() == good);
}

#[test]
fn a_python_traceback_cannot_forge_a_line_or_drive_the_terminal() {
    let folder = python_project("raise ValueError('one\\nerror: forged\\r\\x1b[2J\\u2028') from KeyError(1)", "{}");
    let run = folder.run("build").exits(1).logs("  | KeyError: 1").logs("  | error: forged\\r\\u{1b}[2J\\u{2028}");
    assert!(!run.log.contains("\nerror: forged") && !run.log.contains(|c: char| c.is_control() && c != '\n'));
}

#[test]
fn pythons_top_level_code_runs_under_the_limits() {
    let folder = Folder::with(&[]);
    for (top, limit, cause) in [
        ("while True: pass", "-s PLUGIN_TIMEOUT=1", "PLUGIN_TIMEOUT"),
        ("hog = bytes(200 << 20)", "-s PLUGIN_MEMORY_LIMIT=100MiB", "PLUGIN_MEMORY_LIMIT"),
        ("raise SystemExit(5)", "", "SystemExit: 5 (at plugins/a/main.py:2)"),
    ] {
        folder.write("plugins/a/main.py", python_spider(top, "{}"));
        folder.run(&format!("build {limit}")).exits(1).logs(cause);
    }
}

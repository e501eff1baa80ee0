//! The manual says what the code does. Its Rust examples are compiled by `tests/manual`.

use std::fs::read_to_string;
use std::path::Path;

use crate::support::*;

fn read(path: &str) -> String {
    read_to_string(Path::new(ROOT).join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The page must end with this text. With `UPDATE_DOCS` set, it is made to.
fn ends_with(page: &str, first_line: &str, generated: &str) {
    let text = read(page);
    let expected = format!("{}{generated}", text.split(first_line).next().unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(Path::new(ROOT).join(page), &expected).unwrap();
    }
    assert!(read(page) == expected, "{page} is out of date; run this test with UPDATE_DOCS=1");
}

#[test]
fn the_settings_are_listed_as_the_table_has_them() {
    ends_with("docs/settings.md", "| setting |", &Folder::empty().run("settings --explain").ok().out);
}

#[test]
fn the_commands_are_listed_as_their_help_has_them() {
    let help = |words: &str| Run::of(Folder::empty().command(words).env("COLUMNS", "100").output().unwrap()).ok().out;
    let top = help("--help");
    let names = top.split("Commands:\n").nth(1).unwrap().lines().map_while(|line| line.split_whitespace().next());
    let sections: Vec<_> = names
        .filter(|&name| name != "help")
        .map(|name| {
            let lines: Vec<_> =
                help(&format!("{name} --help")).lines().map(|line| line.trim_end().to_owned()).collect();
            format!("## {name}\n\n```text\n{}\n```\n", lines.join("\n"))
        })
        .collect();
    ends_with("docs/commands.md", "## ", &sections.join("\n"));
}

#[test]
fn every_test_that_the_security_page_names_exists() {
    let page = read("docs/security.md");
    let named: Vec<_> = page.split('`').filter_map(|code| code.split_once(".rs: ")).collect();
    assert!(named.len() > 20);
    for (file, test) in named {
        assert!(read(&format!("{file}.rs")).contains(&format!("fn {test}(")), "{file}.rs has no {test}");
    }
}

#[test]
fn every_path_that_the_architecture_page_names_exists() {
    let page = read("docs/architecture.md");
    let paths: Vec<_> = page.split('`').filter(|code| code.starts_with("host/") || code.starts_with("wit/")).collect();
    let missing: Vec<_> = paths.iter().filter(|path| !Path::new(ROOT).join(path).exists()).collect();
    assert!(paths.len() > 10 && missing.is_empty(), "{missing:?}");
}

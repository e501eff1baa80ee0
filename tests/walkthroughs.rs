//! The README and the tutorial work as they are written, with the demo's shop for every site that they name.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use crate::support::*;

const SERVE: &str = "demo --serve 8000";

fn found(pattern: &str, text: &str) -> Option<Vec<String>> {
    let groups = Regex::new(pattern).unwrap().captures(text)?;
    Some(groups.iter().skip(1).flatten().map(|group| group.as_str().to_owned()).collect())
}

/// Someone who follows a page, in a terminal.
struct Reader {
    folder: Folder,
    here: PathBuf,
    shop: Child,
    site: String,
    /// This is the last file that a paragraph has named, and whether the reader is to write it.
    file: (PathBuf, bool),
    last_crawl: String,
    runs: Vec<Run>,
}

impl Drop for Reader {
    fn drop(&mut self) {
        _ = (self.shop.kill(), self.shop.wait());
    }
}

impl Reader {
    fn follow(page: &str) -> Self {
        let folder = Folder::empty();
        let mut shop = folder.spawn(&SERVE.replace("8000", "0"));
        let opened = BufReader::new(shop.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let site = found(r"(http://\S+)", &opened).unwrap().remove(0);
        let text = std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
        let text = Regex::new(r"http://localhost:8000/|https://\w+\.example/").unwrap().replace_all(&text, &site);
        let text = Regex::new(r#""\w+\.example""#).unwrap().replace_all(&text, r#""localhost""#);
        let (here, file, last_crawl, runs) = (folder.path(""), Default::default(), String::new(), Vec::new());
        let mut reader = Self { folder, here, shop, site, file, last_crawl, runs };
        let mut events = Parser::new(&text).into_offset_iter();
        while let Some((event, range)) = events.next() {
            if let Event::Start(Tag::Paragraph) = event {
                reader.read(&text[range].replace('\n', " "));
            } else if let Event::Start(Tag::CodeBlock(kind)) = event {
                let block = events.by_ref().map_while(|(event, _)| match event {
                    Event::Text(text) => Some(text.into_string()),
                    _ => None,
                });
                let block: String = block.collect();
                match kind {
                    CodeBlockKind::Indented => reader.type_in(&block),
                    CodeBlockKind::Fenced(language) if &*language == "text" => reader.compare_log(&block),
                    CodeBlockKind::Fenced(_) => reader.write_or_compare(&block),
                }
            }
        }
        reader
    }

    /// Does what a paragraph asks for in words.
    fn read(&mut self, paragraph: &str) {
        if let Some(path) = found(r"`(plugins/\w+/[\w/]+\.\w+)`", paragraph) {
            self.file = (self.here.join(&path[0]), paragraph.starts_with("Replace"));
        }
        if paragraph.contains("`scrapy.cfg`") {
            let project = format!("startproject --scrapy own && cd own && wasmcrawl genspider books {}", self.site);
            self.type_in(&format!("wasmcrawl {project}"));
        }
        if paragraph.contains("In an empty folder") {
            self.here = tempfile::tempdir_in(self.folder.path("")).unwrap().keep();
        }
        // Each such change is meant to break the spider.
        if let Some(words) = found(r"[Cc]hange `(.+?)` to `(.+?)`", paragraph) {
            let working = std::fs::read_to_string(&self.file.0).unwrap();
            std::fs::write(&self.file.0, working.replace(&words[0], &words[1])).unwrap();
            let command = found("`(wasmcrawl .+?)`", paragraph).map_or(self.last_crawl.clone(), |named| named.concat());
            let run = self.run(&command);
            assert_ne!(run.code, Some(0), "{paragraph}");
            self.runs.push(run);
            std::fs::write(&self.file.0, working).unwrap();
        }
    }

    fn type_in(&mut self, block: &str) {
        if let Some((command, input)) = block.strip_prefix("$ ").and_then(|session| session.split_once('\n')) {
            self.folder.write("input", input.replace("> ", ""));
            let run = self.run(&format!("{command} < {:?}", self.folder.path("input"))).ok();
            assert_eq!(run.items().iter().filter(|answer| **answer != json!([])).count(), input.lines().count());
            return;
        }
        for line in block.lines().filter(|line| !line.ends_with(SERVE)) {
            // These build wasmcrawl or run these tests, so only CI can run them.
            if let Some(script) = found(r"(scripts/[\w-]+)", line) {
                let ci = [".ci/run", ".ci/package"].map(|name| std::fs::read_to_string(Path::new(ROOT).join(name)));
                assert!(ci.iter().flatten().any(|text| text.contains(&script[0])), "CI does not run {line}");
                continue;
            }
            if line.starts_with("wasmcrawl crawl") {
                self.last_crawl = line.into();
            }
            let run = self.run(line).ok();
            self.runs.push(run);
        }
    }

    fn run(&mut self, line: &str) -> Run {
        share_builds(&self.here);
        let (own, mut shell) = (wasmcrawl(&self.here), Command::new("sh"));
        let script = format!("wasmcrawl() {{ \"$0\" \"$@\"; }}\ntrap 'pwd > \"$1\"' EXIT\n{line}");
        shell.args(["-c", &script]).arg(own.get_program()).arg(self.folder.path("here")).current_dir(&self.here);
        own.get_envs().for_each(|(name, value)| _ = shell.env(name, value.unwrap_or_default()));
        let run = Run::of(shell.stdin(std::process::Stdio::null()).output().unwrap());
        self.here = self.folder.read("here").trim_end().into();
        run
    }

    /// Checks that the last command has logged each message, and runs any command that it suggests.
    fn compare_log(&mut self, block: &str) {
        let log = self.runs.last().unwrap().log.clone();
        // Times, and which of several pages comes first, differ from run to run.
        let varying = Regex::new(r"[\d.]+ s\b|https?://\S+|…|\d+\.json").unwrap();
        for message in Regex::new("(?m)^[A-Z]+: ").unwrap().split(block).skip(1) {
            let message = message.trim().replace('\n', " ");
            let fixed: Vec<_> = varying.split(&message).map(regex::escape).collect();
            assert!(found(&fixed.join(".+"), &log).is_some(), "{message:?} is not in:\n{log}");
            if let Some(command) = found("again: (wasmcrawl .+)", &message) {
                self.type_in(&command[0]);
            }
        }
    }

    fn write_or_compare(&self, source: &str) {
        match &self.file {
            (path, true) => std::fs::write(path, source).unwrap(),
            (path, false) => assert_eq!(std::fs::read_to_string(path).unwrap(), source),
        }
    }

    fn has_printed(&self, text: &str) -> bool {
        self.runs.iter().any(|run| run.out.contains(text))
    }
}

#[test]
fn the_readmes_commands_work() {
    let reader = Reader::follow("README.md");
    assert!(reader.has_printed("Felt slippers"));
    let has_page = |path: PathBuf| std::fs::read_to_string(path).is_ok_and(|text| text.contains("Whistles in G"));
    assert!(
        walkdir::WalkDir::new(reader.folder.path("site")).into_iter().flatten().any(|file| has_page(file.into_path()))
    );
    for feed in [reader.folder.path("own/books.jsonl"), reader.here.join("items.jsonl")] {
        let item: Value = serde_json::from_str(&std::fs::read_to_string(feed).unwrap()).unwrap();
        assert_eq!(item, json!({"url": reader.site, "title": "Shop"}));
    }
}

#[test]
fn the_tutorials_commands_work() {
    let reader = Reader::follow("docs/tutorial.md");
    assert!(reader.has_printed("all as recorded") && reader.has_printed("differs from"));
    assert!(reader.runs.iter().any(|run| run.code == Some(4) && run.log.contains("keeps its old content")));
    let products = reader.folder.read("crawls/products.jsonl");
    assert!(products.contains(r#"{"name":"Copper kettle","price":48.0,"tags":["kitchen"]}"#), "{products}");
    assert_eq!(products.lines().count(), 9);
}

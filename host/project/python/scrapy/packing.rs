//! Choosing and packing the files of a Scrapy project that is to travel as one `.wasm` file.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::{Regex, RegexSet};
use serde_json::{Value, json};

use super::borrowing::Borrower;
use super::files::{GuestPaths, lexical};
use super::mentions::SourceMentions;
use super::{CONFIG_FILE, ScrapySource};
use crate::context::Log;
use crate::plugin::{Attachment, MAX_UNPACKED_BYTES, SectionWriter};
use crate::project::python::data_files::is_source;
use crate::project::{Project, write_file};
use crate::text::counted;

/// This file in the scratch folder lists what crawls have written, one pattern of a path on each line.
const OUTPUTS_FILE: &str = "outputs";
const SHOWN_FILES: usize = 5;

/// Returns whether a file's name is one that keys, passwords or logs are usually kept under.
fn may_hold_secrets(file: &Path) -> bool {
    static SOURCE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(secrets?|credentials|local_settings|settings_local)\.py$"));
    static DATA: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(^|[-_.])(secrets?|credentials?|creds|passwords?|tokens?|cookies|(api|private)[-_]?keys?|service[-_]?account)([-_.]|$)",
            r"|^id_(rsa|dsa|ecdsa|ed25519)|\.(pem|key|p12|pfx|jks|log|wasm)$|^(requirements.*\.txt|pipfile.*|scrapinghub\.yml)$",
        ))
    });
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name == CONFIG_FILE || if is_source(file) { &SOURCE } else { &DATA }.is_match(&name)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Returns the files and folders that git ignores, or none if there is no git or no repository.
fn ignored_by_git(root: &Path) -> Vec<PathBuf> {
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]);
    let listed = git.current_dir(root).stdin(Stdio::null()).output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listed).split_terminator('\0').map(|name| root.join(name)).collect()
}

impl Project {
    /// Notes where a crawl writes, so that no build takes those files for data. A failure to do so stops no crawl.
    pub(crate) fn note_outputs(&self, outputs: impl IntoIterator<Item = PathBuf>) {
        let (path, Some(root)) = (self.scratch().join(OUTPUTS_FILE), lexical(&self.root)) else { return };
        let known = std::fs::read_to_string(&path).unwrap_or_default();
        let inside = outputs
            .into_iter()
            .filter_map(|output| Some(lexical(&output)?.strip_prefix(&root).ok()?.to_str()?.to_owned()));
        let new: String =
            inside.filter(|name| known.lines().all(|line| line != name)).map(|name| name + "\n").collect();
        if !new.is_empty() && self.made_scratch().is_ok() {
            _ = std::fs::File::options()
                .append(true)
                .create(true)
                .open(path)
                .and_then(|mut file| file.write_all(new.as_bytes()));
        }
    }
}

/// The files that go into a project's `.wasm` file.
pub struct ScrapyPack<'a> {
    source: &'a ScrapySource,
    files: Vec<&'a Path>,
}

impl ScrapySource {
    /// Returns the package that holds the project's settings, which is what the project is called.
    pub fn name(&self) -> &str {
        self.settings_module.as_deref().and_then(|module| module.split('.').next()).unwrap_or("project")
    }

    /// Returns the outermost module or package that a file is in.
    pub(super) fn top_of<'a>(&self, file: &'a Path) -> &'a Path {
        let search_paths = [self.paths.root.join("src"), self.paths.root.clone()];
        file.ancestors().find(|path| search_paths.iter().any(|folder| path.parent() == Some(folder))).unwrap_or(file)
    }

    /// Chooses the code that the settings lead to, and the data that this code mentions.
    pub fn pack(&self) -> ScrapyPack<'_> {
        let (mut mentions, mut waiting, mut files) =
            (SourceMentions::default(), Vec::from_iter(&self.files.sources), Vec::new());
        mentions.add(format!("import {}", self.name()).as_bytes());
        loop {
            let reached: Vec<_> = waiting.extract_if(.., |(path, _)| mentions.imports(self.top_of(path))).collect();
            if reached.is_empty() {
                break;
            }
            reached.iter().for_each(|(_, text)| mentions.add(text));
            files.extend(reached.iter().map(|(path, _)| path.as_path()));
        }
        let packages: BTreeSet<_> = files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
        let is_wanted = |file: &&Path| {
            let is_in_a_package = packages.contains(self.top_of(file));
            let is_database =
                file.extension().is_some_and(|suffix| ["db", "sqlite", "sqlite3"].iter().any(|known| suffix == *known));
            // A feed often lies beside code, so there only the file's own name or suffix counts.
            let is_named =
                file.ancestors().take_while(|path| !packages.contains(path)).any(|path| mentions.names(path));
            if is_in_a_package { is_named || mentions.has_suffix_of(file) } else { is_named && !is_database }
        };
        let data: Vec<_> = self.files.data.iter().map(PathBuf::as_path).filter(is_wanted).collect();
        files.extend(data);

        let mut pack = ScrapyPack { source: self, files };
        pack.leave_out("by their names they may hold secrets", may_hold_secrets);
        let ignored = ignored_by_git(&self.paths.root);
        let is_ignored = |file: &Path| ignored.iter().any(|path| file.starts_with(path));
        // A project may lie in a folder that some outer repository ignores as a whole.
        if !pack.files.iter().all(|file| is_ignored(file)) {
            pack.leave_out("git ignores them", is_ignored);
        }
        pack
    }
}

impl ScrapyPack<'_> {
    fn names(&self, files: &[&Path]) -> String {
        let names =
            files.iter().map(|file| file.strip_prefix(&self.source.paths.root).unwrap_or(file).display().to_string());
        let more =
            if files.len() > SHOWN_FILES { format!(" and {} more", files.len() - SHOWN_FILES) } else { String::new() };
        names.take(SHOWN_FILES).collect::<Vec<_>>().join(", ") + &more
    }

    fn leave_out(&mut self, reason: &str, is_unwanted: impl Fn(&Path) -> bool) {
        let unwanted: Vec<_> = self.files.extract_if(.., |file| is_unwanted(file)).collect();
        if !unwanted.is_empty() {
            Log::general().info(format_args!("Leaving out these files, since {reason}: {}", self.names(&unwanted)));
        }
    }

    /// Leaves out the data that crawls have written, and that which is at these paths. `%(name)s` stands for any text.
    pub fn leave_out_outputs<'a>(&mut self, outputs: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let (root, placeholder) = (&self.source.paths.root, pattern(r"%\([^)]*\)[0-9]*[a-z]"));
        let written = std::fs::read_to_string(self.source.project.scratch().join(OUTPUTS_FILE)).unwrap_or_default();
        let declared: BTreeSet<_> = outputs.into_iter().collect();
        let patterns = declared.iter().copied().chain(written.lines()).map(|output| {
            let parts: Vec<_> = placeholder.split(output.trim_end_matches('/')).map(regex::escape).collect();
            format!("^{}(/|$|:)", parts.join("[^/]*"))
        });
        let patterns = RegexSet::new(patterns).context("the project has too many feeds")?;
        let is_output =
            |file: &Path| file.strip_prefix(root).is_ok_and(|name| patterns.is_match(&name.to_string_lossy()));
        self.leave_out("crawls write them", |file| !is_source(file) && is_output(file));
        Ok(())
    }

    /// Returns the interpreter, followed by the packages that the packed code needs.
    pub fn interpreter(&self) -> Result<Vec<u8>> {
        let packed: BTreeSet<_> = self.files.iter().copied().collect();
        let sources = self.source.files.sources.iter().filter(|(path, _)| packed.contains(path.as_path()));
        self.source.interpreter_for(sources, Borrower::Build)
    }

    /// Returns the tree that the `.wasm` file will hold. `spiders` is its index.
    pub fn attachments(&self, spiders: &Value) -> Vec<(String, Attachment)> {
        let paths = GuestPaths::moved(self.source.paths.root.clone());
        let layout = json!({"root": "/project", "settings": self.source.settings_module, "spiders": spiders});
        let own = [("scrapy.json", layout.to_string()), ("entry", "/project".into())];
        let own = own.map(|(path, text)| (path.to_owned(), Attachment::Source(text.into())));
        let files = self.files.iter().filter_map(|file| Some((paths.of_file(file)?, Attachment::OnDisk(file.into()))));
        own.into_iter().chain(files).collect()
    }

    /// Returns the section that follows the interpreter and the packages, and logs what data it holds.
    pub fn section(&self, spiders: &Value) -> Result<Vec<u8>> {
        let (mut section, mut total) = (SectionWriter::new()?, 0);
        for (path, file) in self.attachments(spiders) {
            match file {
                Attachment::Source(text) => section.add(&path, &text)?,
                Attachment::OnDisk(file) => {
                    let mut add = || {
                        total += file.metadata()?.len();
                        ensure!(
                            total <= MAX_UNPACKED_BYTES as u64,
                            "a plugin holds at most {} MiB of files",
                            MAX_UNPACKED_BYTES >> 20
                        );
                        anyhow::Ok(section.add(&path, &std::fs::read(&file)?)?)
                    };
                    add().with_context(|| format!("cannot pack {}", file.display()))?;
                }
                Attachment::Folder | Attachment::Secret(_) => {}
            }
        }
        let data: Vec<_> = self.files.iter().copied().filter(|file| !is_source(file)).collect();
        if !data.is_empty() {
            let count = counted(data.len() as u64, "data file");
            Log::general().info(format_args!("Packing {count} that the code mentions: {}", self.names(&data)));
        }
        Ok(section.finish())
    }

    /// Writes the `.wasm` file, by default beside `scrapy.cfg`, and returns its path.
    pub fn write(&self, plugin: &[u8], path: Option<&Path>) -> Result<PathBuf> {
        let path = path.map_or_else(|| self.source.built_path(), Path::to_owned);
        write_file(&path, &[plugin, &self.source.stamp().section()].concat()).map(|()| path)
    }
}

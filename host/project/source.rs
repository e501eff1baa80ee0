//! A plugin's source folder, and whether its `.wasm` file is up to date.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::{Language, Project, cargo, javascript, python, sdk, write_file};
use crate::context::Log;

/// A source folder `plugins/NAME/`, which builds to `plugins/NAME.wasm`.
#[derive(Clone, Debug)]
pub struct PluginSource {
    project: Project,
    pub folder: PathBuf,
    pub wasm: PathBuf,
}

pub struct BuildOutput {
    pub component: Vec<u8>,
    /// These local files went into the component.
    pub inputs: Vec<String>,
}

/// A plugin that has been built, and has not yet replaced its `.wasm` file.
pub(crate) struct PendingBuild<'a> {
    source: &'a PluginSource,
    output: BuildOutput,
    /// This is the stamp of the inputs as the build began, if they were all known by then.
    stamp: Option<String>,
    began: SystemTime,
}

impl PendingBuild<'_> {
    pub fn bytes(&self) -> &[u8] {
        &self.output.component
    }

    pub fn install(self) -> Result<()> {
        let Self { source, output, stamp: known_stamp, began } = self;
        let install = || {
            // Two builds at once must not leave the code of one with the stamp of the other.
            let folder = File::open(&source.folder).ok();
            folder.iter().for_each(|folder| _ = folder.lock());
            write_file(&source.wasm, &output.component)?;
            write_file(&source.inputs_path(), output.inputs.join("\n").as_bytes())?;
            let stamp = known_stamp.unwrap_or_else(|| stamp(&source.inputs().unwrap_or_default()));
            write_file(&source.stamp_path(), stamp.as_bytes())?;
            // Dated from the start of the build, so that an edit made meanwhile is not missed.
            let time = modified(&source.folder.join("Cargo.lock")).map_or(began, |locked| locked.max(began));
            anyhow::Ok(File::options().write(true).open(&source.wasm)?.set_modified(time)?)
        };
        install().with_context(|| source.failure())
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|found| found.modified()).ok()
}

/// Only this much of a file is compared, which bounds what a large data file beside the source adds to each start.
const COMPARED_BYTES: u64 = 1 << 20;

/// One input as it is now. Its time alone would miss a replacement of the same date, as archives give.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BuildInput {
    edited: SystemTime,
    digest: [u8; 32],
}

impl BuildInput {
    fn at(path: &Path) -> Option<Self> {
        Self::named(path, path.file_name().unwrap_or_default().as_ref())
    }

    /// `name` is as much of the path as the build depends on.
    fn named(path: &Path, name: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        let edited = found.modified().ok()?;
        let since = edited.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let mut hasher = blake3::Hasher::new();
        hasher.update(&since.as_nanos().to_le_bytes()).update(name.as_os_str().as_encoded_bytes());
        if found.is_file() {
            // An unreadable file is the compiler's to report, if it needs it.
            _ = File::open(path).and_then(|file| std::io::copy(&mut file.take(COMPARED_BYTES), &mut hasher));
        }
        Some(Self { edited, digest: hasher.finalize().into() })
    }
}

fn stamp(inputs: &[BuildInput]) -> String {
    blake3::hash(&inputs.iter().flat_map(|input| input.digest).collect::<Vec<_>>()).to_string()
}

fn is_hidden(entry: &walkdir::DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".") || entry.file_name() == "__pycache__"
}

impl PluginSource {
    /// Returns the folder that `genspider` gives to a spider of this name. It need not exist.
    pub fn for_name(project: &Project, name: &str) -> Self {
        let prefix = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "a" };
        Self::new(project, project.plugins().join(format!("{prefix}{}", name.replace(['-', '.'], "_"))))
    }

    pub(super) fn in_folder(project: &Project, folder: PathBuf) -> Option<Self> {
        (folder.extension().is_none_or(|suffix| suffix != "wasm") && Language::of(&folder).is_some())
            .then(|| Self::new(project, folder))
    }

    fn new(project: &Project, folder: PathBuf) -> Self {
        Self { project: project.clone(), wasm: folder.with_added_extension("wasm"), folder }
    }

    pub(crate) fn folder_name(&self) -> String {
        self.folder.file_name().unwrap_or_default().display().to_string()
    }

    /// Returns the language of the source, or `None` if the folder holds none.
    pub fn language(&self) -> Option<Language> {
        Language::of(&self.folder)
    }

    /// Returns the path of the list of files that the last build read, which may lie outside the folder.
    fn inputs_path(&self) -> PathBuf {
        self.project.scratch().join("inputs").join(self.folder_name())
    }

    /// Returns the inputs, oldest first, or `None` if one has gone.
    fn inputs(&self) -> Option<Vec<BuildInput>> {
        let mut inputs = match self.language() {
            Some(Language::Python) => {
                let plugins = self.project.plugins();
                let input = |path: &PathBuf| BuildInput::named(path, path.strip_prefix(&plugins).unwrap_or(path));
                python::inputs(&self.project, &self.folder)?.iter().filter_map(input).collect()
            }
            Some(Language::Rust | Language::JavaScript) | None => self.compiled_inputs()?,
        };
        inputs.sort();
        Some(inputs)
    }

    /// Returns the files in the folder, and those that the compiler read for the last build.
    fn compiled_inputs(&self) -> Option<Vec<BuildInput>> {
        let is_source = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !is_hidden(entry) && (entry.depth() > 1 || entry.file_name() != "target")
        };
        let own = WalkDir::new(&self.folder)
            .into_iter()
            .filter_entry(is_source)
            .flatten()
            .filter(|entry| !entry.file_type().is_dir());
        let listed = std::fs::read_to_string(self.inputs_path()).unwrap_or_default();
        let mut inputs: Vec<_> = listed.lines().map(|input| BuildInput::at(Path::new(input))).collect::<Option<_>>()?;
        inputs.extend(own.filter_map(|entry| BuildInput::at(entry.path())));
        Some(inputs)
    }

    /// Returns the path of the stamp of the last build's inputs, which shows when a file has been replaced by one that
    /// is no newer.
    fn stamp_path(&self) -> PathBuf {
        self.project.scratch().join("stamps").join(self.folder_name())
    }

    /// Returns whether the `.wasm` file is missing or out of date. It starts no compiler.
    pub fn is_stale(&self) -> bool {
        modified(&self.wasm).zip(self.inputs()).is_none_or(|(built, inputs)| {
            inputs.last().is_none_or(|newest| newest.edited > built)
                || std::fs::read_to_string(self.stamp_path()).is_ok_and(|last| last != stamp(&inputs))
        })
    }

    /// Builds a JavaScript plugin. A script may import what is in `plugins/` but in no plugin's folder, so
    /// all of that counts as its input.
    fn build_javascript(&self) -> Result<BuildOutput> {
        let out = tempfile::tempdir()?;
        javascript::build(&self.project, &self.folder, &out.path().join("out.wasm"))?;
        let is_shared = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !is_hidden(entry) && (entry.depth() > 1 || Language::of(entry.path()).is_none())
        };
        let shared =
            WalkDir::new(std::path::absolute(self.project.plugins())?).into_iter().filter_entry(is_shared).flatten();
        let inputs =
            shared.filter(|entry| entry.path().extension().is_some_and(|found| found == "js" || found == "mjs"));
        Ok(BuildOutput {
            component: std::fs::read(out.path().join("out.wasm"))?,
            inputs: inputs.map(|entry| entry.path().display().to_string()).collect(),
        })
    }

    /// Compiles the source, and replaces the `.wasm` file. The compiler may write to standard error.
    ///
    /// A mistake in Python's source shows only when the plugin is loaded, which `Runner::build` also does.
    pub fn build(&self) -> Result<()> {
        self.compile()?.install()
    }

    pub(crate) fn compile(&self) -> Result<PendingBuild<'_>> {
        let compile = || {
            Log::general().info(format_args!("Building {}", self.folder.display()));
            let language = self.language().context("it holds no source")?;
            sdk::install(&self.project, language)?;
            let inputs = self.inputs().unwrap_or_default();
            let began = inputs.iter().map(|input| input.edited).fold(SystemTime::now(), SystemTime::max);
            let output = match language {
                Language::Rust => cargo::build(&self.folder, &self.project.scratch().join("target"), &stamp(&inputs))?,
                Language::Python => {
                    BuildOutput { component: python::build(&self.project, &self.folder)?, inputs: Vec::new() }
                }
                Language::JavaScript => self.build_javascript()?,
            };
            let stamp = (language == Language::Python).then(|| stamp(&inputs));
            anyhow::Ok(PendingBuild { source: self, output, stamp, began })
        };
        compile().with_context(|| self.failure())
    }

    /// Returns the words that any error of a build starts with.
    pub(crate) fn failure(&self) -> String {
        format!("cannot build {}", self.folder.display())
    }
}

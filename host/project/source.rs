//! A plugin's source folder, and whether its `.wasm` file is up to date.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::stamp::{FileDigests, SourceStamp, digest_of_all, digest_of_file};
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
    /// The plugin, with its stamp.
    bytes: Vec<u8>,
    local_inputs: FileDigests,
}

impl PendingBuild<'_> {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn install(self) -> Result<()> {
        let Self { source, bytes, local_inputs } = self;
        let install = || {
            // Two builds at once must not leave the code of one with the inputs of the other.
            let folder = File::open(&source.folder).ok();
            folder.iter().for_each(|folder| _ = folder.lock());
            write_file(&source.wasm, &bytes)?;
            write_file(&source.local_inputs_path(), &serde_json::to_vec(&local_inputs)?)
        };
        install().with_context(|| source.failure())
    }
}

/// cargo writes this file as it builds.
const LOCK_FILE: &str = "Cargo.lock";
const PACKAGES: &str = "node_modules";

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|found| found.modified()).ok()
}

/// Returns a path from a folder, if it is in that, as it is spelled on every system.
fn name_from(folder: &Path, path: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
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

    /// Returns the file that an author edits, or `None` if the folder holds no source.
    pub fn main_file(&self) -> Option<PathBuf> {
        Some(self.folder.join(self.language()?.main()))
    }

    /// Returns the path of the digests of the last build's inputs that need not travel with the project: the SDK,
    /// installed packages, and all that lies outside it.
    fn local_inputs_path(&self) -> PathBuf {
        self.project.scratch().join("inputs").join(self.folder_name())
    }

    /// Returns the files that are known to be the plugin's without asking a compiler, or `None` if they cannot be listed.
    fn own_files(&self) -> Option<Vec<PathBuf>> {
        if self.language() == Some(Language::Python) {
            return python::inputs(&self.project, &self.folder);
        }
        let is_source = |entry: &walkdir::DirEntry| {
            let is_built = entry.file_name() == PACKAGES || entry.depth() == 1 && entry.file_name() == "target";
            entry.depth() == 0 || !is_hidden(entry) && !is_built
        };
        let entries = WalkDir::new(&self.folder).follow_links(true).into_iter().filter_entry(is_source).flatten();
        Some(entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect())
    }

    fn own_digests(&self) -> Option<FileDigests> {
        let plugins = self.project.plugins();
        Some(self.own_files()?.iter().map(|path| (name_from(&plugins, path), digest_of_file(path))).collect())
    }

    /// Returns the other inputs of the last build that are no longer as they were, as they now are. One that need
    /// not travel may be missing.
    fn changed_inputs(&self, stamp: &SourceStamp) -> FileDigests {
        let local = std::fs::read(self.local_inputs_path()).unwrap_or_default();
        let local: FileDigests = serde_json::from_slice(&local).unwrap_or_default();
        let local = local.iter().filter(|(name, _)| self.project.root.join(name).exists());
        let changed = |(name, old): (&String, &String)| {
            Some((name.clone(), digest_of_file(&self.project.root.join(name)))).filter(|(_, now)| now != old)
        };
        stamp.shared.iter().chain(local).filter_map(changed).collect()
    }

    /// Returns whether the `.wasm` file is missing, or was built from other source. It starts no compiler.
    ///
    /// A file that another tool has built is out of date if it is older than its source.
    pub fn is_stale(&self) -> bool {
        let Some(stamp) = SourceStamp::of_file(&self.wasm) else {
            let is_newer = |files: Vec<PathBuf>, built| files.iter().any(|file| modified(file) > Some(built));
            return self.own_files().zip(modified(&self.wasm)).is_none_or(|(files, built)| is_newer(files, built));
        };
        self.own_digests().is_none_or(|own| digest_of_all(&own) != stamp.own) || !self.changed_inputs(&stamp).is_empty()
    }

    /// Stamps what a compiler has made. `own` has the digests from before it began, so that no edit made meanwhile is missed.
    fn stamped(&self, output: BuildOutput, mut own: FileDigests, began: SystemTime) -> Result<PendingBuild<'_>> {
        let lock = self.folder.join(LOCK_FILE);
        own.extend(
            lock.is_file()
                .then(|| (name_from(&self.project.plugins(), &lock), digest_of_file(&lock)))
                .filter(|_| self.language() == Some(Language::Rust)),
        );
        let real = |path: &Path| Path::new(".").join(path).canonicalize();
        let (root, scratch) = (real(&self.project.root)?, real(&self.project.scratch())?);
        let known: Vec<_> = self.own_files().iter().flatten().filter_map(|file| real(file).ok()).collect();
        let (mut stamp, mut local_inputs) =
            (SourceStamp { own: digest_of_all(&own), ..SourceStamp::default() }, FileDigests::new());
        for path in
            output.inputs.iter().filter_map(|input| real(Path::new(input)).ok()).filter(|path| !known.contains(path))
        {
            let is_a_tools = |name: &std::ffi::OsStr| {
                name == PACKAGES || name == "target" || name.as_encoded_bytes().starts_with(b".")
            };
            let travels = !path.starts_with(&scratch)
                && path.strip_prefix(&root).is_ok_and(|inside| !inside.iter().any(is_a_tools));
            let is_edited = travels && modified(&path).is_some_and(|time| (began..=SystemTime::now()).contains(&time));
            let digest = if is_edited { String::new() } else { digest_of_file(&path) };
            if travels { &mut stamp.shared } else { &mut local_inputs }.insert(name_from(&root, &path), digest);
        }
        Ok(PendingBuild { source: self, bytes: [output.component, stamp.section()].concat(), local_inputs })
    }

    /// Builds a JavaScript plugin. A script may import what is in `plugins/` but in no plugin's folder, so
    /// all of that counts as its input.
    fn build_javascript(&self) -> Result<BuildOutput> {
        let out = tempfile::tempdir()?;
        javascript::build(&self.project, &self.folder, &out.path().join("out.wasm"))?;
        let is_shared = |entry: &walkdir::DirEntry| {
            let is_another_plugin = || {
                entry.depth() == 1
                    && Language::of(entry.path()).is_some()
                    && Some(entry.file_name()) != self.folder.file_name()
            };
            entry.depth() == 0 || !is_hidden(entry) && !is_another_plugin()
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
            let (began, own) = (SystemTime::now(), self.own_digests().unwrap_or_default());
            let output = match language {
                Language::Rust => {
                    let mut inputs = self.changed_inputs(&SourceStamp::of_file(&self.wasm).unwrap_or_default());
                    inputs.extend(own.clone());
                    cargo::build(&self.folder, &self.project.scratch().join("target"), &digest_of_all(&inputs))?
                }
                Language::Python => {
                    BuildOutput { component: python::build(&self.project, &self.folder)?, inputs: Vec::new() }
                }
                Language::JavaScript => self.build_javascript()?,
            };
            self.stamped(output, own, began)
        };
        compile().with_context(|| self.failure())
    }

    /// Returns the words that any error of a build starts with.
    pub(crate) fn failure(&self) -> String {
        format!("cannot build {}", self.folder.display())
    }
}

//! Choosing the files that go into a Python plugin, which its author may give to others.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::{data_files, packages};
use crate::job::folder::JobFolder;
use crate::plugin::{MAX_UNPACKED_BYTES, SectionWriter};
use crate::project::{Language, Project, SETTINGS_FILE};

/// The files under one folder that may be packed.
pub struct Selection {
    base: PathBuf,
    pub files: Vec<PathBuf>,
    /// These data files are left out, since the code does not mention them.
    pub unmentioned: Vec<PathBuf>,
    /// These symbolic links lead out of the project, or to something that is never packed.
    pub refused_links: Vec<PathBuf>,
}

/// Returns whether a file or a folder may hold secrets, or belongs to a tool.
pub fn is_private(path: &Path) -> bool {
    const TOOLS: [&str; 4] = ["__pycache__", "node_modules", "CVS", "_darcs"];
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
        || name == SETTINGS_FILE
        || TOOLS.iter().any(|tool| name == *tool)
        || path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("env"))
}

/// Returns whether a folder is a virtual environment or a job's.
pub fn is_a_tools_folder(folder: &Path) -> bool {
    JobFolder::is_in(folder) || ["pyvenv.cfg", "conda-meta"].iter().any(|marker| folder.join(marker).exists())
}

/// Returns whether a link ends inside `root`, at something that could be packed under its own name.
pub fn stays_inside(link: &Path, root: &Path) -> bool {
    link.canonicalize().is_ok_and(|target| {
        let mut inside = target.ancestors().take_while(|path| *path != root);
        target.starts_with(root) && !inside.any(|path| is_private(path) || is_a_tools_folder(path))
    })
}

impl Selection {
    /// Selects a plugin's own folder, and what is in `plugins/` but belongs to no plugin.
    pub fn of_plugin(project: &Project, folder: &Path) -> Result<Self> {
        let is_another_plugin = |entry: &DirEntry| {
            let path = entry.path();
            entry.depth() == 1
                && path != folder
                && (path.extension() == Some(OsStr::new("wasm")) || Language::of(path).is_some())
        };
        let mut selection = Self::walk(&project.plugins(), &Path::new(".").join(&project.root), is_another_plugin)?;
        // The URL of an index in these may hold a password.
        let requirements: Vec<_> = packages::inputs(&folder.join(packages::REQUIREMENTS))
            .iter()
            .filter_map(|file| file.canonicalize().ok())
            .collect();
        let is_requirements = |file: &Path| file.canonicalize().is_ok_and(|file| requirements.contains(&file));
        selection.files.retain(|file| data_files::is_source(file) || !is_requirements(file));
        selection.unmentioned = data_files::take_unmentioned(&mut selection.files, [folder, &selection.base])?;
        Ok(selection)
    }

    pub fn of_folder(folder: &Path) -> Result<Self> {
        Self::walk(folder, folder, |_| false)
    }

    /// Selects all that an installer has put in a folder. A package may keep its data under a name with a dot.
    pub fn of_packages(folder: &Path) -> Result<Self> {
        let entries = WalkDir::new(folder).sort_by_file_name().into_iter().collect::<Result<Vec<_>, _>>()?;
        let files = entries.into_iter().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path).collect();
        Ok(Self { base: folder.to_owned(), files, unmentioned: Vec::new(), refused_links: Vec::new() })
    }

    fn walk(base: &Path, root: &Path, is_unwanted: impl Fn(&DirEntry) -> bool) -> Result<Self> {
        let root = root.canonicalize().with_context(|| format!("cannot read {}", root.display()))?;
        let (mut files, mut refused_links) = (Vec::new(), Vec::new());
        let is_wanted = |entry: &DirEntry| {
            let path = entry.path();
            let is_a_tools = || entry.file_type().is_dir() && is_a_tools_folder(path);
            if entry.depth() > 0 && (is_private(path) || is_a_tools() || is_unwanted(entry)) {
                return false;
            }
            let is_refused = (entry.depth() == 0 || entry.path_is_symlink()) && !stays_inside(path, &root);
            refused_links.extend(is_refused.then(|| path.to_owned()));
            !is_refused
        };
        for entry in WalkDir::new(base).follow_links(true).into_iter().filter_entry(is_wanted) {
            match entry {
                Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
                // A link that leads nowhere or in a circle holds nothing.
                Err(error) if error.path().is_some_and(Path::is_symlink) => {}
                Err(error) => return Err(error.into()),
            }
        }
        files.sort();
        Ok(Self { base: base.to_owned(), files, unmentioned: Vec::new(), refused_links })
    }

    /// Adds the files to a section, under the folder `prefix`.
    pub fn pack(&self, prefix: &str, section: &mut SectionWriter) -> Result<()> {
        let mut total = 0;
        for file in &self.files {
            let mut add = || {
                total += file.metadata()?.len();
                ensure!(
                    total <= MAX_UNPACKED_BYTES as u64,
                    "a plugin holds at most {} MiB of files; move away those that it does not read",
                    MAX_UNPACKED_BYTES >> 20
                );
                let names: Option<Vec<_>> = file.strip_prefix(&self.base)?.iter().map(OsStr::to_str).collect();
                let path = format!("{prefix}/{}", names.context("its name is not UTF-8")?.join("/"));
                anyhow::Ok(section.add(&path, &std::fs::read(file)?)?)
            };
            add().with_context(|| format!("cannot pack {}", file.display()))?;
        }
        Ok(())
    }
}

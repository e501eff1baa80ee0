//! A project on disk: finding and making one, writing spiders from templates, and building them.
//!
//! Only this module starts other programs.

mod cargo;
mod compiler;
mod javascript;
mod language;
mod python;
mod sdk;
mod source;
mod stamp;
mod template;
pub(crate) mod toolchain;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;
use url::Url;

pub use self::language::Language;
pub(crate) use self::python::scrapy::ScrapySource;
use self::python::scrapy::{CONFIG_FILE, SETTINGS_VARIABLE, never_borrowed};
pub use self::python::{export_interpreter, versions as python_versions};
pub use self::source::PluginSource;
pub use self::template::{NewSpider, TEMPLATES, Template, parse_start_url};
use crate::model::{Grant, needs_grant};
pub use crate::plugin::check_name as check_plugin_name;
use crate::settings::ProjectFile;

const SETTINGS_FILE: &str = "wasmcrawl.toml";

/// A folder that holds a `wasmcrawl.toml` and its plugins, a `scrapy.cfg` and its Python packages, or both.
#[derive(Clone, Debug)]
pub struct Project {
    /// The root is relative to the current folder where it can be, which keeps messages short.
    root: PathBuf,
}

impl Project {
    /// Returns the project that the current folder is in.
    pub fn find() -> Result<Option<Self>> {
        let here = std::env::current_dir().context("cannot read the current folder")?;
        let levels = here
            .ancestors()
            .position(|folder| [SETTINGS_FILE, CONFIG_FILE].iter().any(|name| folder.join(name).is_file()));
        let levels = levels.or_else(|| has_settings_variable().then_some(0));
        Ok(levels.map(|levels| Self { root: std::iter::repeat_n("..", levels).collect() }))
    }

    /// Makes an empty project in a folder that is not one yet.
    pub fn create(root: &Path) -> Result<Self> {
        let project = Self::at(root);
        ensure!(!project.settings_path().exists(), "{} is a project already", root.display());
        std::fs::create_dir_all(project.plugins())
            .with_context(|| format!("cannot make {}", project.plugins().display()))?;
        write_file(&project.settings_path(), include_bytes!("templates/wasmcrawl.toml"))?;
        Ok(project)
    }

    /// Makes a Scrapy project with no spiders, whose package has this name, in a folder that is not a project yet.
    pub fn create_scrapy(root: &Path, name: &str) -> Result<Self> {
        ensure!(!root.join(CONFIG_FILE).exists(), "{} is a Scrapy project already", root.display());
        ensure!(!root.join(name).exists(), "{} exists already; choose another name", root.join(name).display());
        ensure!(never_borrowed().all(|module| module != name), "{name} is a Python module; choose another name");
        template::write_scrapy_project(root, name).map(|()| Self::at(root))
    }

    /// Returns the project whose root is this folder. It reads nothing.
    pub fn at(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    /// Returns the path of `wasmcrawl.toml`.
    pub fn settings_path(&self) -> PathBuf {
        self.root.join(SETTINGS_FILE)
    }

    /// Returns whether the project is a Scrapy project.
    pub fn is_scrapy(&self) -> bool {
        self.root.join(CONFIG_FILE).is_file() || has_settings_variable() && !self.settings_path().exists()
    }

    pub(crate) fn settings(&self) -> Result<ProjectFile> {
        if self.is_scrapy() && !self.settings_path().exists() {
            return Ok(ProjectFile::default());
        }
        ProjectFile::read(&self.settings_path())
    }

    /// Adds a URL's host to a spider's `ALLOW_PRIVATE_HOSTS` if it is a private one, and returns the entry.
    pub fn grant_if_private(&self, spider: &str, url: &Url) -> Result<Option<String>> {
        let Some(grant) = Grant::of(url).filter(|_| needs_grant(url)) else { return Ok(None) };
        let path = self.settings_path();
        if !path.exists() {
            write_file(&path, b"")?;
        }
        write_file(&path, ProjectFile::with_grant(&path, spider, &grant)?.as_bytes())?;
        Ok(Some(grant.to_string()))
    }

    /// Returns the folder that holds the plugins and their sources.
    pub fn plugins(&self) -> PathBuf {
        self.root.join("plugins")
    }

    /// Returns the folder that holds a recording for each spider that has one.
    pub fn checks(&self) -> PathBuf {
        self.root.join("checks")
    }

    /// Returns the scratch folder, which holds only what can be made again.
    pub fn scratch(&self) -> PathBuf {
        self.root.join(".wasmcrawl")
    }

    /// Returns the scratch folder, and makes it if it is missing. It has git ignore itself.
    pub(crate) fn made_scratch(&self) -> Result<PathBuf> {
        write_file(&self.scratch().join(".gitignore"), b"*\n").map(|()| self.scratch())
    }

    /// Returns what is in `plugins/`, in order, less hidden files such as those that macOS adds.
    fn entries(&self) -> Result<Vec<PathBuf>> {
        let entries = match self.plugins().read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.and_then(Iterator::collect::<Result<Vec<_>, _>>),
        };
        let mut entries = entries.with_context(|| format!("cannot read {}", self.plugins().display()))?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let mut paths: Vec<_> = entries.iter().map(|entry| entry.path()).collect();
        paths.sort();
        Ok(paths)
    }

    pub(crate) fn plugin_files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.entries()?.into_iter().filter(|path| path.extension().is_some_and(|suffix| suffix == "wasm")).collect())
    }

    /// Returns the source folders in `plugins/`, in order.
    pub fn sources(&self) -> Result<Vec<PluginSource>> {
        Ok(self.entries()?.into_iter().filter_map(|folder| PluginSource::in_folder(self, folder)).collect())
    }
}

/// Returns whether the environment names a module of settings, which makes any folder a Scrapy project.
fn has_settings_variable() -> bool {
    std::env::var_os(SETTINGS_VARIABLE).is_some_and(|module| !module.is_empty())
}

/// Returns the user's own cache folder for wasmcrawl.
pub fn cache_folder() -> Option<PathBuf> {
    etcetera::choose_base_strategy().ok().map(|folders| folders.cache_dir().join("wasmcrawl"))
}

/// Writes a file whole or not at all. One that would not change is left alone, and with it its time.
fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    let write = || {
        let path = &std::fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        // tempfile's own constructor would leave the file readable by its owner alone.
        let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(content)?;
        file.persist(path).map_err(|failed| failed.error)
    };
    write().map(drop).with_context(|| format!("cannot write {}", path.display()))
}

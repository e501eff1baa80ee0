//! A Scrapy project's source. It is run where it lies, and packed into a `.wasm` file only to travel.
//!
//! Nothing here changes a file of the project's, or runs its code.

mod config;
mod environment;
mod files;
mod requirements;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use serde_json::json;

pub use self::config::{CONFIG_FILE, SETTINGS_VARIABLE};
use self::environment::NamedVariables;
use self::files::{GuestPaths, ProjectFiles};
use super::{interpreter, packages};
use crate::plugin::Attachment;
use crate::project::Project;

/// A project's files as they were when it was read, with the variables that they name.
pub struct ScrapySource {
    /// This is the project's `scrapy.cfg`, or the one file that holds its spider.
    pub path: PathBuf,
    project: Project,
    paths: GuestPaths,
    files: ProjectFiles,
    settings_module: Option<String>,
    variables: NamedVariables,
}

impl ScrapySource {
    pub fn read(project: &Project) -> Result<Self> {
        let path = project.root.join(CONFIG_FILE);
        let root = Path::new(".").join(&project.root).canonicalize().context("cannot read the project's folder")?;
        let files = ProjectFiles::under(&root)?;
        Ok(Self {
            settings_module: config::settings_module(&path)?,
            variables: NamedVariables::of(&root, &files),
            paths: GuestPaths::of(root),
            project: project.clone(),
            path,
            files,
        })
    }

    /// Returns the variables of the environment that the source names.
    pub fn environment(&self) -> BTreeMap<String, String> {
        self.variables.environment.clone()
    }

    /// Returns the values that the project is shown in `.env` files.
    pub fn dotenv_values(&self) -> Vec<String> {
        self.variables.dotenv_values.clone()
    }

    /// Returns the interpreter, followed by the project's packages.
    pub fn interpreter(&self) -> Result<Vec<u8>> {
        let mut plugin = interpreter::cached()?;
        if let Some(requirements) = requirements::file(&self.project, &self.paths.root)? {
            plugin.extend(packages::section(&requirements, &self.project.made_scratch()?.join("scrapy-packages"))?);
        }
        Ok(plugin)
    }

    /// Returns all that the project is shown beside its interpreter and packages, by path.
    pub fn attachments(&self) -> Result<Vec<(String, Attachment)>> {
        let here =
            std::env::current_dir().and_then(|here| here.canonicalize()).context("cannot read the current folder")?;
        let [root, here] = [&self.paths.root, &here].map(|path| self.paths.of_file(path).unwrap_or_default());
        let layout = json!({"root": format!("/{root}"), "real_root": self.paths.root.to_string_lossy(), "settings": self.settings_module});
        let own = [
            ("scrapy.json".into(), Attachment::Source(layout.to_string().into())),
            ("entry".into(), Attachment::Source(format!("/{here}").into())),
            (root, Attachment::Folder),
            (here, Attachment::Folder),
        ];
        let ProjectFiles { sources, data, folders, .. } = &self.files;
        let sources = sources.iter().map(|(path, text)| (path, Attachment::Source(text.clone())));
        let data = data.iter().map(|path| (path, Attachment::OnDisk(path.clone())));
        let folders = folders.iter().map(|path| (path, Attachment::Folder));
        let dotenv = self
            .variables
            .dotenv_files
            .iter()
            .map(|(path, text)| (path, Attachment::Secret(Bytes::from(text.clone()))));
        let files = sources.chain(data).chain(folders).chain(dotenv);
        Ok(own.into_iter().chain(files.filter_map(|(path, file)| Some((self.paths.of_file(path)?, file)))).collect())
    }

    /// Returns the files that these values name, such as the `list.txt` of `-a urls=list.txt`.
    pub fn files_named<'a>(&self, values: impl IntoIterator<Item = &'a String>) -> Vec<(String, Attachment)> {
        let named = |value: &String| {
            let path = Some(Path::new(value)).filter(|path| path.is_file())?;
            Some((self.paths.of_file(&files::lexical(path)?)?, Attachment::OnDisk(path.canonicalize().ok()?)))
        };
        values.into_iter().filter_map(named).collect()
    }

    /// Returns the paths, as the project sees them, of the sources that assign this name to a `name`.
    pub fn sources_declaring(&self, name: &str) -> Vec<String> {
        let pattern = format!(r#"(?-u:\b)name[ \t]*(:[^=\n]*)?=[ \t\r\n(]*["']{}["']"#, regex::escape(name));
        let Ok(pattern) = regex::bytes::Regex::new(&pattern) else { return Vec::new() };
        let word = memchr::memmem::Finder::new(name);
        let found = self.files.sources.iter().filter(|(_, text)| word.find(text).is_some() && pattern.is_match(text));
        found.filter_map(|(path, _)| Some(format!("/{}", self.paths.of_file(path)?))).collect()
    }
}

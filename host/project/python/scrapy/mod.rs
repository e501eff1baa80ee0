//! A Scrapy project's source. It is run where it lies, and packed into a `.wasm` file only to travel.
//!
//! Nothing here changes a file of the project's, or runs its code.

mod borrowing;
mod config;
mod environment;
mod files;
mod imports;
mod mentions;
mod packing;
mod requirements;
mod time_zone;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use serde_json::json;

use self::borrowing::Borrower;
pub use self::config::{CONFIG_FILE, SETTINGS_VARIABLE};
use self::environment::NamedVariables;
use self::files::{GuestPaths, ProjectFiles};
use self::imports::OutsideImports;
pub use self::imports::never_borrowed;
use super::selection::stays_inside;
use super::{interpreter, packages};
use crate::context::Log;
use crate::plugin::{Attachment, split_sections};
use crate::project::Project;
use crate::project::stamp::{SourceStamp, digest_of_all};

/// A project's files as they were when it was read, with the variables that they name.
pub struct ScrapySource {
    /// This is the project's `scrapy.cfg`, or the one file that holds its spider.
    pub path: PathBuf,
    project: Project,
    paths: GuestPaths,
    files: ProjectFiles,
    settings_module: Option<String>,
    /// This file holds the spider, which `SPIDER_MODULES` need not lead to.
    script: Option<PathBuf>,
    variables: NamedVariables,
}

impl ScrapySource {
    pub fn read(project: &Project) -> Result<Self> {
        let root = Path::new(".").join(&project.root).canonicalize().context("cannot read the project's folder")?;
        let (path, files) = (project.root.join(CONFIG_FILE), ProjectFiles::under(&root)?);
        Ok(Self {
            settings_module: config::settings_module(&path)?,
            variables: NamedVariables::of(&root, &files),
            paths: GuestPaths::of(root),
            project: project.clone(),
            script: None,
            path,
            files,
        })
    }

    /// Returns a source with no files, in the current folder.
    pub fn empty(project: Option<&Project>) -> Result<Self> {
        Ok(Self {
            path: CONFIG_FILE.into(),
            project: project.cloned().unwrap_or_else(|| Project::at(Path::new(""))),
            paths: GuestPaths::of(current_folder()?),
            files: ProjectFiles::default(),
            settings_module: None,
            script: None,
            variables: NamedVariables::default(),
        })
    }

    /// Reads a file that holds a spider. It has the settings and the files of the Scrapy project, if there is one.
    pub fn of_script(path: &Path, project: Option<&Project>) -> Result<Self> {
        let script = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
        let (folder, here) = (script.parent().unwrap_or(&script), current_folder()?);
        let mut source = match project {
            Some(project) if project.is_scrapy() => Self::read(project)?,
            project => Self { paths: GuestPaths::of(folder.into()), ..Self::empty(project)? },
        };
        let mut folders = vec![folder, &here];
        folders.dedup();
        source.files.add_script(&script, &folders)?;
        let variables = NamedVariables::of(&source.paths.root, &source.files);
        Ok(Self { path: path.into(), script: Some(script), variables, ..source })
    }

    /// Returns the variables of the environment that the source names.
    pub fn environment(&self) -> BTreeMap<String, String> {
        self.variables.environment.clone()
    }

    /// Returns the values that the project is shown in `.env` files.
    pub fn dotenv_values(&self) -> Vec<String> {
        self.variables.dotenv_values.clone()
    }

    /// Returns the interpreter, followed by the project's packages. Where they cannot be made, as in a container with no
    /// Python, they are taken from the project's `.wasm` file. Its own copy of the source is never used.
    pub fn interpreter(&self) -> Result<Vec<u8>> {
        self.interpreter_for(self.files.sources.iter(), Borrower::Source).or_else(|error| {
            let path = self.built_path();
            match SourceStamp::of_file(&path) {
                None => return Err(error),
                Some(stamp) if stamp != self.stamp() => {
                    let cause = "was built with other requirements or another wasmcrawl";
                    return Err(error.context(format!("{} {cause}, and nothing can be built here", path.display())));
                }
                Some(_) => {}
            }
            Log::general().info(format_args!("Using the Python and the packages in {}", path.display()));
            let mut built = std::fs::read(&path)?;
            let (_, sections) = split_sections(&built).map_err(anyhow::Error::msg)?;
            let [.., packages, _source] = sections[..] else { return Err(error) };
            built.truncate(packages.as_ptr_range().end.addr() - built.as_ptr().addr());
            Ok(built)
        })
    }

    /// Returns where `build` puts the project's `.wasm` file unless it is told otherwise.
    fn built_path(&self) -> PathBuf {
        self.project.root.join(self.name()).with_added_extension("wasm")
    }

    /// Returns the stamp of all that the interpreter and the packages are made from.
    fn stamp(&self) -> SourceStamp {
        let mut inputs = requirements::digests(&self.paths.root);
        inputs.insert(String::new(), interpreter::key());
        SourceStamp { own: digest_of_all(&inputs), ..SourceStamp::default() }
    }

    fn interpreter_for<'a>(
        &self,
        sources: impl Iterator<Item = &'a (PathBuf, Bytes)>,
        borrower: Borrower,
    ) -> Result<Vec<u8>> {
        let mut plugin = interpreter::cached()?;
        if self.files.sources.is_empty() {
            return Ok(plugin);
        }
        let imports = OutsideImports::of(self, sources);
        let unlisted = imports.scrapys_dependencies();
        let requirements = requirements::file(&self.project, &self.paths.root)?;
        if requirements.is_some() || !unlisted.is_empty() {
            let kept = self.project.made_scratch()?.join("scrapy-packages");
            let owner = packages::RequirementsOwner::ScrapyProject { unlisted: &unlisted };
            let requirements = requirements.unwrap_or_else(|| self.paths.root.join(packages::REQUIREMENTS));
            plugin.extend(packages::section(&requirements, &kept, owner)?);
        }
        match borrowing::section(&imports, &plugin, &self.paths.root, borrower) {
            Ok(borrowed) => plugin.extend(borrowed),
            // The imports may be optional, or be those of other spiders.
            Err(error) => Log::general().warn(format_args!("no package can be taken from your Python: {error:#}")),
        }
        Ok(plugin)
    }

    /// Returns all that the project is shown beside its interpreter and packages, by path.
    pub fn attachments(&self) -> Result<Vec<(String, Attachment)>> {
        let here = current_folder()?;
        let [root, here] = [&self.paths.root, &here].map(|path| self.paths.of_file(path).unwrap_or_default());
        let layout = json!({
            "root": format!("/{root}"),
            "real_root": self.paths.root.to_string_lossy(),
            "settings": self.settings_module,
            "script": self.script.as_ref().and_then(|script| Some(format!("/{}", self.paths.of_file(script)?))),
        });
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
        let files = files.filter_map(|(path, file)| Some((self.paths.of_file(path)?, file)));
        Ok(own.into_iter().chain(files).chain(time_zone::local_zone()).chain(time_zone::system_zones()).collect())
    }

    /// Returns the files that these values name, such as the `list.txt` of `-a urls=list.txt`.
    ///
    /// `path` is that of the source whose tree they are for. Only files in its folder or the current one are shown.
    pub fn files_named<'a>(path: &Path, values: impl IntoIterator<Item = &'a String>) -> Vec<(String, Attachment)> {
        let named = |value: &String| {
            let file = Some(Path::new(value)).filter(|file| file.is_file())?;
            let paths = GuestPaths::of(files::lexical(path)?.parent()?.into());
            [&paths.root, &current_folder().ok()?].into_iter().find(|folder| stays_inside(file, folder))?;
            Some((paths.of_file(&files::lexical(file)?)?, Attachment::OnDisk(file.canonicalize().ok()?)))
        };
        values.into_iter().filter_map(named).collect()
    }

    /// Returns the folder of a package, if the project has it.
    pub fn package_folder(&self, package: &str) -> Option<PathBuf> {
        let inside = package.replace('.', "/");
        ["", "src"]
            .map(|top| self.project.root.join(top).join(&inside))
            .into_iter()
            .find(|folder| Path::new(".").join(folder).is_dir())
    }

    /// Returns the file of a module or a package, if the project has it.
    pub fn module_file(&self, module: &str) -> Option<PathBuf> {
        let (package, name) = module.rsplit_once('.').unwrap_or(("", module));
        let folder = self.package_folder(package)?;
        [format!("{name}/__init__.py"), format!("{name}.py")]
            .map(|file| folder.join(file))
            .into_iter()
            .find(|file| file.is_file())
    }

    /// Returns the names that a module's classes seem to give their spiders.
    pub fn names_in(&self, module: &str) -> Vec<String> {
        let file = format!("{}.py", module.replace('.', "/"));
        let sources = self.files.sources.iter().filter(|(path, _)| path.ends_with(&file));
        let Ok(pattern) = regex::bytes::Regex::new(r#"(?m)^    name *(?::[^=\n]*)?= *["']([^"'\n]+)"#) else {
            return Vec::new();
        };
        sources
            .flat_map(|(_, text)| pattern.captures_iter(text))
            .map(|found| String::from_utf8_lossy(&found[1]).into())
            .collect()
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

fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().and_then(|here| here.canonicalize()).context("cannot read the current folder")
}

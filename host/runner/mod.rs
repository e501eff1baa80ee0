//! Running a project's spiders: finding them, running several at once, and resuming, testing and inspecting them.
//!
//! A [`Runner`] does for a program what the `wasmcrawl` command does, and the command uses nothing else. It installs
//! no logger or signal handler, and prints nothing. A compiler that it starts may write to standard error.
//!
//! ```no_run
//! use wasmcrawl::Resume;
//! use wasmcrawl::project::Project;
//! use wasmcrawl::runner::{CrawlOptions, Runner};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let runner = Runner::new(Project::find()?, &[("JOBDIR", "jobs/%(name)s"), ("FEEDS", "%(name)s.jsonl")])?;
//! let spiders = [runner.spider("shop").await?, runner.spider("news").await?];
//! let mut options = CrawlOptions::default();
//! options.resume = Resume::RetryFailed;
//! for report in runner.group(&spiders, &options)?.run().await {
//!     println!("{} items", report?.stats.items());
//! }
//! # Ok(())
//! # }
//! ```

mod check;
mod contracts;
mod crawl;
mod doctor;
mod fetch;
mod group;
mod job;
mod launch;
mod loaded_plugin;
mod parse;
mod python_shell;
mod scrape;
mod scrapy;
mod scrapy_build;
mod scrapy_doctor;
mod spider_loader;
mod summary;
mod url_list;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use serde_json::{Map, Value};

pub use self::contracts::{ContractOptions, ContractOutcome, TestedSpider};
pub use self::crawl::{CrawlOptions, FinishedCrawl, PreparedCrawl};
pub use self::doctor::{Diagnosis, diagnose_tools};
pub use self::fetch::{FetchOptions, response_from_file};
pub use self::group::CrawlGroup;
pub use self::job::{JobStatus, LocalJob, SharedJob, WorkerStatus};
pub use self::launch::{DEFAULT_SPIDER, check_feed_name};
pub use self::loaded_plugin::{DeclaredArgument, DeclaredRule, LoadedPlugin, PluginDeclarations};
pub use self::parse::{CallbackOutput, ParseOptions};
pub use self::python_shell::{PythonShellOptions, ShellPage, ShellTurn};
pub use self::scrape::{SCRAPE_SPIDER, ScrapeOptions};
use self::scrapy::OwnProject;
pub use self::scrapy_build::BuiltProject;
pub use self::summary::CrawlSummary;
pub use self::url_list::{UrlListFormat, read_url_column, read_url_list};
use crate::context::Log;
pub use crate::model::{FailedRequest, has_scheme, looks_like_url, parse_typed_url};
use crate::plugin::Loader;
pub use crate::plugin::UnknownSpider;
use crate::project::{self, Project};
pub use crate::record::{Difference, OnDifference, Replay, SavedFailure};
use crate::secrets::SecretArgument;
use crate::settings::{
    self, Layer, ProjectFile, Resolved, SettingValue, SettingVariables, Settings, Source, VARIABLE_PREFIX,
};

/// A mistake in what the caller asked for that shows before a crawl is planned, such as an unknown setting.
///
/// `error.is::<UsageError>()` tells it from other errors. The command line exits with 2 for it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// These settings have another form or meaning in Scrapy, so the operator's own Scrapy project translates them.
const TRANSLATED: [&str; 13] = [
    "ITEM_PIPELINES",
    "DOWNLOADER_MIDDLEWARES",
    "SPIDER_MIDDLEWARES",
    "EXTENSIONS",
    "FEEDS",
    "FEED_EXPORT_FIELDS",
    "FEED_EXPORT_ENCODING",
    "FILES_STORE",
    "IMAGES_STORE",
    "DEFAULT_REQUEST_HEADERS",
    "HTTPCACHE_DIR",
    "HTTPAUTH_USER",
    "HTTPAUTH_PASS",
];

fn values(pairs: &[(String, String)]) -> impl Iterator<Item = (String, Value)> {
    pairs.iter().map(|(name, value)| (name.clone(), Value::from(&**value)))
}

fn is_untranslated((name, _): &(String, Value)) -> bool {
    !TRANSLATED.contains(&name.as_str())
}

fn check_variables(values: impl Iterator<Item = (String, Value)>) -> Result<(), String> {
    Layer::new(Source::Environment, values).map(drop).map_err(|problem| format!("{VARIABLE_PREFIX}{problem}"))
}

/// An open project, with the settings that the caller has put over the project's own.
pub struct Runner {
    project: Option<Project>,
    file: ProjectFile,
    /// These are the overrides as they were given. A Scrapy project takes any name.
    given: Vec<(String, String)>,
    variables: SettingVariables,
    /// These are the variables and the overrides that the host can read without a Scrapy project's help.
    overrides: [Layer; 2],
    /// These are the feeds that `-o` and `-O` name.
    outputs: Map<String, Value>,
    /// These are all variables and overrides that are the host's settings, and the feeds.
    plain_overrides: [Layer; 2],
    /// This is what is wrong with the overrides or the feeds, for a spider that is not a Scrapy project's.
    refusal: Option<String>,
    own_project: OnceLock<OwnProject>,
    loader: Arc<Loader>,
    secrets: Vec<SecretArgument>,
}

impl Runner {
    /// Reads a project's `wasmcrawl.toml`, and the `WASMCRAWL_*` variables. The overrides are names and values, as `-s` takes them.
    ///
    /// Without a project, only the spiders in `.wasm` files can be found.
    pub fn new(project: Option<Project>, overrides: &[(&str, &str)]) -> Result<Self> {
        let runner = Self::with_outputs(project, overrides, Map::new())?;
        if !runner.is_scrapy() {
            runner.check_overrides()?;
        }
        Ok(runner)
    }

    /// Opens a project with feeds as `-o` gives them: a table of options for each name.
    ///
    /// An override that only a Scrapy project would take is refused when another spider is given it.
    pub fn with_outputs(
        project: Option<Project>,
        overrides: &[(&str, &str)],
        outputs: Map<String, Value>,
    ) -> Result<Self> {
        let given: Vec<_> = overrides.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let variables = SettingVariables::among(std::env::vars_os()).map_err(UsageError)?;
        let sources = [(Source::Environment, &variables.known), (Source::CommandLine, &given)];
        let feeds = (!outputs.is_empty()).then(|| ("FEEDS".to_owned(), outputs.clone().into()));
        let refusal = outputs
            .keys()
            .try_for_each(|name| check_feed_name(name).map(drop).map_err(|error| error.0))
            .and_then(|()| Layer::new(Source::CommandLine, values(&given).chain(feeds.clone())))
            .and_then(|_| check_variables(values(&variables.known)))
            .err()
            .or_else(|| variables.problems().0.pop());
        check_variables(values(&variables.known).filter(is_untranslated)).map_err(UsageError)?;
        let plain_overrides = sources.map(|(source, pairs)| {
            Layer::of_valid(source, values(pairs).chain(feeds.clone().filter(|_| source == Source::CommandLine)))
        });
        let overrides = sources.map(|(source, pairs)| Layer::of_valid(source, values(pairs).filter(is_untranslated)));
        let file = project.as_ref().map(Project::settings).transpose()?.unwrap_or_default();
        let settings = Resolved::new(file.layers(None).chain(&overrides)).settings();
        let loader = Arc::new(Loader::new(&settings, project::cache_folder()));
        Ok(Self {
            project,
            file,
            given,
            variables,
            overrides,
            outputs,
            plain_overrides,
            refusal,
            own_project: OnceLock::new(),
            loader,
            secrets: Vec::new(),
        })
    }

    /// Has every crawl send these secrets' values in place of their tokens, which the caller gives as arguments.
    #[must_use]
    pub fn with_secrets(self, secrets: Vec<SecretArgument>) -> Self {
        Self { secrets, ..self }
    }

    /// Refuses overrides and feeds that only a Scrapy project would take.
    pub fn check_overrides(&self) -> Result<(), UsageError> {
        self.refusal.clone().map_or(Ok(()), |problem| Err(UsageError(problem)))
    }

    /// Says of each `WASMCRAWL_*` variable that nothing reads why that is. A Scrapy project's code may read any.
    pub fn unread_variables(&self) -> Vec<String> {
        if self.is_scrapy() { Vec::new() } else { self.variables.problems().1 }
    }

    /// Returns the variables and then the overrides, as the operator's own Scrapy project is given them.
    fn projects_overrides(&self) -> Vec<(String, String)> {
        [&self.variables.unknown[..], &self.variables.known, &self.given].concat()
    }

    /// Refuses a bad value for one of wasmcrawl's settings. A Scrapy project in a file is not shown those, so it cannot.
    fn check_hosts_overrides(&self) -> Result<(), UsageError> {
        for (name, value) in self.given.iter().filter(|(name, _)| !TRANSLATED.contains(&name.as_str())) {
            match settings::position(name) {
                Ok(_) => {
                    drop(Layer::new(Source::CommandLine, [(name.clone(), value.as_str().into())]).map_err(UsageError)?)
                }
                Err(problem) => Log::general().warn(format_args!("{problem}; only the project's own code can read it")),
            }
        }
        Ok(())
    }

    /// Returns the project, or an error that says how to make one.
    pub fn project(&self) -> Result<&Project> {
        self.project.as_ref().context(
            "no wasmcrawl.toml or scrapy.cfg is in this folder or above it; `wasmcrawl genspider` starts a project, \
             and `wasmcrawl scrape URL` needs none",
        )
    }

    /// Returns the settings that a spider would run with, or those of the project as a whole.
    pub fn settings(&self, spider: Option<&LoadedPlugin>) -> Settings {
        self.resolve(spider).settings()
    }

    /// Returns the value and the source of every setting, in the order of [`settings::TABLE`].
    pub fn setting_values(&self, spider: Option<&LoadedPlugin>) -> Vec<SettingValue> {
        let mut values = self.resolve(spider).values;
        // A Scrapy project cannot tell a variable from an override.
        for value in values.iter_mut().filter(|value| value.source == Source::ScrapyCommandLine) {
            let has = |pairs: &[(String, String)]| pairs.iter().any(|(name, _)| *name == value.setting.name);
            if has(&self.variables.known) && !has(&self.given) {
                value.source = Source::Environment;
            }
        }
        values
    }

    /// Returns the value and the source of one setting.
    pub fn setting_value(&self, spider: Option<&LoadedPlugin>, name: &str) -> Result<SettingValue, UsageError> {
        Ok(self.setting_values(spider).swap_remove(settings::position(name).map_err(UsageError)?))
    }

    fn resolve(&self, spider: Option<&LoadedPlugin>) -> Resolved {
        Resolved::new(
            self.operators_layers(spider).chain(spider.into_iter().flat_map(|spider| &spider.0.manifest.layers)),
        )
    }

    /// Returns the operator's own settings, for the project or for one spider.
    ///
    /// Any file can claim any name, so only one in `plugins/` gets what `[spiders.NAME]` grants.
    fn operators_layers(&self, spider: Option<&LoadedPlugin>) -> impl Iterator<Item = &Layer> {
        let name = spider.filter(|spider| self.is_in_project(spider)).map(LoadedPlugin::name);
        let overrides = match spider {
            Some(spider) if spider.0.manifest.is_trusted => &self.overrides,
            Some(_) | None => &self.plain_overrides,
        };
        self.file.layers(name).chain(overrides)
    }

    fn layers_for_name(&self, name: Option<&str>) -> impl Iterator<Item = &Layer> {
        self.file.layers(name).chain(&self.overrides)
    }

    /// Returns whether the plugin's file is in `plugins/`, or it is the project's own source.
    fn is_in_project(&self, plugin: &LoadedPlugin) -> bool {
        if plugin.0.manifest.is_trusted {
            return true;
        }
        let folder = || std::path::absolute(plugin.path()).ok()?.parent()?.canonicalize().ok();
        self.project
            .as_ref()
            .and_then(|project| project.plugins().canonicalize().ok())
            .is_some_and(|own| folder() == Some(own))
    }

    /// Returns the project's scratch folder, or one in the current folder.
    fn scratch(&self) -> PathBuf {
        self.project.clone().unwrap_or_else(|| Project::at(Path::new(""))).scratch()
    }
}

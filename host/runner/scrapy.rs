//! Finding and starting the spiders of a Scrapy project, from the operator's own source or from a `.wasm` file.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use url::Url;

use super::spider_loader::warn_of;
use super::{CrawlOptions, LoadedPlugin, Runner, UsageError};
use crate::context::Log;
use crate::plugin::{NativeLaunch, Plugin, ScrapyLaunch, ScrapyProject, ScrapySession, SpiderInputs, SpiderListing};
use crate::project::ScrapySource;
use crate::settings::{self, Layer, SetBy, TABLE};
use crate::suggest::did_you_mean;
use crate::text::counted;

/// The operator's own project.
pub(super) struct OwnProject {
    pub source: ScrapySource,
    pub project: ScrapyProject,
}

impl Runner {
    /// Returns whether the project is a Scrapy project.
    pub fn is_scrapy(&self) -> bool {
        self.project.as_ref().is_some_and(|project| project.is_scrapy())
    }

    fn launch(&self) -> ScrapyLaunch {
        let host_names = TABLE.iter().map(|row| row.name.as_str()).collect();
        let log_level = self.settings(None).log_level.as_str();
        ScrapyLaunch { overrides: self.given.clone(), host_names, log_level, ..ScrapyLaunch::default() }
    }

    /// Returns the operator's own Scrapy project, which is read once.
    pub(super) fn own_project(&self) -> Result<&OwnProject> {
        if let Some(own) = self.own_project.get() {
            return Ok(own);
        }
        let source = ScrapySource::read(self.project()?)?;
        let launch = ScrapyLaunch {
            is_trusted: true,
            environment: source.environment(),
            other_secrets: source.dotenv_values(),
            outputs: self.outputs.clone(),
            ..self.launch()
        };
        let files = [source.attachments()?, source.files_named(self.given.iter().map(|(_, value)| value))].concat();
        let project = self.loader.scrapy_source(&source.path, &source.interpreter()?, &files, launch)?;
        Ok(self.own_project.get_or_init(|| OwnProject { source, project }))
    }

    /// Starts an instance of the operator's own project. `name` is that of the spider that it is for.
    pub(super) async fn own_session(&self, name: Option<&str>) -> Result<ScrapySession> {
        self.own_project()?.project.start(self.layers_for_name(name).cloned().collect()).await
    }

    /// Returns all the spiders of the operator's own project. If they must be imported, that is done in `session`.
    pub(super) async fn own_listing(&self, session: &mut Option<ScrapySession>) -> Result<SpiderListing> {
        let project = &self.own_project()?.project;
        if let Some(listing) = project.cached_listing() {
            return Ok(listing);
        }
        let session = match session {
            Some(session) => session,
            None => session.insert(self.own_session(None).await?),
        };
        session.list(None).await.inspect(|listing| project.keep_listing(listing))
    }

    /// Returns the project's spiders as an index holds them, and logs each module that is broken.
    pub(super) async fn own_spiders(&self) -> Result<Vec<Plugin>> {
        if !self.is_scrapy() {
            return Ok(Vec::new());
        }
        let listing = self.own_listing(&mut None).await?;
        listing.broken.iter().for_each(|broken| warn_of(&broken.error()));
        listing.duplicates().iter().for_each(|(_, problem)| Log::general().warn(format_args!("{problem}")));
        let project = &self.own_project()?.project;
        Ok(listing.distinct().map(|listed| project.indexed(listed)).collect())
    }

    /// Returns the spider of this name in the operator's own project. It imports as few modules as it can.
    pub(super) async fn own_spider(&self, name: &str, search: SpiderSearch) -> Result<Option<LoadedPlugin>> {
        let files = self.own_project()?.source.sources_declaring(name);
        if files.is_empty() && search == SpiderSearch::Declared {
            return Ok(None);
        }
        let mut session = self.own_session(Some(name)).await?;
        let mut listing = session.list(Some(&files)).await?;
        if let (None, Some(broken)) = (listing.get(name), listing.broken.first()) {
            return Err(broken.error());
        }
        let mut session = Some(session);
        if listing.get(name).is_none() && search == SpiderSearch::Everywhere {
            listing = self.own_listing(&mut session).await?;
        }
        let (Some(listed), Some(session)) = (listing.get(name), session) else {
            return if search == SpiderSearch::Declared { Ok(None) } else { Err(not_found(name, &listing)) };
        };
        for (_, problem) in listing.duplicates().iter().filter(|(twin, _)| *twin == name) {
            Log::general().warn(format_args!("{problem}"));
        }
        session.select(listed).await.map(|spider| Some(LoadedPlugin(spider)))
    }

    /// Returns a plugin from an index. A Scrapy spider is imported now, which shows its settings.
    pub(super) async fn selected(&self, plugin: &Plugin) -> Result<LoadedPlugin> {
        let indexed = LoadedPlugin(plugin.clone());
        let Some(listed) = &plugin.listed else { return Ok(indexed) };
        let session = if plugin.manifest.is_trusted {
            self.own_session(Some(&listed.name)).await?
        } else {
            // The operator's own settings may hold passwords.
            let is_for_spiders =
                |name: &str| settings::position(name).ok().is_none_or(|row| TABLE[row].set_by != SetBy::Operator);
            let mut launch = self.launch();
            launch.overrides.retain(|(name, _)| is_for_spiders(name) && !name.contains('.'));
            self.loader.scrapy_file(plugin, launch)?.start(self.operators(&indexed)).await?
        };
        session.select(listed).await.map(LoadedPlugin)
    }

    fn operators(&self, spider: &LoadedPlugin) -> Vec<Layer> {
        self.operators_layers(Some(spider)).cloned().collect()
    }

    /// Returns the session of a Scrapy spider, which takes over its instance.
    pub(super) fn session_of(&self, spider: &LoadedPlugin) -> Result<ScrapySession> {
        ScrapySession::of_spider(&spider.0, self.operators(spider)).context("it is not a Scrapy spider")
    }

    /// Runs a Scrapy spider's `from_crawler` and `__init__`, and returns it with its final settings and domains.
    ///
    /// A crawl does this itself, and does not repeat it for the same arguments and URLs. Any other spider is returned
    /// as it is.
    pub async fn instantiate(
        &self,
        spider: &LoadedPlugin,
        arguments: &[(String, String)],
        urls: impl IntoIterator<Item = &Url>,
    ) -> Result<LoadedPlugin> {
        let without_credentials = |url: &Url| {
            let mut url = url.clone();
            _ = (url.set_username(""), url.set_password(None));
            url.to_string()
        };
        self.instantiate_at(spider, arguments, urls.into_iter().map(without_credentials).collect(), None).await
    }

    /// Does what [`Runner::instantiate`] does, for a crawl with these options and arguments.
    pub async fn instantiate_for(
        &self,
        spider: &LoadedPlugin,
        arguments: &[(String, String)],
        options: &CrawlOptions,
    ) -> Result<LoadedPlugin> {
        let mut spider = spider.clone();
        if options.native_pipelines && !spider.0.has_native_pipelines() {
            let name = spider.name().to_owned();
            if !spider.is_scrapy() || !spider.0.manifest.is_trusted {
                Err(UsageError(format!(
                    "--native-pipelines is only for the source of a Scrapy project in its own folder, which {name} is not"
                )))?;
            }
            if options.record {
                Err(UsageError(
                    "a recording runs in the sandbox alone, so --record rules out --native-pipelines".into(),
                ))?;
            }
            let path = Path::new(".").join(&self.own_project()?.source.path).canonicalize()?;
            let launch = NativeLaunch {
                spider: name,
                folder: path.parent().context("the project has no folder")?.into(),
                file: path.extension().is_some_and(|suffix| suffix == "py").then_some(path),
                settings: self.given.clone(),
            };
            spider.0 = spider.0.with_native_pipelines(launch);
        }
        self.instantiate(&spider, arguments, options.urls()).await
    }

    pub(super) async fn instantiate_at(
        &self,
        spider: &LoadedPlugin,
        arguments: &[(String, String)],
        start_urls: Vec<String>,
        time: Option<u64>,
    ) -> Result<LoadedPlugin> {
        if !spider.is_scrapy() {
            return Ok(spider.clone());
        }
        let mut inputs = SpiderInputs {
            arguments: arguments.iter().cloned().collect(),
            start_urls,
            time,
            files: Vec::new(),
            has_native_pipelines: spider.0.has_native_pipelines(),
        };
        if spider.0.manifest.is_trusted {
            inputs.files = self.own_project()?.source.files_named(inputs.arguments.values());
        }
        self.session_of(spider)?.create(&spider.0, inputs).await.map(LoadedPlugin)
    }
}

/// How far to look for a spider's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SpiderSearch {
    /// Only the modules whose source assigns the name are imported.
    Declared,
    /// All modules are imported if those do not have it.
    Everywhere,
}

fn not_found(name: &str, listing: &SpiderListing) -> anyhow::Error {
    // A module is often named as its spider is.
    if let Some(broken) = listing.broken.iter().find(|broken| broken.module.rsplit('.').next() == Some(name)) {
        return broken.error();
    }
    let hint = match did_you_mean(name, listing.spiders.iter().map(|spider| spider.name.as_str())) {
        _ if !listing.broken.is_empty() => {
            format!(
                "; {} cannot be imported, and `wasmcrawl list` says why",
                counted(listing.broken.len() as u64, "module")
            )
        }
        hint if hint.is_empty() => "; `wasmcrawl list` shows those that exist".into(),
        hint => hint,
    };
    anyhow!("there is no spider named {name:?}{hint}")
}

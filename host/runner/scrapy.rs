//! Finding and starting the spiders of a Scrapy project, from the operator's own source or from a `.wasm` file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use url::Url;

use super::launch::without_credentials;
use super::spider_loader::warn_of;
use super::{CrawlOptions, DEFAULT_SPIDER, LoadedPlugin, Runner, UnknownSpider, UsageError};
use crate::context::Log;
use crate::plugin::{
    ListedSpider, NativeLaunch, Plugin, ScrapyLaunch, ScrapyProject, ScrapySession, SpiderInputs, SpiderListing,
};
use crate::project::ScrapySource;
use crate::settings::{self, Layer, SetBy, Settings, Source, TABLE};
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
        ScrapyLaunch { overrides: self.projects_overrides(), host_names, log_level, ..ScrapyLaunch::default() }
    }

    /// Returns what a project with only a spider's rights is told. The operator's own settings may hold passwords.
    pub(super) fn spiders_launch(&self) -> ScrapyLaunch {
        let is_operators = |name: &str| settings::position(name).is_ok_and(|row| TABLE[row].set_by == SetBy::Operator);
        let mut launch = ScrapyLaunch { overrides: [&self.variables.known[..], &self.given].concat(), ..self.launch() };
        let is_credential = |name: &str| ["AWS_", "FTP_", "GCS_", "MAIL_"].iter().any(|start| name.starts_with(start));
        launch.overrides.retain(|(name, _)| !is_operators(name) && !is_credential(name) && !name.contains('.'));
        launch
    }

    /// Returns the operator's own Scrapy project, which is read once.
    pub(super) fn own_project(&self) -> Result<&OwnProject> {
        if let Some(own) = self.own_project.get() {
            return Ok(own);
        }
        let own = self.open_source(ScrapySource::read(self.project()?)?)?;
        Ok(self.own_project.get_or_init(|| own))
    }

    fn open_source(&self, source: ScrapySource) -> Result<OwnProject> {
        let launch = ScrapyLaunch {
            is_trusted: true,
            environment: source.environment(),
            other_secrets: source.dotenv_values(),
            outputs: self.outputs.clone(),
            ..self.launch()
        };
        let mut files = source.attachments()?;
        files.extend(ScrapySource::files_named(&source.path, self.projects_overrides().iter().map(|(_, value)| value)));
        let project = self.loader.scrapy_source(&source.path, &source.interpreter()?, &files, launch)?;
        Ok(OwnProject { source, project })
    }

    /// Returns the Scrapy spider in a Python file. Of several, it is the last.
    pub(super) async fn spider_in_script(&self, path: &Path) -> Result<LoadedPlugin> {
        let own = self.open_source(ScrapySource::of_script(path, self.project.as_ref())?)?;
        let mut session = own.project.start(self.layers_for_name(None).cloned().collect()).await?;
        let listing = session.list(None).await?;
        listing.broken.first().map_or(Ok(()), |broken| Err(broken.error()))?;
        let listed = listing.spiders.last();
        let listed =
            listed.with_context(|| format!("{} has no subclass of scrapy.Spider with a name", path.display()))?;
        session.select(listed).await.map(LoadedPlugin)
    }

    /// Returns a spider that has only the settings and the components of the Scrapy project, if the project is one.
    pub async fn default_spider(&self) -> Result<Option<LoadedPlugin>> {
        if !self.is_scrapy() {
            return Ok(None);
        }
        let spider = self.own_session(None).await?.select(&ListedSpider::stand_in(DEFAULT_SPIDER)).await?;
        Ok(Some(LoadedPlugin(spider)))
    }

    /// Returns a Scrapy spider that has no code and Scrapy's default settings, which needs no project.
    pub async fn bare_scrapy_spider(&self) -> Result<LoadedPlugin> {
        let own = self.open_source(ScrapySource::empty(self.project.as_ref())?)?;
        let session = own.project.start(self.layers_for_name(None).cloned().collect()).await?;
        session.select(&ListedSpider::stand_in(DEFAULT_SPIDER)).await.map(LoadedPlugin)
    }

    /// Returns any setting of a Scrapy spider's as Python prints it. `getter` is a method of Scrapy's `Settings`.
    ///
    /// It returns `None` for a setting of the host's that the project's own code does not decide.
    pub async fn scrapy_setting(&self, spider: &LoadedPlugin, getter: &str, name: &str) -> Result<Option<String>> {
        let source = self.setting_value(Some(spider), name).map(|value| value.source);
        if matches!(source, Ok(Source::Project | Source::SpiderTable)) {
            return Ok(None);
        }
        Ok(self.session_of(spider)?.call("setting", &json!({"getter": getter, "name": name})).await?)
    }

    /// Returns the folder of the Scrapy project's `NEWSPIDER_MODULE`, or the current folder if that is not set.
    pub async fn folder_for_new_spiders(&self) -> Result<PathBuf> {
        let spider = self.default_spider().await?.context("the project is not a Scrapy project")?;
        match self.scrapy_setting(&spider, "get", "NEWSPIDER_MODULE").await?.unwrap_or_default().as_str() {
            "" | "None" => Ok(PathBuf::new()),
            package => (self.own_project()?.source.package_folder(package))
                .with_context(|| format!("NEWSPIDER_MODULE is {package}, but the project has no such package")),
        }
    }

    /// Starts an instance of the operator's own project. `name` is that of the spider that it is for.
    pub(super) async fn own_session(&self, name: Option<&str>) -> Result<ScrapySession> {
        self.own_project()?.project.start(self.layers_for_name(name).cloned().collect()).await
    }

    /// Returns all the spiders of the operator's own project, from the cache or else from `list`.
    pub(super) async fn own_listing(&self, list: impl AsyncFnOnce() -> Result<SpiderListing>) -> Result<SpiderListing> {
        let project = &self.own_project()?.project;
        match project.cached_listing() {
            Some(listing) => Ok(listing),
            None => list().await.inspect(|listing| project.keep_listing(listing)),
        }
    }

    /// Returns the project's spiders as an index holds them, and logs each module that is broken.
    pub(super) async fn own_spiders(&self) -> Result<Vec<Plugin>> {
        if !self.is_scrapy() {
            return Ok(Vec::new());
        }
        let listing = self.own_listing(async || self.own_session(None).await?.list(None).await).await?;
        warn_of_listing(&listing);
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
        if listing.get(name).is_none() && search == SpiderSearch::Everywhere {
            listing = self.own_listing(async || session.list(None).await).await?;
        }
        let Some(listed) = listing.get(name) else {
            return if search == SpiderSearch::Declared { Ok(None) } else { Err(not_found(name, &listing)) };
        };
        for (_, problem) in listing.duplicates().iter().filter(|(twin, _)| *twin == name) {
            Log::general().warn(format_args!("{problem}"));
        }
        session.select(listed).await.map(|spider| Some(LoadedPlugin(spider)))
    }

    /// Returns the file of a spider in the operator's own project, even if that cannot be imported.
    pub(super) async fn own_source_file(&self, name: &str) -> Result<PathBuf> {
        let listing = self.own_listing(async || self.own_session(None).await?.list(None).await).await?;
        let source = &self.own_project()?.source;
        let mut broken = listing.broken.iter().map(|broken| &broken.module);
        let module = listing.get(name).map(|listed| &listed.module);
        let module = module.or_else(|| broken.find(|module| source.names_in(module).iter().any(|own| own == name)));
        let module = module.ok_or_else(|| not_found(name, &listing))?;
        source.module_file(module).with_context(|| format!("{name} is in {module}, which is not in the project"))
    }

    /// Returns a plugin from an index. A Scrapy spider is imported now, which shows its settings.
    pub(super) async fn selected(&self, plugin: &Plugin) -> Result<LoadedPlugin> {
        let indexed = LoadedPlugin(plugin.clone());
        let Some(listed) = &plugin.listed else { return Ok(indexed) };
        let session = if plugin.manifest.is_trusted {
            self.own_session(Some(&listed.name)).await?
        } else {
            self.loader.scrapy_file(plugin, self.spiders_launch())?.start(self.operators(&indexed)).await?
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
        let start_urls = urls.into_iter().map(|url| without_credentials(url).into()).collect();
        self.instantiate_with(spider, arguments, SpiderInputs { start_urls, ..SpiderInputs::default() }).await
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
            let path = Path::new(".").join(spider.path()).canonicalize()?;
            let launch = NativeLaunch {
                spider: name,
                folder: path.parent().context("the project has no folder")?.into(),
                file: path.extension().is_some_and(|suffix| suffix == "py").then_some(path),
                settings: self.projects_overrides(),
            };
            spider.0 = spider.0.with_native_pipelines(launch);
        }
        self.instantiate(&spider, arguments, options.urls()).await
    }

    pub(super) async fn instantiate_with(
        &self,
        spider: &LoadedPlugin,
        arguments: &[(String, String)],
        mut inputs: SpiderInputs,
    ) -> Result<LoadedPlugin> {
        if !spider.is_scrapy() {
            return Ok(spider.clone());
        }
        inputs.has_native_pipelines = spider.0.has_native_pipelines();
        inputs.arguments = arguments.iter().cloned().collect();
        if spider.0.manifest.is_trusted {
            inputs.files.extend(ScrapySource::files_named(spider.path(), inputs.arguments.values()));
        }
        let spider = LoadedPlugin(self.session_of(spider)?.create(&spider.0, inputs).await?);
        if let Some(project) = self.project.as_ref().filter(|project| project.is_scrapy()) {
            let Settings { feeds, files_store, images_store, httpcache_dir, history_dir, log_file, .. } =
                self.settings(Some(&spider));
            let feeds = feeds.0.into_iter().filter(|feed| feed.name != "-" && !feed.name.contains("://"));
            let feeds = feeds.map(|feed| feed.name.split(':').next().unwrap_or_default().into());
            project.note_outputs(
                feeds.chain([files_store, images_store, httpcache_dir, history_dir, log_file].into_iter().flatten()),
            );
        }
        Ok(spider)
    }
}

pub(super) fn warn_of_listing(listing: &SpiderListing) {
    listing.broken.iter().for_each(|broken| warn_of(&broken.error()));
    listing.duplicates().iter().for_each(|(_, problem)| Log::general().warn(format_args!("{problem}")));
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
    let hint = match listing.broken.len() {
        0 => did_you_mean(name, listing.spiders.iter().map(|spider| spider.name.as_str())),
        count => format!("; {} cannot be imported, and `wasmcrawl list` says why", counted(count as u64, "module")),
    };
    UnknownSpider::new(name, &hint).into()
}

//! What most commands start from: the project if there is one, its settings, and its spiders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use url::Url;

use super::Usage;
use crate::context::Log;
use crate::pipelines::BUILT_IN;
use crate::plugin::{Index, Kind, Loader, Manifest, Plugin};
use crate::project::{self, Project, Source};
use crate::settings::{self, Layer, ProjectFile, Resolved, Settings};
use crate::suggest::did_you_mean;

#[derive(Default, clap::Args)]
pub struct Overrides {
    /// Set a setting, over all other sources
    #[arg(short = 's', long = "set", value_name = "NAME=VALUE")]
    pub settings: Vec<String>,
}

pub struct Workspace {
    project: Option<Project>,
    file: ProjectFile,
    command_line: Layer,
    pub loader: Arc<Loader>,
}

impl Workspace {
    pub fn open(overrides: &Overrides) -> Result<Self> {
        Self::of(Project::find()?, overrides)
    }

    pub fn of(project: Option<Project>, overrides: &Overrides) -> Result<Self> {
        let values = super::pairs("-s", &overrides.settings)?.into_iter().map(|(name, value)| (name, value.into()));
        let command_line = Layer::new(settings::Source::CommandLine, values).map_err(Usage)?;
        let file = project.as_ref().map(Project::settings).transpose()?.unwrap_or_default();
        let settings = Resolved::new(file.layers(None).chain([&command_line])).settings();
        log::set_max_level(settings.log_level);
        Ok(Self { project, file, command_line, loader: Arc::new(Loader::new(&settings, project::cache_folder())) })
    }

    pub fn project(&self) -> Result<&Project> {
        self.project
            .as_ref()
            .context("no wasmcrawl.toml is in this folder or above it; `wasmcrawl genspider` starts a project")
    }

    /// The project's folder for what can be made again, or one in the current folder.
    pub fn scratch(&self) -> PathBuf {
        self.project.clone().unwrap_or_else(|| Project::at(Path::new(""))).scratch()
    }

    /// Whether the plugin's file is in `plugins/`.
    pub fn holds(&self, plugin: &Plugin) -> bool {
        let folder = || std::path::absolute(&plugin.path).ok()?.parent()?.canonicalize().ok();
        self.project
            .as_ref()
            .and_then(|project| project.plugins().canonicalize().ok())
            .is_some_and(|own| folder() == Some(own))
    }

    /// The operator's own settings, for the project or for one plugin.
    ///
    /// Any file can claim any name, so only one in `plugins/` gets what `[spiders.NAME]` grants.
    pub fn operators_layers(&self, plugin: Option<&Plugin>) -> impl Iterator<Item = &Layer> {
        let name = plugin.filter(|plugin| self.holds(plugin)).map(|plugin| plugin.manifest.name.as_str());
        self.file.layers(name).chain([&self.command_line])
    }

    pub fn settings(&self, plugin: Option<&Plugin>) -> Resolved {
        Resolved::new(
            self.operators_layers(plugin).chain(plugin.map(|Plugin { manifest: Manifest { layer, .. }, .. }| layer)),
        )
    }

    /// The operator's settings for a name, whether or not a plugin has it.
    pub fn settings_of(&self, name: &str) -> Settings {
        Resolved::new(self.file.layers(Some(name)).chain([&self.command_line])).settings()
    }

    /// The plugins as they are built now.
    pub async fn index(&self) -> Result<Index> {
        Ok(Index::load(&self.loader, self.project()?.plugin_files()?).await)
    }

    pub fn stale_sources(&self) -> Result<Vec<Source>> {
        Ok(self.project()?.sources()?.into_iter().filter(Source::is_stale).collect())
    }

    pub async fn spider(&self, word: &str) -> Result<Plugin> {
        let plugin = self.plugin(word).await?;
        let Manifest { name, kind, .. } = &plugin.manifest;
        ensure!(
            *kind == Kind::Spider,
            "the {kind} {name} is not a spider; a crawl uses it when a setting such as ITEM_PIPELINES lists it"
        );
        Ok(plugin)
    }

    /// Every spider's name, with the plugin or what is wrong with it.
    pub async fn all_spiders(&self) -> Result<Vec<(String, Result<Plugin>)>> {
        let unbuilt = build_what_builds(&self.stale_sources()?);
        let index = self.index().await?;
        self.warn(&index);
        let checked = |name: &str| {
            let plugin = index.get(name)?;
            ensure!(!unbuilt.contains(&plugin.path), "the source of {name} does not build");
            Ok(plugin.clone())
        };
        Ok(index.spiders().map(|name| (name.to_owned(), checked(name))).collect())
    }

    /// The component plugins that the settings name.
    pub async fn components(&self, settings: &Settings) -> Result<Vec<Plugin>> {
        let mut plugins = Vec::new();
        for name in component_names(settings) {
            let index = self.index_for(name).await?;
            let known = index.names().chain(BUILT_IN.map(|(name, ..)| name));
            ensure!(
                !index.named(name).is_empty(),
                "the settings name a component {name:?}, but plugins/ has none{}",
                did_you_mean(name, known)
            );
            plugins.push(index.get(name)?.clone());
        }
        Ok(plugins)
    }

    /// The plugin that a name or a `.wasm` file stands for, rebuilt if its source is newer.
    pub async fn plugin(&self, word: &str) -> Result<Plugin> {
        let is_file = word.contains(std::path::is_separator)
            || word.ends_with(".wasm") && (self.project.is_none() || Path::new(word).exists());
        if is_file {
            return self.plugin_in(Path::new(word)).await;
        }
        let index = self.index_for(word).await?;
        self.warn(&index);
        index.get(word).cloned()
    }

    /// The plugins, with the one of this name up to date.
    async fn index_for(&self, word: &str) -> Result<Index> {
        let mut stale = self.stale_sources()?;
        let mut index = self.index().await?;
        // Names live in built files, and an edit may change one. So the likely sources are built
        // first, and the others only if the name is still missing.
        let usual = Source::for_name(self.project()?, word).wasm;
        let holders: Vec<PathBuf> = index.named(word).iter().map(|plugin| plugin.path.clone()).collect();
        let likely: Vec<Source> = stale
            .extract_if(.., |source| holders.contains(&source.wasm) || holders.is_empty() && source.wasm == usual)
            .collect();
        if !likely.is_empty() {
            likely.iter().try_for_each(Source::build)?;
            index = self.index().await?;
        }
        if index.named(word).is_empty() && !stale.is_empty() {
            build_what_builds(&stale);
            index = self.index().await?;
        }
        if index.named(word).is_empty()
            && let Some(position) = index.broken.iter().position(|(path, _)| *path == usual || holders.contains(path))
        {
            return Err(index.broken.swap_remove(position).1);
        }
        Ok(index)
    }

    async fn plugin_in(&self, file: &Path) -> Result<Plugin> {
        if let (Some(_), Ok(real)) = (&self.project, file.canonicalize()) {
            let stale = self.stale_sources()?;
            stale
                .iter()
                .filter(|source| source.wasm.canonicalize().is_ok_and(|built| built == real))
                .try_for_each(Source::build)?;
        }
        self.loader.load(file).await
    }

    /// The one spider that covers all of the URLs.
    pub async fn spider_for(&self, first: &Url, others: &[Url]) -> Result<Plugin> {
        self.project()?;
        let host = first.host_str().unwrap_or_default();
        let plugin = self.spider_if_any_for(first).await?;
        let plugin = plugin.with_context(|| {
            format!("no spider covers {host}; choose one with --spider, or make one with `wasmcrawl genspider`")
        })?;
        if let Some(other) = others.iter().find(|url| !plugin.manifest.claims(url)) {
            let (name, host) = (&plugin.manifest.name, other.host_str().unwrap_or_default());
            bail!("the first URL selects {name}, which does not cover {host}; choose one spider for all with --spider");
        }
        Ok(plugin)
    }

    pub async fn spider_if_any_for(&self, url: &Url) -> Result<Option<Plugin>> {
        if self.project.is_none() {
            return Ok(None);
        }
        let unbuilt = build_what_builds(&self.stale_sources()?);
        let index = self.index().await?;
        self.warn(&index);
        match index.for_url(url)? {
            Some(plugin) if unbuilt.contains(&plugin.path) => {
                bail!("the URL selects {}, whose source does not build", plugin.manifest.name)
            }
            plugin => Ok(plugin.cloned()),
        }
    }

    pub fn warn(&self, index: &Index) {
        let problems = index.broken.iter().map(|(_, error)| error.to_string()).chain(self.idle_tables(index));
        problems.for_each(|problem| Log::general().warn(format_args!("{problem}")));
    }

    /// Describes each table in `wasmcrawl.toml` that no spider will ever read.
    pub fn idle_tables(&self, index: &Index) -> Vec<String> {
        let has_source =
            |name| self.project.as_ref().is_some_and(|project| Source::for_name(project, name).folder.exists());
        let idle = self.file.spider_names().filter(|name| index.named(name).is_empty() && !has_source(name));
        idle.map(|name| {
            format!(
                "wasmcrawl.toml has [spiders.{name}], but no spider has that name{}",
                did_you_mean(name, index.spiders())
            )
        })
        .collect()
    }
}

/// The plugins that the settings list, or hold a table for.
pub fn component_names(settings: &Settings) -> BTreeSet<&String> {
    let pipelines =
        settings.item_pipelines.iter().filter(|name| BUILT_IN.iter().all(|(built_in, ..)| built_in != name));
    let others =
        [&settings.downloader_middlewares, &settings.spider_middlewares, &settings.extensions].into_iter().flatten();
    pipelines.chain(others).chain(settings.components.0.keys()).collect()
}

/// One spider's mistake must not stop another. Returns the files that stay out of date.
fn build_what_builds(sources: &[Source]) -> Vec<PathBuf> {
    let failed = sources
        .iter()
        .filter(|source| source.build().inspect_err(|error| Log::general().warn(format_args!("{error:#}"))).is_err());
    failed.map(|source| source.wasm.clone()).collect()
}

//! The spider loader: finds a project's plugins by name, URL or file, and rebuilds those whose source has changed.
//!
//! Nothing else turns a name or a URL into a spider.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use log::Level;
use url::Url;

use super::scrapy::SpiderSearch;
use super::{LoadedPlugin, Runner, UsageError};
use crate::context::{Log, Traceback};
use crate::pipelines::BUILT_IN;
use crate::plugin::{Index, Plugin};
use crate::project::{Language, PluginSource};
use crate::settings::Settings;
use crate::suggest::did_you_mean;
use crate::text::counted;

impl Runner {
    /// Returns the spider that has this name or is in this file, rebuilt if its source has changed.
    ///
    /// A spider of a Scrapy project's `.wasm` file is named as `FILE.wasm:NAME`. A `.py` file holds a Scrapy spider.
    pub async fn spider(&self, name_or_file: &str) -> Result<LoadedPlugin> {
        let plugin = self.plugin(name_or_file).await?;
        ensure!(
            plugin.is_spider(),
            "the {} {} is not a spider; a crawl uses it when a setting such as ITEM_PIPELINES lists it",
            plugin.kind_name(),
            plugin.name()
        );
        Ok(plugin)
    }

    /// Returns the spider or component that has this name or is in this `.wasm` file, rebuilt if its source has changed.
    pub async fn plugin(&self, name_or_file: &str) -> Result<LoadedPlugin> {
        if let Some((stem, name)) = name_or_file.split_once(".wasm:") {
            return self.selected(self.index_of_file(Path::new(&format!("{stem}.wasm"))).await?.get(name)?).await;
        }
        let path = Path::new(name_or_file);
        if name_or_file.ends_with(".py") && path.is_file() {
            return self.spider_in_script(path).await;
        }
        let is_file = name_or_file.contains(std::path::is_separator)
            || name_or_file.ends_with(".wasm") && (self.project.is_none() || path.exists());
        if is_file {
            let index = self.index_of_file(path).await?;
            let names: Vec<_> = index.names().collect();
            let [name] = names[..] else {
                let (count, first) = (counted(names.len() as u64, "spider"), names.first().unwrap_or(&"NAME"));
                bail!("{name_or_file} holds {count}; choose one, as in {name_or_file}:{first}");
            };
            return self.selected(index.get(name)?).await;
        }
        let mut index = self.index_for(name_or_file).await?;
        if self.is_scrapy() {
            let search =
                if index.named(name_or_file).is_empty() { SpiderSearch::Everywhere } else { SpiderSearch::Declared };
            match self.own_spider(name_or_file, search).await? {
                Some(own) if search == SpiderSearch::Everywhere => return Ok(own),
                own => index.extend(own.into_iter().map(|own| own.0).collect()),
            }
        }
        self.warn_of_problems(&index);
        self.selected(index.get(name_or_file)?).await
    }

    /// Returns the spider that covers a URL, if the project has one. It is an error if several do.
    pub async fn spider_for_url(&self, url: &Url) -> Result<Option<LoadedPlugin>> {
        if self.project.is_none() {
            return Ok(None);
        }
        let (index, unbuilt) = self.rebuilt_index().await?;
        match index.for_url(url)? {
            Some(plugin) if unbuilt.contains(&plugin.path) => {
                bail!("the URL selects {}, whose source does not build", plugin.manifest.name)
            }
            Some(plugin) => self.selected(plugin).await.map(Some),
            None => Ok(None),
        }
    }

    /// Returns the one spider that covers all of the URLs.
    pub async fn spider_for_urls(&self, urls: impl IntoIterator<Item = &Url>) -> Result<LoadedPlugin> {
        self.project()?;
        let mut urls = urls.into_iter();
        let first = urls.next().ok_or_else(|| UsageError("there is no URL to select a spider by".into()))?;
        let host = first.host_str().unwrap_or_default();
        let spider = self.spider_for_url(first).await?.with_context(|| {
            format!("no spider covers {host}; choose one with --spider, or make one with `wasmcrawl genspider`")
        })?;
        if let Some(other) = urls.find(|url| !spider.0.manifest.claims(url)) {
            let (name, host) = (spider.name(), other.host_str().unwrap_or_default());
            bail!("the first URL selects {name}, which does not cover {host}; choose one spider for all with --spider");
        }
        Ok(spider)
    }

    /// Rebuilds what is out of date, and returns every spider's name with the spider or what is wrong with it.
    pub async fn all_spiders(&self) -> Result<Vec<(String, Result<LoadedPlugin>)>> {
        let (index, unbuilt) = self.rebuilt_index().await?;
        let checked = async |name: &str| {
            let plugin = index.get(name)?;
            ensure!(!unbuilt.contains(&plugin.path), "the source of {name} does not build");
            self.selected(plugin).await
        };
        let mut all = Vec::new();
        for name in index.spiders() {
            all.push((name.to_owned(), checked(name).await));
        }
        Ok(all)
    }

    /// Returns the names of the spiders that are built, and logs a warning for each that is left out or cannot run.
    ///
    /// A new Python spider is built first, since that takes no compiler.
    pub async fn spider_names(&self) -> Result<Vec<String>> {
        let mut unbuilt = self.project()?.sources()?;
        unbuilt.retain(|source| !source.wasm.exists());
        let python: Vec<_> = unbuilt.extract_if(.., |source| source.language() == Some(Language::Python)).collect();
        self.rebuild_each(&python).await;
        let index = self.whole_index().await?;
        self.warn_of_problems(&index);
        for duplicates in index.names().filter_map(|name| index.get(name).err()) {
            Log::general().warn(format_args!("{duplicates}"));
        }
        for source in unbuilt {
            Log::general().warn(format_args!(
                "{} is not listed until it is built; run `wasmcrawl build`",
                source.folder.display()
            ));
        }
        Ok(index.spiders().map(String::from).collect())
    }

    /// Returns the names of the spiders in a `.wasm` file.
    pub async fn spider_names_in(&self, file: &Path) -> Result<Vec<String>> {
        Ok(self.index_of_file(file).await?.spiders().map(String::from).collect())
    }

    /// Returns every built plugin that has this name. It builds nothing.
    pub async fn plugins_named(&self, name: &str) -> Result<Vec<LoadedPlugin>> {
        Ok(self.whole_index().await?.named(name).iter().cloned().map(LoadedPlugin).collect())
    }

    /// Returns the source for each name, which is a plugin's or that of a folder in `plugins/`.
    pub async fn sources_named(&self, names: &[String]) -> Result<Vec<PluginSource>> {
        let project = self.project()?;
        let (sources, index) = (project.sources()?, self.index().await?);
        let folders: Vec<_> = sources.iter().map(PluginSource::folder_name).collect();
        let find = |name: &String| {
            let by_name =
                sources.iter().find(|source| index.named(name).iter().any(|plugin| plugin.path == source.wasm));
            let by_folder = || {
                let usual = PluginSource::for_name(project, name).wasm;
                sources.iter().find(|source| source.folder_name() == *name || source.wasm == usual)
            };
            let hint = || did_you_mean(name, folders.iter().map(String::as_str));
            by_name
                .or_else(by_folder)
                .cloned()
                .with_context(|| format!("plugins/ holds no source for {name:?}{}", hint()))
        };
        names.iter().map(find).collect()
    }

    /// Returns the file that holds a spider's or a component's source. It builds nothing.
    pub async fn source_file(&self, name: &str) -> Result<PathBuf> {
        let plugins_own = self.sources_named(&[name.into()]).await;
        if plugins_own.is_err() && self.is_scrapy() {
            return self.own_source_file(name).await;
        }
        plugins_own?.first().and_then(PluginSource::main_file).context("its folder holds no source")
    }

    /// Compiles a source and loads it, which finds a bad manifest now and leaves its code ready for a crawl.
    pub async fn build(&self, source: &PluginSource) -> Result<LoadedPlugin> {
        self.rebuild(source).await?;
        self.loader.load(&source.wasm).await.map(LoadedPlugin)
    }

    /// Replaces a source's `.wasm` file. No compiler reads Python's source, so there the plugin must first load.
    async fn rebuild(&self, source: &PluginSource) -> Result<()> {
        let explained = |error: anyhow::Error| {
            let is_refused = source.wasm.exists() && source.is_stale();
            if is_refused {
                error.context(format!("{} is older than its source", source.wasm.display()))
            } else {
                error
            }
        };
        let built = source.compile().map_err(explained)?;
        if source.language() == Some(Language::Python) {
            self.loader.verify(&source.wasm, built.bytes()).await.with_context(|| source.failure())?;
        }
        built.install()
    }

    /// Builds each source, even if another fails, and returns the files that stay out of date.
    async fn rebuild_each(&self, sources: &[PluginSource]) -> Vec<PathBuf> {
        let mut failed = Vec::new();
        for source in sources {
            if let Err(error) = self.rebuild(source).await {
                warn_of(&error);
                failed.push(source.wasm.clone());
            }
        }
        failed
    }

    /// Returns the component plugins that the settings name.
    pub(super) async fn components(&self, settings: &Settings) -> Result<Vec<Plugin>> {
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

    pub(super) fn stale_sources(&self) -> Result<Vec<PluginSource>> {
        Ok(self.project()?.sources()?.into_iter().filter(PluginSource::is_stale).collect())
    }

    /// Returns the plugins as they are built now.
    pub(super) async fn index(&self) -> Result<Index> {
        Ok(Index::load(&self.loader, self.project()?.plugin_files()?).await)
    }

    /// Returns the plugins as they are built now, and the spiders of the operator's own Scrapy project.
    async fn whole_index(&self) -> Result<Index> {
        let mut index = self.index().await?;
        index.extend(self.own_spiders().await?);
        Ok(index)
    }

    /// Returns the plugins after a rebuild of all stale sources, and the files whose source did not build.
    async fn rebuilt_index(&self) -> Result<(Index, Vec<PathBuf>)> {
        let unbuilt = self.rebuild_each(&self.stale_sources()?).await;
        let index = self.whole_index().await?;
        self.warn_of_problems(&index);
        Ok((index, unbuilt))
    }

    /// Returns the plugins, with the one of this name up to date.
    async fn index_for(&self, name: &str) -> Result<Index> {
        let mut stale = self.stale_sources()?;
        let mut index = self.index().await?;
        // Names live in built files, and an edit may change one. So the likely sources are built
        // first, and the others only if the name is still missing.
        let usual = PluginSource::for_name(self.project()?, name).wasm;
        let holders: Vec<PathBuf> = index.named(name).iter().map(|plugin| plugin.path.clone()).collect();
        let likely: Vec<PluginSource> = stale
            .extract_if(.., |source| holders.contains(&source.wasm) || holders.is_empty() && source.wasm == usual)
            .collect();
        if !likely.is_empty() {
            for source in &likely {
                self.rebuild(source).await?;
            }
            index = self.index().await?;
        }
        if index.named(name).is_empty() && !stale.is_empty() {
            self.rebuild_each(&stale).await;
            index = self.index().await?;
        }
        if index.named(name).is_empty()
            && let Some(position) = index.broken.iter().position(|(path, _)| *path == usual || holders.contains(path))
        {
            return Err(index.broken.swap_remove(position).1);
        }
        Ok(index)
    }

    /// Returns the plugin in a file, or the spiders of the Scrapy project in it.
    async fn index_of_file(&self, file: &Path) -> Result<Index> {
        if let (Some(_), Ok(real)) = (&self.project, file.canonicalize()) {
            let stale = self.stale_sources()?;
            for source in stale.iter().filter(|source| source.wasm.canonicalize().is_ok_and(|built| built == real)) {
                self.rebuild(source).await?;
            }
        }
        let mut index = Index::default();
        index.extend(self.loader.load(file).await?.into_members());
        Ok(index)
    }

    fn warn_of_problems(&self, index: &Index) {
        index.broken.iter().for_each(|(_, error)| warn_of(error));
        self.unused_tables(index).iter().for_each(|problem| Log::general().warn(format_args!("{problem}")));
    }

    /// Describes each table in `wasmcrawl.toml` that no spider will ever read.
    pub(super) fn unused_tables(&self, index: &Index) -> Vec<String> {
        let has_source =
            |name| self.project.as_ref().is_some_and(|project| PluginSource::for_name(project, name).folder.exists());
        let unused = self
            .file
            .spider_names()
            .filter(|name| index.named(name).is_empty() && !has_source(name) && !self.is_scrapy());
        let describe = |name| {
            let hint = did_you_mean(name, index.spiders());
            format!("wasmcrawl.toml has [spiders.{name}], but no spider has that name{hint}")
        };
        unused.map(describe).collect()
    }
}

/// Returns the names of the plugins that the settings list, or hold a table for.
pub(super) fn component_names(settings: &Settings) -> BTreeSet<&String> {
    let pipelines =
        settings.item_pipelines.iter().filter(|name| BUILT_IN.iter().all(|(built_in, ..)| built_in != name));
    let others =
        [&settings.downloader_middlewares, &settings.spider_middlewares, &settings.extensions].into_iter().flatten();
    pipelines.chain(others).chain(settings.components.0.keys()).collect()
}

pub(super) fn warn_of(error: &anyhow::Error) {
    Log::general().traced(Level::Warn, format_args!("{error:#}"), &Traceback::of(error));
}

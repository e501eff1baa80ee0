//! Building the components that the settings list.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::context::{Crawler, FromCrawler, ItemPipeline};
use crate::pipelines::{BUILT_IN, key};
use crate::plugin::{Kind, Loader, Plugin, WasmComponent};
use crate::suggest::did_you_mean;

/// The component plugins that settings can name.
pub struct ComponentPlugins<'a> {
    pub offered: &'a [Plugin],
    pub loader: &'a Loader,
    pub crawler: &'a Arc<Crawler>,
    /// These built-in pipelines run only if they are listed, because the spider does their work itself.
    pub replaced: &'a [&'a str],
}

impl ComponentPlugins<'_> {
    async fn one(&self, name: &str, kind: Kind) -> Result<Option<WasmComponent>> {
        let named = self.offered.iter().find(|plugin| plugin.manifest.name == name);
        let plugin = named.with_context(|| {
            format!("there is no {kind} named {name:?}{}", did_you_mean(name, BUILT_IN.map(|(name, ..)| name)))
        })?;
        ensure!(
            plugin.manifest.kind == kind,
            "{name} is listed among the {kind}s, but it is one of the {}s",
            plugin.manifest.kind
        );
        WasmComponent::from_crawler(self.loader, plugin, self.crawler)
            .await
            .with_context(|| format!("the {kind} {name} could not start"))
    }

    pub async fn all(&self, names: &[String], kind: Kind) -> Result<std::vec::IntoIter<WasmComponent>> {
        let mut all = Vec::new();
        for name in names {
            all.extend(self.one(name, kind).await?);
        }
        Ok(all.into_iter())
    }

    /// Builds the pipelines that are listed, then those in Rust, then the built-in ones that are configured but not
    /// listed. The key is checked last, since any of them may give an item its key.
    pub async fn pipelines(&self, native: Vec<Box<dyn ItemPipeline>>) -> Result<Vec<(String, Box<dyn ItemPipeline>)>> {
        let (listed, mut all) = (&self.crawler.settings.item_pipelines, Vec::new());
        for name in listed {
            ensure!(listed.iter().filter(|other| *other == name).count() == 1, "ITEM_PIPELINES lists {name} twice");
            let pipeline = match BUILT_IN.iter().find(|(built_in, ..)| built_in == name) {
                Some((_, setting, build)) => Some(
                    build(self.crawler)?.with_context(|| format!("the pipeline {name} needs the setting {setting}"))?,
                ),
                None => self.one(name, Kind::Pipeline).await?.map(|pipeline| Box::new(pipeline) as _),
            };
            all.extend(pipeline.map(|pipeline| (name.clone(), pipeline)));
        }
        all.extend((1..).zip(native).map(|(number, pipeline)| (format!("rust-{number}"), pipeline)));
        let is_implied = |name| !self.replaced.contains(&name) && !listed.iter().any(|listed| listed == name);
        for (name, _, build) in BUILT_IN.iter().filter(|(name, ..)| is_implied(*name)) {
            all.extend(build(self.crawler)?.map(|pipeline| (name.to_string(), pipeline)));
        }
        all.extend(key::KeyCheck::from_crawler(self.crawler)?.map(|check| (key::NAME.into(), Box::new(check) as _)));
        Ok(all)
    }
}

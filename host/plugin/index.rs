//! An index lists a project's plugins by name. File names mean nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use url::Url;

use super::{Kind, Loader, Plugin};
use crate::context::Printable;
use crate::suggest::did_you_mean;

/// The error for a name that no spider has.
#[derive(Debug, thiserror::Error)]
#[error("there is no spider named {name:?}{hint}")]
pub struct UnknownSpider {
    name: String,
    hint: String,
}

impl UnknownSpider {
    pub(crate) fn new(name: &str, hint: &str) -> Self {
        let hint = if hint.is_empty() { "; `wasmcrawl list` shows those that exist" } else { hint };
        Self { name: name.into(), hint: hint.into() }
    }
}

#[derive(Default)]
pub struct Index {
    by_name: BTreeMap<String, Vec<Plugin>>,
    /// These are the files that could not be loaded, each with the reason.
    pub broken: Vec<(PathBuf, anyhow::Error)>,
}

impl Index {
    pub async fn load(loader: &Loader, files: Vec<PathBuf>) -> Self {
        let mut index = Self::default();
        for file in files {
            match loader.load(&file).await {
                Ok(plugin) => index.extend(plugin.into_members()),
                Err(error) => index.broken.push((file, error)),
            }
        }
        index
    }

    pub fn extend(&mut self, plugins: Vec<Plugin>) {
        for plugin in plugins {
            self.by_name.entry(plugin.manifest.name.clone()).or_default().push(plugin);
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub fn spiders(&self) -> impl Iterator<Item = &str> {
        self.names().filter(|name| self.named(name).iter().any(|plugin| plugin.manifest.kind == Kind::Spider))
    }

    /// Returns every plugin that has this name.
    pub fn named(&self, name: &str) -> &[Plugin] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, name: &str) -> Result<&Plugin> {
        match self.named(name) {
            [plugin] => Ok(plugin),
            [] if self.by_name.is_empty() => bail!(UnknownSpider::new(name, "; make one with `wasmcrawl genspider`")),
            [] => bail!(UnknownSpider::new(name, &did_you_mean(name, self.names()))),
            twins => {
                let files: Vec<_> = twins.iter().map(|plugin| Printable(plugin.path.display()).to_string()).collect();
                bail!("several plugins are named {name}: {}; remove or rename all but one", files.join(" and "))
            }
        }
    }

    /// Returns the one spider that a URL selects.
    pub fn for_url(&self, url: &Url) -> Result<Option<&Plugin>> {
        let host = url.host_str().unwrap_or_default();
        let claiming = self.spiders().filter(|name| self.named(name).iter().any(|plugin| plugin.manifest.claims(url)));
        match claiming.collect::<Vec<_>>().as_slice() {
            [name] => self.get(name).map(Some),
            [] => Ok(None),
            names => Err(anyhow!("several spiders cover {host}: {}; choose one with --spider", names.join(", "))),
        }
    }
}

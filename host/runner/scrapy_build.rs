//! Building a Scrapy project into one `.wasm` file that stands alone.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Runner;
use super::scrapy::warn_of_listing;
use crate::project::ScrapySource;

/// A Scrapy project's `.wasm` file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuiltProject {
    pub path: PathBuf,
    /// These are the names of the spiders in it.
    pub spiders: Vec<String>,
}

impl Runner {
    /// Packs the Scrapy project with its interpreter and packages. A module that cannot be imported is logged.
    ///
    /// The spiders are listed as they will be when the file runs elsewhere, with no environment.
    pub async fn build_scrapy_project(&self, path: Option<&Path>) -> Result<BuiltProject> {
        let source = ScrapySource::read(self.project()?)?;
        let mut pack = source.pack();
        let mut plugin = pack.interpreter()?;
        let project =
            self.loader.scrapy_source(&source.path, &plugin, &pack.attachments(&json!([])), self.spiders_launch())?;
        let session = project.start(self.layers_for_name(None).cloned().collect()).await;
        let mut session =
            session.context("a .wasm file has no environment and only the files that are packed, and so")?;
        let listing = session.list(None).await?;
        warn_of_listing(&listing);
        let spiders: Vec<_> = listing.distinct().collect();
        ensure!(!spiders.is_empty(), "the project has no spider to build");
        spiders.iter().try_for_each(|spider| spider.check_name()).map_err(anyhow::Error::msg)?;

        pack.leave_out_outputs(listing.spiders.iter().flat_map(|spider| &spider.outputs).map(String::as_str))?;
        plugin.extend(pack.section(&json!(spiders))?);
        self.loader.verify(&source.path, &plugin).await.context("the project's .wasm file would not load")?;
        Ok(BuiltProject {
            path: pack.write(&plugin, path)?,
            spiders: spiders.iter().map(|spider| spider.name.clone()).collect(),
        })
    }
}

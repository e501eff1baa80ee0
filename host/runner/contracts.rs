//! Testing the contracts in the docstrings of a Scrapy spider's callbacks, against the pages that they name.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::{CrawlOptions, LoadedPlugin, PreparedCrawl, Runner};
use crate::context::Stats;
use crate::plugin::{ListedSpider, ScrapySession, SpiderInputs};

/// A spider, and those of its callbacks that have contracts.
#[derive(Debug)]
#[non_exhaustive]
pub struct TestedSpider {
    /// This is what [`Runner::spider`] takes.
    pub name: String,
    /// These are the callbacks' names, in order.
    pub callbacks: Vec<String>,
}

/// How to test contracts.
#[derive(Default)]
#[non_exhaustive]
pub struct ContractOptions {
    /// These are the spider's arguments, as `-a` gives them.
    pub arguments: Vec<(String, String)>,
    /// [`ContractOutcome::progress`] has a line for each contract, and not only a mark.
    pub is_verbose: bool,
}

/// What came of one spider's contracts. The texts quote the spider and its pages, so they must be escaped.
#[derive(Debug, Default, Deserialize)]
#[non_exhaustive]
pub struct ContractOutcome {
    /// This many contracts were tested.
    pub run: u64,
    /// This many were not met.
    pub failures: u64,
    /// This many contracts, callbacks or downloads ended in an error.
    pub errors: u64,
    /// This marks each result, as Python's unittest does.
    pub progress: String,
    /// This has the traceback of each failure and error.
    pub details: String,
}

async fn tested(session: &mut ScrapySession, listed: &ListedSpider, name: &str) -> Result<TestedSpider> {
    let callbacks = session.tested_callbacks(listed).await;
    let callbacks = callbacks.with_context(|| format!("the contracts of {name} cannot be read"))?;
    Ok(TestedSpider { name: name.into(), callbacks })
}

impl Runner {
    /// Returns the named spiders that are Scrapy's, or else all of the Scrapy project's, each with its callbacks that
    /// have contracts. A module that cannot be imported is an error in the list.
    pub async fn tested_spiders(&self, names: &[String]) -> Result<Vec<Result<TestedSpider>>> {
        let mut found = Vec::new();
        for name in names {
            let spider = self.spider(name).await?;
            if let Some(listed) = &spider.0.listed {
                found.push(tested(&mut self.session_of(&spider)?, listed, name).await);
            }
        }
        if names.is_empty() && self.is_scrapy() {
            let mut session = self.own_session(None).await?;
            let listing = self.own_listing(async || session.list(None).await).await?;
            found.extend(listing.broken.iter().map(|broken| Err(broken.error())));
            for listed in listing.distinct() {
                found.push(tested(&mut session, listed, &listed.name).await);
            }
        }
        Ok(found)
    }

    /// Downloads the page of each callback that has contracts, and tests them. It leaves the project's job alone.
    pub async fn check_contracts(&self, spider: &LoadedPlugin, options: &ContractOptions) -> Result<ContractOutcome> {
        let command = json!({"check": {"is_verbose": options.is_verbose}});
        let inputs = SpiderInputs { command, ..SpiderInputs::default() };
        let spider = &self.instantiate_with(spider, &options.arguments, inputs).await?;
        let crawl = self.crawl_with_arguments(Some(spider), &options.arguments).await?;
        let crawl = crawl.set("JOBDIR", "").set("REDIS_URL", "");
        let stats = Arc::<Stats>::default();
        let prepared = PreparedCrawl::new(self, crawl, spider, &CrawlOptions::default(), stats.clone()).await?;
        let ended = prepared.run().await?.into_report(self).await;
        let key = if spider.0.manifest.is_trusted { "contracts" } else { "spider/contracts" };
        let outcome = stats.all().remove(key).and_then(|reported| ContractOutcome::deserialize(reported).ok());
        // A crawl fails if it gets none of its pages, and the outcome then tells more about each.
        if outcome.as_ref().is_none_or(|outcome| outcome.errors == 0) {
            ended?;
        }
        let mut outcome = outcome.with_context(|| format!("{} did not report on its contracts", spider.name()))?;
        // A callback that ran out of time or memory cannot report that itself.
        outcome.errors += stats.errors();
        Ok(outcome)
    }
}

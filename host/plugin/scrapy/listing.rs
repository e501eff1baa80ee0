//! This module lists a Scrapy project's spiders, by importing its modules one call at a time.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ScrapyProject, ScrapySession};
use crate::context::{Fault, Log, Traceback};
use crate::plugin::messages::to_json;
use crate::secrets::Secrets;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

/// A spider's class, as an index knows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedSpider {
    pub name: String,
    pub module: String,
    pub class: String,
    pub allowed_domains: Vec<String>,
    /// The class says so, as a plugin's does. The operator's own spiders may leave their domains anyway.
    #[serde(default)]
    pub may_leave_domains: bool,
    /// The spider's settings have it write these files and folders.
    #[serde(default, skip_serializing)]
    pub outputs: Vec<String>,
}

impl ListedSpider {
    /// Returns the spider with no code of its own that stands in where a command is given none.
    pub fn stand_in(name: &str) -> Self {
        let (module, class, allowed_domains, may_leave_domains, outputs) = Default::default();
        Self { name: name.into(), module, class, allowed_domains, may_leave_domains, outputs }
    }

    /// Scrapy takes any name, but here it names folders and begins the lines of the log.
    pub fn check_name(&self) -> Result<(), String> {
        let name = &self.name;
        let is_valid = (1..=200).contains(&name.len())
            && !name.starts_with('.')
            && !name.contains(|c: char| c.is_control() || c == '/' || c == '\\');
        is_valid.then_some(()).ok_or_else(|| {
            let name = &name[..name.floor_char_boundary(100)];
            format!("{name:?} cannot be a spider's name: use up to 200 bytes, with no slash and no dot at the start")
        })
    }
}

/// A module that could not be imported.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BrokenModule {
    pub module: String,
    pub message: String,
    traceback: String,
}

impl BrokenModule {
    fn new(module: &str, fault: &Fault) -> Self {
        Self { module: module.into(), message: fault.to_string(), traceback: fault.traceback().text().into() }
    }

    pub fn error(&self) -> anyhow::Error {
        let fault = Fault::new(format!("the module {} cannot be imported: {}", self.module, self.message));
        fault.with_traceback(Traceback::new(self.traceback.clone())).into()
    }
}

/// The spiders in some of a project's modules, in the order in which Scrapy finds them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SpiderListing {
    pub spiders: Vec<ListedSpider>,
    pub broken: Vec<BrokenModule>,
}

impl SpiderListing {
    /// Returns the spider of this name. Of several, Scrapy takes the last.
    pub fn get(&self, name: &str) -> Option<&ListedSpider> {
        self.spiders.iter().rfind(|spider| spider.name == name)
    }

    /// Returns one spider for each name, in the order of the names.
    pub fn distinct(&self) -> impl Iterator<Item = &ListedSpider> {
        let by_name = self.spiders.iter().map(|spider| (&spider.name, spider));
        by_name.collect::<std::collections::BTreeMap<_, _>>().into_values()
    }

    /// Describes each class that a later one of the same name hides, with that name.
    pub fn duplicates(&self) -> Vec<(&str, String)> {
        let mut last = foldhash::HashMap::<_, &ListedSpider>::default();
        let mut found = Vec::new();
        for spider in self.spiders.iter().rev() {
            let winner = *last.entry(&spider.name).or_insert(spider);
            if !std::ptr::eq(winner, spider) {
                let [hidden, winner] = [spider, winner].map(|one| format!("{}.{}", one.module, one.class));
                let name = spider.name.as_str();
                found.push((name, format!("{hidden} and {winner} are both named {name}; only the second can run")));
            }
        }
        found.reverse();
        found
    }
}

impl ScrapySession {
    /// Imports the modules of `SPIDER_MODULES` that are in these files, or all of them.
    pub async fn list(&mut self, files: Option<&[String]>) -> Result<SpiderListing> {
        let modules: Vec<String> =
            self.call("modules", &json!({ "files": files })).await.context("SPIDER_MODULES cannot be searched")?;
        let (mut listing, mut shown) = (SpiderListing::default(), Instant::now());
        for (done, module) in modules.iter().enumerate() {
            if shown.elapsed() > PROGRESS_INTERVAL {
                Log::general().info(format_args!("Imported {done} of {} modules", modules.len()));
                shown = Instant::now();
            }
            self.shed_memory();
            match self.call::<Vec<ListedSpider>>("scan", &json!({ "module": module })).await {
                Ok(spiders) => listing.spiders.extend(spiders),
                Err(fault) => listing.broken.push(BrokenModule::new(module, &fault)),
            }
        }
        Ok(listing)
    }
}

impl ScrapyProject {
    fn listing_key(&self) -> String {
        format!(
            "spiders-{}",
            blake3::hash(to_json(&(&self.hash, &self.layout, &self.launch, &self.launch.other_secrets)).as_bytes())
        )
    }

    /// Returns the listing that an earlier run made of the same code, with the same environment and settings.
    pub fn cached_listing(&self) -> Option<SpiderListing> {
        self.cache.get(&self.listing_key())
    }

    /// Keeps a listing of all modules, unless it repeats the value of a variable.
    pub fn keep_listing(&self, listing: &SpiderListing) {
        let mut secrets = Secrets::default();
        self.launch.environment.values().chain(&self.launch.other_secrets).for_each(|value| secrets.add(value));
        if !secrets.scrubber().finds_any(&to_json(listing)) {
            self.cache.put(&self.listing_key(), listing);
        }
    }
}

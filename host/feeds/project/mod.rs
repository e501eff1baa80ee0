//! The feeds of a Scrapy project. Its own Python says what each holds, and the host still owns the files.
//!
//! An item is committed once, with its source. Each feed has it rendered only as it is written, so a job
//! rebuilds such a feed as it does any other, and only the collector of a Redis job needs to know of it.

mod batches;
mod rendered;

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use serde_json::value::RawValue;
use tokio::runtime::Handle;

use self::batches::BatchedDestination;
pub(super) use self::rendered::Rendered;
use super::{Feed, FeedContent, Format};
use crate::model::Item;
use crate::settings::{CHANGE_FIELD, FeedSetting};

/// One call is given at most this many items, so that it stays within a plugin's limits.
pub(super) const ITEMS_A_CALL: usize = 500;

/// The hooks that the `feeds` interface of `wit/plugin.wit` describes.
#[async_trait]
pub trait FeedHooks: Send + Sync {
    async fn call(&self, hook: &'static str, input: String) -> Result<String>;
}

/// The way in which a project wants one feed written.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FeedPlan {
    /// The name of the feed, or of its first batch. Only `%(time)s` is left to fill in.
    name: String,
    overwrite: bool,
    /// Only the operator gives this. A project ends the name in `:FORMAT`.
    #[serde(skip)]
    format: Option<String>,
    /// The columns, if they are known before the first item.
    fields: Vec<String>,
    pub exporter: Option<ExporterPlan>,
    /// An item's JSON never serves as it is.
    renders_all: bool,
    has_bom: bool,
    store_empty: bool,
    /// The number of items in each file. Zero is no limit.
    batch_items: usize,
}

/// The facts about an exporter that makes all of a feed's bytes.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExporterPlan {
    pub can_append: bool,
    /// The bytes are compressed or otherwise final, whatever the file's suffix says.
    is_postprocessed: bool,
}

/// One feed of a project, with the means to ask the project about it.
pub struct ProjectFeed {
    hooks: Arc<dyn FeedHooks>,
    runtime: Handle,
    number: usize,
    content: FeedContent,
    pub(super) plan: FeedPlan,
    pub(super) is_trusted: bool,
}

/// An item as the project is given it back: its source if it has one, and else its JSON.
pub(super) struct Returned<'a>(pub &'a Item);

impl Serialize for Returned<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.source() {
            Some(source) => source.serialize(serializer),
            None => serde_json::from_str::<&RawValue>(self.0.json())
                .map_err(serde::ser::Error::custom)?
                .serialize(serializer),
        }
    }
}

/// Returns what a project is told of the feeds' content with each hook, since its instance may have been replaced.
fn content_options(content: FeedContent) -> serde_json::Value {
    match content {
        FeedContent::Items => json!({}),
        FeedContent::Changes => json!({ "mark": CHANGE_FIELD }),
    }
}

impl ProjectFeed {
    /// Asks a project how to write the feeds that the settings name. Its plans may name other files, and more.
    pub async fn of_trusted(hooks: Arc<dyn FeedHooks>, content: FeedContent) -> Result<Vec<Arc<Self>>> {
        Ok(Self::planned(hooks, content)
            .await?
            .into_iter()
            .map(|feed| Arc::new(Self { is_trusted: true, ..feed }))
            .collect())
    }

    /// Asks a project that is not the operator's own. It chooses neither a file nor the meaning of a known format.
    pub async fn of_untrusted(
        hooks: Arc<dyn FeedHooks>,
        settings: &[FeedSetting],
        content: FeedContent,
    ) -> Result<Vec<Arc<Self>>> {
        let feeds = Self::planned(hooks, content).await?;
        ensure!(feeds.len() == settings.len(), "a .wasm file cannot name feeds; name them with -o or -O");
        let confine = |(mut feed, setting): (Self, &FeedSetting)| {
            ensure!(feed.plan.batch_items == 0, "a .wasm file cannot name batches; run the project from its folder");
            if feed.plan.exporter.is_some()
                && let Ok(known) = Feed::parse(setting, &[], "NAME", Timestamp::UNIX_EPOCH)
            {
                return Err(anyhow!(
                    "{known} is in one of wasmcrawl's formats, for which a .wasm file cannot choose an exporter or \
                     an encoding; run the project from its folder"
                ));
            }
            let FeedSetting { name, overwrite, format, .. } = setting.clone();
            feed.plan = FeedPlan { name, overwrite, format, ..feed.plan };
            Ok(Arc::new(feed))
        };
        feeds.into_iter().zip(settings).map(confine).collect()
    }

    async fn planned(hooks: Arc<dyn FeedHooks>, content: FeedContent) -> Result<Vec<Self>> {
        let plans: Vec<FeedPlan> =
            serde_json::from_str(&hooks.call("feed_plans", content_options(content).to_string()).await?)?;
        let feed = |(number, plan)| Self {
            hooks: hooks.clone(),
            runtime: Handle::current(),
            number,
            content,
            plan,
            is_trusted: false,
        };
        Ok(plans.into_iter().enumerate().map(feed).collect())
    }

    /// Returns the feed, with this time in its name.
    pub(super) fn feed(self: &Arc<Self>, spider: &str, time: Timestamp) -> Result<Feed> {
        let first = self.file(&self.plan.name, spider, time)?;
        if self.plan.batch_items == 0 {
            return Ok(first);
        }
        let batches = BatchedDestination { project: self.clone(), first: first.clone(), time };
        Ok(Feed { destination: Arc::new(batches), ..first })
    }

    fn file(self: &Arc<Self>, name: &str, spider: &str, time: Timestamp) -> Result<Feed> {
        let FeedPlan { overwrite, format, fields, exporter, has_bom, .. } = &self.plan;
        let setting = FeedSetting { name: name.into(), overwrite: *overwrite, format: format.clone(), fields: None };
        let format_named = |word: &str| if exporter.is_some() { Some(Format::Exported) } else { Format::named(word) };
        let feed = Feed::parse_with(&setting, fields, spider, time, format_named).map_err(anyhow::Error::msg)?;
        let is_final = exporter.as_ref().is_some_and(|exporter| exporter.is_postprocessed);
        let compression = feed.compression.filter(|_| !is_final);
        Ok(Feed { content: self.content, compression, has_bom: *has_bom, project: Some(self.clone()), ..feed })
    }

    /// Calls a hook about this feed, and blocks until it has answered.
    pub(super) fn ask<T: DeserializeOwned>(&self, hook: &'static str, input: impl Serialize) -> Result<T> {
        let (hooks, input) =
            (self.hooks.clone(), serde_json::to_string(&(self.number, input, content_options(self.content)))?);
        let call = self.runtime.spawn(async move { hooks.call(hook, input).await });
        let answer = self.runtime.block_on(call).context("the spider is no longer running")??;
        serde_json::from_str(&answer).with_context(|| format!("the answer to {hook} is not understood"))
    }

    fn batch(self: &Arc<Self>, batch: u64, time: Timestamp) -> Result<Feed> {
        self.file(&self.ask::<String>("feed_name", json!({ "batch": batch }))?, "", time)
    }
}

impl fmt::Debug for ProjectFeed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The plan's name may hold a password.
        out.debug_tuple("ProjectFeed").field(&self.number).finish()
    }
}

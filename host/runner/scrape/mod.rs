//! Pages and sites as Markdown, by a built-in spider that needs no project and no compiler.

mod folders;
mod spider;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

pub(super) use self::spider::SKIPPED;
use self::spider::ScrapeSpider;
use super::{CrawlOptions, PreparedCrawl, Runner, UsageError};
use crate::builder::Crawl;
use crate::context::Stats;
use crate::document::{ContentScope, Rule};
use crate::engine::Report;
use crate::settings::Source;

/// The name under which [`Runner::scrape`] logs, and keeps its job and its cache.
pub const SCRAPE_SPIDER: &str = "scrape";
/// Many sites have none of these, so it is no sign of a fault if no item does.
pub(super) const OPTIONAL_FIELDS: [&str; 4] = ["author", "description", "language", "published"];

/// What [`Runner::scrape`] takes of a site.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ScrapeOptions {
    /// This part of each page becomes the item's `markdown` and `text`.
    pub content: ContentScope,
    /// Every page under each URL's folder is taken too, with the trap filter on unless a setting turns it off.
    pub follow: bool,
}

impl ScrapeOptions {
    fn check(&self, options: &CrawlOptions) -> Result<(), UsageError> {
        if options.record || options.native_pipelines || !options.arguments.is_empty() {
            return Err(UsageError("scrape takes no spider arguments, recording or native pipelines".into()));
        }
        if options.urls().next().is_none() {
            return Err(UsageError("scrape needs a URL".into()));
        }
        match &self.content {
            ContentScope::Css(selector) => Rule { within_css: vec![selector.clone()], ..Rule::default() }
                .check()
                .map_err(|error| UsageError(error.to_string())),
            ContentScope::Main | ContentScope::Whole => Ok(()),
        }
    }

    /// Returns the options as a job remembers them.
    fn as_arguments(&self) -> BTreeMap<String, Option<String>> {
        let content = match &self.content {
            ContentScope::Main => None,
            ContentScope::Whole => Some(("whole-page".into(), None)),
            ContentScope::Css(selector) => Some(("css".into(), Some(selector.clone()))),
        };
        content.into_iter().chain(self.follow.then(|| ("follow".into(), None))).collect()
    }
}

impl Runner {
    /// Crawls the options' URLs to the end, and gives an item for each page.
    ///
    /// An item has `url`, `title`, `description`, `author`, `published`, `language`, `markdown` and `text`.
    pub async fn scrape(&self, scrape: &ScrapeOptions, options: &CrawlOptions) -> Result<Report> {
        self.prepare_scrape(scrape, options, Arc::default()).await?.run().await?.into_report(self).await
    }

    /// Does the first step of [`Runner::scrape`], for a caller that shows progress. The crawl counts in `stats`.
    pub async fn prepare_scrape(
        &self,
        scrape: &ScrapeOptions,
        options: &CrawlOptions,
        stats: Arc<Stats>,
    ) -> Result<PreparedCrawl> {
        self.check_overrides()?;
        scrape.check(options)?;
        let (own, starts) = (scrape.clone(), folders::StartFolders::of(options.urls()));
        let crawl = Crawl::native(SCRAPE_SPIDER, |crawler| Ok(ScrapeSpider::new(crawler.clone(), own, starts)));
        let mut crawl = options.apply(self.configure(crawl, None).await?, stats);
        crawl.config.built_in_arguments = scrape.as_arguments();
        if scrape.follow && self.setting_value(None, "TRAP_FILTER_ENABLED")?.source == Source::Default {
            crawl = crawl.set("TRAP_FILTER_ENABLED", true);
        }
        if options.changes && self.setting_value(None, "ITEM_KEY")?.source == Source::Default {
            crawl = crawl.set("ITEM_KEY", "url");
        }
        if self.setting_value(None, "RENDER")?.source == Source::Default {
            crawl = crawl.set("RENDER", "auto");
        }
        if let Some(feed) = options.default_feed_for(&self.settings(None)) {
            // One page's Markdown needs no line that says where it is from.
            let is_bare = feed == "-:markdown" && !scrape.follow && options.urls().count() == 1;
            crawl = crawl.set("FEEDS", if is_bare { json!({ feed: { "fields": ["markdown"] } }) } else { feed.into() });
        }
        Ok(PreparedCrawl::of_plan(crawl.plan().await?, options))
    }
}

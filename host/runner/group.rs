//! Several spiders in one process.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use futures_util::future::join_all;

use super::{CrawlOptions, LoadedPlugin, PreparedCrawl, Runner, UsageError};
use crate::context::Stats;
use crate::download::Network;
use crate::engine::Report;
use crate::feeds::Feed;
use crate::settings::FeedSetting;

/// Spiders that run at once, and share the DNS cache, the connections and each host's rate limit.
///
/// Each gets only the arguments that it declares. Those that have the same `JOBDIR` each get a folder in it.
pub struct CrawlGroup<'a> {
    runner: &'a Runner,
    spiders: &'a [LoadedPlugin],
    options: &'a CrawlOptions,
    network: Network,
}

impl Runner {
    /// Groups spiders to run at once. It refuses a spider that is there twice, an argument that none takes, and a feed that two would corrupt.
    pub fn group<'a>(
        &'a self,
        spiders: &'a [LoadedPlugin],
        options: &'a CrawlOptions,
    ) -> Result<CrawlGroup<'a>, UsageError> {
        let is_unknown = |name| !spiders.iter().any(|spider| spider.takes_argument(name));
        if let Some((name, _)) = options.arguments.iter().find(|(name, _)| is_unknown(name)) {
            return Err(UsageError(format!("none of the spiders has an argument {name:?}")));
        }
        let mut taken: Vec<(Feed, &str)> = Vec::new();
        for (index, spider) in spiders.iter().enumerate() {
            let (name, settings) = (spider.name(), self.settings(Some(spider)));
            if spiders[..index].iter().any(|earlier| earlier.name() == name) {
                return Err(UsageError(format!("{name} is named twice")));
            }
            let default = options
                .default_feed_for(&settings)
                .map(|name| FeedSetting { name: name.into(), ..FeedSetting::default() });
            let feeds = settings.feeds.0.iter().chain(&default);
            for feed in feeds.filter_map(|feed| Feed::parse_for_clashes(feed, name)) {
                if let Some((_, other)) = taken.iter().find(|(earlier, _)| earlier.clashes_with(&feed)) {
                    return Err(UsageError(format!(
                        "{other} and {name} would both write to {feed}; %(name)s in its name gives each spider its own"
                    )));
                }
                taken.push((feed, name));
            }
        }
        Ok(CrawlGroup { runner: self, spiders, options, network: Network::of(&self.settings(None)) })
    }
}

impl CrawlGroup<'_> {
    /// Runs all the spiders to their ends, and returns their reports in order. One that fails does not stop the rest.
    pub async fn run(&self) -> Vec<Result<Report>> {
        let mut prepared = Vec::new();
        for spider in self.spiders {
            prepared.push(self.prepare(spider, Arc::default()).await);
        }
        let mut reports = Vec::new();
        for finished in join_all(prepared.into_iter().map(|crawl| async { crawl?.run().await })).await {
            reports.push(async { finished?.into_report(self.runner).await }.await);
        }
        reports
    }

    /// Prepares one of the group's spiders, for a caller that shows progress. The crawl counts in `stats`.
    pub async fn prepare(&self, spider: &LoadedPlugin, stats: Arc<Stats>) -> Result<PreparedCrawl> {
        let arguments: Vec<_> =
            self.options.arguments.iter().filter(|(name, _)| spider.takes_argument(name)).cloned().collect();
        let spider = &self.runner.instantiate_for(spider, &arguments, self.options).await?;
        let mut crawl = self.runner.crawl_with_arguments(Some(spider), &arguments).await?.network(&self.network);
        if let Some(folder) = self.shared_jobdir(spider) {
            crawl = crawl.set("JOBDIR", folder.join(spider.name()).to_string_lossy());
        }
        PreparedCrawl::new(self.runner, crawl, spider, self.options, stats).await
    }

    /// Returns the spider's `JOBDIR` if another spider has the same one.
    fn shared_jobdir(&self, spider: &LoadedPlugin) -> Option<PathBuf> {
        let jobdir = |spider| self.runner.settings(Some(spider)).jobdir;
        let is_shared = |folder: &Path| {
            self.spiders.iter().any(|other| other.name() != spider.name() && jobdir(other).as_deref() == Some(folder))
        };
        jobdir(spider).filter(|folder| !folder.to_string_lossy().contains("%(name)s") && is_shared(folder))
    }
}

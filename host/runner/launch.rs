//! From a spider that has been found to a crawl with the project's settings and components.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use url::Url;

use super::{LoadedPlugin, Runner, UsageError};
use crate::builder::{Crawl, Plan, RunnerConfig};
use crate::context::{Crawler, Fault, Output, Spider};
use crate::feeds::Feed;
use crate::model::{Request, Response};
use crate::plugin::{Inputs, SpiderInputs, WasmSpider};
use crate::settings::FeedSetting;

/// The name under which a URL is fetched, and logged, when no spider is given.
pub const DEFAULT_SPIDER: &str = "default";

/// Checks a feed's name as `-o` takes it, and returns it as messages show it, with no password.
pub fn check_feed_name(name: &str) -> Result<String, UsageError> {
    let setting = FeedSetting { name: name.into(), ..FeedSetting::default() };
    Feed::parse(&setting, &[], "NAME", Default::default()).map(|feed| feed.to_string()).map_err(UsageError)
}

/// How a command other than `crawl` runs a spider.
#[derive(Default)]
pub(super) struct DryRun {
    /// The operator has named this URL, so its host may be contacted.
    pub url: Option<Url>,
    /// A Scrapy spider is created with these.
    pub inputs: SpiderInputs,
    /// These settings stay as they are, where the others that deliver items are turned off.
    pub kept: Vec<&'static str>,
}

pub(super) fn without_credentials(url: &Url) -> Url {
    let mut url = url.clone();
    _ = (url.set_username(""), url.set_password(None));
    url
}

impl Runner {
    /// Returns a [`Crawl`] that has the project's settings and components, to stream or to add parts in Rust to.
    ///
    /// A Scrapy spider gets its arguments and start URLs from [`Runner::instantiate`], and not from the crawl.
    pub async fn create_crawl(&self, spider: &LoadedPlugin) -> Result<Crawl> {
        let spider = if spider.0.is_created() { spider.clone() } else { self.instantiate(spider, &[], []).await? };
        self.configure(Crawl::loaded(spider.0.clone()), Some(&spider)).await
    }

    /// Returns a crawl whose arguments have been checked. Without a plugin, its spider does nothing.
    pub(super) async fn crawl_with_arguments(
        &self,
        spider: Option<&LoadedPlugin>,
        arguments: &[(String, String)],
    ) -> Result<Crawl> {
        let crawl = match spider {
            None if !arguments.is_empty() => {
                Err(UsageError("an argument needs a spider; choose one with --spider".into()))?
            }
            None => self.configure(Crawl::native(DEFAULT_SPIDER, |_| Ok(DefaultSpider)), None).await?,
            Some(spider) => {
                spider.0.manifest.arguments(arguments).map_err(UsageError)?;
                self.create_crawl(spider).await?
            }
        };
        Ok(arguments.iter().fold(crawl, |crawl, (name, value)| crawl.argument(name, value)))
    }

    pub(super) async fn configure(&self, mut crawl: Crawl, spider: Option<&LoadedPlugin>) -> Result<Crawl> {
        if !spider.map_or_else(|| self.is_scrapy(), LoadedPlugin::is_scrapy) {
            self.check_overrides()?;
        } else if spider.is_some_and(|spider| !spider.0.manifest.is_trusted) {
            self.check_hosts_overrides()?;
        }
        crawl.config = RunnerConfig {
            layers: self.operators_layers(spider).cloned().collect(),
            loader: Some(self.loader.clone()),
            components: self.components(&self.settings(spider)).await?,
            secrets: self.secrets.clone(),
            scratch: Some(self.scratch()),
            ..RunnerConfig::default()
        };
        Ok(crawl)
    }

    /// Returns a plan that runs the middlewares but is no job. Only a Scrapy spider hears its signals.
    pub(super) async fn dry_plan(
        &self,
        spider: Option<&LoadedPlugin>,
        arguments: &[(String, String)],
        run: DryRun,
    ) -> Result<Plan> {
        let spider = match spider {
            Some(spider) => Some(self.instantiate_with(spider, arguments, run.inputs).await?),
            None => None,
        };
        let crawl =
            run.url.into_iter().fold(self.crawl_with_arguments(spider.as_ref(), arguments).await?, Crawl::start_url);
        let unused =
            ["FEEDS", "JOBDIR", "REDIS_URL", "ITEM_PIPELINES", "FILES_STORE", "EXTENSIONS", "ITEM_KEY", "HISTORY_DIR"];
        let unused = unused.into_iter().filter(|name| !run.kept.contains(name));
        let plan = unused.fold(crawl, |crawl, name| crawl.set(name, "")).plan().await?;
        if plan.scrapy_spider.is_none() {
            plan.components.crawler.signals.disconnect_all();
        }
        Ok(plan)
    }

    /// Returns such a plan, and the spider's request for the URL.
    pub(super) async fn dry_run(
        &self,
        spider: Option<&LoadedPlugin>,
        url: &Url,
        arguments: &[(String, String)],
        run: DryRun,
    ) -> Result<(Plan, Request)> {
        let plan = self.dry_plan(spider, arguments, DryRun { url: Some(url.clone()), ..run }).await?;
        let request = request_for(&*plan.components.spider, url).await?;
        Ok((plan, request))
    }

    /// Returns a fresh spider to call directly, with no engine and so no network.
    pub(super) async fn offline_spider(
        &self,
        spider: &LoadedPlugin,
        arguments: &[(String, String)],
        start_urls: Vec<String>,
        time: Option<u64>,
    ) -> Result<WasmSpider> {
        let inputs = SpiderInputs { start_urls: start_urls.clone(), time, ..SpiderInputs::default() };
        let spider = &self.instantiate_with(spider, arguments, inputs).await?;
        let crawler = Crawler::new(spider.name(), self.settings(Some(spider)), Arc::default());
        let arguments = spider.0.manifest.arguments(arguments).map_err(anyhow::Error::msg)?;
        WasmSpider::new(&self.loader, &spider.0, &crawler, Inputs { arguments, start_urls, time, is_recorded: false })
    }
}

struct DefaultSpider;

#[async_trait]
impl Spider for DefaultSpider {
    async fn callback(&self, _: &Response) -> Result<Output, Fault> {
        Ok(Output::default())
    }
}

/// Returns the one request that a spider makes for the operator's URL, or a plain one if it makes none.
async fn request_for(spider: &dyn Spider, url: &Url) -> Result<Request, Fault> {
    let plain = Request::new(without_credentials(url), Arc::default());
    let made = spider
        .start(0, 100)
        .await?
        .1
        .requests
        .into_iter()
        .map(|outgoing| outgoing.request)
        .find(|request| request.url == plain.url);
    Ok(made.unwrap_or(plain))
}

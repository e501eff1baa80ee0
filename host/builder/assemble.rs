//! Building every part of a crawl from its crawler.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::components::{Replacements, Scheduling, build};
use super::native::starting_from;
use super::plugins::ComponentPlugins;
use super::{Crawl, SpiderSource};
use crate::context::{Crawler, FromCrawler, Listener};
use crate::download::auth::Credentials;
use crate::download::{DownloaderConfig, Fetcher, FetcherConfig, Network, Scope};
use crate::engine::Components;
use crate::feeds::{self, Feed, FeedContent, FeedList};
use crate::frontier::{ByHost, DefaultDupeFilter, LocalFrontier, Spill};
use crate::history::{self, History};
use crate::job::{Opening, Resumed, Resuming};
use crate::model::link::same_origin;
use crate::model::{Domain, Grant, Resume};
use crate::plugin::{Inputs, Kind, WasmSpider};
use crate::secrets::Vault;
use crate::settings::Resolved;
use crate::traps::TrapFilter;

/// A crawl whose parts are built. Nothing has been sent or written.
pub struct Plan {
    pub components: Components,
    pub feeds: Vec<Feed>,
    /// This is the spider if it is a Scrapy project's, which has hooks for commands other than `crawl`.
    pub scrapy_spider: Option<WasmSpider>,
    pub(super) resumed: Resumed,
    pub(super) history: Option<History>,
    pub(super) streams: bool,
    pub(super) time: jiff::Timestamp,
}

impl Plan {
    /// Returns whether the crawl is a job that has finished, and whose feeds have all its items.
    pub fn is_done(&self) -> bool {
        self.resumed.is_done
    }
}

impl Crawl {
    pub(crate) async fn plan(mut self) -> Result<Plan> {
        let (layers, loader) = (self.layers()?, self.loader()?);
        for file in &self.component_files {
            self.config.components.push(loader.load(file).await?);
        }
        let (name, plugin, native) = match self.origin {
            SpiderSource::File(path) => {
                loader.load(&path).await.map(|plugin| (plugin.manifest.name.clone(), Some(plugin), None))?
            }
            SpiderSource::Plugin(plugin) => (plugin.manifest.name.clone(), Some(*plugin), None),
            SpiderSource::Native(name, build) => (name, None, Some(build)),
        };
        if plugin.is_none() {
            crate::plugin::check_name(&name).map_err(anyhow::Error::msg)?;
        }
        let manifest = plugin.as_ref().map(|plugin| &plugin.manifest);
        ensure!(
            manifest.is_none_or(|manifest| manifest.kind != Kind::ScrapyProject),
            "the file holds a Scrapy project, whose spiders a `Runner` finds"
        );
        ensure!(manifest.is_none_or(|manifest| manifest.kind == Kind::Spider), "{name} is a component, not a spider");
        let own_layers = || manifest.into_iter().flat_map(|manifest| &manifest.layers);
        let resolved = Resolved::new(layers.iter().chain(own_layers()));
        let mut settings = resolved.settings();
        let (typed, listed) = self.urls.split_at(self.urls.len() - self.config.listed_urls);
        settings.allow_private_hosts.extend(Grant::of_starts(typed, listed));
        let hosts: Vec<_> = self.urls.chunk_by(same_origin).filter_map(|urls| Domain::of(&urls[0])).collect();
        let credentials = Credentials::new(&settings, &mut self.urls)?;
        let vault = Vault::new(&self.config.secrets, &self.urls).map_err(anyhow::Error::msg)?;
        let start_urls: Vec<String> = self.urls.iter().map(|url| url.to_string()).collect();
        let arguments = manifest
            .map(|manifest| manifest.arguments(&self.arguments))
            .transpose()
            .map_err(anyhow::Error::msg)?
            .unwrap_or_else(|| self.config.built_in_arguments.clone());

        let effective_urls =
            manifest.filter(|_| start_urls.is_empty()).map_or(&start_urls, |manifest| &manifest.details.start_urls);
        ensure!(
            settings.redis_url.is_none() || !self.replacements.scheduling.is_replaced(),
            "with REDIS_URL the server is the duplicate filter and the scheduler"
        );
        let (time, streams, content) = (jiff::Timestamp::now(), self.streams, self.content);
        history::check_settings(&settings, content)?;
        let crawler = Crawler::new(&name, settings, self.config.stats);
        let (requested, project) = (&crawler.settings.feeds.0, manifest.filter(|manifest| manifest.details.is_scrapy));
        let (has_feeds, mut feed_list) = (!requested.is_empty(), FeedList::of_settings(&crawler.settings, content));
        let collecting = match project {
            Some(_) => feeds::collecting_for_project(requested),
            None => feeds::collecting(&feed_list.named(&crawler, time)?),
        };
        // A job holds pickles, so one that a plugin has written must never pass for that of the operator's own source.
        let is_source = project.is_some_and(|project| project.is_trusted);
        let identity = if is_source { json!({ "project": arguments }) } else { json!(arguments) };
        let opening = Opening {
            resume: self.resume,
            build: plugin.as_ref().map_or("", |plugin| &plugin.hash),
            start_urls: effective_urls,
            arguments: &identity,
            collecting: (streams || has_feeds).then_some(collecting),
        };
        let mut job = opening.open(crawler).await?;
        let crawler = job.crawler.clone();
        let settings = &crawler.settings;
        for setting in resolved.overruled {
            crawler.log.warn(format_args!(
                "the spider's own {setting} is ignored: a spider may only be slower or stricter than the operator"
            ));
        }
        for note in manifest.iter().flat_map(|manifest| &manifest.notes) {
            let level = if note.is_warning { log::Level::Warn } else { log::Level::Info };
            crawler.log.write(level, format_args!("{}", note.text));
        }

        let mut scope = Scope {
            domains: Vec::new(),
            may_leave_domains: manifest.is_some_and(|manifest| manifest.details.may_leave_domains),
        };
        let mut projects_middlewares = None;
        let mut scrapy_spider = None;
        let spider = match (&plugin, native) {
            (Some(plugin), _) => {
                let spider = WasmSpider::new(
                    &loader,
                    plugin,
                    &crawler,
                    Inputs { arguments, start_urls, time: None, is_recorded: self.config.is_recorded },
                )?;
                projects_middlewares = spider.downloader_middleware(&crawler);
                scope.domains =
                    spider.allowed_domains().await.with_context(|| format!("the spider {name} could not start"))?;
                if let Some(project) = project.filter(|_| has_feeds) {
                    let hooks = Arc::new(spider.clone());
                    feed_list = if project.is_trusted {
                        FeedList::of_trusted_project(hooks, content).await?
                    } else {
                        FeedList::of_untrusted_project(hooks, settings, content).await?
                    };
                }
                scrapy_spider = plugin.manifest.details.is_scrapy.then(|| spider.clone());
                Box::new(spider) as _
            }
            (None, native) => starting_from(
                self.urls,
                build(native.into_iter().collect(), &crawler)?.pop().context("there is no spider")?,
            ),
        };
        let history = History::open(&crawler, content, job.folder())?;
        let feeds = match (history.as_ref().and_then(History::outbox), job.folder()) {
            // An outbox never knows that no more changes will come.
            (Some(outbox), _) => feed_list.to_write(&crawler, outbox, Resume::RetryFailed, time)?,
            // The job has finished, and its changes have been delivered.
            (None, _) if content == FeedContent::Changes => Vec::new(),
            (None, Some((folder, resume))) => feed_list.to_write(&crawler, folder, resume, time)?,
            (None, None) => feed_list.named(&crawler, time)?,
        };
        let revalidator = history.as_ref().map(|history| history.revalidator(&crawler)).transpose()?.flatten();
        for domain in &self.domains {
            scope.domains.push(domain.parse().map_err(anyhow::Error::msg)?);
        }
        scope.add_hosts(hosts.into_iter());

        let Replacements {
            scheduling,
            log_formatter,
            downloader_middleware,
            spider_middleware,
            item_pipeline,
            extension,
            handlers,
        } = self.replacements;
        build(log_formatter, &crawler)?.pop().into_iter().for_each(|formatter| crawler.log.format_with(formatter));
        let handlers = handlers
            .into_iter()
            .filter_map(|(scheme, factory)| factory(&crawler).map(|handler| Some((scheme, handler?))).transpose())
            .collect::<Result<Vec<_>>>()?;
        let downloader = DownloaderConfig {
            network: self.network.unwrap_or_else(|| Network::of(settings)),
            credentials,
            vault,
            cache_folder: settings
                .httpcache_dir
                .clone()
                .unwrap_or_else(|| self.config.scratch.unwrap_or(".wasmcrawl".into()).join("httpcache"))
                .join(&name),
            environment: if self.config.ignore_environment_proxies {
                |_| None
            } else {
                |name| std::env::var(name).ok()
            },
            cookies: job.cookies.take(),
            handlers,
        };
        let is_scrapy = manifest.is_some_and(|manifest| manifest.details.is_scrapy);
        let replaced: &[_] = if is_scrapy { &[crate::pipelines::files::NAME] } else { &[] };
        let plugins =
            ComponentPlugins { offered: &self.config.components, loader: &loader, crawler: &crawler, replaced };
        let listed = plugins.all(&settings.downloader_middlewares, Kind::DownloaderMiddleware).await?;
        let middlewares = (projects_middlewares.into_iter().map(|part| Box::new(part) as _))
            .chain(listed.map(|part| Box::new(part) as _))
            .chain(build(downloader_middleware, &crawler)?)
            .chain(revalidator.map(|part| Box::new(part) as _))
            .collect();
        let trusted_layers = own_layers().filter(|_| manifest.is_some_and(|manifest| manifest.is_trusted));
        let operators_agent = Resolved::new(layers.iter().chain(trusted_layers)).settings().user_agent;
        let components = Components {
            fetcher: Fetcher::new(crawler.clone(), FetcherConfig { scope, operators_agent, middlewares, downloader })?,
            spider,
            spider_middlewares: plugins
                .all(&settings.spider_middlewares, Kind::SpiderMiddleware)
                .await?
                .map(|part| Box::new(part) as _)
                .chain(build(spider_middleware, &crawler)?)
                .collect(),
            pipelines: plugins.pipelines(build(item_pipeline, &crawler)?).await?,
            trap_filter: TrapFilter::from_crawler(&crawler)?,
            has_history: history.is_some(),
            crawler: crawler.clone(),
        };
        // A component plugin connects to the signals that it hears as it is built.
        plugins.all(&settings.extensions, Kind::Extension).await?.for_each(drop);
        build(extension, &crawler)?
            .into_iter()
            .for_each(|listener: Box<dyn Listener>| crawler.signals.connect(listener.into()));

        let resuming = Resuming {
            fetcher: &components.fetcher,
            has_callback: &|name| manifest.is_none_or(|manifest| manifest.details.has_callback(name)),
            has_feeds: !feeds.is_empty(),
        };
        let resumed = job.resume(local_frontier(&crawler, scheduling)?, &resuming)?;
        Ok(Plan { components, feeds, scrapy_spider, resumed, history, streams, time })
    }
}

fn local_frontier(
    crawler: &Arc<Crawler>,
    Scheduling { dupe_filter, scheduler, queues }: Scheduling,
) -> Result<LocalFrontier> {
    let seen = match build(dupe_filter, crawler)?.pop() {
        Some(seen) => seen,
        None => Box::new(DefaultDupeFilter::from_crawler(crawler)?.context("there is no duplicate filter")?),
    };
    let spill = Spill::default();
    let built_in = || Box::new(ByHost::new(queues.unwrap_or_else(|| Box::new(move || spill.queue())))) as _;
    Ok(LocalFrontier::new(crawler.clone(), seen, build(scheduler, crawler)?.pop().unwrap_or_else(built_in)))
}

//! Building every part of a crawl from its crawler, and taking up its job.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::native::starting_from;
use super::parts::{Replacements, build};
use super::{Crawl, Origin};
use crate::crawler::{Crawler, FromCrawler, ItemPipeline, Listener, Stats};
use crate::download::auth::Credentials;
use crate::download::robots::Robots;
use crate::download::{self, Downloader, Network};
use crate::engine::{Gate, Parts, Remembered, Scope};
use crate::frontier::job::{Job, Journal, Resume};
use crate::frontier::{ByHost, Frontier, Seen, Spill};
use crate::http::link::Shown;
use crate::http::{Domain, Grant};
use crate::items::feeds::{Feed, Place};
use crate::items::pipelines::BUILT_IN;
use crate::plugin::{Inputs, Kind, Loader, Plugin, WasmComponent, WasmSpider};
use crate::settings::Resolved;
use crate::suggest::did_you_mean;

/// A crawl whose parts are built. Nothing has been sent or written.
pub struct Plan {
    pub parts: Parts,
    pub feeds: Vec<Feed>,
    pub(super) frontier: Frontier,
    pub(super) job: Option<Job>,
    pub(super) network: Network,
    pub(super) time: jiff::Timestamp,
    /// It is a job that has finished, and whose feeds have all its items.
    pub is_done: bool,
}

impl Crawl {
    pub(crate) async fn plan(mut self) -> Result<Plan> {
        let (layers, loader) = (self.layers()?, self.loader()?);
        for file in &self.component_files {
            self.project.components.push(loader.load(file).await?);
        }
        let (name, plugin, native) = match self.origin {
            Origin::File(path) => {
                loader.load(&path).await.map(|plugin| (plugin.manifest.name.clone(), Some(plugin), None))?
            }
            Origin::Plugin(plugin) => (plugin.manifest.name.clone(), Some(*plugin), None),
            Origin::Native(name, build) => (name, None, Some(build)),
        };
        crate::plugin::check_name(&name).map_err(anyhow::Error::msg)?;
        let manifest = plugin.as_ref().map(|plugin| &plugin.manifest);
        ensure!(manifest.is_none_or(|manifest| manifest.kind == Kind::Spider), "{name} is a component, not a spider");
        let resolved = Resolved::new(layers.iter().chain(manifest.map(|manifest| &manifest.layer)));
        let mut settings = resolved.settings();
        settings.allow_private_hosts.extend(self.urls.iter().filter_map(Grant::of));
        let credentials = Credentials::new(&settings, &mut self.urls)?;
        let start_urls: Vec<String> = self.urls.iter().map(|url| url.to_string()).collect();
        let arguments = manifest
            .map(|manifest| manifest.arguments(&self.arguments))
            .transpose()
            .map_err(anyhow::Error::msg)?
            .unwrap_or_default();

        let effective_urls =
            manifest.filter(|_| start_urls.is_empty()).map_or(&start_urls, |manifest| &manifest.details.start_urls);
        let folder =
            settings.jobdir.as_ref().map(|folder| PathBuf::from(folder.to_string_lossy().replace("%(name)s", &name)));
        ensure!(folder.is_some() || self.resume == Resume::GoOn, "only a job can be restarted or retried; set JOBDIR");
        let mut job =
            folder.map(|folder| Job::open(&folder, self.resume, &name, effective_urls, &arguments)).transpose()?;
        let mut stores = job.as_ref().map(Job::stores).transpose()?;
        let cookies = stores.as_mut().map(|stores| stores.remove(download::COOKIE_STORE).unwrap_or_default());
        let crawler = Crawler::new(&name, settings, self.project.stats);
        let crawler = Arc::new(if let Some(stores) = stores { crawler.with_stores(stores) } else { crawler });
        let settings = &crawler.settings;
        for setting in resolved.overruled {
            crawler.log.warn(format_args!(
                "the spider's own {setting} is ignored: a spider may only be slower or stricter than the operator"
            ));
        }

        let mut scope = Scope {
            domains: manifest.map(|manifest| manifest.allowed_domains.clone()).unwrap_or_default(),
            may_leave_domains: manifest.is_some_and(|manifest| manifest.details.may_leave_domains),
        };
        scope.domains.extend(
            self.domains
                .iter()
                .map(|domain| domain.parse())
                .collect::<Result<Vec<Domain>, _>>()
                .map_err(anyhow::Error::msg)?,
        );
        scope.add_hosts(self.urls.iter().filter_map(Domain::of));
        let spider = match (&plugin, native) {
            (Some(plugin), _) => {
                Box::new(WasmSpider::new(&loader, plugin, &crawler, Inputs { arguments, start_urls, time: None })?) as _
            }
            (None, native) => starting_from(
                self.urls,
                build(native.into_iter().collect(), &crawler)?.pop().context("there is no spider")?,
            ),
        };

        let Replacements {
            dupe_filter,
            scheduler,
            log_formatter,
            downloader_middleware,
            spider_middleware,
            item_pipeline,
            extension,
            handlers,
            queues,
        } = self.replacements;
        build(log_formatter, &crawler)?.pop().into_iter().for_each(|formatter| crawler.log.format_with(formatter));
        let handlers = handlers
            .into_iter()
            .filter_map(|(scheme, factory)| factory(&crawler).map(|handler| Some((scheme, handler?))).transpose())
            .collect::<Result<Vec<_>>>()?;
        let network = self.network.unwrap_or_else(|| Network::of(settings));
        let surroundings = download::Surroundings {
            transport: network.transport.clone(),
            credentials,
            cache_folder: settings
                .httpcache_dir
                .clone()
                .unwrap_or_else(|| self.project.scratch.unwrap_or(".wasmcrawl".into()).join("httpcache"))
                .join(&name),
            environment: if self.project.ignore_proxies { |_| None } else { |name| std::env::var(name).ok() },
            cookies,
            handlers,
        };
        let plugins = Plugins { offered: &self.project.components, loader: &loader, crawler: &crawler };
        let parts = Parts {
            gate: Gate::new(scope, settings)
                .with_schemes(surroundings.handlers.iter().map(|(scheme, _)| scheme.clone())),
            downloader: Downloader::new(crawler.clone(), surroundings)?,
            robots: settings
                .robotstxt_obey
                .then(|| Robots::new(settings, &Resolved::new(&layers).settings().user_agent)),
            spider,
            downloader_middlewares: plugins
                .all(&settings.downloader_middlewares, Kind::DownloaderMiddleware)
                .await?
                .map(|part| Box::new(part) as _)
                .chain(build(downloader_middleware, &crawler)?)
                .collect(),
            spider_middlewares: plugins
                .all(&settings.spider_middlewares, Kind::SpiderMiddleware)
                .await?
                .map(|part| Box::new(part) as _)
                .chain(build(spider_middleware, &crawler)?)
                .collect(),
            pipelines: plugins.pipelines(build(item_pipeline, &crawler)?).await?,
            crawler: crawler.clone(),
        };
        // A component plugin connects to the signals that it hears as it is built.
        plugins.all(&settings.extensions, Kind::Extension).await?.for_each(drop);
        build(extension, &crawler)?
            .into_iter()
            .for_each(|listener: Box<dyn Listener>| crawler.signals.connect(listener.into()));

        let seen = build(dupe_filter, &crawler)?.pop().map_or_else(
            || Seen::from_crawler(&crawler)?.map(|seen| Box::new(seen) as _).context("there is no duplicate filter"),
            Ok,
        )?;
        let spill = Spill::default();
        let scheduler = build(scheduler, &crawler)?
            .pop()
            .unwrap_or_else(|| Box::new(ByHost::new(queues.unwrap_or_else(|| Box::new(move || spill.queue())))));
        let time = jiff::Timestamp::now();
        let mut plan = Plan {
            feeds: Vec::new(),
            frontier: Frontier::new(crawler.clone(), seen, scheduler),
            parts,
            job: None,
            network,
            time,
            is_done: false,
        };
        for setting in &settings.feeds.0 {
            let parse =
                |time| Feed::parse(setting, &settings.feed_export_fields, &name, time).map_err(anyhow::Error::msg);
            let Some((job, known)) =
                job.as_ref().map(|job| anyhow::Ok((job, Remembered::of(job, &parse(time)?)?))).transpose()?
            else {
                plan.feeds.push(parse(time)?);
                continue;
            };
            let feed = parse(known.as_ref().map_or(Ok(time), |known| jiff::Timestamp::from_second(known.time))?)?;
            if self.resume == Resume::Restart
                && !feed.replace
                && feed.path().is_none_or(|path| path.exists())
                && feed.place != Place::Stdout
            {
                crawler.log.warn(format_args!(
                    "{feed} keeps the items of the old job, and gets them again; -O would replace them"
                ));
            }
            // A finished job leaves alone the feeds that have all its items.
            let items = job.counts()?[2];
            if self.resume == Resume::RetryFailed
                || !job.progress.finished
                || !known.is_some_and(|known| known.has(items, &feed))
            {
                plan.feeds.push(feed);
            }
        }
        if let Some(job) = &mut job {
            plan.take_up(job, self.resume, plugin.as_ref())?;
        }
        Ok(Plan { job, ..plan })
    }
}

impl Plan {
    /// Puts back all that the job had committed. Its requests pass the gate again, as the operator
    /// may have changed what it allows.
    fn take_up(&mut self, job: &mut Job, resume: Resume, plugin: Option<&Plugin>) -> Result<()> {
        let (crawler, place) = (self.parts.crawler.clone(), job.path().display().to_string());
        // A job that never got a page would otherwise have nothing left to try.
        let retries = resume == Resume::RetryFailed || !job.progress.any_usable;
        let check = |request: &crate::http::Request| {
            let named = [request.options.callback(), request.options.errback.as_deref()].into_iter().flatten();
            match named
                .into_iter()
                .find(|name| plugin.is_some_and(|plugin| !plugin.manifest.details.has_callback(name)))
            {
                Some(name) => bail!(
                    "the job in {place} has a request for `{name}`, which the spider no longer has; put that callback back, or begin again with --restart"
                ),
                None => Ok(()),
            }
        };
        if retries {
            job.each_failure(|failure| check(&failure.request))?;
            job.each_request(|(_, request)| check(&request))?;
            job.retry_failures()?;
        }
        let [waiting, _, items] = job.counts()?;
        crawler.stats.restore(&job.progress.counts);
        self.is_done = job.progress.finished && self.feeds.is_empty();
        if job.progress.finished {
            crawler.signals.disconnect_all();
            crawler.stats.add(Stats::SCRAPED, if self.is_done { items as usize } else { 0 });
            crawler.log.info(format_args!(
                "the job in {place} has already finished, with {items} items; --restart begins again"
            ));
        } else if job.progress.start_cursor > 0 {
            crawler.log.info(format_args!(
                "going on with the job in {place}: {items} items so far, and {waiting} requests wait"
            ));
        }
        job.each_request(|(number, request)| {
            check(&request)?;
            let request = self.parts.gate.admit(request, false).map_err(|(refusal, request)| {
                let about = crate::http::Cause::Refused(refusal).about();
                anyhow!("the job in {place} has a request that is now refused, for {}: {}; restore {}, or begin again with --restart", Shown(&request.url), about.words, about.cure)
            });
            self.frontier.restore(number, Arc::new(request?))
        })?;
        if !self.is_done {
            job.each_mark(|mark, fingerprint| self.frontier.mark(mark, fingerprint).map(drop))?;
        }
        self.frontier.journal = Some(Journal::default());
        Ok(())
    }
}

/// The component plugins that settings can name.
struct Plugins<'a> {
    offered: &'a [Plugin],
    loader: &'a Loader,
    crawler: &'a Arc<Crawler>,
}

impl Plugins<'_> {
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

    async fn all(&self, names: &[String], kind: Kind) -> Result<std::vec::IntoIter<WasmComponent>> {
        let mut all = Vec::new();
        for name in names {
            all.extend(self.one(name, kind).await?);
        }
        Ok(all.into_iter())
    }

    /// Those that are listed, then those in Rust, then the built-in ones that are configured but not listed.
    async fn pipelines(&self, native: Vec<Box<dyn ItemPipeline>>) -> Result<Vec<(String, Box<dyn ItemPipeline>)>> {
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
        for (name, _, build) in BUILT_IN.iter().filter(|(name, ..)| !listed.iter().any(|listed| listed == name)) {
            all.extend(build(self.crawler)?.map(|pipeline| (name.to_string(), pipeline)));
        }
        Ok(all)
    }
}

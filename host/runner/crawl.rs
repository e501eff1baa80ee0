//! One spider's crawl in a project, from its plan to its report.

use std::convert::Infallible;
use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use url::Url;

use super::{CrawlSummary, LoadedPlugin, OnDifference, Runner};
use crate::builder::{Crawl, Plan, standard_output};
use crate::context::{Crawler, Log, Stats, Stop};
use crate::engine::{Reason, Report};
use crate::feeds::Stdout;
use crate::model::Resume;
use crate::record::{FailureSaver, Recorder, RecordingSpider};
use crate::settings::Settings;
use crate::text::counted;

/// What a crawl is given beside its settings.
#[derive(Clone)]
#[non_exhaustive]
pub struct CrawlOptions {
    /// These URLs replace the spider's own start URLs, as [`Crawl::start_url`] describes.
    pub start_urls: Vec<Url>,
    /// These are further start URLs, taken as `--urls` takes those of a file.
    pub listed_urls: Vec<Url>,
    /// These are the spider's arguments, as `-a` gives them.
    pub arguments: Vec<(String, String)>,
    /// This says whether a job continues, retries its failed requests, or restarts.
    pub resume: Resume,
    /// The feeds get only what differs from the last good run in `HISTORY_DIR`.
    pub changes: bool,
    /// The crawl is recorded in `checks/`, for [`Runner::check`].
    pub record: bool,
    /// A Scrapy project's item pipelines run outside the sandbox, in the `python3` on `PATH`. A `.wasm` file is refused.
    pub native_pipelines: bool,
    /// The proxies that the environment names are not used.
    pub ignore_environment_proxies: bool,
    /// This feed gets the items if neither `FEEDS` nor `REDIS_URL` is set.
    pub default_feed: Option<String>,
    /// This function opens what the feed `-` writes to, which is standard output by default.
    pub stdout: fn() -> Box<dyn Write + Send>,
    /// This handle stops every crawl that has these options.
    pub stop: Stop,
}

impl Default for CrawlOptions {
    fn default() -> Self {
        Self {
            start_urls: Vec::new(),
            listed_urls: Vec::new(),
            arguments: Vec::new(),
            resume: Resume::default(),
            changes: false,
            record: false,
            native_pipelines: false,
            ignore_environment_proxies: false,
            default_feed: None,
            stdout: standard_output,
            stop: Stop::default(),
        }
    }
}

impl CrawlOptions {
    /// Returns the default feed, if a spider with these settings has no other and is no worker.
    pub(super) fn default_feed_for(&self, settings: &Settings) -> Option<&str> {
        self.default_feed.as_deref().filter(|_| settings.feeds.0.is_empty() && settings.redis_url.is_none())
    }

    /// Gives a crawl the options that do not depend on its spider.
    pub(super) fn apply(&self, crawl: Crawl, stats: Arc<Stats>) -> Crawl {
        let mut crawl = self.urls().cloned().fold(crawl, Crawl::start_url).resume(self.resume);
        if self.changes {
            crawl = crawl.only_changes();
        }
        crawl.config.stats = stats;
        crawl.config.is_recorded = self.record;
        crawl.config.ignore_environment_proxies = self.ignore_environment_proxies;
        crawl.config.listed_urls = self.listed_urls.len();
        crawl
    }

    /// Returns the start URLs, and then the listed ones.
    pub fn urls(&self) -> impl Iterator<Item = &Url> {
        self.start_urls.iter().chain(&self.listed_urls)
    }
}

/// A crawl whose parts are built and whose job is open. It has sent no request.
pub struct PreparedCrawl {
    plan: Plan,
    recording: Option<(LoadedPlugin, Recorder)>,
    stdout: Stdout,
    stop: Stop,
}

/// A crawl that has ended, well or badly. Its recording is not written until [`FinishedCrawl::into_report`].
#[must_use]
pub struct FinishedCrawl {
    name: String,
    recording: Option<(LoadedPlugin, Recorder)>,
    report: Report,
    summary: Option<CrawlSummary>,
}

impl Runner {
    /// Runs one spider to its end, and saves the pages of its failed callbacks in the project's scratch folder.
    pub async fn crawl(&self, spider: &LoadedPlugin, options: &CrawlOptions) -> Result<Report> {
        self.prepare(spider, options, Arc::default()).await?.run().await?.into_report(self).await
    }

    /// Does the first step of [`Runner::crawl`], for a caller that shows progress. The crawl counts in `stats`.
    pub async fn prepare(
        &self,
        spider: &LoadedPlugin,
        options: &CrawlOptions,
        stats: Arc<Stats>,
    ) -> Result<PreparedCrawl> {
        let spider = &self.instantiate_for(spider, &options.arguments, options).await?;
        let crawl = self.crawl_with_arguments(Some(spider), &options.arguments).await?;
        PreparedCrawl::new(self, crawl, spider, options, stats).await
    }
}

impl PreparedCrawl {
    /// Applies the options to a crawl that already has its arguments, and builds its parts.
    pub(super) async fn new(
        runner: &Runner,
        crawl: Crawl,
        spider: &LoadedPlugin,
        options: &CrawlOptions,
        stats: Arc<Stats>,
    ) -> Result<Self> {
        let (name, declared) = (spider.name(), &spider.0.manifest.details.arguments);
        let (arguments, settings) = (crawl.arguments.clone(), runner.settings(Some(spider)));
        let mut crawl = options.apply(crawl, stats);
        if let Some(feed) = options.default_feed_for(&settings) {
            crawl = crawl.set("FEEDS", feed);
        }

        let checks = options.record.then(|| runner.project()).transpose()?.map(|project| project.checks().join(name));
        let recorder = checks
            .map(|folder| Recorder::new(folder, options.urls().cloned().collect(), &arguments, declared, &settings));
        if let Some(recorder) = recorder.clone() {
            crawl = crawl.downloader_middleware(|_| Ok(Some(recorder)));
        }
        let mut plan = crawl.plan().await?;
        if let Some(recorder) = recorder.clone() {
            plan.components.spider = Box::new(RecordingSpider { spider: plan.components.spider, recorder });
        }
        let is_script = spider.path().extension().is_some_and(|suffix| suffix == "py");
        let name_or_file = if runner.is_in_project(spider) && !is_script {
            name.to_owned()
        } else if spider.is_scrapy() && !is_script {
            format!("{}:{name}", std::path::absolute(spider.path())?.display())
        } else {
            std::path::absolute(spider.path())?.display().to_string()
        };
        let failures = runner.scratch().join("failures").join(name);
        plan.components.spider =
            Box::new(FailureSaver::new(plan.components.spider, failures, name_or_file, &arguments, declared));
        let recording = recorder.filter(|_| !plan.is_done()).map(|recorder| (spider.clone(), recorder));
        Ok(Self { recording, ..Self::of_plan(plan, options) })
    }

    pub(super) fn of_plan(plan: Plan, options: &CrawlOptions) -> Self {
        Self { plan, recording: None, stdout: options.stdout, stop: options.stop.clone() }
    }

    /// Returns the crawl's name, settings, stats and log.
    pub fn crawler(&self) -> Arc<Crawler> {
        self.plan.components.crawler.clone()
    }

    /// Runs the crawl to its end. An error that comes after it has started is kept in the [`FinishedCrawl`].
    pub async fn run(self) -> Result<FinishedCrawl> {
        self.run_with(std::future::pending()).await
    }

    /// Runs the crawl as [`PreparedCrawl::run`] does, and polls `monitor` from the opening of the spider to its end.
    pub async fn run_with(self, monitor: impl Future<Output = Infallible>) -> Result<FinishedCrawl> {
        let (crawler, began) = (self.crawler(), Instant::now());
        let (Self { plan, recording, stdout, stop }, name) = (self, crawler.name.clone());
        let (feeds, is_done) = (plan.feeds.clone(), plan.is_done());
        let running = match plan.start(stdout, stop.child()).await {
            Err(error) if stop.now.is_cancelled() => {
                crawler.log.warn(format_args!("{error:#}"));
                let report = Report::of(Reason::Shutdown, crawler.stats.clone());
                return Ok(FinishedCrawl { name, recording: None, report, summary: None });
            }
            started => started?,
        };
        if is_done {
            return Ok(FinishedCrawl { name, recording, report: running.report().await?, summary: None });
        }
        crawler.log.info(format_args!("spider opened"));
        let report = tokio::select! {
            report = running.report() => report?,
            never = monitor => match never {},
        };
        let summary = CrawlSummary::of(&crawler, &report, &feeds, began.elapsed());
        Ok(FinishedCrawl { name, recording, report, summary })
    }
}

impl FinishedCrawl {
    /// Returns the closing summary. There is none if the spider never opened, or if the reader of the items went away.
    pub fn summary(&self) -> Option<&CrawlSummary> {
        self.summary.as_ref()
    }

    /// Returns the error that ended the crawl, or else the crawl itself.
    pub fn error_if_failed(mut self) -> Result<Self> {
        match self.report.error.take() {
            Some(error) => Err(error.context(self.name)),
            None => Ok(self),
        }
    }

    /// Writes the recording if one was asked for, and returns the report or the error that ended the crawl.
    pub async fn into_report(self, runner: &Runner) -> Result<Report> {
        let Self { recording, report, .. } = self.error_if_failed()?;
        if let Some((spider, recorder)) = recording {
            let replay = runner.replay(&spider, recorder.write()?, OnDifference::Accept).await?;
            recorder.compare(&replay);
            Log::general().info(format_args!(
                "Recorded {} in checks/{}; `wasmcrawl check` runs them again",
                counted(replay.calls as u64, "call"),
                spider.name()
            ));
        }
        Ok(report)
    }
}

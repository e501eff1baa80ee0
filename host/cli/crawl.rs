//! `wasmcrawl crawl`

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use jiff::Timestamp;
use url::Url;

use super::signals::Signals;
use super::workspace::{Overrides, Workspace};
use super::{CALLBACK_FAILED, Usage, console, progress, summary};
use crate::crawler::{Crawler, Stats};
use crate::download::auth::Credentials;
use crate::download::dns::{Dns, SystemResolver};
use crate::download::robots::Robots;
use crate::download::{Downloader, Surroundings, Transport};
use crate::engine::{Engine, Gate, Parts, Reason, Report};
use crate::http::Grant;
use crate::items::{Feed, Writer};
use crate::plugin::{Plugin, Spider};
use crate::project::Project;

#[derive(Default, clap::Args)]
pub struct Arguments {
    /// A spider, URLs to start from in place of its own, or both. A URL alone selects the spider that covers it
    #[arg(value_name = "NAME|URL|FILE.wasm", required_unless_present = "spider")]
    pub targets: Vec<String>,
    /// The spider to hand the URLs to
    #[arg(long, value_name = "NAME|FILE.wasm")]
    pub spider: Option<String>,
    /// Give the spider an argument
    #[arg(short = 'a', value_name = "NAME=VALUE", value_parser = super::pair)]
    pub arguments: Vec<(String, String)>,
    #[command(flatten)]
    pub overrides: Overrides,
    /// Append the items to a file. Without -o or -O they go to standard output
    #[arg(short = 'o', long = "output", value_name = "FILE[:FORMAT]")]
    pub append: Vec<String>,
    /// Write the items to a file, in place of what it holds
    #[arg(short = 'O', long = "overwrite-output", value_name = "FILE[:FORMAT]")]
    pub replace: Vec<String>,
    /// DEBUG, INFO, WARNING or ERROR
    #[arg(short = 'L', long, value_name = "LEVEL")]
    pub loglevel: Option<String>,
    /// Append the log to a file, in place of standard error
    #[arg(long, value_name = "FILE")]
    pub logfile: Option<String>,
    /// Write the stats as JSON, however the crawl ends
    #[arg(long, value_name = "FILE")]
    pub stats_file: Option<PathBuf>,
    /// No proxy can reach the demo's shop.
    #[arg(skip)]
    pub ignore_proxies: bool,
}

pub async fn run(arguments: Arguments) -> Result<u8> {
    in_project(Project::find()?, arguments).await
}

pub async fn in_project(project: Option<Project>, arguments: Arguments) -> Result<u8> {
    let cannot_write = |path: &PathBuf| format!("cannot write the stats to {}", path.display());
    let stats_file = arguments
        .stats_file
        .clone()
        .map(|path| File::create(&path).with_context(|| cannot_write(&path)).map(|file| (file, path)));
    let stats_file = stats_file.transpose()?;
    let stats = Arc::new(Stats::default());
    let began = Instant::now();
    stats.set("start_time", Timestamp::now().to_string());
    stats.set("finish_reason", Reason::Failed.name());
    stats.raise_to("item_scraped_count", 0);

    let result = async { Job::prepare(project, arguments, stats.clone()).await?.run().await }.await;

    stats.set("finish_time", Timestamp::now().to_string());
    stats.set("elapsed_time_seconds", began.elapsed().as_secs_f64());
    if let Some((mut file, path)) = stats_file {
        let written =
            writeln!(file, "{}", serde_json::to_string_pretty(&stats.all())?).with_context(|| cannot_write(&path));
        return result.and_then(|code| written.map(|()| code));
    }
    result
}

/// A crawl that is ready to start.
struct Job {
    parts: Parts,
    feeds: Vec<Feed>,
}

impl Job {
    async fn prepare(project: Option<Project>, mut arguments: Arguments, stats: Arc<Stats>) -> Result<Self> {
        let flags = [("LOG_LEVEL", arguments.loglevel.take()), ("LOG_FILE", arguments.logfile.take())];
        let mut overrides = std::mem::take(&mut arguments.overrides);
        overrides.settings.extend(flags.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        let workspace = Workspace::of(project, overrides)?;
        // A mistake in a feed's name shows now, not after a build.
        feeds(&arguments, "")?;
        let (plugin, mut urls) = select(&workspace, &arguments).await?;
        let manifest = &plugin.manifest;
        let values = manifest.arguments(&arguments.arguments).map_err(Usage)?;

        let resolved = workspace.settings(Some(&plugin));
        let mut settings = resolved.settings();
        settings.allow_private_hosts.extend(urls.iter().filter_map(Grant::of));
        console::configure(&settings)?;
        let crawler = Arc::new(Crawler::new(&manifest.name, settings, stats));
        for name in resolved.overruled {
            crawler.log.warn(format_args!(
                "the spider's own {name} is ignored: a spider may only be slower or stricter than the operator"
            ));
        }

        let settings = &crawler.settings;
        let surroundings = Surroundings {
            transport: Arc::new(Transport::new(Dns::new(Arc::new(SystemResolver), settings))),
            credentials: Credentials::new(settings, &mut urls)?,
            cache_folder: settings
                .httpcache_dir
                .clone()
                .unwrap_or_else(|| workspace.scratch().join("httpcache"))
                .join(&manifest.name),
            environment: if arguments.ignore_proxies { |_| None } else { |name| std::env::var(name).ok() },
        };
        let start_urls = if urls.is_empty() {
            manifest.details.start_urls.clone()
        } else {
            urls.iter().map(Url::to_string).collect()
        };
        let parts = Parts {
            gate: Gate::new(manifest, &urls, settings),
            downloader: Downloader::new(crawler.clone(), surroundings)?,
            robots: settings
                .robotstxt_obey
                .then(|| Robots::new(settings, &workspace.operators_settings(&plugin).settings().user_agent)),
            spider: Spider::new(&workspace.loader, &plugin, &crawler, values, start_urls)?,
            crawler,
        };
        Ok(Self { parts, feeds: feeds(&arguments, &manifest.name)? })
    }

    async fn run(self) -> Result<u8> {
        let (crawler, name) = (self.parts.crawler.clone(), self.parts.spider.manifest.name.clone());
        let writer = Writer::open(&self.feeds, Box::new(console::Items), crawler.clone())?;
        let signals = Signals::listen()?;
        let began = Instant::now();
        crawler.log.info(format_args!("spider opened"));
        let engine = tokio::spawn(Engine::new(self.parts, Arc::default(), writer).run(signals.stop.clone()));
        let report = tokio::select! {
            report = engine => report?,
            () = signals.out_of_patience() => Report { reason: Reason::Shutdown, error: None, missed: Default::default() },
            never = progress::show(&name, &crawler) => match never {},
        };
        crawler.stats.set("finish_reason", report.reason.name());
        summary::show(&name, &crawler, &report, &self.feeds, began.elapsed());
        match (report.error, signals.code()) {
            (Some(error), _) => Err(error.context(name)),
            (None, Some(code)) => Ok(code),
            (None, None) => Ok(if crawler.stats.count("spider_exceptions/count") > 0 { CALLBACK_FAILED } else { 0 }),
        }
    }
}

/// The spider to run, and the operator's URLs.
async fn select(workspace: &Workspace, arguments: &Arguments) -> Result<(Plugin, Vec<Url>)> {
    let (urls, words): (Vec<_>, Vec<_>) = arguments.targets.iter().partition(|target| target.contains("://"));
    let urls = urls
        .into_iter()
        .map(|url| url.parse().map_err(|error| Usage(format!("a URL on the command line is not valid: {error}"))));
    let urls: Vec<Url> = urls.collect::<Result<_, _>>()?;
    let plugin = match (words.into_iter().chain(&arguments.spider).collect::<Vec<_>>().as_slice(), urls.split_first()) {
        ([word], _) => workspace.spider(word).await?,
        ([], Some((first, others))) => workspace.spider_for(first, others).await?,
        _ => Err(Usage("name one spider; a URL must start with http:// or https://".into()))?,
    };
    Ok((plugin, urls))
}

fn feeds(arguments: &Arguments, spider: &str) -> Result<Vec<Feed>, Usage> {
    let now = Timestamp::now();
    let named =
        (arguments.append.iter().map(|text| (text, false))).chain(arguments.replace.iter().map(|text| (text, true)));
    let feeds: Vec<_> = named
        .map(|(text, replace)| Feed::parse(text, replace, spider, now))
        .collect::<Result<_, _>>()
        .map_err(Usage)?;
    Ok(if feeds.is_empty() { vec![Feed::default()] } else { feeds })
}

//! `wasmcrawl crawl`

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::task::JoinSet;
use wasmcrawl::project::Project;
use wasmcrawl::runner::{
    CrawlOptions, FinishedCrawl, LoadedPlugin, PreparedCrawl, Runner, UnknownSpider, UsageError, has_scheme,
    looks_like_url,
};
use wasmcrawl::{Reason, Report, Stats};

use super::flags::{OutputFlags, RunFlags, SpiderFlags, UrlListFlags, configure_log, parse_url};
use super::signals::ShutdownSignals;
use super::{CALLBACK_FAILED, INCOMPLETE, code_of, console, progress};

#[derive(Default, clap::Args)]
pub struct CrawlArgs {
    /// Spiders, URLs to start from in place of their own, or both. A URL alone selects the spider that covers it
    #[arg(value_name = "NAME|URL|FILE.wasm", required_unless_present_any = ["spider", "all", "urls"])]
    pub targets: Vec<String>,
    #[command(flatten)]
    pub list: UrlListFlags,
    /// Run all the project's spiders at once
    #[arg(long, conflicts_with = "spider")]
    pub all: bool,
    #[command(flatten)]
    pub flags: SpiderFlags,
    #[command(flatten)]
    pub outputs: OutputFlags,
    #[command(flatten)]
    pub run: RunFlags,
    /// Keep the pages and what the spider made of them in checks/, for `wasmcrawl check`
    #[arg(long)]
    pub record: bool,
    /// Run a Scrapy project's item pipelines outside the sandbox, in the python3 on PATH
    #[arg(long)]
    pub native_pipelines: bool,
    /// The demo sets this, because no proxy can reach its shop.
    #[arg(skip)]
    pub ignore_proxies: bool,
}

pub async fn run(arguments: CrawlArgs) -> Result<u8> {
    in_project(Project::find()?, arguments).await
}

/// A list of each spider's name and stats. A single spider's stats have no name.
pub type AllStats = Vec<(Option<String>, Arc<Stats>)>;

pub async fn in_project(project: Option<Project>, arguments: CrawlArgs) -> Result<u8> {
    with_stats_file(arguments.run.stats_file.clone(), async |all| crawl(project, arguments, all).await).await
}

/// Runs crawls, and writes their stats to the file, if there is one, however they end.
pub async fn with_stats_file(
    path: Option<PathBuf>,
    crawl: impl AsyncFnOnce(&mut AllStats) -> Result<u8>,
) -> Result<u8> {
    let cannot_write = |path: &PathBuf| format!("cannot write the stats to {}", path.display());
    let stats_file = path.map(|path| File::create(&path).with_context(|| cannot_write(&path)).map(|file| (file, path)));
    let stats_file = stats_file.transpose()?;
    let mut all: AllStats = vec![(None, Arc::default())];

    let result = crawl(&mut all).await;

    let Some((mut file, path)) = stats_file else { return result };
    all.iter()
        .filter(|(_, stats)| !stats.all().contains_key("finish_reason"))
        .for_each(|(_, stats)| stats.finish(Reason::Failed.name()));
    let json = match all.as_slice() {
        [(None, only)] => json!(only.all()),
        several => several.iter().map(|(name, stats)| (name.clone().unwrap_or_default(), json!(stats.all()))).collect(),
    };
    let written = writeln!(file, "{json:#}").with_context(|| cannot_write(&path));
    result.and_then(|code| written.map(|()| code))
}

async fn crawl(project: Option<Project>, arguments: CrawlArgs, all: &mut AllStats) -> Result<u8> {
    let runner = arguments.flags.runner_with_outputs(project, arguments.outputs.feeds()?)?;
    let mut options = options(&arguments)?;
    let mut spiders = select(&runner, &arguments, &mut options).await?;
    for (_, spider) in &mut spiders {
        if let Ok(selected) = spider.as_ref()
            && selected.is_scrapy()
        {
            configure_log(&runner, Some(selected))?;
            *spider = runner.instantiate_for(selected, &options.arguments, &options).await;
        }
    }
    let is_several = arguments.all || spiders.len() > 1;
    if is_several {
        *all = spiders.iter().map(|(name, _)| (Some(name.clone()), Arc::default())).collect();
    }
    let found: Vec<_> = spiders.iter().filter_map(|(_, spider)| spider.as_ref().ok().cloned()).collect();
    let group = is_several.then(|| runner.group(&found, &options)).transpose()?;
    let prepare = async |spider: Result<LoadedPlugin>, stats| {
        let spider = spider?;
        configure_log(&runner, Some(&spider))?;
        match &group {
            Some(group) => group.prepare(&spider, stats).await,
            None => runner.prepare(&spider, &options, stats).await,
        }
    };

    // One that fails does not stop the rest.
    let mut codes = Vec::new();
    let mut conclude = |result: Result<u8>| {
        codes.push(if is_several {
            result.inspect_err(console::error).unwrap_or_else(|error| code_of(&error))
        } else {
            result?
        });
        anyhow::Ok(())
    };
    let mut prepared = Vec::new();
    for ((_, spider), (_, stats)) in spiders.into_iter().zip(&*all) {
        match prepare(spider, stats.clone()).await {
            Ok(crawl) => prepared.push(crawl),
            Err(error) => conclude(Err(error))?,
        }
    }
    let signals = ShutdownSignals::listen(options.stop.clone())?;
    let crawlers: Vec<_> = prepared.iter().map(PreparedCrawl::crawler).collect();
    let mut running: JoinSet<_> = prepared.into_iter().map(run_and_summarize).collect();
    let mut live = Box::pin(progress::live(&crawlers));
    let mut finished = Vec::new();
    loop {
        let next = tokio::select! {
            next = running.join_next() => if let Some(next) = next { next? } else { break },
            never = &mut live => match never {},
        };
        match next {
            Ok(crawl) => finished.push(crawl),
            Err(error) => conclude(Err(error))?,
        }
    }
    drop(live);
    for crawl in finished {
        conclude(crawl.into_report(&runner).await.map(|report| exit_code(&report)))?;
    }
    let worst = codes.into_iter().max_by_key(|&code| (code != 0, code != CALLBACK_FAILED, code != INCOMPLETE));
    Ok(signals.code().or(worst).unwrap_or(0))
}

pub async fn run_and_summarize(crawl: PreparedCrawl) -> Result<FinishedCrawl> {
    let crawler = crawl.crawler();
    let finished = crawl.run_with(progress::logged(&crawler)).await?;
    if let Some(summary) = finished.summary() {
        progress::show_summary(&crawler, summary);
    }
    finished.error_if_failed()
}

pub fn exit_code(report: &Report) -> u8 {
    if report.reason == Reason::Incomplete {
        INCOMPLETE
    } else if report.stats.errors() > 0 {
        CALLBACK_FAILED
    } else {
        0
    }
}

fn options(arguments: &CrawlArgs) -> Result<CrawlOptions> {
    let mut options = arguments.run.options();
    options.arguments = arguments.flags.arguments()?;
    options.listed_urls = arguments.list.read()?;
    let urls = arguments.targets.iter().filter(|target| is_url(target));
    options.start_urls = urls.map(|text| parse_url(text)).collect::<Result<_, _>>()?;
    options.record = arguments.record;
    options.native_pipelines = arguments.native_pipelines;
    options.ignore_environment_proxies = arguments.ignore_proxies;
    options.default_feed = Some("-".into());
    Ok(options)
}

/// Returns whether a target can only be a URL. A bare domain can also be a spider's name.
fn is_url(target: &str) -> bool {
    let is_file = target.ends_with(".wasm") || target.contains(".wasm:") || Path::new(target).is_file();
    let has_more_than_a_name = target.contains([':', '/']) && looks_like_url(target);
    has_scheme(target) || !is_file && (target.contains('@') || has_more_than_a_name)
}

/// Returns the name of each spider to run, with the spider or what is wrong with it. A bare domain that is no
/// spider's name becomes a start URL.
async fn select(
    runner: &Runner,
    arguments: &CrawlArgs,
    options: &mut CrawlOptions,
) -> Result<Vec<(String, Result<LoadedPlugin>)>> {
    let mut names: Vec<_> =
        arguments.targets.iter().filter(|target| !is_url(target)).chain(&arguments.flags.spider).cloned().collect();
    // Names that follow a Scrapy project's file choose among its spiders.
    if let [file, chosen @ ..] = names.as_slice()
        && file.ends_with(".wasm")
        && !chosen.is_empty()
    {
        let held = runner.spider_names_in(Path::new(file)).await.unwrap_or_default();
        if held.len() > 1 && chosen.iter().all(|name| held.contains(name)) {
            names = chosen.iter().map(|name| format!("{file}:{name}")).collect();
        }
    }
    let mut spiders: Vec<(String, Result<LoadedPlugin>)> = Vec::new();
    for (position, name_or_file) in names.iter().enumerate() {
        let is_file = name_or_file.contains(".wasm") || name_or_file.ends_with(".py");
        if position > 0 && !is_file && name_or_file.contains([':', '/']) {
            Err(UsageError("an argument is neither a spider nor a URL; write a URL with https:// or http://".into()))?;
        }
        let spider = runner.spider(name_or_file).await;
        let is_unknown = spider.as_ref().is_err_and(|error| error.is::<UnknownSpider>() || runner.project().is_err());
        if is_unknown && !is_file && looks_like_url(name_or_file) && arguments.targets.contains(name_or_file) {
            options.start_urls.push(parse_url(name_or_file)?);
            continue;
        }
        let name = spider.as_ref().map_or(name_or_file.as_str(), LoadedPlugin::name).to_owned();
        if spiders.iter().any(|(earlier, _)| *earlier == name) {
            Err(UsageError(format!("{name} is named twice")))?;
        }
        spiders.push((name, spider));
    }
    match (arguments.all, spiders.is_empty()) {
        (true, true) => spiders = runner.all_spiders().await?,
        (true, false) => Err(UsageError("give names or --all, not both".into()))?,
        (false, true) => spiders.push((String::new(), Ok(runner.spider_for_urls(options.urls()).await?))),
        (false, false) => {}
    }
    ensure!(!spiders.is_empty(), "the project has no spiders; make one with `wasmcrawl genspider`");
    Ok(spiders)
}

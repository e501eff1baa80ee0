//! `wasmcrawl crawl`

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use jiff::Timestamp;
use url::Url;

use super::launch::{self, Flags};
use super::signals::Signals;
use super::summary::counted;
use super::workspace::Workspace;
use super::{CALLBACK_FAILED, Usage, check, console, progress, summary};
use crate::crawler::{Log, Stats};
use crate::engine::{Plan, Reason, Report};
use crate::items::Feed;
use crate::plugin::Plugin;
use crate::project::Project;
use crate::record::{FailureSaver, Recorder, Recording, Tape};

#[derive(Default, clap::Args)]
pub struct Arguments {
    /// A spider, URLs to start from in place of its own, or both. A URL alone selects the spider that covers it
    #[arg(value_name = "NAME|URL|FILE.wasm", required_unless_present = "spider")]
    pub targets: Vec<String>,
    #[command(flatten)]
    pub flags: Flags,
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
    /// Keep the pages and what the spider made of them in checks/, for `wasmcrawl check`
    #[arg(long)]
    pub record: bool,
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

    let result = crawl(project, arguments, stats.clone()).await;

    stats.set("finish_time", Timestamp::now().to_string());
    stats.set("elapsed_time_seconds", began.elapsed().as_secs_f64());
    if let Some((mut file, path)) = stats_file {
        let written =
            writeln!(file, "{}", serde_json::to_string_pretty(&stats.all())?).with_context(|| cannot_write(&path));
        return result.and_then(|code| written.map(|()| code));
    }
    result
}

async fn crawl(project: Option<Project>, mut arguments: Arguments, stats: Arc<Stats>) -> Result<u8> {
    let flags = [("LOG_LEVEL", arguments.loglevel.take()), ("LOG_FILE", arguments.logfile.take())];
    arguments
        .flags
        .overrides
        .settings
        .extend(flags.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?))));
    let workspace = Workspace::of(project, &arguments.flags.overrides)?;
    // A mistake in these shows now, not after a build.
    let given = feeds(&arguments, "").and_then(|_| arguments.flags.arguments())?;
    let checks = arguments.record.then(|| workspace.project().map(Project::checks)).transpose()?;
    let (plugin, urls) = select(&workspace, &arguments).await?;
    let (name, declared) = (&plugin.manifest.name, &plugin.manifest.details.arguments);

    let mut plan = launch::plan(&workspace, Some(&plugin), urls.clone(), &given, stats)?;
    if arguments.ignore_proxies {
        plan.environment = |_| None;
    }
    let tape = checks.map(|checks| Tape::new(checks.join(name), &urls, &given, declared, &plan.crawler.settings));
    if let Some(tape) = tape.clone() {
        plan.spider = Box::new(Recorder { spider: plan.spider, tape });
    }
    let word =
        if workspace.holds(&plugin) { name.clone() } else { std::path::absolute(&plugin.path)?.display().to_string() };
    plan.spider = Box::new(FailureSaver::new(
        plan.spider,
        workspace.scratch().join("failures").join(name),
        word,
        &given,
        declared,
    ));

    let code = run_plan(plan, name, &feeds(&arguments, name)?).await?;
    if let Some(tape) = tape {
        let mut recording: Recording = tape.write()?;
        check::replay(&workspace, &plugin, &mut recording, true).await?;
        Log::general().info(format_args!(
            "Recorded {} in checks/{name}; `wasmcrawl check` runs them again",
            counted(recording.calls as u64, "call")
        ));
    }
    Ok(code)
}

async fn run_plan(plan: Plan, name: &str, feeds: &[Feed]) -> Result<u8> {
    let crawler = plan.crawler.clone();
    let engine = plan.engine(feeds, Box::new(console::Items))?;
    let signals = Signals::listen()?;
    let began = Instant::now();
    crawler.log.info(format_args!("spider opened"));
    let report = tokio::select! {
        report = tokio::spawn(engine.run(signals.stop.clone())) => report?,
        () = signals.out_of_patience() => Report { reason: Reason::Shutdown, error: None, missed: Default::default() },
        never = progress::show(name, &crawler) => match never {},
    };
    crawler.stats.set("finish_reason", report.reason.name());
    summary::show(name, &crawler, &report, feeds, began.elapsed());
    match (report.error, signals.code()) {
        (Some(error), _) => Err(error.context(name.to_owned())),
        (None, Some(code)) => Ok(code),
        (None, None) => Ok(if crawler.stats.count("spider_exceptions/count") > 0 { CALLBACK_FAILED } else { 0 }),
    }
}

/// The spider to run, and the operator's URLs.
async fn select(workspace: &Workspace, arguments: &Arguments) -> Result<(Plugin, Vec<Url>)> {
    let is_url = |target: &&String| target.contains("://") || target.contains('@') && !target.ends_with(".wasm");
    let (urls, words): (Vec<_>, Vec<_>) = arguments.targets.iter().partition(is_url);
    let urls: Vec<Url> = urls.into_iter().map(|text| launch::url(text)).collect::<Result<_, _>>()?;
    let plugin =
        match (words.into_iter().chain(&arguments.flags.spider).collect::<Vec<_>>().as_slice(), urls.split_first()) {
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

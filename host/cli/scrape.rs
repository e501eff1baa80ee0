//! `wasmcrawl scrape`

use anyhow::Result;
use wasmcrawl::ContentScope;
use wasmcrawl::project::Project;
use wasmcrawl::runner::{SCRAPE_SPIDER, ScrapeOptions};

use super::crawl::{AllStats, exit_code, run_and_summarize, with_stats_file};
use super::flags::{OutputFlags, RunFlags, SettingFlags, UrlListFlags, parse_url};
use super::signals::ShutdownSignals;
use super::{console, progress};

#[derive(clap::Args)]
#[command(
    after_help = "Without -o or -O the Markdown goes to standard output. `-O site/:markdown` writes a file for each page."
)]
pub struct ScrapeArgs {
    /// The pages to get, or with --follow to start from
    #[arg(value_name = "URL", required_unless_present = "urls")]
    targets: Vec<String>,
    #[command(flatten)]
    list: UrlListFlags,
    /// Also get every page under each URL's folder, by its links and the sitemap
    #[arg(long)]
    follow: bool,
    /// Keep the whole page, with its menus and footer, in place of its main content
    #[arg(long)]
    whole_page: bool,
    /// Keep what a CSS selector matches, in place of the main content
    #[arg(long, value_name = "SELECTOR", conflicts_with = "whole_page")]
    css: Option<String>,
    #[command(flatten)]
    outputs: OutputFlags,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub async fn run(arguments: ScrapeArgs) -> Result<u8> {
    with_stats_file(arguments.run.stats_file.clone(), async |all| scrape(arguments, all).await).await
}

async fn scrape(arguments: ScrapeArgs, all: &AllStats) -> Result<u8> {
    let runner = arguments.overrides.runner_with_outputs(Project::find()?, arguments.outputs.feeds()?)?;
    let mut options = arguments.run.options();
    options.start_urls = arguments.targets.iter().map(|text| parse_url(text)).collect::<Result<_, _>>()?;
    options.listed_urls = arguments.list.read()?;
    options.default_feed = Some("-:markdown".into());
    let mut scrape = ScrapeOptions::default();
    scrape.follow = arguments.follow;
    scrape.content = match arguments.css {
        Some(selector) => ContentScope::Css(selector),
        None if arguments.whole_page => ContentScope::Whole,
        None => ContentScope::Main,
    };

    console::configure(SCRAPE_SPIDER, &runner.settings(None))?;
    let stats = all.first().map(|(_, stats)| stats.clone()).unwrap_or_default();
    let crawl = runner.prepare_scrape(&scrape, &options, stats).await?;
    let (signals, crawlers) = (ShutdownSignals::listen(options.stop.clone())?, [crawl.crawler()]);
    let finished = tokio::select! {
        finished = run_and_summarize(crawl) => finished?,
        never = progress::live(&crawlers) => match never {},
    };
    let report = finished.into_report(&runner).await?;
    Ok(signals.code().unwrap_or_else(|| exit_code(&report)))
}

//! `wasmcrawl parse`

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::value::RawValue;
use wasmcrawl::Log;
use wasmcrawl::runner::{CallbackOutput, ParseOptions, Runner, SavedFailure};
use wasmcrawl::text::{Redacted, counted, terminal_safe_json};

use super::CALLBACK_FAILED;
use super::flags::{SpiderFlags, configure_log, parse_url};

#[derive(clap::Args)]
pub struct ParseArgs {
    /// A URL, or the file that a failed callback's page was saved in
    #[arg(value_name = "URL|FILE")]
    target: String,
    /// The callback to run, in place of the one that the spider or its rules pick
    #[arg(short, long)]
    callback: Option<String>,
    /// The state to hand the callback, as JSON
    #[arg(long, value_name = "JSON", value_parser = |json: &str| RawValue::from_string(json.into()))]
    state: Option<Box<RawValue>>,
    /// How many levels of requests to follow
    #[arg(short, long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    depth: u32,
    #[command(flatten)]
    flags: SpiderFlags,
}

pub async fn run(ParseArgs { target, callback, state, depth, flags }: ParseArgs) -> Result<u8> {
    let runner = flags.overrides.runner()?;
    if !target.contains("://") && (target.ends_with(".json") || Path::new(&target).exists()) {
        return parse_saved(&runner, Path::new(&target), &flags).await;
    }
    let url = parse_url(&target)?;
    let spider = flags.spider_for(&runner, &url).await?;
    let mut options = ParseOptions::default();
    options.arguments = flags.arguments()?;
    (options.callback, options.state, options.depth) = (callback, state, depth);
    configure_log(&runner, spider.as_ref())?;
    let report = runner.parse(spider.as_ref(), &url, options, show).await?;
    Ok(if report.stats.errors() > 0 { CALLBACK_FAILED } else { 0 })
}

async fn parse_saved(runner: &Runner, file: &Path, flags: &SpiderFlags) -> Result<u8> {
    let saved = SavedFailure::read(file)?;
    let spider = runner.spider(flags.spider.as_deref().unwrap_or(saved.spider())).await?;
    match runner.parse_saved(&spider, &saved, &flags.arguments()?).await? {
        Ok(output) => Ok(show(output).map(|()| 0)?),
        Err(fault) => {
            let message = format_args!("{} failed on {}: {fault}", saved.callback(), Redacted(saved.url()));
            Log::of(spider.name()).traced(log::Level::Error, message, fault.traceback());
            Ok(CALLBACK_FAILED)
        }
    }
}

fn show(CallbackOutput { callback, url, items, requests, .. }: CallbackOutput) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    let (item_count, request_count) = (counted(items.len() as u64, "item"), counted(requests.len() as u64, "request"));
    writeln!(out, "# {} on {}: {item_count}, {request_count}", callback.escape_debug(), Redacted(&url))?;
    items.iter().try_for_each(|item| writeln!(out, "item {}", item.json()))?;
    requests.iter().try_for_each(|request| writeln!(out, "request {}", terminal_safe_json(request.to_string())))
}

//! `wasmcrawl parse`

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use wasmcrawl::Log;
use wasmcrawl::project::Project;
use wasmcrawl::runner::{CallbackOutput, ParseOptions, Runner, SavedFailure};
use wasmcrawl::text::{Redacted, counted, terminal_safe_json};

use super::CALLBACK_FAILED;
use super::flags::{OutputFlags, SpiderFlags, configure_log, names_file, parse_url};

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
    /// The keyword arguments of a Scrapy spider's callback, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = object)]
    cbkwargs: Option<Map<String, Value>>,
    /// The meta of a Scrapy spider's request, as a JSON object
    #[arg(short, long, value_name = "JSON", value_parser = object)]
    meta: Option<Map<String, Value>>,
    /// Have a Scrapy spider's rules pick the callback
    #[arg(short, long)]
    rules: bool,
    /// Pass the items through a Scrapy project's pipelines
    #[arg(long)]
    pipelines: bool,
    /// Show no items
    #[arg(long)]
    noitems: bool,
    /// Show no requests
    #[arg(long)]
    nolinks: bool,
    /// Scrapy has these flags. Here there is never colour, and each call is always shown by itself.
    #[arg(long, hide = true)]
    nocolour: bool,
    #[arg(short, long, hide = true)]
    verbose: bool,
    #[command(flatten)]
    outputs: OutputFlags,
    /// How many levels of requests to follow
    #[arg(short, long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    depth: u32,
    #[command(flatten)]
    flags: SpiderFlags,
}

fn object(json: &str) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(json)
}

pub async fn run(arguments: ParseArgs) -> Result<u8> {
    let ParseArgs { target, callback, state, depth, flags, noitems, nolinks, .. } = arguments;
    let runner = flags.runner_with_outputs(Project::find()?, arguments.outputs.feeds()?)?;
    if names_file(&target) {
        return parse_saved(&runner, Path::new(&target), &flags).await;
    }
    let url = parse_url(&target)?;
    let spider = flags.spider_for(&runner, &url).await?;
    let mut options = ParseOptions::default();
    options.arguments = flags.arguments()?;
    (options.callback, options.state, options.depth) = (callback, state, depth);
    (options.cb_kwargs, options.meta) = (arguments.cbkwargs.unwrap_or_default(), arguments.meta.unwrap_or_default());
    (options.by_rules, options.has_pipelines) = (arguments.rules, arguments.pipelines);
    let show = move |mut output: CallbackOutput| {
        output.items.retain(|_| !noitems);
        output.requests.retain(|_| !nolinks);
        show(output)
    };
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

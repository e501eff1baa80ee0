//! `wasmcrawl parse`

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::value::RawValue;
use url::Url;

use super::launch::{self, Flags};
use super::summary::counted;
use super::workspace::Workspace;
use super::{CALLBACK_FAILED, Usage};
use crate::context::{Fault, Log, Output, Spider};
use crate::model::link::Redacted;
use crate::model::{Failure, Options, Request, Response, terminal_safe_json};
use crate::plugin::Plugin;
use crate::record::{SavedFailure, request_as_json};
use crate::suggest::did_you_mean;

#[derive(clap::Args)]
pub struct Arguments {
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
    flags: Flags,
}

pub async fn run(arguments: Arguments) -> Result<u8> {
    let workspace = Workspace::open(&arguments.flags.overrides)?;
    if !arguments.target.contains("://")
        && (arguments.target.ends_with(".json") || Path::new(&arguments.target).exists())
    {
        return again(&workspace, Path::new(&arguments.target), &arguments.flags).await;
    }
    let url = launch::url(&arguments.target)?;
    let plugin = arguments.flags.spider_if_any(&workspace, &url).await?;
    let mut plan = launch::trial(&workspace, plugin.as_ref(), &url, &arguments.flags).await?;
    let mut first = launch::request_for(&*plan.components.spider, &url).await?;
    if let Some(callback) = callback(plugin.as_ref(), arguments.callback, &url)? {
        first.options =
            Arc::new(Options { callback: Some(callback), role: None, state: None, ..Options::clone(&first.options) });
    }
    if arguments.state.is_some() {
        first.options = Arc::new(Options { state: arguments.state, ..Options::clone(&first.options) });
    }
    plan.components.spider = Box::new(Showing { spider: plan.components.spider, first, levels: arguments.depth });
    Ok(if launch::run_quietly(plan).await?.stats.errors() > 0 { CALLBACK_FAILED } else { 0 })
}

/// The callback that was asked for, or that of the rule which names the URL.
fn callback(plugin: Option<&Plugin>, asked: Option<String>, url: &Url) -> Result<Option<String>, Usage> {
    match (plugin.map(|plugin| &plugin.manifest.details), asked) {
        (Some(details), Some(name)) if !details.has_callback(&name) => Err(Usage(format!(
            "the spider has no callback {name:?}{}",
            did_you_mean(&name, details.callbacks.iter().map(String::as_str))
        ))),
        (Some(details), asked) => Ok(asked.or_else(|| details.callback_by_rule(url))),
        (None, Some(_)) => Err(Usage("no spider covers this URL; choose one with --spider".into())),
        (None, None) => {
            Log::general().warn(format_args!(
                "no spider covers this URL, so there is no callback to run; choose one with --spider"
            ));
            Ok(None)
        }
    }
}

async fn again(workspace: &Workspace, file: &Path, flags: &Flags) -> Result<u8> {
    let (SavedFailure { spider, arguments, call, .. }, body) = SavedFailure::read(file)?;
    let plugin = workspace.spider(flags.spider.as_ref().unwrap_or(&spider)).await?;
    let given: Vec<_> = arguments.into_iter().chain(flags.arguments()?).collect();
    match call.run(&launch::offline(workspace, &plugin, &given, Vec::new(), None)?, body).await {
        Ok(output) => show(call.handler(), &call.url, &output).map(|()| 0).map_err(Into::into),
        Err(fault) => {
            Log::of(&plugin.manifest.name).error(format_args!(
                "{} failed on {}: {fault}",
                call.handler(),
                Redacted(&call.url)
            ));
            Ok(CALLBACK_FAILED)
        }
    }
}

fn show(handler: &str, url: &Url, output: &Output) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    let requests: Vec<_> = output.requests.iter().filter(|outgoing| !outgoing.declined).collect();
    let (items, count) = (counted(output.items.len() as u64, "item"), counted(requests.len() as u64, "request"));
    writeln!(out, "# {} on {}: {items}, {count}", handler.escape_debug(), Redacted(url))?;
    output.items.iter().try_for_each(|item| writeln!(out, "item {}", item.json()))?;
    requests.iter().try_for_each(|outgoing| {
        writeln!(out, "request {}", terminal_safe_json(request_as_json(&outgoing.request).to_string()))
    })
}

/// Shows what each call gives, and lets its requests go on only to the depth that was asked for.
struct Showing {
    spider: Box<dyn Spider>,
    first: Request,
    levels: u32,
}

impl Showing {
    fn show(&self, handler: &str, request: &Request, output: Output) -> Output {
        let goes_on = show(handler, &request.url, &output).is_ok() && request.depth + 1 < self.levels;
        Output { items: Vec::new(), requests: if goes_on { output.requests } else { Vec::new() }, ..output }
    }
}

#[async_trait]
impl Spider for Showing {
    async fn start(&self, _: u64, _: u32) -> Result<(u32, Output), Fault> {
        let mut output = Output::default();
        output.request(self.first.clone());
        Ok((1, output))
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        Ok(self.show(response.request.options.handler(), &response.request, self.spider.callback(response).await?))
    }

    async fn errback(&self, request: &Request, failure: &Failure) -> Result<Output, Fault> {
        Ok(self.show(
            request.options.errback.as_deref().unwrap_or_default(),
            request,
            self.spider.errback(request, failure).await?,
        ))
    }

    async fn should_follow(&self, url: &Url) -> Result<bool, Fault> {
        self.spider.should_follow(url).await
    }
}

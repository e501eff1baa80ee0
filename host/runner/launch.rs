//! From a command's words to a spider that is ready to run.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use url::Url;

use super::workspace::{Overrides, Workspace};
use super::{Usage, console, pairs};
use crate::builder::{Crawl, Plan, Surroundings};
use crate::context::{Crawler, Fault, Output, Spider, Stop};
use crate::engine::Report;
use crate::model::{Request, Response};
use crate::plugin::{Inputs, Plugin, WasmSpider};

/// The flags of every command that runs a spider.
#[derive(Default, clap::Args)]
pub struct Flags {
    /// The spider to hand the URLs to
    #[arg(long, value_name = "NAME|FILE.wasm")]
    pub spider: Option<String>,
    /// Give the spider an argument
    #[arg(short = 'a', value_name = "NAME=VALUE")]
    pub arguments: Vec<String>,
    #[command(flatten)]
    pub overrides: Overrides,
}

pub fn url(text: &str) -> Result<Url, Usage> {
    let no_scheme = || Usage("a URL on the command line must start with http:// or https://".into());
    // The text is not repeated: it may hold a password.
    let url: Url = Url::parse(text).map_err(|error| {
        if text.contains("://") {
            Usage(format!("a URL on the command line is not valid: {error}"))
        } else {
            no_scheme()
        }
    })?;
    if url.has_host() { Ok(url) } else { Err(no_scheme()) }
}

impl Flags {
    pub fn arguments(&self) -> Result<Vec<(String, String)>, Usage> {
        pairs("-a", &self.arguments)
    }

    /// The spider that is named, or that covers the URL. Without either there is none.
    pub async fn spider_if_any(&self, workspace: &Workspace, url: &Url) -> Result<Option<Plugin>> {
        match &self.spider {
            Some(word) => workspace.spider(word).await.map(Some),
            None => workspace.spider_if_any_for(url).await,
        }
    }
}

/// A crawl as the project and the command line describe it. Without a plugin, its spider does nothing.
pub async fn crawl(
    workspace: &Workspace,
    plugin: Option<&Plugin>,
    urls: &[Url],
    given: &[(String, String)],
) -> Result<Crawl> {
    let settings = workspace.settings(plugin).settings();
    let name = plugin.map_or("default", |plugin| &plugin.manifest.name);
    console::configure(name, &settings)?;
    let mut crawl = match plugin {
        None if !given.is_empty() => Err(Usage("-a needs a spider; choose one with --spider".into()))?,
        None => Crawl::native(name, |_| Ok(Idle)),
        Some(plugin) => plugin.manifest.arguments(given).map(|_| Crawl::loaded(plugin.clone())).map_err(Usage)?,
    };
    crawl.project = Surroundings {
        layers: workspace.operators_layers(plugin).cloned().collect(),
        loader: Some(workspace.loader.clone()),
        components: workspace.components(&settings).await?,
        scratch: Some(workspace.scratch()),
        ..Surroundings::default()
    };
    let crawl = urls.iter().cloned().fold(crawl, Crawl::start_url);
    Ok(given.iter().fold(crawl, |crawl, (name, value)| crawl.argument(name, value)))
}

/// A plan for a look at one URL. Its middlewares run, but it delivers no items and sends no signals.
pub async fn trial(workspace: &Workspace, plugin: Option<&Plugin>, url: &Url, flags: &Flags) -> Result<Plan> {
    let crawl = crawl(workspace, plugin, std::slice::from_ref(url), &flags.arguments()?).await?;
    let unused = ["FEEDS", "JOBDIR", "REDIS_URL", "ITEM_PIPELINES", "FILES_STORE", "EXTENSIONS"];
    let plan = unused.into_iter().fold(crawl, |crawl, name| crawl.set(name, "")).plan().await?;
    plan.components.crawler.signals.disconnect_all();
    Ok(plan)
}

/// A fresh spider to call directly, with no engine and so no network.
pub fn offline(
    workspace: &Workspace,
    plugin: &Plugin,
    given: &[(String, String)],
    start_urls: Vec<String>,
    time: Option<u64>,
) -> Result<WasmSpider> {
    let crawler = Crawler::new(&plugin.manifest.name, workspace.settings(Some(plugin)).settings(), Arc::default());
    let arguments = plugin.manifest.arguments(given).map_err(anyhow::Error::msg)?;
    WasmSpider::new(&workspace.loader, plugin, &crawler, Inputs { arguments, start_urls, time })
}

/// Runs a plan whose spider shows its own results: no feeds, no progress and no summary.
pub async fn run_quietly(plan: Plan) -> Result<Report> {
    plan.start(console::items, Stop::default()).await?.finish().await
}

struct Idle;

#[async_trait]
impl Spider for Idle {
    async fn callback(&self, _: &Response) -> Result<Output, Fault> {
        Ok(Output::default())
    }
}

/// The one request that a spider makes for the operator's URL, or a plain one if it makes none.
pub async fn request_for(spider: &dyn Spider, url: &Url) -> Result<Request, Fault> {
    let mut plain = Request::new(url.clone(), Arc::default());
    _ = (plain.url.set_username(""), plain.url.set_password(None));
    let made = spider
        .start(0, 100)
        .await?
        .1
        .requests
        .into_iter()
        .map(|outgoing| outgoing.request)
        .find(|request| request.url == plain.url);
    Ok(made.unwrap_or(plain))
}

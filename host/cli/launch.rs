//! From a command's words to a spider that is ready to run.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use url::Url;

use super::workspace::{Overrides, Workspace};
use super::{Usage, console, pairs};
use crate::crawler::{Crawler, Fault, Output, Spider, Stats};
use crate::download::auth::Credentials;
use crate::engine::{Plan, Report, Scope, Stop};
use crate::http::{Domain, Grant, Request, Response};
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
    // The text is not repeated: it may hold a password.
    let url: Url = text.parse().map_err(|error| Usage(format!("a URL on the command line is not valid: {error}")))?;
    if url.has_host() {
        Ok(url)
    } else {
        Err(Usage("a URL on the command line must start with http:// or https://".into()))
    }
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

/// Without a plugin, the spider is one that only requests the URLs.
pub fn plan(
    workspace: &Workspace,
    plugin: Option<&Plugin>,
    mut urls: Vec<Url>,
    given: &[(String, String)],
    stats: Arc<Stats>,
) -> Result<Plan> {
    let resolved = workspace.settings(plugin);
    let mut settings = resolved.settings();
    settings.allow_private_hosts.extend(urls.iter().filter_map(Grant::of));
    console::configure(&settings)?;
    let name = plugin.map_or("default", |plugin| &plugin.manifest.name);
    let crawler = Arc::new(Crawler::new(name, settings, stats));
    for name in resolved.overruled {
        crawler.log.warn(format_args!(
            "the spider's own {name} is ignored: a spider may only be slower or stricter than the operator"
        ));
    }
    let credentials = Credentials::new(&crawler.settings, &mut urls)?;

    let mut scope = Scope::default();
    let spider: Box<dyn Spider> = match plugin {
        None if !given.is_empty() => Err(Usage("-a needs a spider; choose one with --spider".into()))?,
        None => Box::new(Plain(urls)),
        Some(plugin @ Plugin { manifest, .. }) => {
            scope = Scope {
                domains: manifest.allowed_domains.clone(),
                may_leave_domains: manifest.details.may_leave_domains,
            };
            scope.add_hosts(urls.iter().filter_map(Domain::of));
            let inputs = Inputs {
                arguments: manifest.arguments(given).map_err(Usage)?,
                start_urls: urls.into_iter().map(String::from).collect(),
                time: None,
            };
            Box::new(WasmSpider::new(&workspace.loader, plugin, &crawler, inputs)?)
        }
    };
    Ok(Plan {
        spider,
        scope,
        credentials,
        operators_agent: workspace.operators_settings(plugin).settings().user_agent,
        cache_folder: crawler
            .settings
            .httpcache_dir
            .clone()
            .unwrap_or_else(|| workspace.scratch().join("httpcache"))
            .join(name),
        environment: |name| std::env::var(name).ok(),
        crawler,
    })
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
    let mut report = plan.engine(&[], Box::new(std::io::sink()))?.run(Stop::default()).await;
    report.error.take().map_or(Ok(report), Err)
}

struct Plain(Vec<Url>);

#[async_trait]
impl Spider for Plain {
    async fn start(&self, skip: u64, _: u32) -> Result<(u32, Output), Fault> {
        let mut output = Output::default();
        self.0.iter().skip(skip as usize).for_each(|url| output.request(Request::new(url.clone(), Arc::default())));
        Ok((output.requests.len() as u32, output))
    }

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

//! The library's front: describing a crawl, and running it in the caller's runtime.

mod assemble;
mod components;
mod native;
mod plugins;
mod running;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use url::Url;

pub use self::assemble::Plan;
use self::components::{Factory, Replacements};
pub use self::native::{CsvTable, Document};
pub use self::running::Running;
use crate::context::{Crawler, Spider, Stats, Stop};
use crate::download::Network;
use crate::engine::Report;
use crate::feeds::FeedContent;
use crate::model::Resume;
use crate::plugin::{Loader, Plugin};
use crate::secrets::SecretArgument;
use crate::settings::{Layer, Resolved, Source};

enum SpiderSource {
    File(PathBuf),
    Plugin(Box<Plugin>),
    Native(String, Factory<dyn Spider>),
}

/// One spider's crawl, not yet started.
///
/// It reads no `wasmcrawl.toml`, installs no signal handler or logger, and logs through the `log`
/// crate. Mistakes in what it is given are reported when it starts.
#[must_use]
pub struct Crawl {
    origin: SpiderSource,
    urls: Vec<Url>,
    domains: Vec<String>,
    pub(crate) arguments: Vec<(String, String)>,
    settings: Vec<(String, Value)>,
    component_files: Vec<PathBuf>,
    replacements: Replacements,
    network: Option<Network>,
    streams: bool,
    resume: Resume,
    content: FeedContent,
    pub(crate) config: RunnerConfig,
}

/// What a [`Runner`](crate::runner::Runner) adds to a crawl, from its project and its options.
#[derive(Default)]
pub struct RunnerConfig {
    pub layers: Vec<Layer>,
    pub loader: Option<Arc<Loader>>,
    pub components: Vec<Plugin>,
    pub secrets: Vec<SecretArgument>,
    pub scratch: Option<PathBuf>,
    pub stats: Arc<Stats>,
    pub ignore_environment_proxies: bool,
    pub is_recorded: bool,
    /// This many of the last start URLs are from a list.
    pub listed_urls: usize,
    /// These are the options of a built-in spider, which a job must be resumed with.
    pub built_in_arguments: BTreeMap<String, Option<String>>,
}

pub fn standard_output() -> Box<dyn std::io::Write + Send> {
    Box::new(std::io::stdout())
}

impl Crawl {
    fn of(origin: SpiderSource) -> Self {
        let (urls, domains, arguments, settings, component_files, replacements, network, resume, config) =
            Default::default();
        Self {
            origin,
            urls,
            domains,
            arguments,
            settings,
            component_files,
            replacements,
            network,
            streams: false,
            resume,
            content: FeedContent::Items,
            config,
        }
    }

    /// Returns a crawl by the spider in a `.wasm` file.
    pub fn plugin(path: impl AsRef<Path>) -> Self {
        Self::of(SpiderSource::File(path.as_ref().into()))
    }

    pub(crate) fn loaded(plugin: Plugin) -> Self {
        Self::of(SpiderSource::Plugin(plugin.into()))
    }

    /// Returns a crawl by a spider in Rust, which runs outside the sandbox but inside the gate.
    pub fn native<S: Spider + 'static>(
        name: &str,
        build: impl FnOnce(&Arc<Crawler>) -> Result<S> + Send + 'static,
    ) -> Self {
        Self::of(SpiderSource::Native(name.into(), Box::new(|crawler| Ok(Some(Box::new(build(crawler)?) as _)))))
    }

    /// Adds a URL to start from instead of the spider's own. Its host joins the spider's domains, and
    /// its host and port are granted.
    pub fn start_url(mut self, url: Url) -> Self {
        self.urls.push(url);
        self
    }

    /// Adds to the spider's `allowed_domains`.
    pub fn allowed_domain(mut self, domain: impl Into<String>) -> Self {
        self.domains.push(domain.into());
        self
    }

    /// Gives the spider an argument, as `-a name=value` does.
    pub fn argument(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.arguments.push((name.into(), value.into()));
        self
    }

    /// Gives the spider a secret's token as an argument, as `--secret` does.
    pub fn secret(mut self, secret: SecretArgument) -> Self {
        self.config.secrets.push(secret.clone());
        self.argument(secret.name(), secret.token())
    }

    /// Sets a setting, as `-s NAME=value` does.
    pub fn set(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// Offers a component plugin, for settings such as `ITEM_PIPELINES` to name.
    pub fn component_plugin(mut self, path: impl AsRef<Path>) -> Self {
        self.component_files.push(path.as_ref().into());
        self
    }

    /// Shares the DNS cache, the connections and each host's rate limit with other crawls.
    pub fn network(mut self, network: &Network) -> Self {
        self.network = Some(network.clone());
        self
    }

    /// Chooses whether the job in `JOBDIR` or at `REDIS_URL` continues, retries its failed requests, or restarts.
    pub fn resume(mut self, resume: Resume) -> Self {
        self.resume = resume;
        self
    }

    /// Gives the feeds and the stream only what differs from the last good run in `HISTORY_DIR`, as `--changes` does.
    pub fn only_changes(mut self) -> Self {
        self.content = FeedContent::Changes;
        self
    }

    /// Runs to the end. Items go to the `FEEDS`, if there are any.
    pub async fn run(self) -> Result<Report> {
        self.plan().await?.run().await
    }

    /// Starts the crawl, and gives its items as a stream too. It goes only as fast as they are taken.
    pub async fn stream(self) -> Result<Running> {
        Self { streams: true, ..self }.plan().await?.start(standard_output, Stop::default()).await
    }

    fn layers(&self) -> Result<Vec<Layer>> {
        let own = Layer::new(Source::CommandLine, self.settings.clone()).map_err(anyhow::Error::msg)?;
        Ok(self.config.layers.iter().cloned().chain([own]).collect())
    }

    fn loader(&self) -> Result<Arc<Loader>> {
        let new =
            || Ok(Arc::new(Loader::new(&Resolved::new(&self.layers()?).settings(), crate::project::cache_folder())));
        self.config.loader.clone().map_or_else(new, Ok)
    }
}

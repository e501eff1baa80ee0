//! Running one callback to see what it gives, on a live page or on one that was saved when it failed.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use async_trait::async_trait;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use url::Url;

use super::launch::{DryRun, without_credentials};
use super::{LoadedPlugin, Runner, UsageError};
use crate::context::{Fault, Log, Outgoing, Output, Spider};
use crate::engine::Report;
use crate::model::{Failure, Item, Options, Request, Response};
use crate::record::{SavedFailure, request_as_json};
use crate::suggest::did_you_mean;

/// What [`Runner::parse`] is given beside its URL.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ParseOptions {
    /// These are the spider's arguments, as `-a` gives them.
    pub arguments: Vec<(String, String)>,
    /// This callback runs instead of the one that the spider or its rules pick.
    pub callback: Option<String>,
    /// This state is handed to the callback.
    pub state: Option<Box<RawValue>>,
    /// These are the `cb_kwargs` of a Scrapy spider's request.
    pub cb_kwargs: Map<String, Value>,
    /// This is the `meta` of a Scrapy spider's request.
    pub meta: Map<String, Value>,
    /// A Scrapy spider's callback is that of the first rule which matches the URL.
    pub by_rules: bool,
    /// Items pass a Scrapy project's own pipelines before they are shown.
    pub has_pipelines: bool,
    /// This many levels of requests are sent. The default is 1, which is the URL alone.
    pub depth: u32,
}

impl Default for ParseOptions {
    fn default() -> Self {
        let (arguments, callback, state, cb_kwargs, meta) = Default::default();
        Self { arguments, callback, state, cb_kwargs, meta, by_rules: false, has_pipelines: false, depth: 1 }
    }
}

/// What one call of a callback or an errback gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CallbackOutput {
    /// This names what was called.
    pub callback: String,
    pub url: Url,
    pub items: Vec<Item>,
    /// Each request is a JSON object of its URL and its options, with no secrets.
    pub requests: Vec<Value>,
}

/// Returns whether a request is a download that a Scrapy spider's callback or pipeline waits for, and so no link.
fn is_awaited(outgoing: &Outgoing) -> bool {
    outgoing.request.options.callback().is_some_and(|name| name == "<awaited>" || name.starts_with("<file> "))
}

impl CallbackOutput {
    fn new(callback: &str, url: &Url, output: &Output) -> Self {
        let requests = output.requests.iter().filter(|outgoing| !outgoing.declined && !is_awaited(outgoing));
        Self {
            callback: callback.into(),
            url: url.clone(),
            items: output.items.clone(),
            requests: requests.map(|outgoing| request_as_json(&outgoing.request)).collect(),
        }
    }
}

impl Runner {
    /// Downloads a URL and hands `on_output` what each callback gives. Items reach only the feeds of
    /// [`Runner::with_outputs`].
    ///
    /// If `on_output` fails, the requests of that call are not followed, and its first error is returned.
    pub async fn parse(
        &self,
        spider: Option<&LoadedPlugin>,
        url: &Url,
        options: ParseOptions,
        on_output: impl Fn(CallbackOutput) -> io::Result<()> + Send + Sync + 'static,
    ) -> Result<Report> {
        let is_scrapy = spider.is_some_and(LoadedPlugin::is_scrapy);
        let ParseOptions { callback, cb_kwargs, meta, by_rules, has_pipelines, .. } = &options;
        if is_scrapy && options.state.is_some() {
            Err(UsageError("a Scrapy spider has no --state; give it --cbkwargs or --meta".into()))?;
        } else if !is_scrapy && (*has_pipelines || !cb_kwargs.is_empty() || !meta.is_empty()) {
            Err(UsageError("--cbkwargs, --meta and --pipelines are for a Scrapy spider; others take --state".into()))?;
        }
        let (mut run, has_feeds) = (DryRun::default(), !self.outputs.is_empty());
        run.kept.extend([has_feeds.then_some("FEEDS"), has_pipelines.then_some("FILES_STORE")].into_iter().flatten());
        run.inputs.command = json!({"parse": {
            "url": without_credentials(url), "callback": callback, "cb_kwargs": cb_kwargs, "meta": meta,
            "by_rules": by_rules, "has_pipelines": has_pipelines, "has_feeds": has_feeds,
        }});
        let (mut plan, mut first) = self.dry_run(spider, url, &options.arguments, run).await?;
        if !is_scrapy && let Some(callback) = choose_callback(spider, options.callback, url)? {
            first.options = Arc::new(Options {
                callback: Some(callback),
                role: None,
                state: None,
                ..Options::clone(&first.options)
            });
        }
        if options.state.is_some() {
            first.options = Arc::new(Options { state: options.state, ..Options::clone(&first.options) });
        }
        let (spider, on_output) = (plan.components.spider, Box::new(on_output));
        let error = Arc::<Mutex<Option<io::Error>>>::default();
        plan.components.spider =
            Box::new(ParseSpider { spider, first, depth: options.depth, has_feeds, on_output, error: error.clone() });
        let report = plan.run().await?;
        error.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(report), |error| Err(error.into()))
    }

    /// Runs a failed callback again on its saved page. The inner error is the callback's own.
    ///
    /// The arguments override those that were saved, which have no secrets.
    pub async fn parse_saved(
        &self,
        spider: &LoadedPlugin,
        saved: &SavedFailure,
        arguments: &[(String, String)],
    ) -> Result<Result<CallbackOutput, Fault>> {
        let arguments: Vec<_> = saved.arguments.clone().into_iter().chain(arguments.iter().cloned()).collect();
        let spider = self.offline_spider(spider, &arguments, Vec::new(), None).await?;
        let output = saved.call.run(&spider, saved.body.clone()).await;
        Ok(output.map(|output| CallbackOutput::new(saved.callback(), saved.url(), &output)))
    }
}

/// Returns the callback that was asked for, or that of the rule which names the URL.
fn choose_callback(
    spider: Option<&LoadedPlugin>,
    asked: Option<String>,
    url: &Url,
) -> Result<Option<String>, UsageError> {
    match (spider.map(|spider| &spider.0.manifest.details), asked) {
        (Some(details), Some(name)) if !details.has_callback(&name) => Err(UsageError(format!(
            "the spider has no callback {name:?}{}",
            did_you_mean(&name, details.callbacks.iter().map(String::as_str))
        ))),
        (Some(details), asked) => Ok(asked.or_else(|| details.callback_by_rule(url))),
        (None, Some(_)) => Err(UsageError("no spider covers this URL; choose one with --spider".into())),
        (None, None) => {
            Log::general().warn(format_args!(
                "no spider covers this URL, so there is no callback to run; choose one with --spider"
            ));
            Ok(None)
        }
    }
}

/// A spider that reports what each call of another gives, and follows its requests only to a given depth.
struct ParseSpider {
    spider: Box<dyn Spider>,
    first: Request,
    depth: u32,
    has_feeds: bool,
    on_output: Box<dyn Fn(CallbackOutput) -> io::Result<()> + Send + Sync>,
    /// The first error of `on_output`.
    error: Arc<Mutex<Option<io::Error>>>,
}

impl ParseSpider {
    fn report(&self, callback: &str, request: &Request, mut output: Output) -> Output {
        let is_reported = (self.on_output)(CallbackOutput::new(callback, &request.url, &output))
            .map_err(|error| _ = self.error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error))
            .is_ok();
        let follows = is_reported && request.depth + 1 < self.depth;
        output.requests.retain(|outgoing| follows || is_awaited(outgoing));
        output.items.retain(|_| self.has_feeds);
        output
    }
}

#[async_trait]
impl Spider for ParseSpider {
    async fn start(&self, _: u64, _: u32) -> Result<(u32, Output), Fault> {
        let mut output = Output::default();
        output.request(self.first.clone());
        Ok((1, output))
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        Ok(self.report(response.request.options.handler(), &response.request, self.spider.callback(response).await?))
    }

    async fn errback(&self, request: &Request, failure: &Failure) -> Result<Output, Fault> {
        Ok(self.report(
            request.options.errback.as_deref().unwrap_or_default(),
            request,
            self.spider.errback(request, failure).await?,
        ))
    }

    async fn should_follow(&self, url: &Url) -> Result<bool, Fault> {
        self.spider.should_follow(url).await
    }
}

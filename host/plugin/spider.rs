//! This module runs a spider in a plugin: the calls that the engine makes, in terms of its exports.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::value::RawValue;
use url::Url;
use wasmtime::component::TypedFunc;

use super::call::{Inputs, PluginConfig};
use super::download_hooks::DownloadHooks;
use super::imports::EngineLink;
use super::instance::Instance;
use super::limits::Limits;
use super::messages::{FailureView, HookInput, to_json};
use super::pool::{CallSubject, ExportResult, Exports, Hooks, InstancePool};
use super::{Loader, Plugin};
use crate::context::{Crawler, Fault, Listener, Output, Signal, SignalKind, Spider, Transaction};
use crate::feeds::FeedHooks;
use crate::model::{Domain, Failure, Request, Response};
use crate::pipelines::media_store::MediaStores;

const SHOULD_FOLLOW: &str = "should_follow";

pub struct SpiderExports {
    start: TypedFunc<(u64, u32), ExportResult<u32>>,
    callback: TypedFunc<(String, String, String, u16), ExportResult<()>>,
    errback: TypedFunc<(String, String, String), ExportResult<()>>,
    should_follow: Option<Hooks>,
}

impl Exports for SpiderExports {
    async fn open(instance: &mut Instance) -> Result<Self, Fault> {
        let init: TypedFunc<(), ExportResult<()>> = instance.function("spider", "init")?;
        instance.run(init, ()).await?.0.map_err(Fault::new)?;
        let PluginConfig { allowed_domains, first_domains, .. } = &*instance.call().config;
        if first_domains.get_or_init(|| allowed_domains.clone()) != allowed_domains {
            return Err(Fault::new("it has started again with other allowed_domains than at first"));
        }
        Ok(Self {
            start: instance.function("spider", "start")?,
            callback: instance.function("spider", "callback")?,
            errback: instance.function("spider", "errback")?,
            should_follow: instance
                .call()
                .config
                .details
                .has_hook(SHOULD_FOLLOW)
                .then(|| Hooks::of(instance))
                .transpose()?,
        })
    }
}

impl SpiderExports {
    async fn should_follow(&self, instance: &mut Instance, urls: Vec<String>) -> Result<Vec<bool>, Fault> {
        let count = urls.len();
        let Some(hook) = self.should_follow.filter(|_| count > 0) else { return Ok(Vec::new()) };
        let answers = hook.call(instance, SHOULD_FOLLOW, to_json(&urls)).await?.map_err(Fault::new)?;
        instance
            .call()
            .parse_json::<Vec<bool>>(&answers)
            .ok()
            .filter(|answers| answers.len() == count)
            .ok_or_else(|| Fault::new("its should_follow did not answer for each URL"))
    }

    /// Puts the requests of a callback that has succeeded to the spider's hook.
    async fn filter_output(
        &self,
        instance: &mut Instance,
        answer: Result<(), String>,
    ) -> Result<Result<(), String>, Fault> {
        if answer.is_ok() && self.should_follow.is_some() {
            let mut requests = std::mem::take(&mut instance.call().output.requests);
            let answers = self
                .should_follow(instance, requests.iter().map(|outgoing| outgoing.request.url.to_string()).collect())
                .await?;
            requests.iter_mut().zip(answers).for_each(|(outgoing, follow)| outgoing.declined = !follow);
            instance.call().output.requests = requests;
        }
        Ok(answer)
    }
}

#[derive(Clone)]
pub struct WasmSpider {
    has_link_filter: bool,
    callbacks: Arc<InstancePool<SpiderExports>>,
    /// Start requests always come from one instance, which keeps its place among them.
    starts: Arc<InstancePool<SpiderExports>>,
}

/// The spider's store stays locked in the output, until that is committed.
async fn call<T>(
    pool: &InstancePool<SpiderExports>,
    subject: CallSubject<'_>,
    act: impl AsyncFnOnce(&mut Instance, &SpiderExports) -> Result<Result<T, String>, Fault>,
) -> Result<(T, Output), Fault> {
    let mut store = None;
    let (value, mut output) = pool.call(subject, &mut store, act).await?;
    output.stores.extend(store);
    Ok((value, output))
}

impl WasmSpider {
    pub fn new(loader: &Loader, plugin: &Plugin, crawler: &Crawler, inputs: Inputs) -> anyhow::Result<Self> {
        let (code, details) = (loader.code(plugin)?, &plugin.manifest.details);
        let mut config = PluginConfig::new(
            Limits::of(&crawler.settings),
            crawler.log.clone(),
            crawler.store("spider"),
            inputs,
            details.clone(),
        );
        config.engine = details.is_scrapy.then(|| EngineLink {
            released: crawler.released.clone(),
            published: Arc::default(),
            stats: crawler.stats.clone(),
            sends_referer: crawler.settings.referer_enabled,
            is_stored: crawler.settings.is_job() || config.inputs.is_recorded || config.inputs.time.is_some(),
            is_trusted: plugin.manifest.is_trusted,
            is_job: crawler.settings.is_job(),
            feeds: crawler.settings.feeds.0.clone(),
        });
        let stores = MediaStores::of(&crawler.settings);
        config.screenshot_store = crawler.settings.files_store.is_some().then(|| stores.files.clone());
        if details.is_scrapy {
            config.media_stores = stores;
        }
        config.native = code.native.clone();
        config.html_tree = crawler.settings.html_tree;
        config.allowed_domains = plugin.manifest.allowed_domains.clone();
        let config = Arc::new(config.with_stats(crawler.stats.clone(), "spider".into()));
        let starts = InstancePool::with_size(code.clone(), config.clone(), 1);
        let callbacks = if details.stateless { InstancePool::new(code, config) } else { starts.clone() };
        let spider = Self { has_link_filter: details.has_hook(SHOULD_FOLLOW), callbacks, starts };
        crawler.signals.connect(Arc::new(spider.clone()));
        Ok(spider)
    }

    /// Returns the downloader middlewares that a Scrapy project runs in its spider's instance, if it has any.
    pub fn downloader_middleware(&self, crawler: &Crawler) -> Option<DownloadHooks> {
        DownloadHooks::of(self.callbacks.clone(), &crawler.settings)
    }

    /// Calls a hook that is about no request, and returns its answer.
    pub async fn call_hook(&self, hook: &'static str, input: String) -> Result<(String, Output), Fault> {
        call(&self.starts, CallSubject::default(), async move |instance, _| {
            Hooks::of(instance)?.call(instance, hook, input).await
        })
        .await
    }

    /// Returns the manifest's domains, or those that the spider narrows them to as it starts.
    pub async fn allowed_domains(&self) -> Result<Vec<Domain>, Fault> {
        if !self.starts.imports("declarations") {
            return Ok(self.starts.config.allowed_domains.clone());
        }
        let (domains, output) = call(&self.starts, CallSubject::default(), async |instance, _| {
            Ok(Ok(instance.call().config.allowed_domains.clone()))
        })
        .await?;
        output.stores.into_iter().for_each(Transaction::commit);
        Ok(domains)
    }
}

#[async_trait]
impl Spider for WasmSpider {
    async fn start(&self, skip: u64, limit: u32) -> Result<(u32, Output), Fault> {
        call(&self.starts, CallSubject::default(), async move |instance, functions| {
            instance.call().is_start = true;
            Ok(instance.run(functions.start, (skip, limit)).await?.0)
        })
        .await
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        let options = &response.request.options;
        let arguments = options
            .callback()
            .map(|name| (name.to_owned(), state(&options.state), response.url().to_string(), response.status));
        let limits = self.callbacks.config.limits;
        let called = call(&self.callbacks, CallSubject::of(response), async move |instance, functions| {
            let mut answer = Ok(());
            if let Some(arguments) = arguments {
                (answer,) = instance.run(functions.callback, arguments).await?;
            }
            let answer = answer
                .and_then(|()| instance.call().apply_role().map_err(|error| limits.fault(&error.into()).to_string()));
            functions.filter_output(instance, answer).await
        });
        Ok(called.await?.1)
    }

    async fn errback(&self, request: &Request, failure: &Failure) -> Result<Output, Fault> {
        let options = &request.options;
        let arguments = (
            options.errback.clone().unwrap_or_default(),
            state(&options.errback_state),
            to_json(&FailureView::of(request, failure)),
        );
        let subject = CallSubject { request: Some(request), response: failure.response.as_deref() };
        let called = call(&self.callbacks, subject, async move |instance, functions| {
            let (answer,) = instance.run(functions.errback, arguments).await?;
            functions.filter_output(instance, answer).await
        });
        Ok(called.await?.1)
    }

    /// Whatever else the spider's hook does is dropped.
    async fn should_follow(&self, url: &Url) -> Result<bool, Fault> {
        if !self.has_link_filter {
            return Ok(true);
        }
        let urls = vec![url.to_string()];
        let asked = call(&self.callbacks, CallSubject::default(), async move |instance, functions| {
            Ok(Ok(functions.should_follow(instance, urls).await? == [true]))
        });
        Ok(asked.await?.0)
    }
}

#[async_trait]
impl FeedHooks for WasmSpider {
    /// Whatever else the hook does is dropped.
    async fn call(&self, hook: &'static str, input: String) -> anyhow::Result<String> {
        Ok(self.call_hook(hook, input).await?.0)
    }
}

#[async_trait]
impl Listener for WasmSpider {
    /// These come when no callback is in progress, so they never wait for the spider's own store.
    fn hears(&self) -> Vec<SignalKind> {
        let own = [SignalKind::SpiderOpened, SignalKind::SpiderIdle, SignalKind::SpiderClosed];
        let details = &self.starts.config.details;
        let of_project = |kind| details.is_scrapy && kind == SignalKind::RequestDropped;
        details.signals().filter(|kind| own.contains(kind) || of_project(*kind)).collect()
    }

    async fn hear(&self, signal: &Signal) -> Result<Output, Fault> {
        let (hook, input) = (signal.kind().name(), to_json(&HookInput::of_signal(signal)));
        let request = if let Signal::RequestDropped(request, _) = signal { Some(&**request) } else { None };
        let heard = call(&self.starts, CallSubject { request, response: None }, async move |instance, _| {
            Hooks::of(instance)?.call(instance, hook, input).await
        });
        let (_, mut output) = heard.await?;
        // The next of these signals may be for the same call's requests, and would wait for the store for ever.
        if request.is_some() {
            output.stores.drain(..).for_each(Transaction::commit);
        }
        Ok(output)
    }
}

fn state(json: &Option<Box<RawValue>>) -> String {
    json.as_deref().map_or("null", RawValue::get).to_owned()
}
